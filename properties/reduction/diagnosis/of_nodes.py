"""Reads attributes, index types and the order of operands as traits, and proposes variants without them."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import combinations
from math import prod
from typing import Any

from shapesmith.properties.graph import editing, graphdef, registry
from shapesmith.properties.graph.case import Case
from shapesmith.properties.graph.classes import usages
from shapesmith.properties.graph.classes.of_attributes import plain_value
from shapesmith.properties.graph.classes.view import ODD_ARGUMENTS
from shapesmith.properties.graph.features import tensor_of
from shapesmith.properties.graph.graphdef import NodeDef
from shapesmith.properties.graph.ops import SOURCES
from shapesmith.properties.graph.registry import index_types
from shapesmith.properties.graph.traits import LISTED_VALUES, Trait
from shapesmith.properties.reduction import simplify
from shapesmith.properties.verdicts.idiomatic import is_ordinary
from shapesmith.properties.verdicts.trial import Trial

ORDINALS = ("first", "second", "third")


def traits(case: Case) -> Iterator[Trait]:
    """Yield the traits of the case's nodes that only diagnosis reads.

    They describe scalar attributes, int32 index types, which operand stands where, outputs that nothing
    uses, arguments that no idiom has, and Consts that list their values instead of using `tensor_content`.
    """
    for node in _ops(case):
        for name, value in _settings(node).items():
            yield Trait("setting", node.op, name, str(value))
        for name in _int32_indices(node):
            yield Trait("int32-index", node.op, name)
        yield from _of_positions(case, node)
        if _unused_outputs(case, node):
            yield Trait("unused output", node.op)
    for op, usage in usages(case, {}, {}):
        if usage.topic == ODD_ARGUMENTS and not is_ordinary(op, usage):
            yield Trait("odd arguments", op, value=usage.having)
    # A single number is always listed. So a graph lacks this trait only if it has a Const that uses
    # `tensor_content`, and all of its Consts with several elements do.
    if simplify.with_elements_as_bytes(case).serialized != case.serialized or not any(
        node.attr["value"].tensor.tensor_content for node in case.graph_def.node if node.op == "Const"
    ):
        yield LISTED_VALUES


def _ops(case: Case) -> list[NodeDef]:
    """Return the top-level nodes whose op is known, except for Placeholders and Consts."""
    return [node for node in case.graph_def.node if node.op not in SOURCES and registry.signature(node.op)]


def _settings(node: NodeDef) -> dict[str, Any]:
    """Return the node's scalar attributes that reduction has no trait for, such as those at their defaults.

    Masks, layouts and the lengths of lists are left out, since another value changes what the operands mean.
    """
    known = registry.signature(node.op)
    assert known
    lengths = {arg.number_attr for arg in (*known.inputs, *known.outputs)}
    return {
        name: value
        for name, kind in known.kinds.items()
        if kind in ("bool", "int", "float") or (kind == "string" and name in known.allowed)
        if name not in (*lengths, "data_format") and not name.endswith("_mask")
        if (value := registry.setting(node, name)) is not None and plain_value(node, name) in (None, value)
    }


def _int32_indices(node: NodeDef) -> list[str]:
    """Return the names of the node's index type attributes that are int32."""
    return [name for name in index_types(node.op) if registry.setting(node, name) == "int32"]


def _unused_outputs(case: Case, node: NodeDef) -> list[str]:
    """Return the names of the node's tensors that nothing uses, provided that another of them is used."""
    known = registry.signature(node.op)
    assert known
    settings = {name: registry.setting(node, name) for name in known.kinds}
    tensors = [f"{node.name}:{port}" for port in range(sum(len(a.dtypes(settings)) for a in known.outputs))]
    used = {*case.outputs, *(name for other in case.graph_def.node for name in graphdef.data_inputs(other))}
    return [name for name in tensors if name not in used] if used.intersection(tensors) else []


def _data_places(case: Case, node: NodeDef) -> list[int]:
    """Return the positions of the data operands among the node's first three operands."""
    return [
        at for at, (arg, _) in enumerate(case.operands[node.name][: len(ORDINALS)]) if not arg.is_parameter
    ]


