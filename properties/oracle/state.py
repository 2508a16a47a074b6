"""Turns writes to variables into plain data flow, so that a frozen graph still computes its updates."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from shapesmith.properties.graph import graphdef
from shapesmith.properties.graph.case import Case
from shapesmith.properties.graph.graphdef import DTYPE_NUMBERS, NodeDef, data_inputs, producer
from shapesmith.properties.graph.ops import facts
from shapesmith.properties.oracle.internals import op_def

ASSIGNMENTS = {"AssignVariableOp": "Identity", "AssignAddVariableOp": "AddV2", "AssignSubVariableOp": "Sub"}
WRITING = re.compile(r"(?!TensorArray).*(Assign|Scatter|Apply|CountUpTo|Skip)")


class State(NamedTuple):
    """A case whose writes to variables have become data flow.

    `updates` maps each variable that a call changes to the tensor with its last value. The `untraced`
    variables may be written in a way that cannot be followed, such as inside a loop, and must stay variables.
    """

    case: Case
    updates: dict[str, str]
    untraced: set[str]


def traced(case: Case, edges: Sequence[NodeDef], executed: set[str]) -> State:
    """Return a case whose assignments to variables are plain data flow, wherever their order is certain.

    The result also has each such variable's last value, and the variables whose writes could not be followed.
    `edges` are stand-in nodes whose inputs say what each node waits for. Only the writes among the node names
    in `executed` take place.
    """
    writers = [node for node in case.graph_def.node if node.name in executed and _writes(case, node)]
    if not writers:
        return State(case, {}, set())
    assignments, untraced = dict[str, list[str]](), set[str]()
    for node in writers:
        if node.op in ASSIGNMENTS and (variable := _variable(case, node.input[0])):
            assignments.setdefault(variable, []).append(node.name)
        else:
            sources = graphdef.ancestors(case.graph_def.node, [node.name], control=False)
            untraced.update(name for name in sources & case.nodes.keys() if _is_a_variable(case.nodes[name]))
    rewritten, updates = dict[str, NodeDef](), dict[str, str]()
    for variable in sorted(assignments.keys() - untraced):
        users = [
            node
            for node in case.graph_def.node
            if node.name in executed and node.op != "Identity"
            if any(_variable(case, name) == variable for name in data_inputs(node))
        ]
        later = {name: graphdef.descendants(edges, [name]) - {name} for name in assignments[variable]}
        if found := _as_data_flow(case.nodes[variable], users, later):
            rewritten |= {node.name: node for node in found}
            updates[variable] = f"{min(later, key=lambda name: len(later[name]))}:0"
        else:
            untraced.add(variable)
    nodes = [node for node in case.graph_def.node if node.name not in rewritten]
    return State(case.with_nodes([*nodes, *rewritten.values()]), updates, untraced)


def _as_data_flow(
    variable: NodeDef, users: list[NodeDef], later: dict[str, set[str]]
) -> list[NodeDef] | None:
    """Return nodes that replace the variable's writes, and the reads that follow a write.

    `users` are the nodes that take the variable. `later` maps the name of each write to the names of the
    nodes that come after it. The result is None if two writes race, or if a write is followed by a use that
    is neither an assignment nor a plain read.
    """
    writes = sorted(later, key=lambda name: -len(later[name]))
    dtype = variable.attr["dtype"]
    first = NodeDef(
        name=f"{variable.name}/first", op="ReadVariableOp", input=[variable.name], attr={"dtype": dtype}
    )
    found = [first]
    for user in users:
        earlier = [name for name in writes if user.name in later[name]]
        value = earlier[-1] if earlier else first.name
        if user.name in later:
            if len(earlier) != writes.index(user.name):  # Two writes race.
                return None
            op = ASSIGNMENTS[user.op]
            operands = [user.input[1]] if op == "Identity" else [value, user.input[1]]
            found.append(NodeDef(name=user.name, op=op, input=operands, attr={"T": dtype}))
        elif earlier and user.op == "ReadVariableOp":
            found.append(NodeDef(name=user.name, op="Identity", input=[value], attr={"T": dtype}))
        elif earlier:
            return None
    return found


def ops_within(case: Case, node: NodeDef) -> set[str]:
    """Return the node's own op, and the ops of the functions that it calls."""
    called = graphdef.called_functions(case.graph_def, [node]).values()
    return {node.op, *(inner.op for function in called for inner in function.node_def)}


def _writes(case: Case, node: NodeDef) -> bool:
    return any(map(_is_a_write, ops_within(case, node)))


def _is_a_write(op: str) -> bool:
    if not WRITING.match(op) or (definition := op_def(op)) is None or not definition.input_arg:
        return False
    return bool(definition.input_arg[0].is_ref or definition.input_arg[0].type == DTYPE_NUMBERS["resource"])


def _is_a_variable(node: NodeDef) -> bool:
    return facts(node.op).kind == "variable"


def _variable(case: Case, tensor: str) -> str | None:
    """Return the name of the variable whose handle the tensor is, or None if it is no such handle."""
    for _ in case.nodes:
        node = case.nodes.get(producer(tensor), NodeDef())
        if node.op != "Identity" or not node.input:
            return str(node.name) if node.op == "VarHandleOp" else None
        tensor = node.input[0]
    return None
