import gzip
import random
import shutil
import tracemalloc
from contextlib import suppress
from pathlib import Path
from zipfile import ZipFile

import pytest
from google.protobuf import text_format
from tensorboard.compat.proto.meta_graph_pb2 import MetaGraphDef, SignatureDef, TensorInfo

from shapesmith.reference import FileError, GraphError, import_graph, infer, limits, load, load_model
from shapesmith.reference.files.loader import SavedModel, parse_graph
from shapesmith.reference.tests.graphs import FLOAT, const, graph, node, placeholder, stored

GRAPH = graph(
    placeholder("x", [2, 3]), const("to", [3, -1]), node("y", "Reshape", "x", "to"), node("z", "Neg", "y")
)
BINARY = GRAPH.SerializeToString()
TEXT = text_format.MessageToBytes(GRAPH)
LINE_OF_INPUT = TEXT.splitlines().index(b'  input: "y"') + 1


def meta_graph(graph_def, tags, **outputs):
    signatures = {key: SignatureDef(outputs={"out": TensorInfo(name=name)}) for key, name in outputs.items()}
    return MetaGraphDef(meta_info_def={"tags": tags}, graph_def=graph_def, signature_def=signatures)


META = meta_graph(GRAPH, ["serve"], serving_default="y:0", negated="z:0")
TRAINING = meta_graph(graph(placeholder("t", [])), ["train", "gpu"])
SAVED = SavedModel(saved_model_schema_version=1, meta_graphs=[TRAINING, META])
FORMS = {
    "binary": BINARY,
    "text": TEXT,
    "windows": b"\xef\xbb\xbf# comment\r\n" + TEXT.replace(b"\n", b"\r\n"),
    "classic-mac": b"# comment\r" + TEXT.replace(b"\n", b"\r"),
    "one-line": b" " * 5000 + text_format.MessageToBytes(GRAPH, as_one_line=True) + b' # it\'s "it"',
    "meta": META.SerializeToString(),
    "meta-text": text_format.MessageToBytes(META),
    "saved": SAVED.SerializeToString(),
    "saved-text": text_format.MessageToBytes(SAVED),
    "newer-binary": BINARY + b"\xf8\x07\x01",
}


@pytest.mark.parametrize("form", FORMS)
def test_the_content_decides_the_format(tmp_path, form):
    (tmp_path / "MODEL.PB").write_bytes(FORMS[form])
    assert list(load(tmp_path / "MODEL.PB").node) == list(GRAPH.node)


