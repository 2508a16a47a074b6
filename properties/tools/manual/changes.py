"""The calls one small change away from an example. Among them, each requirement of its rule is broken."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from shapesmith.properties.tools.manual.calls import Call, Input

# Beyond the ranks that TensorFlow's kernels are compiled for.
HIGH_RANK = 9


def changes(call: Call) -> Iterator[tuple[int | str, Call]]:
    """Each with the place of the operand, or the name of the attribute, that differs."""
    for place, operand in enumerate(call.operands):
        for other in _other_operands(operand, call.arguments[place].is_reference):
            yield place, with_operand(call, place, other)
    for name, attribute in call.spec.attributes.items():
        value = call.attrs.get(name, attribute.default)
        if value is not None or (attribute.kind == "shape" and not attribute.required):
            for other in _other_attrs(value, attribute.kind, attribute.allowed):
                yield name, replace(call, attrs=call.attrs | {name: other})


def calls_around(call: Call) -> Iterator[Call]:
    yield from (changed for _, changed in changes(call))
    for place in range(len(call.operands)):
        yield from hidings(call, place)
    yield from at_other_ranks(call)
    yield from _changed_together(call)
    yield from _misshapen_and_hidden(call)


def _changed_together(call: Call) -> Iterator[Call]:
    """Inputs of one shape may have to stay alike."""
    for shape in dict.fromkeys(each.shape for each in call.operands if isinstance(each, Input)):
        for other in _other_shapes(shape or ()) if call.operands.count(Input(shape)) > 1 else ():
            operands = (Input(other) if each == Input(shape) else each for each in call.operands)
            yield replace(call, operands=tuple(operands))


def _misshapen_and_hidden(call: Call) -> Iterator[Call]:
    """A constant of another shape, of which only that shape is shown."""
    for place, changed in changes(call):
        if isinstance(place, int) and not isinstance(operand := changed.operands[place], Input | Call):
            shape = np.shape(operand)
            if shape != np.shape(original := call.operands[place]) and len(shape) <= 2 and np.size(original):
                yield with_operand(call, place, Input(shape, shape, tuple(np.ravel(operand).tolist())))


def at_other_ranks(call: Call) -> Iterator[Call]:
    """Each input at a very high rank, and at every other rank behind an unknown one."""
    for place, operand in enumerate(call.operands):
        if isinstance(operand, Input) and operand.shape is not None:
            *others, high = (
                shape for shape in _other_shapes(operand.shape) if len(shape) != len(operand.shape)
            )
            yield with_operand(call, place, Input(high))
            for shape in (*others, high):
                yield next(hidings(with_operand(call, place, Input(shape)), place))


def with_operand(call: Call, place: int, operand: Any) -> Call:
    return replace(call, operands=(*call.operands[:place], operand, *call.operands[place + 1 :]))


def _near(number: int) -> list[int]:
    return [n for n in dict.fromkeys([number + 1, number - 1, 0, -1, -2, 1, 20]) if n != number]


def _one_changed(numbers: tuple[Any, ...]) -> Iterator[tuple[Any, ...]]:
    for at, number in enumerate(numbers):
        yield from ((*numbers[:at], other, *numbers[at + 1 :]) for other in _near(number or 0))


def _other_shapes(shape: tuple[Any, ...]) -> list[tuple[Any, ...]]:
    resized = [other for other in _one_changed(shape) if all(size is None or size >= 0 for size in other)]
    others = [*resized, shape[1:], (*shape, 1), (1, *shape), shape[:1], (), (2,), (1, 1)]
    return [
        other for other in dict.fromkeys([*others, ((1,) * HIGH_RANK + shape)[-HIGH_RANK:]]) if other != shape
    ]


def _other_operands(operand: Any, is_reference: bool) -> Iterator[Any]:
    if isinstance(operand, Input):
        yield from map(Input, _other_shapes(operand.shape or ()))
    elif isinstance(operand, Call):
        yield from () if is_reference else (Input(()), Input((3,)))
        yield from (other for _, other in changes(operand))
    else:
        array = np.array(operand)
        for values in _one_changed(tuple(array.ravel().tolist())) if array.dtype.kind == "i" else ():
            yield np.reshape(values, array.shape).tolist()
        for shape in _other_shapes(array.shape):
            if (
                0 not in shape[:-1] and 20 not in shape
            ):  # nested lists cannot say the one, and the other is long
                yield np.resize(array, shape).tolist()


def _other_attrs(value: Any, kind: str, allowed: tuple[str, ...]) -> list[Any]:
    match kind:
        case "int":
            return _near(value)
        case "list(int)":
            return [*_one_changed(tuple(value)), value[1:], (*value, 1)]
        case "shape":
            return [*_other_shapes(tuple(value or ()))]
        case "bool":
            return [not value]
        case "string":
            return [other for other in allowed if other != value]
    return []


def hidings(call: Call, place: int) -> Iterator[Call]:
    """The call, with less of one operand shown: its dims, its rank, its elements, or one of those."""
    operand = call.operands[place]
    if isinstance(operand, Input):
        fed, values = tuple(2 if size is None else size for size in operand.shape or ()), None
    elif isinstance(operand, Call):
        return
    else:
        fed, values = np.shape(operand), tuple(np.ravel(operand).tolist())
        for at in range(len(values)) if len(fed) == 1 and len(values) > 1 else ():
            items = (*values[:at], Input((), (), (values[at],)), *values[at + 1 :])
            yield with_operand(call, place, Call("Pack", items))
    for declared in dict.fromkeys([None, (None,) * len(fed), *([fed] if values is not None else [])]):
        yield with_operand(call, place, Input(declared, fed, values))
