"""Mutations that change which op consumes which tensor."""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import combinations, product

from shapesmith.properties.graph import editing, graphdef, registry
from shapesmith.properties.graph.case import Case
from shapesmith.properties.graph.graphdef import NodeDef, data_inputs, producer
from shapesmith.properties.graph.ops import SOURCES
from shapesmith.properties.graph.tensor import Value
from shapesmith.properties.strategies.choices import require
from shapesmith.properties.strategies.mutations.edit import Edit, Use, Variants
from shapesmith.properties.strategies.recipe import follow, retry
from shapesmith.properties.strategies.recipes import RECIPES

RANK_READERS = ("Shape", "Rank", "Softmax", "Mean", "ExpandDims", "Transpose")
_INVERSE_PAIRS = """Transpose:Transpose Reshape:Reshape Cast:Cast ReverseV2:ReverseV2 Neg:Neg
    Squeeze:ExpandDims Pad:Slice Tile:StridedSlice ConcatV2:Split Pack:Unpack SpaceToDepth:DepthToSpace
    Exp:Log Square:Sqrt SpaceToBatchND:BatchToSpaceND"""
INVERSE_OPS = {
    one: other for pair in _INVERSE_PAIRS.split() for one, other in (pair.split(":"), pair.split(":")[::-1])
}
TRIES, TRIES_TO_UNDO, MOST_SWAPS = 4, 40, 8


def _append_op(
    edit: Edit, values: Sequence[Value], ops: Sequence[str], fits: Callable[[Value], bool] | None = None
) -> tuple[str, ...]:
    """Add one of `ops`, by its recipe, as a consumer of the last of `values`. Return the new outputs' names.

    With `fits`, the op is drawn again until its result satisfies that predicate.
    """

    def add_op() -> None:
        follow(edit.b, list(ops))
        require(fits is None or fits(edit.b.results[-1]))

    edit.b.results[:] = values
    retry(edit.b, add_op, TRIES_TO_UNDO if fits else TRIES)
    made = tuple(name for name in edit.b.case().outputs if producer(name) not in edit.case.nodes)
    require(values[-1].name in (name for node in edit.b.nodes for name in data_inputs(node)))
    return made


def _with_consumer(edit: Edit, value: Value, ops: Sequence[str]) -> Case:
    """Return the case with one of `ops` consuming `value`. Its results become outputs in place of `value`."""
    return edit.ending_in(_append_op(edit, [value], ops), instead_of=[value.name])


def second_use(edit: Edit) -> Variants:
    """Give an intermediate tensor a second use: as an output, or by a new op.

    An importer must not fuse away a tensor that is needed elsewhere.
    """
    for value in edit.data:
        if value.name not in (*edit.case.outputs, *edit.case.inputs):
            yield partial(edit.ending_in, [value.name])
            yield partial(_with_consumer, edit, value, ["Tanh", "Relu", "Identity"])


def next_op(edit: Edit) -> Variants:
    """Append any op to an output of the graph. Half of the variants favour the common ops."""
    ops = sorted(edit.b.scope.ops.difference(SOURCES))
    weighted = [op for op in ops for _ in range(RECIPES[op].weight)]
    for value in (value for value in edit.data if value.name in edit.case.outputs):
        yield from (partial(_with_consumer, edit, value, among) for among in (weighted, ops) * 2)


def other_ending(edit: Edit) -> Variants:
    """End the graph at one of its tensors, or at a random op after that tensor, and drop all other outputs.

    This lets a fuzzing campaign shed the parts of a graph that it has no use for.
    """

    def ended(value: Value, ops: Sequence[str]) -> Case:
        results = _append_op(edit, [value], ops) if ops else [value.name]
        return edit.ending_in(results, instead_of=edit.case.outputs)

    ops = sorted(edit.b.scope.ops.difference(SOURCES))
    for value in (value for value in edit.data if value.name not in edit.case.inputs):
        yield from (partial(ended, value, among) for among in (ops, ops, ops, []))


def rank_read(edit: Edit) -> Variants:
    """Add an op that depends on the rank of a tensor.

    An importer's rewrite may get the numbers right and the rank wrong.
    """
    computed = (value for value in edit.data if value.name not in edit.case.inputs)
    return (partial(_with_consumer, edit, value, [op]) for value, op in product(computed, RANK_READERS))


def nearly_undone(edit: Edit) -> Variants:
    """Append the inverse of an op, either directly or at an output that depends on the op.

    Importers cancel an op against its inverse. The new op has random parameters, which in most variants must
    restore the old shape and dtype.
    """

    def undone(node: NodeDef, end: Value, restores_shape: bool) -> Case:
        first = edit.data_of(node)[0]
        ports = [value for value in edit.data if producer(value.name) == producer(end.name) and value != end]

        def is_restored(last: Value) -> bool:
            return (last.shape, last.dtype) == (first.shape, first.dtype)

        fits = is_restored if restores_shape else None
        results = _append_op(edit, [*ports, end], [INVERSE_OPS[node.op]], fits)
        return edit.ending_in(results, instead_of=[end.name])

    for node in (node for node in edit.nodes if node.op in INVERSE_OPS and edit.data_of(node)):
        later = graphdef.descendants(edit.case.graph_def.node, [node.name])
        for end in edit.data:
            is_a_later_output = end.name in edit.case.outputs and producer(end.name) in later
            if end.name == f"{node.name}:0" or is_a_later_output:
                yield from (
                    partial(undone, node, end, restores_shape) for restores_shape in (True, True, False)
                )


