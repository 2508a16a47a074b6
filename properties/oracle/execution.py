"""Executes a graph. Execution and static inference together decide whether a case is valid.

Nodes are executed eagerly, one by one, which is fast and works even where static inference refuses the graph.
Only the nodes that need TensorFlow's executor (functions, branches, loops, variables, handles) go through a
Session.
"""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
import tensorflow as tf

from shapesmith.properties.graph import graphdef
from shapesmith.properties.graph.case import Case
from shapesmith.properties.graph.graphdef import GraphDef, NodeDef, data_inputs
from shapesmith.properties.graph.ops import facts
from shapesmith.properties.oracle import kernels, regions, sessions, unsafe_ops
from shapesmith.properties.oracle.feeding import input_tensor
from shapesmith.properties.oracle.static import Refused

Tensors = dict[str, tf.Tensor]


def execute(case: Case, pattern: int = 0) -> Tensors:
    """Execute the case, and return every tensor that can be fetched. Raises Refused if the execution fails.

    `pattern` chooses the made-up numbers for Placeholders whose feeds give none. It is an index into
    `truth.DATA`.
    """
    return Execution(case, pattern).run()


def results(case: Case) -> dict[str, bytes]:
    """Return the bytes of each output of the case. The dict is empty if the execution fails."""
    try:
        tensors = execute(case)
    except Refused:
        return {}
    return {name: np.asarray(tensors[name]).tobytes() for name in case.outputs}


class Schedule(NamedTuple):
    """A graph's nodes in execution order with their data inputs, and the region that needs a Session.

    `kernels` is filled as each node is executed for the first time.
    """

    steps: list[tuple[NodeDef, list[str]]]
    region: regions.Region
    kernels: dict[str, kernels.Kernel]


@lru_cache(maxsize=4)
def _schedule(graph: bytes) -> Schedule:
    """Return a serialized GraphDef's nodes in execution order, and which of them cannot run eagerly.

    Raises Refused if two nodes have one name, or if a node could reach outside the process. The result is
    cached, because a case is executed several times.
    """
    graph_def = GraphDef.FromString(graph)
    if len({node.name for node in graph_def.node}) < len(graph_def.node):
        raise Refused("two nodes have one name")
    if unsafe := unsafe_ops.unsafe_nodes(graph_def):
        raise sessions.NotExecuted(f"{min(unsafe)} could reach outside the process, and is never run")
    ordered = graphdef.in_order(graph_def.node)
    return Schedule([(node, data_inputs(node)) for node in ordered], regions.needing_a_session(ordered), {})


class Execution:
    """One execution of a case. A subclass may override `feed`, `kernel` and `session` to watch or perturb."""

    def __init__(self, case: Case, pattern: int = 0) -> None:
        self.case, self.pattern, self.tensors = case, pattern, Tensors()
        self._kernels: dict[str, kernels.Kernel] = {}

    def run(self) -> Tensors:
        """Execute the graph and return its tensors by name. Raises Refused if the execution fails."""
        tensors = self.tensors
        pending, region, self._kernels = _schedule(self.case.serialized)
        while pending:
            blocked = []
            for node, names in pending:
                if node.name in region.nodes or not all(map(tensors.__contains__, names)):
                    blocked.append((node, names))
                elif facts(node.op).kind == "input":
                    tensors[f"{node.name}:0"] = self.feed(node)
                else:
                    for port, output in enumerate(self.kernel(node, names)):
                        tensors[f"{node.name}:{port}"] = output
            if not blocked:
                break
            nodes = [node for node, _ in blocked]
            waiting = graphdef.descendants(nodes, {node.name for node in nodes} - region.nodes)
            if len(waiting) == len(pending):
                raise Refused(f"an input of {pending[0][0].name} never arrives")
            if len(waiting) < len(blocked):
                tensors |= self.session(region.nodes - waiting, region.unfetchable, tensors)
            pending = [(node, names) for node, names in blocked if node.name in waiting]
        return tensors

    def feed(self, node: NodeDef) -> tf.Tensor:
        """Return the tensor for a Placeholder."""
        return input_tensor(node, self.case, self.pattern)

    def kernel(self, node: NodeDef, inputs: list[str]) -> list[tf.Tensor]:
        """Execute one node on the tensors that `inputs` names, and return its outputs."""
        return self.run_kernel(node, [self.tensors[name] for name in inputs])

    def run_kernel(self, node: NodeDef, operands: list[tf.Tensor]) -> list[tf.Tensor]:
        """Execute a node of this graph on `operands`, and return its outputs. Raises Refused if it fails.

        The node's attributes are parsed only once for each name, so they must not have been changed.
        """
        if node.name not in self._kernels:
            self._kernels[node.name] = kernels.kernel_of(node)
        return self._kernels[node.name].run(operands)

    def session(self, names: set[str], unfetchable: set[str], known: Tensors) -> Tensors:
        """Execute the nodes `names` together in a `tf.compat.v1.Session`, and return their tensors by name.

        Their inputs come from the `known` tensors. The outputs of the `unfetchable` nodes are left out.
        """
        return sessions.run(self.case, names, unfetchable, known, self.pattern)

    def external_inputs(self, names: set[str]) -> set[str]:
        """Return the already computed tensors that the named nodes take from other nodes."""
        taken = {tensor for name in names for tensor in data_inputs(self.case.nodes[name])}
        return {tensor for tensor in taken & self.tensors.keys() if graphdef.producer(tensor) not in names}

    def nodes_within(self, names: set[str]) -> list[NodeDef]:
        """Return the named nodes, and the nodes of the functions that they call."""
        nodes = [node for node in self.case.graph_def.node if node.name in names]
        called = graphdef.called_functions(self.case.graph_def, nodes).values()
        return [*nodes, *(node for function in called for node in function.node_def)]
