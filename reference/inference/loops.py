"""Infers version 1 loops, by revisiting nodes until each loop variable covers all iterations."""

from collections import defaultdict
from collections.abc import Callable, Mapping
from heapq import heappop, heappush

from shapesmith.reference.domain.dims import next_serial
from shapesmith.reference.domain.joins import widen
from shapesmith.reference.domain.shapes import SCALAR
from shapesmith.reference.domain.tensor import Tensor
from shapesmith.reference.errors import GraphError
from shapesmith.reference.importing.graph import Node, node_of
from shapesmith.reference.importing.ordering import MERGES, NEXT_ITERATIONS

_EXITS = ("Exit", "RefExit")


class _LoopVariable:
    """The Merge node at which a loop variable's first value meets its values from later iterations."""

    def __init__(self, node: Node, back_edges: list[str]):
        self.back_edges = back_edges
        self.entries = [name for name in node.inputs if name not in back_edges]
        self._output = f"{node.name}:0"
        self._entered: list[Tensor] = []
        self._start = 0

    def enter(self, tensors: dict[str, Tensor]) -> bool:
        """Reset the variable if the tensors that enter the loop have changed, and return whether they have.

        They change on the first visit, and whenever an outer loop widens.
        """
        entered = [tensors[name] for name in self.entries]
        if entered == self._entered:
            return False
        self._entered, self._start = entered, next_serial()
        tensors[self._output] = Tensor(entered[0].dtype, entered[0].shape, None, entered[0].contents)
        self.cover(tensors, self.entries)
        return True

    def cover(self, tensors: dict[str, Tensor], names: list[str]) -> bool:
        """Widen the variable in `tensors` to admit the tensors `names` too. Return whether it changed."""
        before = tensors[self._output]
        for name in filter(tensors.__contains__, names):
            tensors[self._output] = widen(tensors[self._output], tensors[name], self._start)
        return tensors[self._output] is not before


def infer_with_loops(
    nodes: Mapping[str, Node],
    tensors: dict[str, Tensor],
    visit: Callable[[Node, list[Tensor]], None],
    spend: Callable[[int], None],
) -> None:
    """Fill in `tensors` by calling `visit(node, inputs)` on each node, and again whenever its inputs change.

    A node's error is raised only if it remains after the loop variables have been widened. `spend(1)` is
    called for each visit, so that the caller can limit their number.
    """
    order = _loop_by_loop(nodes)
    positions = {node.name: position for position, node in enumerate(order)}
    variables = {
        node.name: _LoopVariable(node, edges) for node in order if (edges := _back_edges(nodes, node))
    }
    consumers = defaultdict(list)
    for node in order:
        for source in node.inputs:
            consumers[node_of(source)].append(node.name)
    queue, queued = list(range(len(order))), set(nodes)
    errors: dict[str, GraphError] = {}
    while queue:
        node = order[heappop(queue)]
        queued.remove(node.name)
        spend(1)
        variable, to_revisit = variables.get(node.name), consumers[node.name]
        if not all(name in tensors for name in (variable.entries if variable else node.inputs)):
            continue
        if variable is None:
            try:
                errors.pop(node.name, None)
                visit(node, [tensors[name] for name in node.inputs])
            except GraphError as error:
                if error.constraint.startswith("limit."):
                    raise
                errors[node.name], to_revisit = error, []
        elif variable.enter(tensors):
            tensors[f"{node.name}:1"] = Tensor("int32", SCALAR)
            to_revisit = [*to_revisit, *map(node_of, variable.back_edges)]
        elif not variable.cover(tensors, variable.back_edges):
            to_revisit = []
        for name in set(to_revisit) - queued:
            queued.add(name)
            heappush(queue, positions[name])
    if errors:
        raise next(iter(errors.values()))


def _back_edges(nodes: Mapping[str, Node], node: Node) -> list[str]:
    """Return the inputs of a Merge that come from a NextIteration. Any other op has none."""
    if node.op not in MERGES:
        return []
    sources = {name: nodes.get(node_of(name)) for name in node.inputs}
    edges = [name for name, source in sources.items() if source and source.op in NEXT_ITERATIONS]
    if len(edges) == len(sources):
        raise GraphError("graph.loop-entered", "nothing enters its loop", node.name, node.op)
    return edges


def _loop_by_loop(nodes: Mapping[str, Node]) -> list[Node]:
    """Return the nodes in a topological order that finishes each loop before any consumer of its results."""
    exits_passed: dict[str, int] = {}
    for name, node in nodes.items():
        before = max((exits_passed.get(earlier, 0) for earlier in node.after), default=0)
        exits_passed[name] = before + (node.op in _EXITS)
    return sorted(nodes.values(), key=lambda node: exits_passed[node.name])
