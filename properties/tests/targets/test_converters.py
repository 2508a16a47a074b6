"""tf2onnx, LiteRT and coremltools are driven as their users drive them, and blamed only for their faults."""

from contextlib import ExitStack, chdir
from functools import cache
from pathlib import Path

import msgspec
import numpy as np
import pytest
from google.protobuf import text_format
from tensorboard.compat.proto.graph_pb2 import GraphDef
from tensorboard.compat.proto.types_pb2 import DT_FLOAT, DT_INT32, DT_INT64

from shapesmith.properties.graph.array import Array
from shapesmith.properties.graph.case import Case
from shapesmith.properties.graph.errors import UsageError
from shapesmith.properties.targets.target import Target
from shapesmith.properties.tests.support.importers import Graph, encoded, interpreter_of, noise, one, tail
from shapesmith.reference.tests.graphs import attr_map

pytestmark = pytest.mark.slow

MISSED = Path(__file__).parents[3] / "fixtures" / "missed"

# Each importer as a maintainer might have changed it. A node named `trap` sets off a fault.
CHANGED = {
    "tf2onnx": """
from tf2onnx.handler import tf_op
from tf2onnx.optimizer.identity_optimizer import IdentityOptimizer
from tf2onnx.rewriter.loop_rewriter_base import LoopProperties
from tf2onnx.utils import make_sure

@tf_op("Digamma")
class Digamma:
    @classmethod
    def version_18(cls, ctx, node, **kwargs):
        raise RuntimeError("the new handler has failed")

def add_variable(self, variable, add=LoopProperties.add_variable):
    name, known = variable.enter_name, [each.enter_name for each in self.state_variables.values()]
    make_sure(name not in known, "variable %s already exists as state variable.", name)
    add(self, variable)

LoopProperties.add_variable = add_variable

def optimize(self, graph, usual=IdentityOptimizer._optimize):
    if graph.get_node_by_name("trap"):
        [] >= 1  # Python's message has "not supported".
    return usual(self, graph)

IdentityOptimizer._optimize = optimize
""",
    "coremltools": """
from coremltools.converters.mil import Builder, register_tf_op
from coremltools.converters.mil.mil.passes.pass_registry import PASS_REGISTRY

@register_tf_op
def Digamma(context, node):
    context.add(node.name, Builder.relu(x=context[node.inputs[0]], name=node.name))

def apply(self, program):
    if program.find_ops(prefix="trap"):
        raise ValueError("the pass has failed")
    if program.find_ops(prefix="slip"):
        None + 1

type(PASS_REGISTRY["common::fuse_gelu_exact"]).apply = apply
""",
    "litert": """
from tensorflow.python.eager.wrap_function import WrappedFunction

def prune(self, *args, usual=WrappedFunction.prune, **kwargs):
    assert "trap" not in [op.name for op in self.graph.get_operations()]
    return usual(self, *args, **kwargs)

WrappedFunction.prune = prune
""",
}
CHANGED_TARGET = """
import __main__ as runner
adapter = runner.load(".{name}")
{change}
answer = adapter.answer
HANDSHAKE = adapter.HANDSHAKE
"""


@pytest.fixture(scope="module")
def importer(tmp_path_factory):
    with ExitStack() as stack:

        @cache
        def start(name, changed=False, **options):
            folder, spec = tmp_path_factory.mktemp(name), name
            if changed:
                (folder / "changed.py").write_text(CHANGED_TARGET.format(name=name, change=CHANGED[name]))
                spec = "py:changed:answer"
            python = Path(interpreter_of(name)).absolute()
            with chdir(folder):
                return stack.enter_context(Target(spec, python=str(python), options=options))

        yield start


def missed(name, output):
    return Case(text_format.Parse((MISSED / f"{name}.pbtxt").read_text(), GraphDef()), {}, (output,))


def fed(*shape):
    return {"x:0": msgspec.convert(encoded(noise(*shape)), Array)}


def run(target, graph, *shape):
    return target.ask(Case(graph.graph_def, {}, ("y:0",)), fed(*shape))


