"""The recorded Keras layers, as SavedModels in a check."""

import json
from pathlib import Path

import pytest

from shapesmith.properties.strategies.saved_models import recorded

LOADER = "py:shapesmith.properties.tests.fake_targets.saved_model_targets:"
NUMPY = "py:shapesmith.properties.tests.fake_targets.numpy_importer:"
FIRST_FEW = "--examples 1 --ops AddV2,BiasAdd,Conv2D,Reshape,Squeeze --without invalid"


def test_the_recording_has_variables_state_and_the_attributes_of_functions():
    models = {one.saved_model.description: one.saved_model for one in recorded()}
    assert b"api_implements" in models["a Keras 2 LSTM"].files["saved_model.pb"]
    assert models["a Keras 3 Conv2D"].files["variables/variables.index"]
    assert len(models["a Keras 2 stateful LSTM"].updates) == 2
    assert not [name for name, model in models.items() if b"site-packages" in b"".join(model.files.values())]


@pytest.mark.slow
def test_a_failure_that_needs_the_saved_model_is_kept_with_it(shapesmith):
    line = f"{FIRST_FEW} --baseline known.json"
    outcome = shapesmith(f"check {LOADER}loses_the_checkpoint {FIRST_FEW}")
    (finding,) = outcome.report["findings"]
    assert "the SavedModel of a Keras 3 Conv2D" in finding["headline"]
    assert (outcome.finding() / "saved_model/saved_model.pb").exists()
    assert shapesmith(f"check {LOADER}loses_the_checkpoint {line} --update-baseline").status == 0
    assert shapesmith(f"check {LOADER}loses_the_checkpoint {line}").status == 0
    fixed = shapesmith(f"check {LOADER}right {line}")
    assert fixed.status == 0
    assert len(fixed.report["fixed"]) == 1


def test_a_handshake_that_gives_up_saved_models_or_state_fails_the_run(shapesmith):
    line = f"check {NUMPY}right --ops Relu --examples 2 --baseline known.json"
    shapesmith(f"{line} --update-baseline")
    promised = json.loads(Path("known.json").read_text()) | {"saved_models": True, "state": True}
    Path("known.json").write_text(json.dumps(promised))
    assert [problem.partition(":")[0] for problem in shapesmith(line).report["problems"]] == [
        "Lost support for SavedModels",
        "Lost support for state",
    ]


def test_an_adapter_with_an_old_handshake_gets_no_new_request_fields(shapesmith, tmp_path):
    (tmp_path / "old.py").write_text(
        "from shapesmith.properties.tests.fake_targets.numpy_importer import HANDSHAKE, right\n"
        "def answer(request):\n"
        "    assert request.keys() <= {'id', 'graph', 'inputs', 'outputs', 'feeds'}\n"
        "    return right(request)\n"
    )
    assert shapesmith("check py:old:answer --examples 2").status == 0
