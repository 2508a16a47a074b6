"""Other feeds for the same graph. They show whether a target knew a hidden size or only guessed it."""

from collections.abc import Iterable, Iterator
from itertools import chain, zip_longest
from math import prod

from shapesmith.properties.graph import graphdef
from shapesmith.properties.graph.case import Case
from shapesmith.properties.graph.ops import facts
from shapesmith.properties.graph.tensor import PartialShape, Value
from shapesmith.properties.oracle import regions

Feeds = dict[str, Value]
MOST_VARIATIONS, MOST_WITH_ZEROS = 40, 8


def variations(case: Case) -> list[Feeds]:
    """Return ways to vary the case's feeds: other predicates, dims, ranks and values.

    Each variation holds only the feeds that it changes, and many cannot be executed. The kinds of variation
    alternate in the list, and those that set dims to 0 come last.
    """
    if _has_unchecked_shapes(case):
        return list(_flipped_predicates(case))
    dims = _varied_dims(case, (2, 0), (1, 1), (0, 1), (1, 7))
    kinds = zip_longest(_flipped_predicates(case), dims, _varied_ranks(case), _varied_values(case))
    ordinary = _distinct(case, filter(None, chain.from_iterable(kinds)))
    with_zeros = [] if _loops_until_a_size(case) else _distinct(case, _varied_dims(case, (0, 0)))
    return ordinary[:MOST_VARIATIONS] + with_zeros[:MOST_WITH_ZEROS]


def other_sizes(case: Case) -> list[Feeds]:
    """Return ways to feed larger sizes for the case's unknown dims. Each holds only the changed feeds.

    The list is empty if other sizes could contradict, unnoticed, a shape that the graph declares.
    """
    return [] if _has_unchecked_shapes(case) else _distinct(case, _varied_dims(case, (1, 1), (2, 0)))


def _distinct(case: Case, options: Iterable[Feeds]) -> list[Feeds]:
    """Return the sets of feeds in `options` without duplicates, each cut down to those unlike the case's.

    A set that changes nothing is dropped.
    """
    changes = (tuple(item for item in feeds.items() if item[1] != case.feeds[item[0]]) for feeds in options)
    return [dict(changed) for changed in dict.fromkeys(changes) if changed]


def _has_unchecked_shapes(case: Case) -> bool:
    """True if other sizes could contradict a shape that the graph declares, without anyone noticing.

    That happens where no tensor can be fetched. A target may rightly rely on the declared shape.
    """
    # These ops do not check their items against the list's element shape, so a later op overruns its result.
    if any(op.startswith("TensorListScatter") for op in case.ops):
        return True
    unfetchable = regions.needing_a_session(graphdef.in_order(case.graph_def.node)).unfetchable
    nested = [node for function in case.graph_def.library.function for node in function.node_def]
    return any(
        facts(node.op).promises_shape for node in (*nested, *(case.nodes[name] for name in unfetchable))
    )


def _loops_until_a_size(case: Case) -> bool:
    """True if a loop's condition depends on the size of a tensor.

    Such a loop may never end on an empty tensor, as when it appends a slice of the tensor to the tensor until
    that is long enough.
    """
    nodes, functions = case.graph_def.node, case.graph_def.library.function
    conditions = [node.name for node in nodes if node.op == "LoopCond"]
    inside = graphdef.descendants(nodes, [node.name for node in nodes if node.op == "NextIteration"])
    # Behind a Merge lies the loop's body, which may measure a tensor for other reasons.
    before = graphdef.ancestors([node for node in nodes if node.op != "Merge"], conditions)
    deciding = [case.nodes[name] for name in before & inside]
    loops = (node for node in graphdef.all_nodes(case.graph_def) if "cond" in node.attr)
    called = {node.attr["cond"].func.name for node in loops}
    deciding += [node for one in functions if one.signature.name in called for node in one.node_def]
    return any(facts(node.op).kind == "shape" for node in deciding)


def _flipped_predicates(case: Case) -> Iterator[Feeds]:
    for name, feed in case.feeds.items():
        if feed.values and isinstance(feed.values[0], bool):
            yield {name: Value(feed.shape, tuple(not value for value in feed.values))}


def _declared_shape(case: Case, name: str) -> PartialShape:
    return case.inputs[f"{name}:0"].shape


def _varied_dims(case: Case, *changes: tuple[int, int]) -> Iterator[Feeds]:
    """Yield sets of feeds with other sizes for unknown dims: for all, for those of one size, and for each.

    Each of the `changes` is a pair (factor, summand), which turns a size into size * factor + summand.
    """
    hidden = [
        (name, axis, size)
        for name, feed in case.feeds.items()
        for axis, size in enumerate(feed.shape)
        if feed.values is None
        and ((declared := _declared_shape(case, name)) is None or declared[axis] is None)
    ]
    # Dims of one size are often tied to each other, so they change together as well as alone.
    by_size = [[dim for dim in hidden if dim[2] == size] for size in sorted({dim[2] for dim in hidden})]
    for scale, shift in changes:
        for group in (hidden, *by_size, *([dim] for dim in hidden)):
            shapes = {name: list(case.feeds[name].shape) for name, _, _ in group}
            for name, axis, size in group:
                shapes[name][axis] = size * scale + shift
            yield {name: Value(tuple(shape)) for name, shape in shapes.items() if prod(shape) < 1 << 24}


def _varied_ranks(case: Case) -> Iterator[Feeds]:
    hidden = {
        n: feed.shape
        for n, feed in case.feeds.items()
        if _declared_shape(case, n) is None and feed.values is None
    }
    for names in (list(hidden), *([name] for name in hidden)):
        yield {name: Value((2, *hidden[name])) for name in names}
        yield {name: Value((*hidden[name], 1)) for name in names}
        yield {name: Value(hidden[name][1:]) for name in names}
        yield {name: Value((1,) * 5) for name in names}


def _varied_values(case: Case) -> Iterator[Feeds]:
    for name, feed in case.feeds.items():
        if not (values := feed.values) or isinstance(values[0], bool):
            continue
        options = [
            tuple(value + 1 for value in values),
            values[::-1],
            (*values[1:], values[0]),
            tuple(value - 1 for value in values),
            tuple(value * 0 for value in values),
            *((*values[:at], values[at] + 1, *values[at + 1 :]) for at in range(len(values))),
        ]
        yield from ({name: Value(feed.shape, option)} for option in options)
        if len(feed.shape) == 1 and _declared_shape(case, name) in (None, (None,)):
            yield {name: Value((len(values) + 1,), (*values, 1))}
            yield {name: Value((len(values) - 1,), values[1:])}
