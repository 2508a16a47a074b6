"""The places where TensorFlow's static inference states more than it can know.

Even if the execution confirms such a guess, an importer that does not make it must not count as vaguer.
"""

from collections.abc import Iterator
from contextlib import suppress

import tensorflow as tf

from shapesmith.properties.graph import expanded_functions, graphdef, inlining
from shapesmith.properties.graph.case import Case
from shapesmith.properties.graph.graphdef import NodeDef
from shapesmith.properties.graph.ops import facts
from shapesmith.properties.graph.tensor import PartialShape, Tensor
from shapesmith.properties.oracle import static
from shapesmith.properties.oracle.internals import op_def


def unsound_assumptions(case: Case, shapes: dict[str, Tensor]) -> Iterator[str]:
    """Yield each unsound assumption that static inference makes about the case, given its `shapes`.

    Each string completes the sentence "static inference guesses that ...".
    """
    case, shapes = _without_calls(case, shapes)
    for node in case.graph_def.node:
        if node.op == "SplitV" and _is_fed(case, node.input[2]):
            yield f"{node.name} splits its last axis"
        if graphdef.attr(node, "incompatible_shape_error") is False and _may_not_broadcast(node, shapes):
            yield f"the operands of {node.name} broadcast"
        if node.op.startswith("FusedBatchNorm") and _shapes_of_operands(node, shapes)[0] is None:
            yield f"the input of {node.name} has the rank of its layout"
        if node.op == "MatrixDiagV3" and any(_is_fed(case, name) for name in node.input[2:4]):
            yield f"the sizes of {node.name} that it cannot see are -1"
        if node.op == "MatrixSetDiagV3" and case.nodes[graphdef.producer(node.input[2])].op != "Const":
            matrices = _shapes_of_operands(node, shapes)[0]
            if matrices is None or None in matrices:
                yield f"the `k` of {node.name}, which it cannot see, names one diagonal"
        if node.op == "SoftmaxCrossEntropyWithLogits" and _may_broadcast_a_one(
            *_shapes_of_operands(node, shapes)
        ):
            yield f"the operands of {node.name} have one shape"


def _without_calls(case: Case, shapes: dict[str, Tensor]) -> tuple[Case, dict[str, Tensor]]:
    """Return the case with its calls inlined, and the static shapes of that graph.

    If there is no call, or inlining or inference fails, return `case` and `shapes` unchanged. Static
    inference looks into a call, though not into a branch or a loop, and makes unsound assumptions there too.
    """
    functions = {function.signature.name for function in case.graph_def.library.function}
    if any(node.op in functions or facts(node.op).kind == "call" for node in case.graph_def.node):
        copy = expanded_functions.written_out(case)
        with suppress(static.Refused, inlining.CannotInline):
            flat = copy.with_nodes(inlining.inlined(copy.graph_def, op_def)[0])
            return flat, static.infer(flat.graph_def)
    return case, shapes


def _shapes_of_operands(node: NodeDef, shapes: dict[str, Tensor]) -> list[PartialShape]:
    return [shapes[name].shape for name in graphdef.data_inputs(node)]


def _may_broadcast_a_one(left: PartialShape, right: PartialShape) -> bool:
    aligned = zip((left or (None, None))[::-1], (right or (None, None))[::-1], strict=False)
    return any({*pair} == {1, None} for pair in aligned)


def has_arbitrary_size(case: Case, tensors: dict[str, tf.Tensor]) -> bool:
    """True if a Reshape's `shape` had both a 0 and a -1 in the execution that gave `tensors`.

    Any size would fit for the -1, so that execution refutes no shape that a target states.
    """
    targets = (graphdef.data_inputs(node)[1] for node in case.graph_def.node if node.op.endswith("Reshape"))
    return any({0, -1} <= {*tensors[name].numpy().flat} for name in targets if name in tensors)


def _is_fed(case: Case, tensor: str) -> bool:
    """True if the tensor depends on a fed Placeholder."""
    return not graphdef.ancestors(case.graph_def.node, [tensor], control=False).isdisjoint(case.feeds)


def _may_not_broadcast(node: NodeDef, shapes: dict[str, Tensor]) -> bool:
    left, right = (shapes[name].shape or () for name in graphdef.data_inputs(node))
    is_uncertain = any(None in pair and 1 not in pair for pair in zip(left[::-1], right[::-1], strict=False))
    return is_uncertain and shapes[f"{node.name}:0"].shape is not None
