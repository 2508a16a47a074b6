"""Writes the op manual from the rules: `python -m shapesmith.reference.manual > docs/ops.md`."""

import json
import sys
from collections.abc import Callable, Iterator
from inspect import getdoc, isfunction, unwrap
from types import CodeType
from typing import Any

from shapesmith.reference.constraints import CONSTRAINTS
from shapesmith.reference.importing.registry import lookup
from shapesmith.reference.ops import FAMILIES, RULES

_HEAD = """\
# Ops

The reference has a shape rule for the {count} ops below. This page is generated from the rules:
`python -m shapesmith.reference.manual > docs/ops.md`.

Every node is first checked against TensorFlow's signature for its op: attributes, number of inputs and
dtypes. Under each rule stand the attributes that it reads, with their defaults, and the constraints that it
and its helpers can report. An op that **folds** also computes the elements of a small result, so that they
can serve as a shape.
"""


def manual() -> str:
    lines = [_HEAD.format(count=len(RULES))]
    for family in FAMILIES:
        lines.append(f"## {family.__doc__}\n")
        for function in dict.fromkeys(rule.shape for rule in RULES.values()):
            if function.__module__ == family.__name__:
                lines += _entry(function)
    lines += ["## Constraints\n", "| Id | Statement |", "|---|---|"]
    lines += [f"| `{name}` | {statement} |" for name, statement in CONSTRAINTS.items()]
    return "\n".join(lines) + "\n"


def _entry(function: Callable[..., Any]) -> Iterator[str]:
    ops = sorted(op for op, rule in RULES.items() if rule.shape is function)
    inputs = dict.fromkeys(
        f"({', '.join(arg.name for arg in spec.inputs)})" for spec in map(lookup, ops) if spec
    )
    details = {
        "Inputs": [f"`{names}`" for names in inputs if names != "()"],
        "Attributes": list(dict.fromkeys(text for op in ops for text in _attributes(op))),
        "Constraints": [f"`{name}`" for name in sorted(_constraints(function))],
        "Folds": [op for op in ops if RULES[op].value],
    }
    yield f"**{', '.join(ops)}**\n"
    yield f"{getdoc(function)}\n"
    listed = [f"- {title}: {', '.join(items)}" for title, items in details.items() if items]
    yield from listed and [*listed, ""]


def _attributes(op: str) -> Iterator[str]:
    spec = lookup(op)
    for name, attribute in spec.attributes.items() if spec else ():
        if name in RULES[op].shape_keywords:
            yield f"`{name}`" if attribute.required else f"`{name}={json.dumps(attribute.default)}`"


def _constraints(rule: Callable[..., Any]) -> set[str]:
    """The ids in the code of a rule and of the functions that it calls, limits aside."""
    functions = [rule, unwrap(rule)]
    literals: list[object] = []
    for function in functions:
        literals += function.__defaults__ or ()
        codes = [function.__code__]
        for code in codes:
            codes += [constant for constant in code.co_consts if isinstance(constant, CodeType)]
            literals += code.co_consts
            called = [function.__globals__.get(name) for name in code.co_names]
            functions += [other for other in called if isfunction(other) and other not in functions]
    return {name for name in CONSTRAINTS if name in literals and not name.startswith("limit.")}


if __name__ == "__main__":
    sys.stdout.write(manual())