def call_of(op):
    """Return a graph that calls the function `f`, whose body is one node of `op`."""
    graph = one("PartitionedCall", [2], T=None)
    call, floats = graph.graph_def.node[-1], {"list": {"type": [DT_FLOAT]}}
    call.MergeFrom(type(call)(attr=attr_map({"f": {"func": {"name": "f"}}, "Tin": floats, "Tout": floats})))
    ends = {"input_arg": [{"name": "a", "type": DT_FLOAT}], "output_arg": [{"name": "b", "type": DT_FLOAT}]}
    body = {"name": "only", "op": op, "input": ["a"], "attr": attr_map({"T": {"type": DT_FLOAT}})}
    graph.graph_def.library.function.add(
        signature={"name": "f", **ends}, node_def=[body], ret={"b": "only:y:0"}
    )
    return graph


def test_tf2onnx_answers_with_the_shape_that_it_declares_and_the_run_may_differ(importer):
    graph = one("Reshape", [2, 0], [0, 2])
    declared, ran = graph.ask(importer("tf2onnx"), "y:0"), run(importer("tf2onnx"), graph, 2, 0)
    assert (declared.tensors["y:0"].shape, declared.by) == ((0, 2), "the converter")
    assert (ran.kind, ran.by) == ("rejected", "ONNX Runtime")


def test_tf2onnx_slices_wrongly_only_in_the_run(importer):
    assert tuple(run(importer("tf2onnx"), tail(2, -3, -1), 2).results["y:0"].shape) == (1,)


def test_a_model_that_onnx_runtime_does_not_load_is_reported(importer):
    answer = one("ResizeBicubic", [1, 8, 8, 3], [4, 4], half_pixel_centers=True).ask(
        importer("tf2onnx"), "y:0"
    )
    assert (answer.kind, answer.by) == ("rejected", "ONNX Runtime")
    assert answer.message.startswith("[ONNXRuntimeError]")


def test_an_optimizers_crash_is_reported_although_it_is_only_logged(importer):
    graph = Graph([2, 3]).add("trap", "Tanh", "x").add("y", "Relu", "trap")
    answer = graph.ask(importer("tf2onnx", changed=True, opset="18"), "y:0")
    assert (answer.kind, answer.by) == ("tensors", "the converter")
    assert answer.warning.startswith("Failed to apply remove_identity: TypeError")
    assert not one("Relu", [2, 3]).ask(importer("tf2onnx"), "y:0").warning


@pytest.mark.parametrize("equation", ["...a->a...", "ab->"])
def test_an_optimizer_that_states_its_limit_has_not_crashed(importer, equation):
    answer = one("Einsum", [2, 3], equation=equation, N=1).ask(importer("tf2onnx"), "y:0")
    assert answer.kind == "tensors"
    assert not answer.warning


def test_tf2onnx_declines_a_dtype_that_it_says_it_cannot_cast(importer):
    graph = Graph([2], "int64").add("y", "LeftShift", "x", "x", T=DT_INT64)
    answer = graph.ask(importer("tf2onnx"), "y:0")
    assert (answer.kind, answer.message) == ("unsupported", "don't know how to cast type 7 on node x:0")


@pytest.mark.parametrize(
    ("data", "is_narrow", "kind"),
    [("x", True, "unsupported"), ("x", False, "tensors"), (noise(2), True, "tensors")],
    ids=["a narrow activation", "an activation", "narrow weights"],
)
def test_litert_has_a_narrow_range_only_for_weights(importer, data, is_narrow, kind):
    graph = Graph([2]).add("fake", "FakeQuantWithMinMaxArgs", data, T=None, narrow_range=is_narrow)
    assert run(importer("litert"), graph.add("y", "Sub", "x", "fake"), 2).kind == kind


def test_a_guard_that_states_a_limit_declines(importer):
    answer = one("Transpose", [2, 3], "order").feed("order", [2], "int32").ask(importer("tf2onnx"), "y:0")
    assert (answer.kind, answer.message) == (
        "unsupported",
        "make_sure failure: perm can't be dynamic in ONNX",
    )


