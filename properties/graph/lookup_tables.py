"""Finds the inputs of a graph that are indices into a table, such as a text model's tokens."""

from collections.abc import Iterator, Mapping

from shapesmith.properties.graph.case import Case
from shapesmith.properties.graph.features import tensor_of, values_of
from shapesmith.properties.graph.graphdef import producer
from shapesmith.properties.graph.tensor import Tensor

LOOKUPS = ("Gather", "GatherV2", "OneHot")
# An index that passes through these ops is still an index. Add and Select are among them because Keras adds
# the number of rows to negative indices.
INDEX_PRESERVING_OPS = """Add AddV2 Cast ConcatV2 ExpandDims Identity Maximum Minimum Pack Reshape Select
    SelectV2 Slice Split Squeeze StridedSlice Tile Transpose Unpack"""


def table_rows(case: Case, tensors: Mapping[str, Tensor]) -> dict[str, int]:
    """Map each input that is used as indices of a Gather or a OneHot to the bound that they must stay below.

    The bound is the gathered dim or the depth, and the smallest if there are several. `tensors` holds the
    known shapes of computed tensors.
    """
    found: dict[str, int] = {}
    for node in (node for node in case.graph_def.node if node.op in LOOKUPS):
        operands = {arg.name: name for arg, name in case.operands[node.name]}
        if node.op == "OneHot":
            rows, *_ = values_of(case, operands["depth"]) or [0]
        else:
            axis, *_ = values_of(case, operands.get("axis", "")) or [0]
            shape = tensor_of(case, operands["params"], tensors).shape or ()
            rows = (shape[int(axis)] or 0) if -len(shape) <= axis < len(shape) else 0
        if not rows:
            continue
        for name in _index_inputs(case, operands["indices"]):
            found[name] = min(int(rows), found.get(name, int(rows)))
    return found


def _index_inputs(case: Case, indices: str) -> Iterator[str]:
    """Yield the names of the graph's inputs, other than bools, from which the tensor `indices` is made.

    Only ops after which an index is still an index are followed, such as Reshape and Cast.
    """
    pending, seen, preserving = [indices], set[str](), INDEX_PRESERVING_OPS.split()
    while pending:
        if (name := pending.pop()) not in seen:
            seen.add(name)
            node = case.nodes[producer(name)]
            if name in case.inputs and case.inputs[name].dtype != "bool":
                yield name
            elif node.op in preserving:
                pending += (operand for arg, operand in case.operands[node.name] if not arg.is_parameter)
