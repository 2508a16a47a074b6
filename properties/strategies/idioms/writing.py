"""Adding recorded nodes to a graph, as they stand or varied in the ways that break a pattern matcher."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from itertools import cycle, islice
from math import prod
from typing import Any

from shapesmith.properties.graph import graphdef
from shapesmith.properties.graph.ops import SOURCES
from shapesmith.properties.graph.tensor import Value
from shapesmith.properties.strategies.builder import Builder
from shapesmith.properties.strategies.choices import require
from shapesmith.properties.strategies.idioms.recording import Edge, Idiom, Node, evaluated
from shapesmith.properties.strategies.sources import INTEGERS

COMMUTATIVE = {"Add", "AddV2", "Mul", "Maximum", "Minimum", "SquaredDifference"}
BROADCASTING = {*COMMUTATIVE, "Sub", "RealDiv", "Pow"}
# In a varied idiom, each variation takes one in so many of its chances.
VARIATION_RARITY = 6


@dataclass
class Writer:
    """`made` holds the tensors that stand for recorded ones. No Identity comes between nodes of the `run`."""

    b: Builder
    idiom: Idiom
    sizes: Sequence[int]
    made: dict[Edge, Value] = field(default_factory=dict)
    run: Collection[int] = ()
    is_varied: bool = False

    def part(self, places: Collection[int], skipped: Collection[int]) -> None:
        """Of an idiom without control flow. What the nodes take from the rest becomes a new source.

        The `skipped` are Identities, which hand on their operands.
        """
        nodes = self.idiom.nodes
        taken = {edge for place in places for edge in nodes[place].inputs}
        wanted = {edge for node in nodes for edge in node.inputs}.union(self.idiom.outputs)
        for place in sorted(places):
            if place in skipped:
                self.made[place, 0] = self._tensor(nodes[place].inputs[0])
                continue
            results = self._add(place, self._operands(place), **self._coefficients(place))
            edges = [(place, port) for port in range(len(results)) if (place, port) in wanted]
            is_inner = bool(taken.intersection(edges))
            if nodes[place].role == "data" or not is_inner or self._leads_out(place, places, skipped):
                self.b.results += [self.made[edge] for edge in edges]
            if is_inner and nodes[place].role == "data":
                self._share(self.made[edges[0]])

    def whole_with_control_flow(self) -> None:
        b, idiom, names = self.b, self.idiom, []
        # One library cannot hold a function twice.
        require(not any(function in b.functions for function in idiom.functions))
        b.functions += idiom.functions
        b.op_count += len(idiom.ops) - sum(node.op not in SOURCES for node in idiom.nodes)
        frames, first_value, written = b.fresh_name("loop"), len(b.values), {}
        with b.aside():
            for place, node in enumerate(idiom.nodes):
                if node.op in SOURCES:
                    names.append(graphdef.producer(self._tensor((place, 0)).name))
                else:
                    # A Merge takes its first operand in place of a back edge, which is closed below.
                    operands = [self.made.get(edge) or self.made[node.inputs[0]] for edge in node.inputs]
                    frame = (
                        {"frame_name": f"{frames}/{node.attrs['frame_name']}"} if node.op == "Enter" else {}
                    )
                    self._add(place, operands, **frame)
                    names.append(b.nodes[-1].name)
                if node.op != "Placeholder":
                    written[place] = b.nodes[-1]
        for place, node_def in written.items():
            for at, (source, _) in enumerate(idiom.nodes[place].inputs):
                if source > place:
                    node_def.input[at] = names[source]
            node_def.input.extend(f"^{names[control]}" for control in idiom.nodes[place].controls)
        # Nothing outside a branch or a loop may share a constant within it.
        b.values[first_value:] = [value for value in b.values[first_value:] if value.values is None]
        b.results += [self.made[edge] for edge in idiom.outputs]

    def _leads_out(self, place: int, places: Collection[int], skipped: Collection[int]) -> bool:
        """Whether only skipped nodes take it."""
        takers = [other for other in places if place in dict(self.idiom.nodes[other].inputs)]
        return all(other in skipped and self._leads_out(other, places, skipped) for other in takers)

    def _add(self, place: int, operands: Sequence[Value], **attrs: Any) -> list[Value]:
        node = self.idiom.nodes[place]
        shapes = [None if shape is None else evaluated(shape, self.sizes) for shape in node.shapes]
        # A defect may read the elements of a parameter, which are known only for a source.
        is_plain = all(x.known and (x.values is not None or x.dtype not in INTEGERS) for x in operands)
        with self.b.aside(takes_defects=is_plain and node.role == "data"):
            results = self.b.add_many(node.op, operands, shapes, **node.attrs | attrs)
        self.made |= {(place, port): result for port, result in enumerate(results)}
        return results

    def _tensor(self, edge: Edge) -> Value:
        if edge not in self.made:
            self.made[edge] = self._source(self.idiom.nodes[edge[0]], edge[1])
        return self.made[edge]

    def _source(self, node: Node, port: int, rank: int = 0) -> Value:
        """With leading ones up to `rank`."""
        b, shape = self.b, evaluated(node.shapes[port] or (), self.sizes)
        shape = (1,) * (rank - len(shape)) + shape
        listed = [float(v) if isinstance(v, str) else v for v in evaluated(node.values, self.sizes)]
        values = tuple(islice(cycle(listed), prod(shape)))
        if node.op == "Placeholder" or (node.role == "data"):
            return self._input(node, port, values or None)
        if node.role == "weights":
            return (b.filled if self.idiom.has_control_flow else b.weights)(shape, node.dtype)
        if node.dtype in INTEGERS and not self.idiom.has_control_flow:
            return b.parameter(values, node.dtype, shape)
        return b.const(shape, node.dtype, values)

    def _input(self, node: Node, port: int, values: tuple[object, ...] | None) -> Value:
        """What was unknown to the front end stays unknown."""
        b, shape = self.b, evaluated(node.shapes[port] or (), self.sizes)
        unknown = self.idiom.unknown if node.op == "Placeholder" else ()
        result = b.placeholder(shape, node.dtype, values)
        if unknown and "unknown-dim" not in b.scope.without and not b.one_in(4):
            declared = [None if axis in unknown else size for axis, size in enumerate(shape)]
            graphdef.write_shape(b.nodes[-1].attr["shape"].shape, declared)
        return result

    def _varies(self) -> bool:
        return self.is_varied and self.b.one_in(VARIATION_RARITY)

    def _coefficients(self, place: int) -> dict[str, Any]:
        return self.b.coefficients(self.idiom.nodes[place].op) if self.is_varied else {}

    def _operands(self, place: int) -> list[Value]:
        node = self.idiom.nodes[place]
        operands = [self._operand(place, edge) for edge in node.inputs]
        is_swapped = node.op in COMMUTATIVE and self.is_varied and self.b.one_in(2)
        return operands[::-1] if is_swapped else operands

    def _operand(self, place: int, edge: Edge) -> Value:
        b, node, source = self.b, self.idiom.nodes[place], self.idiom.nodes[edge[0]]
        if source.op == "Const" and node.op in BROADCASTING and node.role == "data" and self._varies():
            return self._source(source, 0, b.between(0, len(node.shapes[0] or ())))
        is_inner, operand = edge in self.made and source.role == "data", self._tensor(edge)
        if (
            is_inner
            and not (place in self.run and edge[0] in self.run)
            and b.has("Identity")
            and self._varies()
        ):
            with b.aside():
                return b.add("Identity", [operand], operand.shape)
        return operand

    def _share(self, inner: Value) -> None:
        """A tensor that somebody else needs cannot be fused away."""
        if self._varies():
            self.b.exposed.append(inner)
        elif self._varies() and (takers := [op for op in ("Tanh", "Relu", "Identity") if self.b.has(op)]):
            self.b.add(takers[0], [inner], inner.shape)
