"""Passes that propose candidates with fewer or smaller functions.

Inside a function, a tensor is written `node:output_name:index`.
"""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from shapesmith.properties.graph import editing, expanded_functions, graphdef, inlining, registry
from shapesmith.properties.graph.case import Case
from shapesmith.properties.verdicts.trial import Trial


def inlined(trial: Trial) -> Iterator[Case]:
    """Yield candidates in which one call is replaced by its function's body.

    A failure that survives this has nothing to do with the call.
    """
    if not trial.case.graph_def.library.function:
        return
    case = expanded_functions.written_out(trial.case)
    for call in (node for node in case.graph_def.node if graphdef.called_functions(case.graph_def, [node])):
        with suppress(inlining.CannotInline):
            nodes, results = inlining.inlined(case.graph_def, _op_def, call.name)
            yield editing.trimmed(editing.rewired(case.with_nodes(nodes), results), case)


def _op_def(op: str) -> Any:
    return (known := registry.signature(op)) and known.op_def


def with_smaller_bodies(trial: Trial) -> Iterator[Case]:
    """Yield candidates in which one node in a function's body is replaced by one of its operands."""
    case = trial.case
    for place, function in enumerate(graphdef.called_functions(case.graph_def, case.graph_def.node).values()):
        for node in function.node_def:
            for operand in dict.fromkeys(name for name in node.input[:3] if not name.startswith("^")):
                copy = case.with_nodes(case.graph_def.node)
                _bypass(copy.graph_def.library.function[place], node.name, operand)
                yield copy.with_nodes(copy.graph_def.node)


def _bypass(function: Any, name: str, operand: str) -> None:
    """Replace, in place, each use of the node `name` by `operand`, and delete the function's unused nodes."""

    def redirected(reference: str) -> str:
        return operand if reference.startswith(f"{name}:") else reference

    for node in function.node_def:
        node.input[:] = [redirected(reference) for reference in node.input]
    for output in list(function.ret):
        function.ret[output] = redirected(function.ret[output])
    needed = graphdef.ancestors(function.node_def, [*function.ret.values(), *function.control_ret.values()])
    for place in reversed(range(len(function.node_def))):
        if function.node_def[place].name not in needed:
            del function.node_def[place]