def _of_positions(case: Case, node: NodeDef) -> Iterator[Trait]:
    """Yield traits that say which of the node's first three operands stands out among its data operands.

    An operand stands out if it is a Const, is computed by another op than some other operand, or is smaller
    than another operand.
    """
    names = {place: case.operands[node.name][place][1] for place in _data_places(case, node)}
    producer_ops = {place: case.nodes[graphdef.producer(name)].op for place, name in names.items()}
    shapes = {place: tensor_of(case, name, {}).shape for place, name in names.items()}
    sizes = {
        at: (prod(n or 0 for n in shape), len(shape)) for at, shape in shapes.items() if shape is not None
    }
    for place, producer_op in producer_ops.items():
        if producer_op == "Const" and len(producer_ops) > 1:
            yield Trait("position", node.op, ORDINALS[place], "a Const")
        elif producer_op != "Placeholder" and set(producer_ops.values()) != {producer_op}:
            yield Trait("position", node.op, ORDINALS[place], f"the result of {producer_op}")
        if place in sizes and sizes[place] < max(sizes.values()):
            yield Trait("position", node.op, ORDINALS[place], "the smaller tensor")


def variants(trial: Trial) -> Iterator[Case]:
    """Yield copies of the failing case that each change one thing about its nodes.

    A copy has another value of a scalar attribute, int64 indices, two operands swapped, a transposed operand
    with an attribute such as `transpose_b` flipped, or all outputs of a node requested. The last copies feed
    the Consts through Placeholders, store them in `tensor_content`, or ask for the first output of each
    output node.
    """
    case = trial.case
    for node in _ops(case):
        for name, value in _settings(node).items():
            for other in _other_values(node, name, value):
                yield editing.with_attrs(case, node.name, {name: other})
        for name in _int32_indices(node):
            yield editing.with_index_type(case, node.name, name, "int64")
        yield from _swapped(case, node)
        yield from _transposed(case, node)
        yield replace(case, outputs=(*case.outputs, *_unused_outputs(case, node)))
    yield from _with_constants_fed(case)
    yield simplify.with_elements_as_bytes(case)
    yield replace(case, outputs=tuple(dict.fromkeys(f"{graphdef.producer(n)}:0" for n in case.outputs)))


def _other_values(node: NodeDef, name: str, value: Any) -> list[Any]:
    """Return the values to try for an attribute in place of `value`."""
    known = registry.signature(node.op)
    assert known
    if isinstance(value, bool):
        return [not value]
    options = known.allowed[name] if isinstance(value, str) else [2 * value + 1, 0, -1]
    return [option for option in options if option != value]


def _swapped(case: Case, node: NodeDef) -> Iterator[Case]:
    """Yield variants in which two data operands of the node change places.

    Their shapes may not allow that. So if one is a Const and the other a Placeholder, a further variant
    leaves them in place, and turns the Const into a Placeholder and the Placeholder into a Const.
    """
    sources = {f"{source.name}:0": source for source in editing.sources(case)}
    for one, other in combinations(_data_places(case, node), 2):
        inputs = list(node.input)
        inputs[one], inputs[other] = inputs[other], inputs[one]
        yield editing.with_inputs(case, node.name, inputs)
        pair = [sources.get(graphdef.tensor_name(inputs[place])) for place in (one, other)]
        if pair[0] and pair[1] and pair[0].is_const != pair[1].is_const:
            yield editing.with_sources(case, map(_toggled_const, filter(None, pair)))


def _transposed(case: Case, node: NodeDef) -> Iterator[Case]:
    """Yield variants that flip an attribute such as `transpose_b`, and transpose one Placeholder or Const.

    Its last two dims are swapped, since such an attribute can change only together with the shape of its
    operand.
    """
    for name in sorted(name for name in node.attr if name.startswith(("transpose_", "adj_"))):
        flipped = editing.with_attrs(case, node.name, {name: not registry.setting(node, name)})
        for source in (source for source in editing.sources(case) if source.rank > 1):
            order = [*range(source.rank - 2), source.rank - 1, source.rank - 2]
            yield editing.with_sources(flipped, [source.resized([source.shape[at] for at in order], order)])


def _with_constants_fed(case: Case) -> Iterator[Case]:
    """Yield variants in which Consts that hold data become Placeholders: all together, then each alone."""
    constants = [source for source in editing.sources(case) if source.is_const and not source.roles]
    for some in (constants, *([source] for source in constants)):
        yield editing.with_sources(case, map(_toggled_const, some))


def _toggled_const(source: editing.Source) -> editing.Source:
    """Return a Const as a Placeholder, or a Placeholder as a Const, with the same numbers."""
    if not source.is_const:
        return source.but(is_const=True, declared=source.shape)
    return source.fed().with_elements(source.elements()) if source.values else source.fed()
