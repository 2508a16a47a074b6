"""Functions that return a copy of a case with one thing changed."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from math import prod
from typing import Any

import numpy as np

from shapesmith.properties.graph import graphdef, registry
from shapesmith.properties.graph.array import NUMPY_DTYPES, Elements
from shapesmith.properties.graph.case import Case
from shapesmith.properties.graph.features import values_of
from shapesmith.properties.graph.graphdef import NodeDef
from shapesmith.properties.graph.ops import SOURCES
from shapesmith.properties.graph.tensor import PartialShape, Value


class Source(Value, frozen=True, kw_only=True):
    """An editable view of a Placeholder or a Const, with its concrete shape and elements.

    `declared` is the shape that the node declares, which may have unknown dims. `roles` are the names of the
    parameters that the node fills, such as `axis` or `filter`. If a float32 Const lists fewer values than it
    has elements, `listed` is their number, and the Const stays in that compact form when it is resized.
    """

    is_const: bool
    declared: PartialShape
    roles: frozenset[str] = frozenset()
    listed: int | None = None

    @property
    def is_index(self) -> bool:
        """True if this is an int32 or int64 parameter with known values, such as an axis or a size."""
        return bool(self.roles) and self.values is not None and self.dtype in ("int32", "int64")

    def resized(self, shape: Sequence[int], keep: Sequence[int] | None = None) -> "Source":
        """Return a copy with another shape, whose elements are repeated or cut off to fit.

        `keep` gives the old axis that each new axis stands for, so that unknown dims stay unknown.
        """
        axes = range(len(shape)) if keep is None else keep
        declared = self.declared and tuple(
            None if axis < len(self.declared) and self.declared[axis] is None else size
            for axis, size in zip(axes, shape, strict=True)
        )
        known = np.zeros(0, self.dtype) if self.values == () else self.values
        values = None if known is None else tuple(np.resize(known, prod(shape)).tolist())
        data = self.data and np.resize(self.elements(), prod(shape)).tobytes()
        return self.but(
            shape=tuple(shape),
            declared=tuple(shape) if declared == () else declared,
            values=values,
            data=data,
        )

    def elements(self) -> Elements:
        """Return the elements as a flat array. This Source must have `values` or `data`."""
        return np.frombuffer(self.data, self.dtype) if self.values is None else np.array(self.values)

    def with_elements(self, elements: Elements) -> "Source":
        """Return a copy that holds `elements`, which must be as many as before, cast to this dtype.

        They are stored in `values` if the old ones were, and otherwise in `data`.
        """
        array = np.asarray(elements).astype(self.dtype)
        if self.values is None:
            return self.but(data=array.tobytes())
        return self.but(values=tuple(array.ravel().tolist()))

    def fed(self) -> "Source":
        """Return a copy that is a Placeholder with a fully known shape, and without `values`."""
        return self.but(declared=self.shape, is_const=False, values=None)

    def retyped(self, dtype: str) -> "Source":
        """Return a copy with its elements converted to `dtype`, or dropped if NumPy lacks that dtype."""
        if dtype not in NUMPY_DTYPES or not (self.values or self.data):
            return self.but(dtype=dtype, data=b"", values=self.values if dtype in NUMPY_DTYPES else None)
        elements = self.elements().real
        if "int" in dtype and elements.dtype.kind == "f":  # Small weights must not all become 0.
            sizes = np.ceil(np.minimum(np.abs(elements), 100))
            elements = sizes if dtype.startswith("u") else np.copysign(sizes, elements)
        with np.errstate(all="ignore"):  # A number that the dtype cannot hold becomes an infinity.
            converted = elements.astype(dtype)
        if self.values and (dtype in graphdef.VALUE_FIELDS or not self.is_const):
            return self.but(dtype=dtype, values=tuple(converted.tolist()))
        return self.but(dtype=dtype, values=None, data=converted.tobytes(), listed=None)

    def holding(self, values: Iterable[Any], shape: Sequence[int] | None = None) -> "Source":
        """Return a copy with other `values`, and with `shape` if one is given.

        Without `shape`, the copy becomes a vector if the number of values has changed.
        """
        values = tuple(values)
        if shape is None and len(values) != prod(self.shape):
            shape = (len(values),)
        return (self if shape is None else self.resized(shape)).but(values=values)

    def node(self) -> NodeDef:
        """Return the Placeholder or Const node that this Source describes."""
        if not self.is_const:
            return graphdef.placeholder(self.name, self.dtype, self.declared)
        if self.dtype == "string":
            return graphdef.words(self.name, self.shape)
        if self.listed is not None and self.listed < self.size:
            return graphdef.const(
                self.name, self.dtype, self.shape, (self.values or [1] * self.listed)[: self.listed]
            )
        if self.values is not None and len(self.values) == prod(self.shape):
            return graphdef.const(self.name, self.dtype, self.shape, self.values)
        if self.dtype not in NUMPY_DTYPES or self.size >= 1 << 24:
            return graphdef.const(self.name, self.dtype, self.shape)
        elements = self.elements() if self.data else np.ones(self.size, self.dtype)
        if self.dtype in graphdef.VALUE_FIELDS and self.size <= graphdef.LONGEST_READ_CONSTANT:
            return graphdef.const(self.name, self.dtype, self.shape, elements.tolist())
        node = graphdef.const(self.name, self.dtype, self.shape)
        node.attr["value"].tensor.tensor_content = elements.tobytes()
        return node


def sources(case: Case) -> list[Source]:
    """Return a Source for each top-level Placeholder and Const whose concrete shape and dtype are known."""
    roles: dict[str, set[str]] = {}
    for node in case.graph_def.node:
        for arg, name in registry.operands(node):
            if arg.is_parameter:
                roles.setdefault(graphdef.producer(name), set()).add(arg.name)
    found = []
    for node in (node for node in case.nodes.values() if node.op in SOURCES):
        declared, dtype = graphdef.source_shape(node), graphdef.attr(node, "dtype")
        shape = case.feeds[node.name].shape if node.name in case.feeds else declared
        if shape is not None and None not in shape and isinstance(dtype, str):
            values = values_of(case, node.name)
            concrete = tuple(size or 0 for size in shape)
            held = None if values is None else tuple(values)
            role = frozenset(roles.get(node.name, ()))
            found.append(
                Source(
                    concrete,
                    held,
                    dtype,
                    node.name,
                    data=_raw_data(case, node, prod(concrete), dtype) if held is None else b"",
                    is_const=node.op == "Const",
                    declared=declared,
                    roles=role,
                    listed=_listed_count(node, prod(concrete)) if dtype == "float32" else None,
                )
            )
    return found


def _listed_count(node: NodeDef, size: int) -> int | None:
    """Return how many values a Const lists in `float_val`, if they are fewer than `size`, or else None."""
    tensor = node.attr["value"].tensor if "value" in node.attr else None
    if tensor and not tensor.tensor_content and len(tensor.float_val) < size:
        return len(tensor.float_val)
    return None


def _raw_data(case: Case, node: NodeDef, size: int, dtype: str) -> bytes:
    """Return the bytes of a Placeholder's feed or a Const's `tensor_content`, or b"" if there are none.

    A `tensor_content` counts only if it holds exactly `size` elements of `dtype`.
    """
    if node.name in case.feeds:
        return case.feeds[node.name].data
    content = node.attr["value"].tensor.tensor_content if "value" in node.attr else b""
    return content if dtype in NUMPY_DTYPES and len(content) == size * np.dtype(dtype).itemsize else b""


def sources_of(case: Case, node: NodeDef) -> dict[str, Source]:
    """Return a Source for each Placeholder or Const operand of the node, by the op's name for the operand."""
    by_name = {f"{source.name}:0": source for source in sources(case)}
    return {arg.name: by_name[name] for arg, name in case.operands[node.name] if name in by_name}


