"""Mutations that leave a graph as an optimiser would, or with work that only the importer can optimise."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from shapesmith.properties.graph import editing, graphdef, registry, samples
from shapesmith.properties.graph.case import Case
from shapesmith.properties.graph.graphdef import NodeDef, data_inputs, producer
from shapesmith.properties.graph.ops import facts
from shapesmith.properties.graph.tensor import Value
from shapesmith.properties.strategies.builder import NUMBERS
from shapesmith.properties.strategies.choices import require
from shapesmith.properties.strategies.mutations.edit import Edit, Variants

MOST_DIMS = 5


def foldable_data(edit: Edit) -> Variants:
    """Compute the data operands of an op from the static shape of a new input, so that they can be folded.

    Converters let TensorFlow fold Consts first, so their own constant folding meets only such data.
    """

    def folded(node: NodeDef, op: str) -> Case:
        operands = [(at, name) for at, name in enumerate(data_inputs(node)) if not edit.is_constant(name)]
        case = edit.case.with_nodes(edit.case.graph_def.node)
        for position, name in operands:
            arg, value = edit.case.operands[node.name][position][0], edit.value(name)
            if value and not arg.is_parameter:
                constant = _from_a_shape(edit, value, op, facts(node.op).domains.get(arg.name, "nonzero"))
                case.nodes[node.name].input[position] = producer(constant.name)
        return edit.with_new_nodes(case)

    # Other numbers in the computation of a size could make a tensor of any size.
    for node in (node for node in edit.nodes if edit.value(f"{node.name}:0") in edit.data):
        if any(not edit.is_constant(value.name) for value in edit.data_of(node)):
            yield from (partial(folded, node, op) for op in ("Size", "Shape"))


def _from_a_shape(edit: Edit, like: Value, op: str, domain: Any) -> Value:
    """Add a tensor with the shape and dtype of `like`, computed from the `op` (Size or Shape) of a new input.

    The tensor is that result itself if it fits, or else that result times a Const. `domain` names the numbers
    that the consumer accepts, such as "positive", and the Const is drawn to suit it.
    """
    b, size = edit.b, edit.b.pick([2, 4, 8, 3, 5, 6])
    require(like.dtype in (*NUMBERS, "bool"))
    is_exact = like.rank == 0 or (op == "Shape" and like.rank == 1 and 0 < like.size <= MOST_DIMS)
    dims = [size] if op == "Size" or not is_exact else [b.between(1, 3) for _ in range(like.size)]
    measured = b.add(op, [b.placeholder(dims, "float32")], [] if op == "Size" else [len(dims)])
    if measured.rank > like.rank:
        bounds = [b.const([1], "int32", (bound,)) for bound in (0, 1, 1)]
        measured = b.add("StridedSlice", [measured, *bounds], [], shrink_axis_mask=1)
    if is_exact and domain in ("nonzero", "positive", "above-one"):
        return _cast(edit, measured, like.dtype)
    dtype = "float32" if "float" in like.dtype else "int32"
    numbers = samples.data(like.shape, dtype, b.below(samples.SALTS), domain)
    factors = np.float32(numbers / dims[0]) if dtype == "float32" else numbers
    weights = b.const(like.shape, dtype, tuple(factors.ravel().tolist()))
    return _cast(edit, b.add("Mul", [_cast(edit, measured, dtype), weights], like.shape), like.dtype)


def _cast(edit: Edit, value: Value, dtype: str) -> Value:
    return value if value.dtype == dtype else edit.b.add("Cast", [value], value.shape, DstT=dtype)


def control_edge(edit: Edit) -> Variants:
    """Give an op a control input from the graph's first input, directly or through a NoOp.

    Other variants give that control input to the op's last Const, as constant folding does.
    """

    def with_control_input(node: NodeDef, dependency: str, via_no_op: bool) -> Case:
        if via_no_op:
            edit.b.add_many("NoOp", [], [])
            edit.b.nodes[-1].input.append(f"^{dependency}")
            dependency = edit.b.nodes[-1].name
        return edit.with_new_nodes(editing.with_inputs(edit.case, node.name, [*node.input, f"^{dependency}"]))

    first = next(map(producer, edit.case.inputs), None)
    if not first or "control-input" in edit.b.scope.without:
        return
    for node in edit.nodes:
        for via_no_op in (True, True, True, False):
            yield partial(with_control_input, node, first, via_no_op)
        operands = (edit.case.nodes[producer(name)] for name in data_inputs(node))
        if constants := [operand for operand in operands if operand.op == "Const"]:
            yield partial(with_control_input, constants[-1], first, False)


def merged_duplicates(edit: Edit) -> Variants:
    """Merge identical nodes, as Grappler does. Two variables of a loop may then start from one Enter."""

    def merged() -> Case:
        case = edit.case.with_nodes(edit.case.graph_def.node)
        firsts: dict[Any, str] = {}  # the first node with each op, inputs and contents
        names: dict[str, str] = {}  # for each node, the node that replaces it

        def renamed(reference: str) -> str:
            return reference.replace(name := producer(reference), names.get(name, name), 1)

        for node in graphdef.in_order(case.graph_def.node):
            signature = registry.signature(node.op)
            if signature and not signature.op_def.is_stateful and facts(node.op).kind != "input":
                key = node.op, tuple(map(renamed, node.input)), _contents(node)
                names[node.name] = firsts.setdefault(key, node.name)
        for node in case.graph_def.node:
            node.input[:] = map(renamed, node.input)
        case = replace(case, outputs=tuple(dict.fromkeys(map(renamed, case.outputs))))
        return case.with_nodes(
            graphdef.in_order([n for n in case.graph_def.node if renamed(n.name) == n.name])
        )

    yield merged


def _contents(node: NodeDef) -> object:
    """Return a key that is equal for nodes with equal attributes, however a Const encodes its values."""
    if (values := graphdef.const_values(node)) is not None:
        return graphdef.declared(node), tuple(values)
    return NodeDef(attr=node.attr).SerializeToString(deterministic=True)
