"""Checks a node's attributes against its op, and works out the dtypes of its inputs and outputs."""

from collections.abc import Mapping
from typing import Any

from tensorboard.compat.proto.attr_value_pb2 import AttrValue

from shapesmith.reference import limits
from shapesmith.reference.errors import GraphError, require
from shapesmith.reference.importing.graph import Operation
from shapesmith.reference.importing.registry import (
    Argument,
    Attribute,
    OpSpec,
    describe,
    lookup,
    read_attribute,
)
from shapesmith.reference.ops import RULES
from shapesmith.reference.ops.functions import DIRECT_CALL
from shapesmith.reference.ops.rule import Callee


class Operations:
    """Makes and caches the Operations of one graph and its functions."""

    def __init__(self, functions: Mapping[str, Any], producer: int):
        self._functions = functions
        self._producer = producer
        self._specs: dict[str, tuple[OpSpec | None, list[str] | None]] = {}
        self._cache: dict[tuple[Any, ...], Operation] = {}

    def of(self, op: str, attributes: Any) -> Operation:
        """Check a node's attributes against its op, and return its Operation."""
        spec, names = self._specs.get(op) or self._load_spec(op)
        if names is None:
            return self._make(op, spec, {name: attributes[name].SerializeToString() for name in attributes})
        key: tuple[Any, ...] = (
            op,
            *[attributes[name].SerializeToString() if name in attributes else None for name in names],
        )
        operation = self._cache.get(key)
        if operation is None:
            given = {name: data for name, data in zip(names, key[1:], strict=True) if data is not None}
            operation = self._cache[key] = self._make(op, spec, given)
        return operation

    def _load_spec(self, op: str) -> tuple[OpSpec | None, list[str] | None]:
        """Return and cache the op's spec, and the names of the attributes that its Operation depends on.

        A custom op has no spec. For a function the names are None, because a call passes all its attributes
        to the function, declared or not.
        """
        require(op, "node.has-op")
        if op in self._functions:
            self._specs[op] = describe(self._functions[op].signature), None
        elif spec := lookup(op):
            self._specs[op] = spec, [name for name, attr in spec.attributes.items() if attr.kind != "tensor"]
        else:
            self._specs[op] = None, []
        return self._specs[op]

    def _make(self, op: str, spec: OpSpec | None, given: Mapping[str, bytes]) -> Operation:
        if spec is None:
            return Operation(op, {}, None, (None,))
        attributes = {
            name: _checked_attribute(name, attribute, given.get(name))
            for name, attribute in spec.attributes.items()
            if attribute.kind != "tensor"
        }
        inputs, input_ports, reference_inputs = _lay_out(spec.inputs, attributes)
        outputs, output_ports, reference_outputs = _lay_out(spec.outputs, attributes)
        operation = Operation(op, attributes, inputs, outputs, input_ports, output_ports, RULES.get(op))
        operation.reference_inputs, operation.reference_outputs = reference_inputs, reference_outputs
        offered = {**attributes, "producer": self._producer, "dtypes": outputs}
        if op in self._functions:
            operation.rule, offered["f"] = DIRECT_CALL, Callee(op, tuple(sorted(given.items())))
        if rule := operation.rule:
            operation.shape_keywords = {key: offered[key] for key in rule.shape_keywords if key in offered}
            operation.value_keywords = {key: offered[key] for key in rule.value_keywords if key in offered}
        return operation


def _lay_out(
    arguments: tuple[Argument, ...], attributes: Mapping[str, Any]
) -> tuple[tuple[str, ...], dict[str, range], tuple[int, ...]]:
    """Flatten an op's input or output arguments, each of which may be a list, into single tensors.

    Return the dtype of each tensor, the positions of each argument, and the positions that are ref-typed.
    """
    dtypes: tuple[str, ...] = ()
    references: tuple[int, ...] = ()
    positions = {}
    for argument in arguments:
        start = len(dtypes)
        dtypes += dtypes_of(argument, attributes)
        positions[argument.name] = range(start, len(dtypes))
        if argument.is_reference:
            references += tuple(positions[argument.name])
    return dtypes, positions, references


def _checked_attribute(name: str, attribute: Attribute, data: bytes | None) -> Any:
    """Return the value of the serialized AttrValue `data`, checked against its declaration `attribute`.

    If `data` is None, return the default, or raise GraphError if the attribute is required.
    """
    if data is None:
        require(not attribute.required, "attribute.present", f"attribute {name} is missing")
        return attribute.default
    value = read_attribute(name, attribute.kind, AttrValue.FromString(data))
    is_list = attribute.kind.startswith("list")
    if attribute.allowed and not set(value if is_list else [value]) <= set(attribute.allowed):
        detail = f"{name} is {value!r}, and must be one of {', '.join(attribute.allowed)}"
        raise GraphError("attribute.allowed", detail)
    size = len(value) if is_list else value
    if attribute.minimum is not None and isinstance(size, int) and size < attribute.minimum:
        demand = f"have {attribute.minimum} items or more" if is_list else f"be at least {attribute.minimum}"
        raise GraphError(
            "attribute.minimum", f"{name} is {list(value) if is_list else value}, and must {demand}"
        )
    return value


def dtypes_of(argument: Argument, attributes: Mapping[str, Any]) -> tuple[str, ...]:
    """Return the dtype of each tensor that an argument stands for, given the node's attributes."""
    dtype = attributes.get(argument.dtype, argument.dtype)
    count = attributes.get(argument.repeats) if argument.repeats else 1
    dtypes = dtype if isinstance(dtype, tuple) else (dtype,)
    if count == 1 and isinstance(dtype, str):
        return dtypes
    if not isinstance(count, int) or not all(isinstance(dtype, str) for dtype in dtypes):
        raise GraphError("attribute.type", f"the attributes give {argument.name} no dtype or no length")
    require(count * len(dtypes) <= limits.OUTPUTS, "limit.outputs")
    return dtypes * count
