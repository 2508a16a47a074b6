"""Builds the text of docs/ops.md."""

import json
from collections.abc import Iterator
from inspect import getdoc
from pathlib import Path

from shapesmith.properties.graph.ops import facts
from shapesmith.properties.tools.manual.calls import Call, case_of, example_of, notation
from shapesmith.properties.tools.manual.refusals import id_within_op, ops_to_show, refusals
from shapesmith.reference import import_graph, infer
from shapesmith.reference.constraints import CONSTRAINTS, IMPORT_REQUIREMENTS
from shapesmith.reference.ops import FAMILIES, RULES

PAGE = Path(__file__).parents[3] / "docs" / "ops.md"

_HEAD = """\
# Ops

This page gives the shape rules of {count} TensorFlow ops, and the requirements that a graph must meet to be
imported. It is generated from the reference's rules by `python -m shapesmith.properties.tools.manual`. Tests
check each example and each refused call against TensorFlow.

## How to read an entry

**The formula** gives the shapes of the inputs and, after `->`, those of the outputs. A formula without an
arrow gives only the outputs. `*a` is any number of dims, `?` is a size that is known only at run time, and a
letter that appears twice is the same size both times. `/` rounds down. An axis may be negative, to count from
the back, unless a requirement says otherwise. Images are written channels last. `data_format` moves the
channels, in attributes such as `strides` too.

`places(size, window)` is the number of positions that a window takes along one axis. The window's `span` is
`(window - 1) * dilation + 1` elements.

| Padding | Places |
|---|---|
| SAME | `ceil(size / stride)`; the padding is the least that this needs; if odd, the extra goes after |
| VALID | `(size - span) / stride + 1` |
| EXPLICIT | `(before + size + after - span) / stride + 1` |

**In an example** `x[2, 3]` is a Placeholder of that shape, with `None` for an unknown dim, `x[()]` for a
scalar and `x[...]` for an unknown rank. A number or a list is a Const, and a `lambda` is a function of the
library.

**Each requirement** is a row of a table. The row has the id that a `GraphError` gives as `requirement`, a
change to the example that breaks the requirement, and the error message. The id begins with the op's name,
which is written `*` where several ops share an entry. A requirement is checked only as far as sizes and
values are known.

An op that **folds** also computes the elements of a small result, so that a later op can use them as a shape.

## Import

These requirements apply to every graph, and to each function that it calls, before any shape rule.

| Requirement | Statement | Constraint |
|---|---|---|
{of_import}
"""


def page() -> str:
    rows = (
        f"| `{name}` | {statement} | `{kind}` |" for name, (kind, statement) in IMPORT_REQUIREMENTS.items()
    )
    lines = [_HEAD.format(count=len(RULES), of_import="\n".join(rows))]
    for family in FAMILIES:
        lines.append(f"## {family.__doc__}\n")
        for ops in entries():
            if RULES[ops[0]].shape.__module__ == family.__name__:
                lines += _entry(ops)
    lines += ["## Constraints\n", "A constraint is a kind of fault. An error gives it as `constraint`.\n"]
    lines += ["| Constraint | Statement |", "|---|---|"]
    lines += [f"| `{name}` | {statement} |" for name, statement in CONSTRAINTS.items()]
    return "\n".join(lines) + "\n"


def entries() -> list[list[str]]:
    """Return the ops of each entry in the manual. Ops that share a shape rule share an entry."""
    functions = dict.fromkeys(rule.shape for rule in RULES.values())
    return [sorted(op for op, rule in RULES.items() if rule.shape is function) for function in functions]


def varied_ops() -> list[str]:
    """Return the ops whose examples tests may change and then execute.

    Loops are left out, because with another bound or step a loop may never end.
    """
    shown = (op for ops in entries() for op in ops_to_show(ops))
    return [op for op in shown if facts(op).kind != "loop" and facts(op).flow not in ("exit", "next")]


def shapes_of(call: Call) -> list[list[int | None] | None]:
    """Return the shape that the reference infers for each output of a call."""
    case = case_of(call)
    tensors = infer(import_graph(case.graph_def))
    return [tensors[name].shape.as_list() for name in case.outputs]


def _entry(ops: list[str]) -> Iterator[str]:
    """Yield the Markdown for the ops of one rule: its formula, examples, attributes and requirements."""
    yield f"### {', '.join(ops)}\n"
    yield f"{getdoc(RULES[ops[0]].shape)}\n"
    yield "\n".join(["```", *map(_example, ops_to_show(ops)), "```\n"])
    details = {
        "Attributes that affect the shape": list(dict.fromkeys(t for op in ops for t in _attributes(op))),
        "Folds": [op for op in ops if RULES[op].value],
    }
    if listed := [f"{title}: {', '.join(items)}." for title, items in details.items() if items]:
        yield "\n".join(listed) + "\n"
    if found := refusals(*ops):
        yield "| Requirement | Broken by | Because |\n|---|---|---|"
        for error, _, change in found:
            because = error.detail.replace("*", "\\*")
            yield f"| `{ops[0] if len(ops) == 1 else '*'}.{id_within_op(error)}` | {change} | {because} |"
        yield ""


def _example(op: str) -> str:
    """Return the op's example, with its operands named, and the shapes of its outputs."""
    call = example_of(op)
    given: dict[str, list[str]] = {}
    for argument, operand in zip(call.arguments, call.operands, strict=True):
        given.setdefault(argument.name, []).append(notation(operand))
    operands = [
        f"{name}={items[0] if len(items) == 1 else f'({_listed(items)})'}" for name, items in given.items()
    ]
    attrs = [f"{name}={notation(value)}" for name, value in call.attrs.items()]
    shapes = ["unknown rank" if s is None else str(s).replace("None", "?") for s in shapes_of(call)]
    return f"{op}({_listed(operands + attrs)})\n  -> {_listed(shapes) or 'no outputs'}"


def _listed(items: list[str]) -> str:
    return ", ".join(items)


def _attributes(op: str) -> Iterator[str]:
    """Yield the Markdown for each attribute that the op's shape rule reads, with any default."""
    for name, attribute in example_of(op).spec.attributes.items():
        if name in RULES[op].shape_keywords:
            yield f"`{name}`" if attribute.required else f"`{name}={json.dumps(attribute.default)}`"
