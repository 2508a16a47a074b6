"""Candidates with fewer or smaller functions. Inside one, a tensor is written `node:output_name:index`."""

import re
from collections.abc import Iterator
from typing import Any

from shapesmith.properties.judging.trial import Trial
from shapesmith.properties.model import graphdef, longhand, registry
from shapesmith.properties.model.case import Case
from shapesmith.properties.model.graphdef import NodeDef, producer
from shapesmith.properties.reduction import editing


def inlined(trial: Trial) -> Iterator[Case]:
    """A failure that survives this has nothing to do with the call."""
    case = longhand.written_out(trial.case)
    functions = {function.signature.name: function for function in case.graph_def.library.function}
    for call in case.graph_def.node:
        function = functions.get(call.attr["f"].func.name if "f" in call.attr else call.op)
        if function and len(function.signature.input_arg) == len(graphdef.data_inputs(call)):
            yield _inlined(case, call, function, functions)


def _inlined(case: Case, call: NodeDef, function: Any, functions: dict[str, Any]) -> Case:
    arguments = {arg.name: name for arg, name in zip(function.signature.input_arg, call.input, strict=False)}
    ops = {node.name: node.op for node in function.node_def}

    def outside(reference: str) -> str:
        name = producer(reference)
        if reference.startswith("^"):
            return f"^{producer(arguments[name])}" if name in arguments else f"^{call.name}/{name}"
        if name in arguments:
            return str(arguments[name])
        if name not in ops or not re.fullmatch(r"[^:]*:[^:]*:\d+", reference):
            return f"{call.name}/{reference}"  # It is faulty.
        _, output, index = reference.split(":")
        known = registry.signature(ops[name])
        outputs = (
            known.outputs
            if known
            else functions[ops[name]].signature.output_arg
            if ops[name] in functions
            else ()
        )
        place = next((place for place, arg in enumerate(outputs) if arg.name == output), 0)
        return f"{call.name}/{name}:{place + int(index)}".removesuffix(":0")

    body = [
        NodeDef(name=f"{call.name}/{node.name}", op=node.op, input=map(outside, node.input), attr=node.attr)
        for node in function.node_def
    ]
    results = {
        f"{call.name}:{port}": graphdef.tensor_name(outside(function.ret.get(arg.name, "")))
        for port, arg in enumerate(function.signature.output_arg)
    }
    nodes = [new for node in case.graph_def.node for new in (body if node.name == call.name else [node])]
    return editing.trimmed(editing.rewired(case.with_nodes(nodes), results), case)


def with_smaller_bodies(trial: Trial) -> Iterator[Case]:
    """Take a node out of a function, and pass on one of its operands instead."""
    case = trial.case
    for place, function in enumerate(graphdef.called_functions(case.graph_def, case.graph_def.node).values()):
        for node in function.node_def:
            for operand in dict.fromkeys(name for name in node.input[:3] if not name.startswith("^")):
                copy = case.with_nodes(case.graph_def.node)
                _bypass(copy.graph_def.library.function[place], node.name, operand)
                yield copy.with_nodes(copy.graph_def.node)


def _bypass(function: Any, name: str, operand: str) -> None:
    def passed(reference: str) -> str:
        return operand if reference.startswith(f"{name}:") else reference

    for node in function.node_def:
        node.input[:] = [passed(reference) for reference in node.input]
    for output in list(function.ret):
        function.ret[output] = passed(function.ret[output])
    needed = graphdef.ancestors(function.node_def, [*function.ret.values(), *function.control_ret.values()])
    for place in reversed(range(len(function.node_def))):
        if function.node_def[place].name not in needed:
            del function.node_def[place]