def test_a_guard_that_states_no_limit_rejects(importer):
    case = missed("loop_variables_share_an_enter", "y0:0")
    assert importer("tf2onnx").ask(case).kind == "tensors"
    answer = importer("tf2onnx", changed=True, opset="18").ask(case)
    assert answer.kind == "rejected"
    assert answer.message == "make_sure failure: variable while/Enter already exists as state variable."


def test_tf2onnx_is_excused_once_it_has_asked_for_a_shape(importer):
    answer = one("Softmax", None).ask(importer("tf2onnx"), "y:0")
    assert answer.kind == "unsupported"
    assert answer.message.startswith("Shape of placeholder 'x' is unknown")


def test_tf2onnx_keeps_to_its_opset(importer):
    graph = Graph([4], "int32").add("y", "BitwiseAnd", "x", 6, T=DT_INT32)
    usual, newer = importer("tf2onnx"), importer("tf2onnx", changed=True, opset="18")
    assert (graph.outcome(usual), graph.outcome(newer)) == ("unsupported", [4])
    assert {"BitwiseAnd", "Digamma"} <= {*newer.handshake.ops} - {*usual.handshake.ops}
    assert one("Digamma", [2]).ask(newer, "y:0").message == "the new handler has failed"


def test_a_loop_that_only_onnx_runtimes_optimisations_make_endless_hangs(importer, monkeypatch):
    target, case = importer("tf2onnx"), missed("loop_until_grown", "out:0")
    assert target.ask(case).kind == "tensors"
    monkeypatch.setattr(target, "timeout", 2)
    assert target.ask(case, fed(1), pace="reducing").kind == "timeout"


def test_a_function_of_an_earlier_graph_is_not_held_against_litert(importer):
    for op, expected in ("Neg", -noise(2)), ("Square", noise(2) ** 2):
        answer = run(importer("litert", changed=True), call_of(op), 2)
        assert answer.kind == "tensors", answer.message
        np.testing.assert_allclose(np.frombuffer(answer.results["y:0"].data, np.float32), expected, rtol=1e-6)


def test_a_graph_that_cannot_be_wrapped_is_not_held_against_litert(importer):
    answer = Graph([2]).add("trap", "Relu", "x").ask(importer("litert", changed=True), "trap:0")
    assert answer.kind == "unsupported"
    assert answer.is_quoted is False


def test_litert_is_quoted_without_the_adapters_stack(importer):
    answer = one("Digamma", [2]).ask(importer("litert", changed=True), "y:0")
    assert (answer.kind, answer.by) == ("unsupported", "the converter")
    assert "error: 'tf.Digamma' op is neither a custom op nor a flex op" in answer.message
    assert ".py:" not in answer.message


def test_litert_is_asked_which_plain_ops_it_converts(importer):
    assert {"Atan2", "Digamma"} & {*importer("litert", changed=True).handshake.ops} == {"Atan2"}


def test_litert_has_two_converters(importer):
    misfit = one("MatMul", [2, 3], "x")
    usual, older = importer("litert", changed=True), importer("litert", converter="frozen_graph")
    assert usual.handshake.options == {"converter": "concrete_functions", "quantize": "none"}
    assert [misfit.ask(each, "y:0").by for each in (usual, older)] == ["TensorFlow's import", "the converter"]
    assert one("Relu", [None, 3]).ask(older, "y:0").tensors["y:0"].shape == (None, 3)


def test_a_bad_option_is_explained(importer):
    with pytest.raises(UsageError, match="opset must be a number from"):
        importer("tf2onnx", opset="newest")


def test_coremltools_declares_a_new_handler(importer):
    target = importer("coremltools", changed=True)
    assert "Digamma" in target.handshake.ops
    assert one("Digamma", [2]).outcome(target) == [2]


def test_coremltools_runs_its_passes(importer):
    answer = Graph([2]).add("trap", "Relu", "x").ask(importer("coremltools", changed=True), "trap:0")
    assert (answer.kind, answer.message) == ("rejected", "the pass has failed")


def test_pythons_own_word_unsupported_is_no_decline(importer):
    answer = Graph([2]).add("slip", "Relu", "x").ask(importer("coremltools", changed=True), "slip:0")
    assert answer.kind == "crash"
    assert "unsupported operand" in answer.message
