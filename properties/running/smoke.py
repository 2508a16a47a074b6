"""A self-test for a new adapter: trivial graphs, on which a wrong answer is most likely the adapter's own."""

from collections.abc import Iterator
from typing import Any

from shapesmith.properties.graph import graphdef, registry
from shapesmith.properties.graph.case import Case
from shapesmith.properties.graph.graphdef import GraphDef, NodeDef
from shapesmith.properties.graph.ops import SOURCES
from shapesmith.properties.graph.tensor import Tensor, Value
from shapesmith.properties.running.plan import Plan
from shapesmith.properties.strategies.draft import PRODUCER
from shapesmith.properties.strategies.graphs import CaseSpec
from shapesmith.properties.strategies.seeds import CaseSeed
from shapesmith.properties.verdicts.trial import Trial

UNARY_OPS = ("Relu", "Identity", "Abs", "Tanh", "Sigmoid", "Neg", "Exp")
SIZE_OF_UNKNOWN_DIMS, MOST_FALLBACK_OPS = 7, 5


def probes(plan: Plan) -> dict[str, Case]:
    """Return trivial cases that have only ops and features the target takes, keyed by what each one tries.

    All dims of a graph differ, so that a dim in the wrong place shows.
    """
    declared, without = plan.ops, plan.scope.without
    unary = next((op for op in UNARY_OPS if op in declared), UNARY_OPS[0])
    matrix, image = _input("x", 2, 3), _input("x", 1, 8, 12, 3)
    window = {"strides": [1, 2, 2, 1], "padding": "VALID"}
    weights = graphdef.const("w", "float32", [2, 2, 3, 5], [at / 8 - 3 for at in range(60)])
    found = {
        "a matrix": _case([matrix], _node("y", unary, "x")),
        "names with scopes": _case([_input("net/in_1", 2, 3)], _node("net/layer.1/out", unary, "net/in_1")),
        "two inputs and two outputs": _case(
            [_input("b", 2, 3), _input("a", 4, 5)], _node("z", unary, "a"), _node("y", unary, "b")
        ),
        "a sum": _case([matrix, _input("z", 2, 3)], _node("y", "AddV2", "x", "z")),
        "an image": _case([image], _node("y", unary, "x")),
        "a pooled image": _case([image], _node("y", "MaxPool", "x", ksize=[1, 2, 2, 1], **window)),
        "a convolved image": _case([image, weights], _node("y", "Conv2D", "x", "w", **window)),
    }
    if "unknown-dim" not in without:
        found["an unknown dim"] = _case([_input("x", None, 3)], _node("y", unary, "x"))
    if "non-float32" not in without:
        found["integers"] = _case([matrix], _node("y", "Cast", "x", SrcT="float32", DstT="int32"))
    found = {name: case for name, case in found.items() if set(case.ops) <= set(declared)}
    if found:
        return found
    # A target that takes none of these ops is tried on plain cases of the ops that it declares.
    for op in [op for op in declared if op not in SOURCES][:MOST_FALLBACK_OPS]:
        if case := CaseSeed(plan.scope, CaseSpec((op,), plain=True), "smoke").case():
            found[f"a plain {op}"] = case
    return found


def advice(failure: Trial, others_pass: bool) -> str:
    """Return a sentence on whether the adapter or the importer is more likely to have caused a failure.

    `others_pass` says that some other graph of the smoke test has earned evidence.
    """
    answer = failure.answer
    if answer.kind == "tensors":
        return "For a wrong answer on graphs as plain as these, look for the fault in the adapter first."
    if not others_pass:
        return "No graph passed. Check in the messages above whether the importer gets the input it expects."
    if failure.reporting_component or (answer.kind == "rejected" and answer.is_quoted):
        return (
            "Other graphs pass, and the importer itself fails on this one: a finding. Next: shapesmith check"
        )
    return "Other graphs pass. If the message is the importer's own, such as an assertion, that is a finding."


def hints(trial: Trial) -> Iterator[str]:
    """Yield advice on what the adapter has probably got wrong in a failed trial."""
    static = trial.truth.static
    if trial.mismatch:
        yield "Feeds and results are row-major, little-endian and in TensorFlow's layout. Match them by name."
    for name in (name for name, verdict in trial.tensor_verdicts.items() if verdict == "wrong"):
        claim, right = trial.claim(name), static[name]
        dims, right_dims = claim.shape or (), right.shape or ()
        if claim.dtype not in (None, right.dtype):
            yield f"Give dtypes by TensorFlow's names, here {right.dtype}, or leave `dtype` out."
        if Tensor(claim.shape) == Tensor(right.shape):
            continue
        if len(dims) == len(right_dims) and None in right_dims:
            yield "Give an unknown dim as null. Any number, even -1, is taken as the size."
        elif any(claim.shape == static[other].shape for other in trial.case.outputs):
            yield "That is the shape of another output. Match tensors by their names, not by their order."
        elif len(dims) == len(right_dims) and set(dims) == set(right_dims):
            yield "The dims are right, and their order is not. Give shapes in TensorFlow's layout, here NHWC."
        elif len(dims) == 4:
            yield "This graph holds an NHWC image. Does the importer take its input for NCHW?"


def _input(name: str, *shape: int | None) -> NodeDef:
    return graphdef.placeholder(name, "float32", shape)


def _node(name: str, op: str, *inputs: str, **attrs: Any) -> NodeDef:
    node, signature = NodeDef(name=name, op=op, input=inputs), registry.signature(op)
    assert signature
    for key, value in ({"T": "float32"} | signature.defaults | attrs).items():
        if key in signature.kinds:
            graphdef.write_attr(node.attr[key], signature.kinds[key], value)
    return node


def _case(sources: list[NodeDef], *results: NodeDef) -> Case:
    feeds = {
        node.name: Value(tuple(size or SIZE_OF_UNKNOWN_DIMS for size in graphdef.source_shape(node) or ()))
        for node in sources
        if node.op == "Placeholder"
    }
    graph_def = GraphDef(node=[*sources, *results], versions={"producer": PRODUCER})
    return Case(graph_def, feeds, tuple(f"{node.name}:0" for node in results))
