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
    """Makes the operations of one graph, or of one function under given values for its `$attributes`."""

    def __init__(self, functions: Mapping[str, Any], producer: int, substitutes: Mapping[str, bytes]):
        self._functions = functions
        self._producer = producer
        self._substitutes = substitutes
        self._specs: dict[str, tuple[OpSpec | None, list[str]]] = {}
        self._made: dict[tuple[Any, ...], Operation] = {}

    def of(self, op: str, attributes: Any) -> Operation:
        spec, names = self._specs.get(op) or self._find(op)
        key: tuple[Any, ...] = (
            op,
            *[attributes[name].SerializeToString() if name in attributes else None for name in names],
        )
        operation = self._made.get(key)
        if operation is None:
            given = {name: data for name, data in zip(names, key[1:], strict=True) if data is not None}
            operation = self._made[key] = self._make(op, spec, given)
        return operation

    def _find(self, op: str) -> tuple[OpSpec | None, list[str]]:
        spec = lookup(op) or (describe(self._functions[op].signature) if op in self._functions else None)
        names = [name for name, attr in spec.attributes.items() if attr.kind != "tensor"] if spec else []
        self._specs[op] = spec, names
        return spec, names

    def _make(self, op: str, spec: OpSpec | None, given: Mapping[str, bytes]) -> Operation:
        if spec is None:
            return Operation(op, {}, None, (None,))
        given = {name: self._substitute(data) for name, data in given.items()}
        attributes = read_attributes(spec, given)
        outputs: list[str] = []
        ports = {}
        for argument in spec.outputs:
            start = len(outputs)
            outputs += dtypes_of(argument, attributes)
            ports[argument.name] = range(start, len(outputs))
        inputs = [dtype for argument in spec.inputs for dtype in dtypes_of(argument, attributes)]
        operation = Operation(op, attributes, tuple(inputs), tuple(outputs), ports, RULES.get(op))
        operation.reference_inputs = _references(spec.inputs, attributes)
        operation.reference_outputs = _references(spec.outputs, attributes)
        offered = {**attributes, "producer": self._producer, "dtypes": operation.output_dtypes}
        if lookup(op) is None:
            operation.rule, offered["f"] = DIRECT_CALL, Callee(op, tuple(given.items()))
        if rule := operation.rule:
            operation.shape_keywords = {key: offered[key] for key in rule.shape_keywords if key in offered}
            operation.value_keywords = {key: offered[key] for key in rule.value_keywords if key in offered}
        return operation

    def _substitute(self, data: bytes) -> bytes:
        """An AttrValue without `$attributes`, in it or in those that it hands to another function."""
        if not self._substitutes:
            return data
        value = AttrValue.FromString(data)
        for callee in value.func, *value.list.func:
            for handed in callee.attr.values():
                handed.ParseFromString(self._substitute(handed.SerializeToString()))
        return self._substitutes.get(value.placeholder) or value.SerializeToString()


def _references(arguments: tuple[Argument, ...], attributes: Mapping[str, Any]) -> tuple[int, ...]:
    """The places of the tensors that stand for a variable itself."""
    flags = [argument.is_reference for argument in arguments for _ in dtypes_of(argument, attributes)]
    return tuple(place for place, is_reference in enumerate(flags) if is_reference)


def read_attributes(spec: OpSpec, given: Mapping[str, bytes]) -> dict[str, Any]:
    return {
        name: _read(name, attribute, given.get(name))
        for name, attribute in spec.attributes.items()
        if attribute.kind != "tensor"
    }


def _read(name: str, attribute: Attribute, data: bytes | None) -> Any:
    if data is None:
        require(not attribute.required, "attr.present", f"attribute {name} is missing")
        return attribute.default
    value = read_attribute(name, attribute.kind, AttrValue.FromString(data))
    is_list = attribute.kind.startswith("list")
    if attribute.allowed and not set(value if is_list else [value]) <= set(attribute.allowed):
        raise GraphError("attr.valid", f"{name} is {value!r}, not one of {', '.join(attribute.allowed)}")
    size = len(value) if is_list else value
    if attribute.minimum is not None and isinstance(size, int) and size < attribute.minimum:
        raise GraphError("attr.valid", f"{name} is {value}, below its minimum of {attribute.minimum}")
    return value


def dtypes_of(argument: Argument, attributes: Mapping[str, Any]) -> list[str]:
    """The dtype of each tensor that an argument stands for."""
    dtype = attributes.get(argument.dtype, argument.dtype)
    count = attributes.get(argument.repeats) if argument.repeats else 1
    dtypes = list(dtype) if isinstance(dtype, tuple) else [dtype]
    if not isinstance(count, int) or not all(isinstance(dtype, str) for dtype in dtypes):
        raise GraphError("attr.valid", f"the attributes give {argument.name} no dtype or no length")
    require(count * len(dtypes) <= limits.OUTPUTS, "limit.outputs")
    return dtypes * count
