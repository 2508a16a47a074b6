"""Adding recorded nodes to a graph."""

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


@dataclass
class Writer:
    """Adds the nodes of `idiom` to the builder `b`, for an input with the dims `sizes`.

    `made` maps each edge of the idiom to the tensor that stands for it in the new graph.
    """

    b: Builder
    idiom: Idiom
    sizes: Sequence[int]
    made: dict[Edge, Value] = field(default_factory=dict)

    def part(self, indices: Collection[int], skipped: Collection[int]) -> None:
        """Add the nodes at `indices` of an idiom without control flow.

        An operand that comes from any other node becomes a new Placeholder or Const. The nodes at `skipped`
        are Identities to leave out: their consumers take their operands directly.
        """
        nodes = self.idiom.nodes
        consumed = {edge for index in indices for edge in nodes[index].inputs}
        wanted = {edge for node in nodes for edge in node.inputs}.union(self.idiom.outputs)
        for index in sorted(indices):
            if index in skipped:
                self.made[index, 0] = self._tensor(nodes[index].inputs[0])
                continue
            results = self._add(index, [self._tensor(edge) for edge in nodes[index].inputs])
            edges = [(index, port) for port in range(len(results)) if (index, port) in wanted]
            is_inner = bool(consumed.intersection(edges))
            if (
                nodes[index].role == "data"
                or not is_inner
                or self._has_only_skipped_consumers(index, indices, skipped)
            ):
                self.b.results += [self.made[edge] for edge in edges]

    def whole_with_control_flow(self) -> None:
        """Add all nodes of an idiom with control flow, with its functions, back edges and control inputs."""
        b, idiom, names = self.b, self.idiom, []
        # One library cannot hold a function twice.
        require(not any(function in b.functions for function in idiom.functions))
        b.functions += idiom.functions
        b.op_count += len(idiom.ops) - sum(node.op not in SOURCES for node in idiom.nodes)
        # The front end's own names are kept, because importers recognise a recurrent layer by them.
        prefix, first_value, written = f"{b.fresh_name('loop')}/" if b.nodes else "", len(b.values), {}
        with b.auxiliary():
            for index, node in enumerate(idiom.nodes):
                b.given_name = prefix + node.name if (index, 0) not in self.made else ""
                if node.op in SOURCES:
                    names.append(graphdef.producer(self._tensor((index, 0)).name))
                else:
                    # A Merge takes its first operand in place of a back edge, which is closed below.
                    operands = [self.made.get(edge) or self.made[node.inputs[0]] for edge in node.inputs]
                    frame = {"frame_name": prefix + node.attrs["frame_name"]} if node.op == "Enter" else {}
                    self._add(index, operands, **frame)
                    names.append(b.nodes[-1].name)
                if node.op != "Placeholder":
                    written[index] = b.nodes[-1]
        for index, node_def in written.items():
            for at, (source, _) in enumerate(idiom.nodes[index].inputs):
                if source > index:
                    node_def.input[at] = names[source]
            node_def.input.extend(f"^{names[control]}" for control in idiom.nodes[index].controls)
        # Nothing outside a branch or a loop may share a constant within it.
        b.values[first_value:] = [value for value in b.values[first_value:] if value.values is None]
        b.results += [self.made[edge] for edge in idiom.outputs]

    def _has_only_skipped_consumers(
        self, index: int, indices: Collection[int], skipped: Collection[int]
    ) -> bool:
        """True if every node among `indices` that depends on the node at `index` is skipped."""
        consumers = [other for other in indices if index in dict(self.idiom.nodes[other].inputs)]
        return all(
            other in skipped and self._has_only_skipped_consumers(other, indices, skipped)
            for other in consumers
        )

    def _add(self, index: int, operands: Sequence[Value], **attrs: Any) -> list[Value]:
        node = self.idiom.nodes[index]
        shapes = [None if shape is None else evaluated(shape, self.sizes) for shape in node.shapes]
        # A defect may read the elements of a parameter, which are known only for a source.
        is_plain = all(x.known and (x.values is not None or x.dtype not in INTEGERS) for x in operands)
        with self.b.auxiliary(takes_defects=is_plain and node.role == "data"):
            results = self.b.add_many(node.op, operands, shapes, **node.attrs | attrs)
        self.made |= {(index, port): result for port, result in enumerate(results)}
        return results

    def _tensor(self, edge: Edge) -> Value:
        """Return the new graph's tensor for an `edge` of the idiom, adding one if it has none yet."""
        if edge not in self.made:
            self.made[edge] = self._source(self.idiom.nodes[edge[0]], edge[1])
        return self.made[edge]

    def _source(self, node: Node, port: int) -> Value:
        """Return a tensor, usually a new Placeholder or Const, for the output `port` of a recorded node."""
        b, shape = self.b, evaluated(node.shapes[port] or (), self.sizes)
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
        """Add a Placeholder for the output `port` of a recorded node. It is fed `values`, if they are given.

        The dims that were unknown when the idiom was traced usually stay unknown.
        """
        b, shape = self.b, evaluated(node.shapes[port] or (), self.sizes)
        unknown = self.idiom.unknown if node.op == "Placeholder" else ()
        result = b.placeholder(shape, node.dtype, values)
        if unknown and "unknown-dim" not in b.scope.without and not b.one_in(4):
            declared = [None if axis in unknown else size for axis, size in enumerate(shape)]
            graphdef.write_shape(b.nodes[-1].attr["shape"].shape, declared)
        return result
