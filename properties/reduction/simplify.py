"""Passes that propose candidates with fewer features, and with simpler sources, dtypes and attributes."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from shapesmith.properties.graph import editing, expanded_functions, graphdef, layout, registry
from shapesmith.properties.graph.case import Case
from shapesmith.properties.graph.classes.of_attributes import plain_value
from shapesmith.properties.graph.graphdef import DTYPE_NUMBERS, GraphDef, NodeDef, producer
from shapesmith.properties.graph.ops import SOURCES
from shapesmith.properties.verdicts.trial import Trial


def tidied(trial: Trial) -> Iterator[Case]:
    """Yield candidates that each write the graph in a simpler way.

    They sort the nodes, drop control inputs, `:0` or metadata, write out default attributes or what functions
    abbreviate, reveal the shapes and values that Placeholders hide, or move the values of Consts out of
    `tensor_content`. The last ones drop a single control input, or move it to the node's first operand.
    """
    case = trial.case
    yield case.with_nodes(graphdef.in_order(case.graph_def.node))
    yield editing.trimmed(editing.edited(case, _drop_control_inputs), case)
    yield editing.edited(case, _drop_written_ports)
    yield editing.edited(case, _write_defaults)
    yield case.revealed()
    for rewrite in (
        _drop_metadata,
        expanded_functions.write_out_attrs,
        expanded_functions.write_out_indices,
        _list_elements,
    ):
        copy = case.with_nodes(case.graph_def.node)
        rewrite(copy.graph_def)
        yield copy
    for node in case.graph_def.node:
        for reference in (reference for reference in node.input if reference.startswith("^")):
            others = [other for other in node.input if other != reference]
            yield editing.trimmed(editing.with_inputs(case, node.name, others), case)
            if operands := graphdef.data_inputs(node):
                rewired = [*others, f"^{producer(operands[0])}"]
                yield editing.trimmed(editing.with_inputs(case, node.name, rewired), case)


def all_at_once(trial: Trial) -> Iterator[Case]:
    """Yield two candidates that each simplify in many ways at once how the graph is written.

    Both have sorted and renamed nodes, explicit defaults, and no control inputs, unused nodes or metadata. In
    the first, parameters are also Consts, and data comes from Placeholders of known shape. Most failures do
    not depend on how their graph is written, and this shows that in one request.
    """
    case = editing.trimmed(editing.edited(trial.case, _drop_control_inputs), trial.case).pruned()
    case = editing.edited(editing.edited(case, _drop_written_ports), _write_defaults)
    case = case.with_nodes(graphdef.in_order(case.graph_def.node))
    for rewrite in _drop_metadata, expanded_functions.write_out_attrs, expanded_functions.write_out_indices:
        rewrite(case.graph_def)
    plain = editing.with_sources(case, map(_as_in_models, editing.sources(case)))
    yield from map(renamed, (plain, case))


def _drop_control_inputs(node: NodeDef) -> None:
    node.input[:] = [reference for reference in node.input if not reference.startswith("^")]


def _drop_metadata(graph_def: GraphDef) -> None:
    graph_def.versions.min_consumer = 0
    for node in graphdef.all_nodes(graph_def):
        node.device = ""
        for name in [name for name in node.attr if name.startswith("_")]:
            del node.attr[name]


def _list_elements(graph_def: GraphDef) -> None:
    """Move, in place, the known values of each Const from `tensor_content` to `float_val` or its like."""
    for node in graphdef.all_nodes(graph_def):
        if (values := graphdef.const_values(node)) and (tensor := node.attr["value"].tensor).tensor_content:
            tensor.tensor_content = b""
            getattr(tensor, graphdef.VALUE_FIELDS[graphdef.DTYPE_NAMES[tensor.dtype]])[:] = values


def with_elements_as_bytes(case: Case) -> Case:
    """Return the case with the known values of each Const in `tensor_content`, if there are several.

    TensorFlow writes Consts in that form, and some importers read no other.
    """

    def edit(node: NodeDef) -> None:
        if len(values := graphdef.const_values(node) or ()) > 1:
            tensor = node.attr["value"].tensor
            dtype = graphdef.DTYPE_NAMES[tensor.dtype]
            tensor.ClearField(graphdef.VALUE_FIELDS[dtype])
            tensor.tensor_content = np.array(values, dtype).tobytes()

    return editing.edited(case, edit)


def _drop_written_ports(node: NodeDef) -> None:
    node.input[:] = [reference.removesuffix(":0") for reference in node.input]


def _write_defaults(node: NodeDef) -> None:
    """Add, in place, each attribute that the node leaves out and that has a default."""
    if known := registry.signature(node.op):
        for definition in known.op_def.attr:
            if definition.HasField("default_value") and definition.name not in node.attr:
                node.attr[definition.name].CopyFrom(definition.default_value)


def with_simpler_sources(trial: Trial) -> Iterator[Case]:
    """Yield candidates whose Placeholders and Consts are more as in a model: all together, then each alone.

    In a model, data comes from Placeholders that declare their whole shape, and each parameter comes from a
    Const of its own.
    """
    case = trial.case
    yield editing.with_sources(case, map(_as_in_models, editing.sources(case)))
    for source in editing.sources(case):
        revealed = source.but(declared=source.shape, listed=None)
        options = [_as_in_models(source), revealed.but(is_const=source.values is not None), revealed]
        if source.declared is None:
            options.append(source.but(declared=(None,) * len(source.shape)))
        else:
            options += [
                source.but(declared=(*source.declared[:axis], size, *source.declared[axis + 1 :]))
                for axis, size in enumerate(source.shape)
                if source.declared[axis] is None
            ]
        yield from (editing.with_sources(case, [option]) for option in options)
        yield from _unshared(case, source)


def _as_in_models(source: editing.Source) -> editing.Source:
    """Return the node as a Const if it is a parameter, or else as a Placeholder with a fully known shape."""
    return source.but(declared=source.shape, is_const=True, listed=None) if source.roles else source.fed()


def _unshared(case: Case, source: editing.Source) -> Iterator[Case]:
    """If several nodes take this Const, yield a candidate in which the last of them has a copy of its own."""
    consumers = [node for node in case.graph_def.node if source.name in node.input]
    if source.is_const and len(consumers) > 1:
        copy = source.but(name=f"{source.name}_copy")
        inputs = [copy.name if reference == source.name else reference for reference in consumers[-1].input]
        yield editing.with_inputs(editing.with_sources(case, [copy]), consumers[-1].name, inputs)


def with_simpler_dtypes(trial: Trial) -> Iterator[Case]:
    """Yield candidates in which data of another dtype becomes float32, or int64 becomes int32."""
    case, sources = trial.case, editing.sources(trial.case)
    dtypes = {source.dtype for source in sources} | {t.dtype or "" for t in trial.truth.static.values()}
    changes = [(dtype, "float32", False) for dtype in sorted(dtypes - {"float32"})]
    for old, new, of_indices in (*changes, ("int64", "int32", True), ("int64", "int32", None)):
        values = (value for source in _of_dtype(case, old, of_indices) for value in source.values or ())
        if all(abs(value) < 1 << 31 for value in values):
            yield with_dtype(case, old, new, of_indices)


def with_dtype(case: Case, old: str, new: str, of_indices: bool | None) -> Case:
    """Return the case with the dtype `new` in place of `old`, in its sources and in its nodes' attributes.

    `of_indices` selects what changes: indices (True), data (False), or both (None).
    """
    retyped = editing.edited(case, partial(_retype, old=old, new=new, of_indices=of_indices))
    return editing.with_sources(retyped, (source.retyped(new) for source in _of_dtype(case, old, of_indices)))


def _of_dtype(case: Case, dtype: str, of_indices: bool | None) -> list[editing.Source]:
    sources = (source for source in editing.sources(case) if source.dtype == dtype)
    return [source for source in sources if of_indices in (None, _is_index(case, source))]


def _is_index(case: Case, source: editing.Source) -> bool:
    """True if the source is a parameter whose dtype is not tied to the attribute `T` of its op."""
    return any(
        producer(name) == source.name and arg.is_parameter and arg.type_attr != "T"
        for node in case.graph_def.node
        for arg, name in registry.operands(node)
    )


def _retype(node: NodeDef, old: str, new: str, of_indices: bool | None) -> None:
    """Change, in place, the node's dtype attributes from `old` to `new`.

    `of_indices` selects the attributes: those for indices (True), those for data (False), or all (None).
    """
    if node.op in SOURCES or (known := registry.signature(node.op)) is None:
        return
    indices = {arg.type_attr for arg in (*known.inputs, *known.outputs) if arg.is_parameter} - {"T"}
    for name, value in node.attr.items():
        if of_indices in (None, name in indices):
            if value.type and value.type == DTYPE_NUMBERS.get(old):
                value.type = DTYPE_NUMBERS[new]
            for place, item in enumerate(value.list.type):
                value.list.type[place] = DTYPE_NUMBERS[new] if item == DTYPE_NUMBERS.get(old) else item


def with_simpler_attrs(trial: Trial) -> Iterator[Case]:
    """Yield candidates in which one node has no padding, its channels last, or simpler attributes."""
    case = trial.case
    for node in case.graph_def.node:
        if node.op in SOURCES or not registry.signature(node.op):
            continue
        yield from _without_padding(case, node)
        yield from channels_last(case, node)
        plain = {name: plain_value(node, name) for name in sorted(node.attr)}
        plain = {
            name: value for name, value in plain.items() if value not in (None, graphdef.attr(node, name))
        }
        yield editing.with_attrs(case, node.name, plain)
        yield from (editing.with_attrs(case, node.name, {name: value}) for name, value in plain.items())
        for name in sorted(node.attr):
            for value in _smaller_attr_values(node, name):
                yield editing.with_attrs(case, node.name, {name: value})


def _smaller_attr_values(node: NodeDef, name: str) -> Iterator[object]:
    """Yield values to try for an attribute of one or more integers.

    They are closer to 0, or are what a negative axis would mean at some rank. `squeeze_dims` may also lose an
    entry.
    """
    known, value = registry.signature(node.op), graphdef.attr(node, name)
    kind = known.kinds.get(name) if known else None
    if kind == "int" and type(value) is int and name != "N" and not name.endswith("_mask"):
        yield from (smaller for smaller in (0, 1, -1, 2, value - 1) if abs(smaller) < abs(value))
        yield from (value + rank for rank in range(1, 8) if value + rank >= 0 > value)
    elif kind == "list(int)" and isinstance(value, list):
        for place, item in enumerate(value):
            if name == "squeeze_dims":
                yield value[:place] + value[place + 1 :]
            options = [item + rank for rank in range(1, 8) if item + rank >= 0 > item]
            options += [smaller for smaller in (0, 1, 2, item - 1) if 0 <= smaller < item]
            yield from ([*value[:place], option, *value[place + 1 :]] for option in options)


def _image(case: Case, node: NodeDef) -> editing.Source | None:
    """Return the node's first data operand if that is a Placeholder or a Const, or else None."""
    names = [producer(name) for arg, name in registry.operands(node) if not arg.is_parameter]
    return next((source for source in editing.sources(case) if source.name in names[:1]), None)


