"""The one list of small changes to a graph: to a number, a shape, an attribute, or what a Placeholder shows.

The manual applies these changes to an op's example, to find a call that breaks each requirement of its rule.
Tests apply them to the examples and to generated cases, and let TensorFlow say which results are valid.

A few changes go far: a large number, a high rank, and two shapes that owe nothing to the original. Some
requirements need them. `near_only` leaves them out for generated cases, where they make TensorFlow slow and
can push a constant beyond the size that the reference folds.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from shapesmith.properties.graph.tensor import PartialShape, Shape
from shapesmith.properties.tools.manual.calls import Call, Input, fed_shape

# This rank is beyond those that TensorFlow's kernels are compiled for.
HIGH_RANK = 9
# This number is beyond nearly every dim of an example.
LARGE_NUMBER = 20
# Of a list that is longer than this, only the first number is changed.
MOST_NUMBERS = 8


def other_numbers(number: int, near_only: bool = False) -> list[int]:
    """Return the numbers to try in place of `number`: its neighbours, -2 to 2, and a large one.

    `near_only` leaves out the large one.
    """
    candidates = [number + 1, number - 1, 0, -1, -2, 1]
    if not near_only:
        candidates.append(LARGE_NUMBER)
    return [other for other in dict.fromkeys([*candidates, 2]) if other != number]


def with_one_number_changed(numbers: Sequence[Any], near_only: bool = False) -> Iterator[tuple[Any, ...]]:
    """Yield copies of `numbers` that each differ in one entry. An entry of None counts as 0.

    In a long list only the first entry changes. With `near_only`, no entry is set to `LARGE_NUMBER`.
    """
    changeable = numbers if len(numbers) <= MOST_NUMBERS else numbers[:1]
    for at, number in enumerate(changeable):
        for other in other_numbers(number or 0, near_only):
            yield (*numbers[:at], other, *numbers[at + 1 :])


def other_shapes(shape: tuple[Any, ...], near_only: bool = False) -> list[tuple[Any, ...]]:
    """Return the shapes to try in place of `shape`: with one dim resized, and then with other ranks.

    `near_only` leaves out a large dim, a very high rank, and two shapes that are unrelated to `shape`.
    """
    resized = with_one_number_changed(shape, near_only)
    candidates = [other for other in resized if all(size is None or size >= 0 for size in other)]
    candidates += [shape[1:], (*shape, 1), (1, *shape), shape[:1], (), shape[:-1]]
    if not near_only:
        candidates += [(2,), (1, 1), _at_high_rank(shape)]
    return [other for other in dict.fromkeys(candidates) if other != shape]


def _at_high_rank(shape: tuple[Any, ...]) -> tuple[Any, ...]:
    return ((1,) * HIGH_RANK + shape)[-HIGH_RANK:]


def attribute_values(value: Any, kind: str, allowed: Sequence[str], near_only: bool = False) -> list[Any]:
    """Return the values to try for an attribute that now has `value`. `kind` is its type in the registry.

    `allowed` lists the values of a string attribute. `near_only` leaves out large numbers, very high ranks
    and unrelated shapes.
    """
    match kind:
        case "int":
            return other_numbers(value, near_only)
        case "list(int)":
            return [*with_one_number_changed(value, near_only), value[1:], (*value, 1)]
        case "shape":
            return other_shapes(tuple(value or ()), near_only)
        case "bool":
            return [not value]
        case "string":
            return list(allowed)
    return []


def vaguer_shapes(shape: Shape) -> list[PartialShape]:
    """Return what a Placeholder fed `shape` may declare: an unknown rank, or all or one dim unknown."""
    one_unknown = [(*shape[:at], None, *shape[at + 1 :]) for at in range(len(shape))]
    return list(dict.fromkeys([None, (None,) * len(shape), *one_unknown]))


def changes(call: Call) -> Iterator[tuple[int | str, Call]]:
    """Yield each call that differs from `call` in one operand or attribute.

    The call is paired with what was changed: the position of the operand, or the name of the attribute.
    """
    for position, operand in enumerate(call.operands):
        for other in _other_operands(operand, call.arguments[position].is_reference):
            yield position, with_operand(call, position, other)
    for name, attribute in call.spec.attributes.items():
        value = call.attrs.get(name, attribute.default)
        if value is not None or (attribute.kind == "shape" and not attribute.required):
            for other in attribute_values(value, attribute.kind, attribute.allowed):
                yield name, replace(call, attrs=call.attrs | {name: other})


def calls_around(call: Call) -> Iterator[Call]:
    """Yield the calls that differ a little from `call`, in operands, attributes or what is declared of them.

    They may be valid or invalid.
    """
    for _, changed in changes(call):
        yield changed
    for position in range(len(call.operands)):
        yield from with_operand_hidden(call, position)
    yield from at_other_ranks(call)
    yield from _reshaped_together(call)
    yield from _reshaped_and_hidden(call)


def _reshaped_together(call: Call) -> Iterator[Call]:
    """Yield calls in which all Placeholders of one shape get the same new shape, as some ops require."""
    for shape in dict.fromkeys(each.shape for each in call.operands if isinstance(each, Input)):
        if call.operands.count(Input(shape)) > 1:
            for other in other_shapes(shape or ()):
                operands = (Input(other) if each == Input(shape) else each for each in call.operands)
                yield replace(call, operands=tuple(operands))


def _reshaped_and_hidden(call: Call) -> Iterator[Call]:
    """Yield calls in which a Const gets another shape and becomes a Placeholder, fed with its elements."""
    for position, changed in changes(call):
        if not isinstance(position, int):
            continue
        original, operand = call.operands[position], changed.operands[position]
        if isinstance(operand, Input | Call):
            continue
        shape = np.shape(operand)
        if shape != np.shape(original) and len(shape) <= 2 and np.size(original):
            yield with_operand(call, position, Input(shape, shape, tuple(np.ravel(operand).tolist())))


def at_other_ranks(call: Call) -> Iterator[Call]:
    """Yield calls in which one Placeholder declares a very high rank, or declares none and is fed another."""
    for position, operand in enumerate(call.operands):
        if isinstance(operand, Input) and operand.shape is not None:
            yield with_operand(call, position, Input(_at_high_rank(operand.shape)))
            for shape in other_shapes(operand.shape):
                if len(shape) != len(operand.shape):
                    yield with_operand(call, position, Input(None, fed_shape(shape)))


def with_operand(call: Call, position: int, operand: Any) -> Call:
    return replace(call, operands=(*call.operands[:position], operand, *call.operands[position + 1 :]))


def _other_operands(operand: Any, is_reference: bool) -> Iterator[Any]:
    """Yield the operands to try in place of a Placeholder, a nested call or a Const.

    `is_reference` says that the op needs a variable there.
    """
    if isinstance(operand, Input):
        yield from map(Input, other_shapes(operand.shape or ()))
    elif isinstance(operand, Call):
        if not is_reference:  # A Placeholder cannot stand for a variable.
            yield Input(())
            yield Input((3,))
        for _, changed in changes(operand):
            yield changed
    else:
        array = np.array(operand)
        if array.dtype.kind == "i":
            for values in with_one_number_changed(array.ravel().tolist()):
                yield np.reshape(values, array.shape).tolist()
        for shape in other_shapes(array.shape):
            # Nested lists cannot express dims after an empty one, and a large Const is too long to print.
            if 0 not in shape[:-1] and LARGE_NUMBER not in shape:
                yield np.resize(array, shape).tolist()


def with_operand_hidden(call: Call, position: int) -> Iterator[Call]:
    """Yield calls that compute the same, but in which static inference sees less of one operand.

    The operand's rank, dims or elements are hidden, or only one dim or element. A nested call yields nothing.
    """
    operand = call.operands[position]
    if isinstance(operand, Input):
        fed = fed_shape(operand.shape)
        for declared in vaguer_shapes(fed):
            yield with_operand(call, position, Input(declared, fed))
    elif not isinstance(operand, Call):
        fed, values = np.shape(operand), tuple(np.ravel(operand).tolist())
        if len(fed) == 1 and len(values) > 1:
            for at, value in enumerate(values):
                items = (*values[:at], Input((), (), (value,)), *values[at + 1 :])
                yield with_operand(call, position, Call("Pack", items))
        for declared in dict.fromkeys([*vaguer_shapes(fed), fed]):
            yield with_operand(call, position, Input(declared, fed, values))
