"""Whatever bytes it is given, the reference answers or raises a GraphError."""

import faulthandler
from contextlib import contextmanager

import pytest
from google.protobuf import text_format
from hypothesis import given
from hypothesis import strategies as st

from shapesmith.properties.suite.examples import invalid_graphs, single_ops, whole_graphs
from shapesmith.reference import GraphError, Signature, import_graph, infer, load

pytestmark = pytest.mark.usefixtures("suite")

# This limit does not measure speed. It ends pytest, with a traceback, if the reference hangs.
HANG_SECONDS = 30
EXTREMES = [
    b"\xff\xff\xff\xff\x07",
    b"\xff" * 8 + b"\x7f",
    b"\xff" * 9 + b"\x01",
    b"99999999999",
    b"-1",
    b"\0",
]
SIGNATURE = b"# sizes\ninput, x_0:0, TF_FLOAT, [1, batch, ?, 3]\noutput, relu_1:0, TF_FLOAT, [1, 5, 5, 3]\n"


@st.composite
def mutated(draw, originals):
    content = bytearray(draw(originals))
    for _ in range(draw(st.integers(1, 3))):
        start = draw(st.integers(0, len(content)))
        patch = draw(st.binary(min_size=1, max_size=1) | st.binary(max_size=4) | st.sampled_from(EXTREMES))
        # Most patches overwrite bytes in place, so that the message still parses and reaches the rules.
        content[start : start + draw(st.sampled_from([len(patch), len(patch), len(patch), 0, 8]))] = patch
    return bytes(content)


@contextmanager
def only_its_own_error():
    faulthandler.dump_traceback_later(HANG_SECONDS, exit=True, file=2)
    try:
        yield
    except GraphError as error:
        assert error.constraint  # noqa: PT017
    finally:
        faulthandler.cancel_dump_traceback_later()


graphs = single_ops() | invalid_graphs() | whole_graphs(max_ops=5)


@given(mutated(graphs.map(lambda case: case.serialized)))
def test_a_mutated_binary_graph_is_answered_or_refused(content):
    with only_its_own_error():
        infer(import_graph(content))


@given(mutated(graphs.map(lambda case: text_format.MessageToBytes(case.graph_def, as_one_line=True))))
def test_a_mutated_text_graph_is_answered_or_refused(scratch, content):
    path = scratch / "mutated.pbtxt"
    path.write_bytes(content)
    with only_its_own_error():
        infer(import_graph(load(path)))


@given(single_ops("Relu"), mutated(st.just(SIGNATURE)))
def test_a_mutated_signature_is_taken_or_refused(scratch, case, content):
    path = scratch / "test.info"
    path.write_bytes(content)
    with only_its_own_error():
        infer(import_graph(case.serialized, Signature.read(path)))
