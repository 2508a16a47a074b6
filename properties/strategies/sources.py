"""Adding Placeholders and Consts to a graph, in any encoding, and with shapes or values partly hidden."""

from collections.abc import Sequence
from functools import cached_property
from math import prod
from typing import Any

import numpy as np
from numpy.typing import NDArray

from shapesmith.properties.graph import graphdef, samples
from shapesmith.properties.graph.graphdef import NodeDef
from shapesmith.properties.graph.ops import facts
from shapesmith.properties.graph.tensor import Shape, Value
from shapesmith.properties.strategies.choices import require
from shapesmith.properties.strategies.draft import Draft

Array = NDArray[Any]
INTEGERS = ("int32", "int64")
LARGEST_OPERAND = 5000
LARGEST_LISTED_CONST = 64


class Sources(Draft):
    """A draft that can add Placeholders and Consts."""

    def computed(self, wanted: Array) -> Value | None:
        """Add ops that compute the values `wanted`, and return their result, or None if that fails.

        This class knows no such ops. `Builder` overrides the method.
        """
        return None

    def declared(self, shape: Sequence[int], unknown_rank_in: int = 2) -> list[int | None] | None:
        """Draw the shape that a node declares for a tensor of `shape`. It may hide some dims, or the rank.

        If the graph may have unknown ranks, the rank is hidden 1 time in `unknown_rank_in`.
        """
        if self.use_feature("unknown-rank", unknown_rank_in):
            return None
        return [None if self.use_feature("unknown-dim", 3) else size for size in shape]

    def parameter(self, values: Any, dtype: str = "int32", shape: Sequence[int] | None = None) -> Value:
        """Return an operand that holds exactly `values`, which are a number or nested lists.

        The operand is usually a new Const. If the graph's features allow, it may instead be a Placeholder
        that is fed the values, the result of ops that compute them, or an existing tensor that holds them.
        """
        require(dtype in graphdef.VALUE_FIELDS)
        array = np.array(values, dtype).reshape(np.shape(values) if shape is None else shape)
        flat = tuple(array.ravel().tolist())
        if self.use_feature("dynamic-operand", 3):
            return self.placeholder(array.shape, dtype, flat)
        if dtype in INTEGERS and self.use_feature("computed-operand"):
            with self.auxiliary():
                if result := self.computed(array):
                    return result.but(values=flat)
        if "shared-const" in self.features:
            for value in self.values:
                if (value.values, value.shape, value.dtype) == (flat, array.shape, dtype):
                    return value
        return self.const(array.shape, dtype, flat)

    def placeholder(self, shape: Sequence[int], dtype: str, values: tuple[Any, ...] | None = None) -> Value:
        """Add a Placeholder that is fed a tensor of `shape`, with exactly `values` if those are given."""
        declared = self.declared(shape, 2 if values is None else 4)
        node = graphdef.placeholder(self.fresh_name("x"), dtype, declared)
        if declared is None and self.use_feature("default-attrs"):
            del node.attr["shape"]
        self.feeds[node.name] = Value(tuple(shape), values)
        return self._add_source(node, dtype, shape, values)

    def filled(self, shape: Sequence[int], dtype: str) -> Value:
        """Add a Const of arbitrary weights. They lose their signs if a later op such as Sqrt needs that."""
        count, salt = prod(shape), 37 * len(self.nodes) + len(shape)
        if dtype == "string":
            return self._add_source(graphdef.words(self.fresh_name("c"), shape), dtype, shape, None)
        if dtype not in graphdef.VALUE_FIELDS or count > LARGEST_LISTED_CONST:
            node = graphdef.const(self.fresh_name("c"), dtype, shape)
            if not self.use_feature("compact-const") and "tensor-content" not in self.scope.without:
                require(count <= self.scope.most_elements)
                node.attr["value"].tensor.tensor_content = _weights(tuple(shape), dtype, salt)
            result = self._add_source(node, dtype, shape, None)
        else:
            listed = self.between(0, min(count, 2)) if self.use_feature("compact-const") else count
            values = samples.weights(tuple(shape), dtype, salt).ravel()
            values[listed:] = values[listed - 1] if listed else 0
            result = self.const(shape, dtype, tuple(values.tolist()))
        self._weights[self.nodes[-1].name] = self.nodes[-1]
        return result

    @cached_property
    def _weights(self) -> dict[str, NodeDef]:
        """The Const nodes that `filled` has made, by name."""
        return {}

    def add_node(
        self, node: NodeDef, operands: Sequence[Value], outputs: Sequence[tuple[str, Sequence[int] | None]]
    ) -> list[Value]:
        """Add a node, and return its outputs, given the dtype and shape of each.

        If its op accepts only some numbers, as Sqrt does, the arbitrary weights that feed it lose their
        signs.
        """
        if facts(node.op).domains and self._weights:
            nodes = {earlier.name: earlier for earlier in self.nodes}
            for name, domain in samples.domains(node, nodes):
                if domain != "nonzero" and self._weights.get(name) is nodes[name]:
                    _drop_signs(nodes[name].attr["value"].tensor)
        return super().add_node(node, operands, outputs)

    def const(self, shape: Sequence[int], dtype: str, values: tuple[Any, ...]) -> Value:
        """Add a Const that holds `values`, in a randomly chosen encoding."""
        require(dtype in graphdef.VALUE_FIELDS)
        listed = list(values)
        if self.use_feature("compact-const"):
            while len(listed) > 1 and listed[-1] == listed[-2]:
                listed.pop()
            listed = listed if any(listed) else []
        is_packed = (
            len(listed) == len(values) and "tensor-content" not in self.scope.without and self.one_in(2)
        )
        if dtype in ("int8", "uint8") and not is_packed and self.use_feature("compact-const"):
            listed = [value + 256 for value in listed]  # They are stored in 32 bits, and truncated when read.
        node = graphdef.const(self.fresh_name("c"), dtype, shape, () if is_packed else listed)
        if is_packed:
            node.attr["value"].tensor.tensor_content = np.array(values, dtype).tobytes()
        return self._add_source(node, dtype, shape, values)

    def _add_source(
        self, node: graphdef.NodeDef, dtype: str, shape: Sequence[int], values: tuple[Any, ...] | None
    ) -> Value:
        with self.auxiliary():
            (value,) = self.add_node(node, [], [(dtype, shape)])
        self.values[-1] = value.but(values=values)
        return self.values[-1]


def _weights(shape: Shape, dtype: str, salt: int) -> bytes:
    """Return arbitrary weights as the bytes of `tensor_content`.

    A quantized dtype is stored as the integer that it is named after, and bfloat16 as half a float32.

    Another `salt` gives other weights.
    """
    if dtype == "bfloat16":
        return samples.weights(shape, "float32", salt).ravel().view("<u2")[1::2].tobytes()
    return samples.weights(shape, dtype.removeprefix("q"), salt).tobytes()


def _drop_signs(tensor: Any) -> None:
    if (dtype := graphdef.DTYPE_NAMES[tensor.dtype]).startswith("float"):
        tensor.tensor_content = abs(np.frombuffer(tensor.tensor_content, dtype)).tobytes()
        for listed in (tensor.float_val, tensor.double_val):
            listed[:] = list(map(abs, listed))
