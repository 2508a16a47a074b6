"""Classifies how a node is connected: which of its outputs are used, and its part in control flow."""

from collections.abc import Iterator

from shapesmith.properties.graph import graphdef
from shapesmith.properties.graph.case import Case, remembered
from shapesmith.properties.graph.classes.view import NodeView, Usage, family, odd
from shapesmith.properties.graph.ops import SOURCES, facts


def of_outputs(view: NodeView) -> Iterator[Usage]:
    """Yield a usage for each output of the node that is used. The op's first output is always ordinary."""
    outputs = view.signature.outputs
    if not outputs:
        return
    for port in _used_ports(view.case).get(view.node.name, ()):
        arg = outputs[min(port, len(outputs) - 1)]
        having = f"a use of the output {arg.name}"
        if arg is outputs[0]:
            yield Usage("output", having, "always")
        elif arg.name == "backprop":
            yield Usage("output", having, "if in an idiom")
        else:
            yield Usage("output", having, "unless contradicted")


@remembered
def _used_ports(case: Case) -> dict[str, set[int]]:
    """Return, by node name, the output ports that another node takes or that the case asks for."""
    taken = (name for node in case.graph_def.node for name in graphdef.data_inputs(node))
    ports: dict[str, set[int]] = {}
    for name in (*case.outputs, *taken):
        ports.setdefault(graphdef.producer(name), set()).add(int(name.partition(":")[2] or 0))
    return ports


def of_control_flow(view: NodeView) -> Iterator[Usage]:
    """Yield a usage for each direct link between control flow ops, and for a loop unlike tf.while_loop's."""
    if _builds_control_flow(view.op):
        for _, name in view.operands:
            before = view.source(name)
            while before.op == "Identity":
                before = view.source(before.input[0])
            if _builds_control_flow(before.op) or (before.op in SOURCES and view.op == "Merge"):
                yield Usage("flow", f"{family(view.op)} directly after {family(before.op)}")
    if view.op == "LoopCond":
        nodes = view.case.graph_def.node
        read = graphdef.ancestors([n for n in nodes if n.op != "Merge"], [view.node.name], control=False)
        switches = (node for node in nodes if node.op == "Switch" and view.node.name in node.input)
        if read.isdisjoint(graphdef.producer(node.input[0]) for node in switches):
            yield odd("a loop whose condition reads none of its variables")
    if view.op.endswith("While") and view.setting("T")[:2] != ["int32", "int32"]:
        yield odd("a loop without the counter and the bound that tf.while_loop puts first")


def _builds_control_flow(op: str) -> bool:
    """True if front ends build loops and branches from this op. They wire such ops in a few ways only."""
    return bool(facts(op).flow or facts(op).kind == "loop" or op.startswith(("TensorList", "TensorArray")))