def test_a_saved_model_offers_its_tags_and_signatures(tmp_path):
    (tmp_path / "saved_model.pb").write_bytes(FORMS["saved"])
    assert load_model(tmp_path).signature.outputs == ["y:0"]
    assert load_model(tmp_path, key="negated").signature.outputs == ["z:0"]
    assert load(tmp_path, ["gpu", "train"]) == TRAINING.graph_def
    with pytest.raises(GraphError, match="has: negated, serving_default"):
        load_model(tmp_path, key="other")
    with pytest.raises(GraphError, match="has: train,gpu; serve"):
        load(tmp_path, ["eval"])


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "empty"),
        (BINARY[:-20], "cut short"),
        (TEXT[:-20], "cut short"),
        (
            TEXT.replace(b'input: "y"', b'inptu: "y"'),
            f"line {LINE_OF_INPUT}: a NodeDef has no field 'inptu'; nearest: input",
        ),
        (b"nodes { }\n" + TEXT, "line 1: a GraphDef has no field 'nodes'"),
        (b"versions { producer: 3 }", "no nodes"),
        (b"node { " + b"attr { value { func { " * 500, "text form"),
        (b"Dear reader", "not a GraphDef"),
        (b"version https://git-lfs.github.com/spec/v1\noid sha256:0\n", "git lfs pull"),
        (b"\x1c\0\0\0TFL3\0\0", "Lite"),
        (b"\x08\x08\x12\x07pytorch", "ONNX"),
        (b"\x89HDF\r\n\x1a\n", r"\.h5"),
        (b"PK\x03\x04\x14", r"\.keras"),
        (gzip.compress(BINARY, mtime=0), "gzip archive"),
        (b"\x1f\x8bbroken", "gzip archive"),
        (TEXT.decode().encode("utf-16"), "UTF-16"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_is_no_graph_is_refused_with_the_likely_cause(tmp_path, data, cause):
    (tmp_path / "model.pb").write_bytes(data)
    with pytest.raises(FileError) as caught:
        load(tmp_path / "model.pb")
    assert caught.match(rf"\A[^\n]*model\.pb: [^\n]*{cause}[^\n]*(\n  python -c .*)?\Z")


def refusal_of(path):
    with pytest.raises(FileError) as caught:
        load(path)
    return caught.value.detail


@pytest.mark.parametrize(
    ("members", "advice"),
    [
        (["fingerprint.pb", "saved_model.pb"], "-d unpacked`, and use unpacked"),
        (["config.json", "my net/1/fingerprint.pb", "my net/1/saved_model.pb"], "use 'unpacked/my net/1'"),
        (["net\\saved_model.pb"], "use unpacked/net"),
        (["__MACOSX/._frozen.pb", "frozen.pb"], "use unpacked/frozen.pb"),
        (["config.json", "metadata.json", "model.weights.h5", "assets/words.pb"], "exported"),
    ],
)
def test_a_zip_archive_is_told_from_a_keras_file(tmp_path, members, advice):
    with ZipFile(tmp_path / "model", "w") as archive:
        for name in members:
            archive.writestr(name, BINARY)
    assert refusal_of(tmp_path / "model").endswith(advice)


@pytest.mark.parametrize("form", ["tar", "gztar"])
def test_a_tar_archive_and_an_outer_folder_lead_to_the_model(tmp_path, monkeypatch, form):
    monkeypatch.chdir(tmp_path)
    for version in "12":
        Path("models/net", version).mkdir(parents=True)
        Path("models/net", version, "saved_model.pb").write_bytes(FORMS["saved"])
    archive = Path(shutil.make_archive("my net", form, "models")).name
    assert f"`tar -xf '{archive}'`" in refusal_of(archive)
    for folder in "models", "models/net":
        assert refusal_of(folder).endswith("; use models/net/1 or models/net/2")


@pytest.mark.parametrize("form", ["binary", "text", "saved"])
def test_damaged_bytes_are_answered_or_refused(form):
    rng, answered = random.Random(0), 0
    for _ in range(300):
        data = bytearray(FORMS[form])
        data[rng.randrange(len(data))] = rng.choice([rng.randrange(256), *b"\x01\x02 2"])
        with suppress(GraphError):
            answered += bool(infer(import_graph(data)))
    assert 0 < answered < 300


@pytest.mark.parametrize("one_line", [False, True])
def test_weights_in_text_form_arrive_intact_in_little_memory(one_line):
    weights = random.Random(0).randbytes(200_000) + b"\\" * 5000 + b"\"'#" * 2000 + b" " * 1000
    graph_def = graph(stored("w", FLOAT, [len(weights) // 4], tensor_content=weights))
    text = text_format.MessageToBytes(graph_def, as_one_line=one_line)
    tracemalloc.start()
    parsed = parse_graph(text)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert parsed == graph_def
    assert peak < 10 * len(text)


def test_only_text_is_held_to_the_limit_on_text(monkeypatch):
    monkeypatch.setattr(limits, "TEXT_BYTES", 10)
    assert parse_graph(BINARY) == GRAPH
    with pytest.raises(FileError, match="save it as binary"):
        parse_graph(TEXT)


@pytest.mark.parametrize("depth", [40, 4000])
def test_text_that_is_nested_too_deeply_is_refused(tmp_path, depth):
    nested = 'attr { key: "f" value { func { ' * depth + "} } } " * depth
    (path := tmp_path / "deep.pbtxt").write_text(f'node {{ name: "x" op: "NoOp" {nested} }}')
    with pytest.raises(FileError, match=r"too deeply|recursion"):
        load(path)
