"""Forces a graph down its other branches. A graph is valid only if every branch can be executed."""

from collections.abc import Iterator

import tensorflow as tf

from shapesmith.properties.graph import graphdef
from shapesmith.properties.graph.case import Case
from shapesmith.properties.graph.graphdef import NodeDef
from shapesmith.properties.graph.ops import facts

FORCED = "shapesmith/forced"


def other_branches(case: Case, tensors: dict[str, tf.Tensor]) -> Iterator[Case]:
    """Yield a copy of the case for each branch that the execution which gave `tensors` did not take.

    Each copy has one predicate forced to another value. The conditions of loops are left alone.
    """
    choices: dict[str, list[bool] | list[int]] = {}
    for node in case.graph_def.node:
        name = _predicate(case, node)
        if name and facts(case.nodes[graphdef.producer(name)].op).flow != "condition":
            branches = graphdef.attr(node, "branches")
            choices[name] = list(range(len(branches))) if branches else [False, True]
    for name, values in choices.items():
        taken = tensors[name].numpy().tolist() if name in tensors else None
        yield from (_forced(case, name, value) for value in values if value != taken)


def _predicate(case: Case, node: NodeDef) -> str | None:
    """Return the tensor that chooses the node's branch, or None if the node does not branch.

    Identity nodes are skipped, because in TensorFlow 1 some Switches of a conditional take the predicate
    through an Identity.
    """
    if (index := facts(node.op).predicate) is None:
        return None
    name = graphdef.data_inputs(node)[index]
    while (source := case.nodes[graphdef.producer(name)]).op == "Identity":
        name = graphdef.data_inputs(source)[0]
    return name


def _forced(case: Case, name: str, value: bool | int) -> Case:
    """Return a copy of the case in which nodes that branch on the tensor `name` get a Const of `value`."""
    const = graphdef.const(FORCED, "bool" if isinstance(value, bool) else "int32", [], [value])
    # The control input puts the Const into the same loop as the predicate, if that is in a loop.
    const.input.append(f"^{graphdef.producer(name)}")
    forced = case.with_nodes([*case.graph_def.node, const])
    for node in forced.graph_def.node:
        if _predicate(case, node) == name:
            node.input[facts(node.op).predicate or 0] = FORCED
            if "Tcond" in node.attr:
                graphdef.write_attr(node.attr["Tcond"], "type", "bool")
    return forced
