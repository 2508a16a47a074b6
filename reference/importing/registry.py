"""The inputs, outputs and attributes of every TensorFlow op.

`registry.tsv` is recorded from TensorFlow's op registry, one op a line. The importer checks dtypes and
attributes against it, so the rules need to deal only with shapes.
"""

import json
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from shapesmith.reference.domain.dtypes import DTYPES
from shapesmith.reference.domain.shapes import read_pattern
from shapesmith.reference.errors import GraphError
from shapesmith.reference.ops.rule import Callee

RECORDING = Path(__file__).with_name("registry.tsv")
_REFERENCE_OFFSET = 100  # DT_FLOAT_REF is DT_FLOAT plus this


class Argument(NamedTuple):
    """An input or an output of an op, which may be a list of tensors."""

    name: str
    dtype: str  # a dtype, or the attribute that holds one or a list of them
    repeats: str = ""  # the attribute that says how often it is repeated
    is_reference: bool = False


class Attribute(NamedTuple):
    """The declaration of an op's attribute. `kind` is its type, such as `int` or `list(shape)`."""

    kind: str
    default: Any = None
    required: bool = False
    allowed: Any = ()
    minimum: int | None = None  # of a number, or of a list's length


class OpSpec(NamedTuple):
    """The parts of an OpDef that the importer needs."""

    inputs: tuple[Argument, ...]
    outputs: tuple[Argument, ...]
    attributes: dict[str, Attribute]
    removed_in: int | None = None  # the first producer that may not use the op


def _read_dtype(number: int) -> str:
    if number not in DTYPES or number > _REFERENCE_OFFSET:
        text = f"a reference to {DTYPES[number]}" if number in DTYPES else f"the number {number}"
        raise GraphError("attribute.dtype", f"a dtype is {text}, and must be one that a tensor can have")
    return DTYPES[number]


def _read_callee(function: Any) -> Callee:
    return Callee(function.name, tuple(sorted((k, v.SerializeToString()) for k, v in function.attr.items())))


_KINDS: dict[str, tuple[str, Callable[[Any], Any]]] = {
    "int": ("i", int),
    "float": ("f", float),
    "bool": ("b", bool),
    "string": ("s", lambda text: text.decode(errors="replace")),
    "type": ("type", _read_dtype),
    "shape": ("shape", read_pattern),
    "func": ("func", _read_callee),
    "tensor": ("tensor", lambda tensor: None),  # weights are never decoded
}


def read_attribute(name: str, kind: str, value: Any) -> Any:
    """Require an AttrValue to be of the type `kind`, and return it as plain Python data."""
    item_kind = kind.removeprefix("list(").removesuffix(")")
    if item_kind in _KINDS:
        field, read = _KINDS[item_kind]
        given = value.WhichOneof("value")
        if kind == item_kind and given == field:
            return read(getattr(value, field))
        filled = {descriptor.name for descriptor, _ in value.list.ListFields()}
        if kind != item_kind and given in ("list", None) and filled <= {field}:
            return tuple(map(read, getattr(value.list, field)))
    text = " ".join(str(value).split())[:80]
    raise GraphError("attribute.type", f"{name} is {{{text}}}, and must be of type {kind}")


def describe(op_def: Any) -> OpSpec:
    """Convert an OpDef to an OpSpec. The signature of a function is an OpDef too."""

    def argument(arg: Any) -> Argument:
        dtype = arg.type_attr or arg.type_list_attr or _read_dtype(arg.type)
        return Argument(arg.name, dtype, arg.number_attr, arg.is_ref)

    def attribute(attr: Any) -> Attribute:
        optional = attr.HasField("default_value")
        choices = attr.allowed_values.list
        return Attribute(
            attr.type,
            read_attribute(attr.name, attr.type, attr.default_value) if optional else None,
            not optional,
            (*map(_read_dtype, choices.type), *(text.decode(errors="replace") for text in choices.s)),
            attr.minimum if attr.has_minimum else None,
        )

    attributes = {attr.name: attribute(attr) for attr in op_def.attr}
    inputs, outputs = (tuple(map(argument, side)) for side in (op_def.input_arg, op_def.output_arg))
    removed_in = op_def.deprecation.version if op_def.HasField("deprecation") else None
    return OpSpec(inputs, outputs, attributes, removed_in)


def record(op_defs: Any) -> str:
    """Return the text of `registry.tsv` for these OpDefs."""
    lines = (f"{op.name}\t{json.dumps(describe(op), separators=(',', ':'))}\n" for op in op_defs)
    return "".join(sorted(lines))


@cache
def _lines() -> dict[str, str]:
    return dict(line.split("\t") for line in RECORDING.read_text(encoding="utf-8").splitlines())


def lookup(op: str) -> OpSpec | None:
    """Return the spec of an op, or None if TensorFlow does not have the op."""
    return _parse(op) if op in _lines() else None


@cache
def _parse(op: str) -> OpSpec:
    inputs, outputs, attributes, removed_in = json.loads(_lines()[op])
    return OpSpec(
        tuple(Argument(*fields) for fields in inputs),
        tuple(Argument(*fields) for fields in outputs),
        {name: Attribute(*map(_as_tuples, fields)) for name, fields in attributes.items()},
        removed_in,
    )


def _as_tuples(value: Any) -> Any:
    return tuple(map(_as_tuples, value)) if isinstance(value, list) else value