def with_sources(case: Case, changed: Iterable[Source]) -> Case:
    """Return a copy of the case with a Placeholder or Const for each Source in `changed`.

    Each replaces the node of its name, and its feed, or is added if there is no such node.
    """
    nodes, feeds = dict(case.nodes), {}
    for source in changed:
        controls = nodes[source.name].input if source.name in nodes else ()
        nodes[source.name] = source.node()
        nodes[source.name].input.extend(controls)
        feeds[source.name] = Value(source.shape, source.values, data=source.data)
    added = [node for name, node in nodes.items() if name not in case.nodes]
    return case.with_nodes([*added, *(nodes[node.name] for node in case.graph_def.node)], feeds)


def edited(case: Case, edit: Callable[[NodeDef], object], name: str | None = None) -> Case:
    """Return a copy of the case in which `edit` has changed the node `name`, or every top-level node.

    `edit` is given the copy's node, and changes it in place.
    """
    copy = case.with_nodes(case.graph_def.node)
    for node in copy.graph_def.node:
        if name in (None, node.name):
            edit(node)
    return copy


def with_attrs(case: Case, name: str, attrs: Mapping[str, Any]) -> Case:
    """Return a copy in which the named node has these attributes. Any that its op lacks are ignored."""

    def edit(node: NodeDef) -> None:
        signature = registry.signature(node.op)
        for key, value in attrs.items():
            if signature and key in signature.kinds:
                graphdef.write_attr(node.attr[key], signature.kinds[key], value)

    return edited(case, edit, name)


def with_index_type(case: Case, name: str, attr: str, dtype: str) -> Case:
    """Return a copy in which the named node's type attribute `attr` is `dtype`.

    The Placeholders and Consts that are its operands of that type are converted to match.
    """
    operands = {graphdef.producer(tensor) for arg, tensor in case.operands[name] if arg.type_attr == attr}
    retyped = [source.retyped(dtype) for source in sources(case) if source.name in operands]
    return with_attrs(with_sources(case, retyped), name, {attr: dtype})


def with_inputs(case: Case, name: str, inputs: Sequence[str]) -> Case:
    """Return a copy in which the named node has these inputs in place of its own."""

    def edit(node: NodeDef) -> None:
        node.input[:] = inputs

    return edited(case, edit, name)


def rewired(case: Case, tensors: Mapping[str, str]) -> Case:
    """Return a copy in which each key of `tensors` is replaced by its value, in inputs and in outputs."""

    def edit(node: NodeDef) -> None:
        for place, reference in enumerate(node.input):
            if new := tensors.get(graphdef.tensor_name(reference)):
                node.input[place] = new.removesuffix(":0")

    return replace(edited(case, edit), outputs=tuple(dict.fromkeys(tensors.get(n, n) for n in case.outputs)))


def trimmed(case: Case, before: Case) -> Case:
    """Return a copy of an edited case without the nodes and functions that the edit has left unused.

    `before` is the case before the edit. Nodes that were already unused there stay.
    """
    were_needed = graphdef.ancestors(before.graph_def.node, before.outputs)
    roots = [
        *case.outputs,
        *(name for name in before.nodes if name not in were_needed and name in case.nodes),
    ]
    needed = graphdef.ancestors(case.graph_def.node, roots)
    return case.with_nodes(node for node in case.graph_def.node if node.name in needed)
