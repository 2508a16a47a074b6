"""The second witness: running the graph.

Nodes run one by one, which is quick and works where static inference refuses. Only those that need
TensorFlow's executor (functions, branches, loops, variables, handles) go through a Session.
"""

import tensorflow as tf

from shapesmith.properties.model import graphdef
from shapesmith.properties.model.case import Case
from shapesmith.properties.model.graphdef import data_inputs
from shapesmith.properties.model.ops import facts
from shapesmith.properties.oracle import containment, kernels, regions, sessions
from shapesmith.properties.oracle.feeding import fed
from shapesmith.properties.oracle.static import Refused


def execute(case: Case, data: int = 0) -> dict[str, tf.Tensor]:
    """Every tensor that has an executed shape. `data` chooses what the Placeholders are filled with."""
    if len(case.nodes) < len(case.graph_def.node):
        raise Refused("two nodes have one name")
    if unsafe := containment.unsafe_nodes(case):
        raise sessions.Untried(f"{min(unsafe)} could reach outside the process, and is never run")
    pending = graphdef.in_order(case.graph_def.node)
    region = regions.needing_a_session(pending)
    tensors: dict[str, tf.Tensor] = {}
    while pending:
        blocked = []
        for node in pending:
            names = data_inputs(node)
            if node.name in region.nodes or any(name not in tensors for name in names):
                blocked.append(node)
            elif facts(node.op).kind == "input":
                tensors[f"{node.name}:0"] = fed(node, case, data)
            else:
                outputs = kernels.run(node, [tensors[name] for name in names])
                tensors.update((f"{node.name}:{port}", output) for port, output in enumerate(outputs))
        waiting = graphdef.descendants(blocked, {node.name for node in blocked} - region.nodes)
        if len(waiting) == len(pending):
            raise Refused(f"an input of {pending[0].name} never arrives")
        if len(waiting) < len(blocked):
            tensors |= sessions.run(case, region.nodes - waiting, region.unfetchable, tensors, data)
        pending = [node for node in blocked if node.name in waiting]
    return tensors