def _without_padding(case: Case, node: NodeDef) -> Iterator[Case]:
    """If the node pads, yield the case with VALID padding, and then also with a larger image."""
    if graphdef.attr(node, "padding") not in ("SAME", "EXPLICIT"):
        return
    valid = editing.with_attrs(case, node.name, {"padding": "VALID", "explicit_paddings": []})
    yield valid
    if (image := _image(case, node)) and len(image.shape) > 3:
        channels = 1 if str(registry.setting(node, "data_format")).startswith("NC") else len(image.shape) - 1
        grown = [size if axis in (0, channels) else size + 9 for axis, size in enumerate(image.shape)]
        yield editing.with_sources(valid, [image.resized(grown)])


def channels_last(case: Case, node: NodeDef) -> Iterator[Case]:
    """If the node has a layout such as NCHW, yield the case with that node converted to channels last.

    Nothing is yielded unless the node's first data operand is a Placeholder or a Const.
    """
    data_format, image = graphdef.attr(node, "data_format"), _image(case, node)
    if data_format not in layout.CHANNELS_FIRST or image is None or len(image.shape) < 2:
        return
    order = layout.channels_last(range(image.rank), image.rank)
    attrs = layout.channels_last_attrs(data_format, graphdef.attrs(node))
    moved = [image.resized([image.shape[axis] for axis in order], order)] + [
        source.holding(layout.channels_last(source.values, image.rank))
        for source in editing.sources(case)
        if source.roles & layout.PER_AXIS and source.values and len(source.values) == image.rank
    ]
    yield editing.with_sources(editing.with_attrs(case, node.name, attrs), moved)


def renamed(case: Case) -> Case:
    """Return the case with each node named after its op in lower case, and repeated names numbered.

    A Placeholder or Const is named after the parameter that it fills, such as `axis`, or else `x`.
    """
    roles = {
        producer(name): arg.name
        for n in case.graph_def.node
        for arg, name in registry.operands(n)
        if arg.is_parameter
    }
    names: dict[str, str] = {}
    counts: Counter[str] = Counter()
    for node in case.nodes.values():
        stem = roles.get(node.name, "x") if node.op in SOURCES else re.sub(r"\W", "", node.op.lower())
        counts[stem] += 1
        names[node.name] = stem if counts[stem] == 1 else f"{stem}_{counts[stem]}"

    def rename(reference: str) -> str:
        return reference.replace(producer(reference), names.get(producer(reference), producer(reference)), 1)

    def edit(node: NodeDef) -> None:
        node.name, node.input[:] = names[node.name], [rename(reference) for reference in node.input]

    feeds = {names[name]: feed for name, feed in case.feeds.items()}
    return replace(editing.edited(case, edit), feeds=feeds, outputs=tuple(map(rename, case.outputs)))