def rejoined(edit: Edit) -> Variants:
    """Pass all results of an op, such as a Split, to a ConcatV2, a Pack or an AddN.

    An importer may cancel the two ops without checking the axis or the order.
    """

    def joined(parts: list[Value], op: str, axis: int) -> Case:
        operands = [*parts, edit.b.const([], "int32", (axis,))] if op == "ConcatV2" else parts
        attrs = {"axis": axis} if op == "Pack" else {}
        whole = edit.b.add(op, operands, None, **attrs)
        return edit.ending_in([whole.name], instead_of=[part.name for part in parts])

    for node in edit.nodes:
        parts: list[Value] = []
        while part := edit.value(f"{node.name}:{len(parts)}"):
            parts.append(part)
        if len(parts) < 2:
            continue
        for order in (parts, parts, parts[::-1]):
            yield from (partial(joined, order, "ConcatV2", axis) for axis in range(parts[0].rank))
            yield from (partial(joined, order, "Pack", axis) for axis in range(parts[0].rank + 1))
            yield partial(joined, order, "AddN", 0)


def redrawn(edit: Edit) -> Variants:
    """Draw an op's attributes and its operands other than the first data again, by its recipe.

    The ops after it stay if its result keeps its rank and its last dim. Otherwise the graph ends at the op.
    """

    def anew(node: NodeDef, old: Value) -> Case:
        results = _append_op(edit, edit.data_of(node)[:1], [node.op])
        if (new := edit.b.results[-1]).known and (new.rank, new.shape[-1:]) == (old.rank, old.shape[-1:]):
            return edit.substituted(Use(old), new)
        return edit.ending_in(results, instead_of=edit.case.outputs)

    for node in (node for node in edit.nodes if node.op in RECIPES and edit.data_of(node)):
        signature = registry.signature(node.op)
        has_choices = signature and len(signature.inputs) + len(signature.kinds) > 2
        if has_choices and (old := edit.value(f"{node.name}:0")) in edit.data:
            assert old
            yield from [partial(anew, node, old)] * TRIES


def identity_between(edit: Edit) -> Variants:
    """Insert an Identity between a tensor and its consumers."""

    def inserted(use: Use) -> Case:
        return edit.substituted(use, edit.b.add("Identity", [use.value], use.value.shape))

    return (partial(inserted, use) for use in edit.uses() if use.value.name not in edit.case.outputs)


def hidden_rank(edit: Edit) -> Variants:
    """Make the rank of a tensor inside the graph unknown, while the inputs keep theirs."""

    def reshaped(use: Use) -> Case:
        b, value = edit.b, use.value
        sizes = b.placeholder([value.rank], "int32", value.shape)
        graphdef.write_shape(b.nodes[-1].attr["shape"].shape, [None])
        return edit.substituted(use, b.add("Reshape", [value, sizes], value.shape))

    def with_a_default(use: Use) -> Case:
        return edit.substituted(
            use, edit.b.add("PlaceholderWithDefault", [use.value], use.value.shape, shape=None)
        )

    if "unknown-rank" in edit.b.scope.without:
        return
    uses = [use for use in edit.uses() if use.value.name not in edit.case.outputs and use.value.rank]
    for use in uses:
        yield from (partial(reshaped, use), partial(reshaped, use), partial(with_a_default, use))


def swapped(edit: Edit) -> Variants:
    """Swap the first two operands of one op, of two ops, or of all ops whose operands allow it."""

    def swap(names: Sequence[str], node: NodeDef) -> None:
        if node.name in names:
            node.input[:2] = node.input[1::-1]

    def has_like_operands(node: NodeDef) -> bool:
        args = [arg for arg, _ in edit.case.operands[node.name][:2]]
        return len(args) == 2 and args[0].type_attr == args[1].type_attr and not args[1].is_parameter

    names = [node.name for node in edit.nodes if has_like_operands(node)]
    sizes = sorted({1, 2, len(names)} - {0}) if len(names) <= MOST_SWAPS else [1]
    for size in sizes:
        yield from (
            partial(editing.edited, edit.case, partial(swap, some)) for some in combinations(names, size)
        )


def twin(edit: Edit) -> Variants:
    """Add a copy of an op with the same parameters, on the same data or on data with a larger first dim."""

    def doubled(node: NodeDef, has_own_input: bool) -> Case:
        data, copy = edit.data_of(node)[0], NodeDef()
        copy.CopyFrom(node)
        if has_own_input:
            shape = [size + 1 if axis == 0 else size for axis, size in enumerate(data.shape)]
            other = edit.b.placeholder(shape, data.dtype)
            copy.input[data_inputs(node).index(data.name)] = producer(other.name)
        copy.name = edit.b.fresh_name(node.op.lower())
        edit.b.nodes.append(copy)
        return edit.ending_in([f"{copy.name}:0"])

    for node in edit.nodes:
        if edit.data_of(node) and edit.value(f"{node.name}:0") in edit.data:
            yield from (partial(doubled, node, has_own_input) for has_own_input in (False, True))
