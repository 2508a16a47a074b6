"""Finds, for each requirement of the shape rules, a call that breaks it."""

from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

from shapesmith.properties.tools.manual.calls import Call, case_of, example_of, notation, parse
from shapesmith.properties.tools.manual.changes import changes
from shapesmith.reference import GraphError, import_graph, infer
from shapesmith.reference.domain.labels import Violation
from shapesmith.reference.ops import RULES

# These calls break requirements that no change to a single operand or attribute of an example breaks.
EXTRA_CALLS = """
Conv2D(x[1, 5, 5, 2], x[0, 3, 2, 4], strides=[1, 1, 1, 1], dilations=[1, 2, 1, 1], padding='VALID')
Conv2D(x[1, 5, 5, 2], x[3, 3, 2, 4], strides=[1, 1, 1, 1], padding='EXPLICIT', explicit_paddings=[1] * 8)
Cross(x[2], x[2])
Dequantize(x[...], [0, 0], [6, 6], axis=1)
Einsum(x[2, 3], x[3, 4], equation='ij,jk')
Einsum(x[2, 3], equation='ij->ik')
Einsum(x[2, 3], equation='...i...->i')
Einsum(x[2, 3], equation='...i->i')
Einsum(x[2, 3], x[4, 3], equation='...i,...i->...')
MaxPool(x[1, 1, 4, 4, 8], ksize=[1, 1, 2, 2], strides=[1] * 4, padding='VALID', data_format='NCHW_VECT_C')
MaxPoolV2(x[1, 1, 4, 4, 8], [1, 1, 2, 2], [1, 1, 1, 1], padding='VALID', data_format='NCHW_VECT_C')
ReadVariableOp(VarHandleOp(shape=[2]), dtype='int32')
AssignVariableOp(VarHandleOp(shape=[2]), x[2], dtype='int32')
ResourceGather(VarHandleOp(shape=[2]), [0], dtype='int32')
Reverse(x[1, 1, 1, 1, 1, 1, 1, 1, 1], [True] * 9)
Select(x[1], x[()], x[()])
SpaceToBatchND(x[1, 4, 3], x[None], [[0, 0]])
"""


class Refusal(NamedTuple):
    """A call that the reference refuses, with its error."""

    error: Violation
    call: Call
    change: str  # Markdown for how the call differs from the example, or else for the whole call


def id_within_op(error: GraphError) -> str:
    """Return the id of the error's requirement without the op: `filter.rank` for `Conv2D.filter.rank`."""
    return error.requirement.removeprefix(f"{error.op}.")


def error_of(call: Call) -> Violation | None:
    """Return the Violation that the rule of the call's own op raises, or None for any other outcome."""
    try:
        infer(import_graph(case_of(call).graph_def))
    except GraphError as error:
        return error if isinstance(error, Violation) and error.node == "y" else None
    return None


def ops_to_show(ops: list[str]) -> list[str]:
    """Return those of one rule's `ops` whose examples the manual shows.

    Ops are alike if they have the same example, input names, and attributes that the rule reads. Only the
    first of such ops is shown.
    """
    kinds = {}
    for op in reversed(ops):
        spec = example_of(op).spec
        read = [(name, a.allowed) for name, a in spec.attributes.items() if name in RULES[op].shape_keywords]
        kinds[RULES[op].example, *(argument.name for argument in spec.inputs), *read] = op
    return [op for op in ops if op in kinds.values()]


def _candidates(op: str) -> Iterator[tuple[Call, str]]:
    """Yield calls of the op that may be invalid, each with the Markdown that describes it."""
    example = example_of(op)
    for where, call in changes(example):
        if isinstance(where, str):
            yield call, f"`{where}={notation(call.attrs[where])}`"
        else:
            argument = example.arguments[where]
            first, count = example.arguments.index(argument), example.arguments.count(argument)
            name = f"{argument.name}[{where - first}]" if count > 1 else argument.name
            yield call, f"`{name}={notation(call.operands[where])}`"
    for text in EXTRA_CALLS.splitlines():
        if text.startswith(f"{op}("):
            yield parse(text), f"`{parse(text)}`"


@cache
def refusals(*ops: str) -> list[Refusal]:
    """Return one refused call for each requirement id and message of the shape rule that `ops` share."""
    found: dict[tuple[str, str], Refusal] = {}
    shown = ops_to_show(list(ops))
    for op in shown:
        for call, change in _candidates(op):
            if error := error_of(call):
                is_clear = len(shown) == 1 or change.startswith(f"`{op}(")
                refusal = Refusal(error, call, change if is_clear else f"{op} with {change}")
                found.setdefault((id_within_op(error), error.demand), refusal)
    return sorted(found.values(), key=lambda refusal: id_within_op(refusal.error))
