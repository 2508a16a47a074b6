"""`smoke` passes a correct adapter, and names the usual mistakes of a new adapter."""

import pytest

ADAPTER = """
from shapesmith.properties.tests.fake_targets.simple import faithful

def answer(request):
    reply = faithful(request)
    tensors = list(reply["tensors"].values())
    for tensor, other in zip(tensors, [dict(each) for each in reversed(tensors)]):
        shape = tensor["shape"]
        {mistake}
    return reply
"""
MISTAKES = {
    "TensorFlow's layout": "tensor['shape'] = [shape[0], shape[-1], *shape[1:-1]]",
    "by their names": "tensor.update(other)",
    "dtypes by TensorFlow's names": "tensor['dtype'] = 'f32'",
    "unknown dim as null": "tensor['shape'] = [size or -1 for size in shape]",
}


@pytest.mark.parametrize(("target", "status"), [("faithful", 0), ("declines_all", 1)])
def test_only_an_adapter_with_evidence_passes(shapesmith, target, status):
    assert shapesmith(f"smoke fake:{target}").status == status


@pytest.mark.slow
def test_only_a_name_that_is_no_op_of_tensorflow_is_taken_for_a_typo(shapesmith, tmp_path):
    handshake = 'HANDSHAKE = {"name": "mine", "version": "1", "ops": ["Relu", "AsString", "Conv2d"]}'
    (tmp_path / "mine.py").write_text(ADAPTER.format(mistake="") + handshake)
    text = shapesmith("smoke py:mine:answer").text
    assert "For Conv2d, did you mean Conv2D?" in text
    assert "For AsString" not in text


@pytest.mark.slow
@pytest.mark.parametrize("hint", MISTAKES)
def test_a_mistake_is_named(shapesmith, tmp_path, hint):
    (tmp_path / "mistaken.py").write_text(ADAPTER.format(mistake=MISTAKES[hint]))
    outcome = shapesmith("smoke py:mistaken:answer")
    assert outcome.status == 1
    assert [each for each in MISTAKES if each in outcome.text] == [hint]


@pytest.mark.slow
def test_the_importers_own_refusal_is_not_blamed_on_the_adapter(shapesmith, tmp_path):
    refusal = "if len(shape) == 4: return {'rejected': 'Assertion failed: dims < 4'}"
    (tmp_path / "refusing.py").write_text(ADAPTER.format(mistake=refusal))
    outcome = shapesmith("smoke py:refusing:answer")
    assert outcome.status == 1
    assert "importer itself" in outcome.text
    assert "adapter" not in outcome.text
