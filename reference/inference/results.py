"""The result of inference, and the lookup of its tensors by name."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

from shapesmith.reference.domain.dims import Unknown
from shapesmith.reference.domain.tensor import Tensor
from shapesmith.reference.importing.graph import Call, CallPath, Node


class Body(NamedTuple):
    """The inferred tensors and paddings of the main graph, or of one call, under their local names."""

    nodes: Mapping[str, Node]
    tensors: Mapping[str, Tensor]
    paddings: Mapping[str, list[list[int | None] | None]]


@dataclass(eq=False)
class Inference(Mapping[str, Tensor]):
    """A mapping from "node:port" to the inferred Tensor. It lists the main graph, in topological order.

    A lookup also accepts a signature's own names, and the names of tensors inside calls.
    """

    _tensors: Mapping[str, Tensor]
    inputs: Mapping[str, Tensor]
    outputs: Mapping[str, Tensor]
    unsupported_ops: list[str]
    paddings: Mapping[str, list[list[int | None] | None]]  # by node: [before, after] for each spatial axis
    input_keys: Mapping[str, str]
    output_keys: Mapping[str, str]
    nodes: Mapping[str, Node] = field(repr=False)
    _bodies: Mapping[CallPath, Body] = field(repr=False)
    _calls: Callable[[], Mapping[CallPath, Call]] = field(repr=False)

    def __getitem__(self, name: str) -> Tensor:
        if name in self._tensors:
            return self._tensors[name]
        if tensor := self.output_keys.get(name) or self.input_keys.get(name):
            return self._tensors[tensor]
        return self.with_calls._tensors[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._tensors)

    def __len__(self) -> int:
        return len(self._tensors)

    @cached_property
    def symbols(self) -> Mapping[str, list[int | str]]:
        """The shape of each tensor that has unknown dims, with those dims as text, such as `2*batch` or `?1`.

        Equal strings are equal sizes.
        """
        numbers: dict[int, int] = {}
        return {
            name: [dim.to_text(numbers) if isinstance(dim, Unknown) else dim for dim in tensor.dims]
            for name, tensor in self._tensors.items()
            if any(isinstance(dim, Unknown) for dim in tensor.shape.known or ())
        }

    @cached_property
    def with_calls(self) -> "Inference":
        """An Inference that also lists the tensors inside each call, just before the call's results."""
        if not self._bodies:
            return self
        nodes, tensors, paddings = {}, {}, {}
        for name, node, body in self._walk((), Body(self.nodes, self._tensors, self.paddings)):
            nodes[name] = node
            for port, output in enumerate(node.outputs):
                if output in body.tensors:
                    tensors[f"{name}:{port}"] = body.tensors[output]
            if node.name in body.paddings:
                paddings[name] = body.paddings[node.name]
        return replace(self, _tensors=tensors, paddings=paddings, nodes=nodes, _bodies={})

    def _walk(self, path: CallPath, body: Body) -> Iterator[tuple[str, Node, Body]]:
        """Yield the graph-wide name, the node and the Body of each node in `body` and in the calls below it.

        A call node inside a function is left out, since it only passes on what its own function has computed.
        """
        calls = self._calls()
        for name, node in body.nodes.items():
            inner = (*path, name)
            is_call = inner in calls and inner in self._bodies
            if is_call:
                yield from self._walk(inner, self._bodies[inner])
            if not path:
                yield name, node, body
            elif not is_call:
                yield calls[path].names[name], node, body
