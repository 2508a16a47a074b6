"""An importer that runs graphs on TensorFlow's kernels, and takes its shapes from the reference.

The target `py:shapesmith.properties.tests.faulty.running:rounded` is correct, but its inexact results are off
by a few units in the last place. The target `planted` has the faults of `miscalculating.py` that the
environment variable `PLANTED_FAULTS` names.
"""

import os
from dataclasses import dataclass
from functools import partial
from pathlib import Path

os.environ["TF_ENABLE_ONEDNN_OPTS"] = "0"  # Some of oneDNN's kernels return wrong shapes.

import msgspec
import numpy as np
import tensorflow as tf

from shapesmith.properties.graph import graphdef, registry
from shapesmith.properties.graph.array import Array
from shapesmith.properties.graph.case import Case
from shapesmith.properties.graph.graphdef import GraphDef, NodeDef, producer
from shapesmith.properties.oracle import kernels, regions
from shapesmith.properties.oracle.execution import Execution
from shapesmith.properties.oracle.internals import size_of
from shapesmith.properties.oracle.static import Refused
from shapesmith.properties.targets.adapters import reference
from shapesmith.properties.targets.protocol import Answer, Handshake
from shapesmith.properties.tests.faulty import fault
from shapesmith.properties.tests.faulty.miscalculating import FAULTS

HANDSHAKE = {**reference.HANDSHAKE, "name": "kernels", "runs": True}
ULPS = 4
# The results of these ops are exact, although they are not copies of the operands' elements.
EXACT = [
    "Const",
    "Cast",
    "Bitcast",
    "Floor",
    "Ceil",
    "Round",
    "Rint",
    "Sign",
    "OnesLike",
    "Relu6",
    "Complex",
    "Conj",
    "Real",
    "Imag",
    # Rounding would not carry a random number out of its range.
    "RandomUniform",
    "TruncatedNormal",
]
INEXACT_IN_BODIES = [
    "Add",
    "AddV2",
    "Sub",
    "Mul",
    "RealDiv",
    "MatMul",
    "Conv2D",
    "BiasAdd",
    "Sigmoid",
    "Tanh",
    "Exp",
    "Softmax",
    "Mean",
    "Sum",
]


@dataclass
class Site:
    """What a mistake sees of a node and its operands. `site[name]` is an attribute of the node."""

    run: "FaultyExecution"
    node: NodeDef
    inputs: list

    def __getitem__(self, name):
        return registry.setting(self.node, name)

    def right(self, *inputs, op=None, **attrs):
        """Return the node's first output from TensorFlow, with any other operands, attributes or op given."""
        node = NodeDef(name=self.node.name, op=op or self.node.op, attr=self.node.attr)
        for name, value in attrs.items():
            graphdef.write_attr(node.attr[name], registry.signature(node.op).kinds[name], value)
        return kernels.run(node, [tf.constant(array) for array in inputs or self.inputs])[0].numpy()

    def after(self, *ops):
        """Return the Site of the node that produces the first operand, or None if its op is not in `ops`."""
        earlier = self.run.case.nodes[producer(self.node.input[0])]
        return self.run.site(earlier) if earlier.op in ops else None


class FaultyExecution(Execution):
    """An execution of a case on `feeds`, with planted `faults` and, if `rounding`, with rounding errors."""

    def __init__(self, case, feeds, faults=(), rounding=False):
        super().__init__(case)
        self.feeds, self.faults, self.rounding = feeds, faults, rounding
        self.rng = np.random.default_rng(len(case.serialized))

    def feed(self, node):
        return tf.constant(self.feeds[f"{node.name}:0"])

    def site(self, node):
        return Site(self, node, [np.asarray(self.tensors[name]) for name in graphdef.data_inputs(node)])

    def kernel(self, node, inputs):
        outputs = super().kernel(node, inputs)
        for planted in self.faults:
            if node.op == planted.ops.split()[-1] and size_of(outputs[0]):
                try:
                    wrong = planted.mistake(self.site(node))
                except Refused:
                    continue
                if wrong is not None and np.shape(wrong) == tuple(outputs[0].shape):
                    outputs[0] = tf.constant(np.asarray(wrong).astype(outputs[0].dtype.as_numpy_dtype))
        if self.rounding and node.op not in EXACT:
            return [self._rounded(output, inputs) for output in outputs]
        return outputs

    def _rounded(self, output, inputs):
        """Return a float output moved by a few units in the last place, unless the op only copied numbers.

        The numbers decide whether the op is inexact, so that this target does not depend on shapesmith's own
        table of ops.
        """
        if not output.dtype.is_floating or output.dtype == tf.bfloat16:
            return output
        result = np.asarray(output)
        given = [np.ravel(self.tensors[name]) for name in inputs if self.tensors[name].dtype == output.dtype]
        sample = result.ravel()[:: 1 + result.size // 256]
        limits = [0, np.finfo(result.dtype).min, np.finfo(result.dtype).max]  # as for an empty segment
        if (np.isin(sample, np.concatenate([limits, *given]).astype(result.dtype)) | np.isnan(sample)).all():
            return output
        steps = self.rng.integers(-ULPS, ULPS + 1, result.shape) // (1 if result.itemsize > 2 else 3)
        moved = np.where(np.isfinite(result) & (result != 0), result + steps * np.spacing(result), result)
        return tf.constant(moved.astype(result.dtype))


def _round_inside_bodies(graph_def):
    """Edit the graph to multiply each inexact result inside a function, branch or loop by nearly 1.

    A Session runs those nodes, so `FaultyExecution` cannot round their results.
    """
    in_region = regions.needing_a_session(graphdef.in_order(graph_def.node)).nodes
    for function in (None, *graph_def.library.function):
        nodes = function.node_def if function else graph_def.node
        for place, node in enumerate(list(nodes)):
            is_inside = function or node.name in in_region
            if not is_inside or node.op not in INEXACT_IN_BODIES or graphdef.attr(node, "T") != "float32":
                continue
            name, port = node.name, registry.signature(node.op).outputs[0].name
            factor = graphdef.const(f"{name}/factor", "float32", [], [1 + (-1) ** place * ULPS * 2**-23])
            factor.input.append(f"^{name}/exact")
            inputs = [f"{name}/exact", factor.name]
            if function:
                inputs = [f"{name}/exact:{port}:0", f"{factor.name}:output:0"]
                renamed = dict.fromkeys([f"{name}:{port}:0", f"{name}:{port}"], f"{name}:z:0")
                for other in nodes:
                    other.input[:] = [renamed.get(reference, reference) for reference in other.input]
                function.ret.update({key: renamed.get(value, value) for key, value in function.ret.items()})
            node.name = f"{name}/exact"
            nodes.extend([factor, NodeDef(name=name, op="Mul", input=inputs, attr={"T": node.attr["T"]})])


def results(graph, feeds, outputs, faults=(), rounding=False):
    """Execute a serialized graph, and return the arrays of its `outputs` by name."""
    graph_def = GraphDef.FromString(graph)
    if rounding:
        _round_inside_bodies(graph_def)
    with np.errstate(all="ignore"):
        tensors = FaultyExecution(Case(graph_def, {}, tuple(outputs)), feeds, faults, rounding).run()
    return {name: np.asarray(tensors[name]) for name in outputs}


class InProcess:
    """A target in this process that executes graphs with the given faults in numbers."""

    spec, requests, handshake = "kernels", 0, msgspec.convert(HANDSHAKE, Handshake)

    def __init__(self, *faults):
        self.faults = faults

    def restart(self, *, cold=False):
        pass

    def ask(self, case, feeds=None, *, context=None, pace="full"):
        graph, outputs = case.serialized, case.outputs
        if feeds is None:
            return fault.answer(graph)
        try:
            made = results(graph, {name: feed.numpy() for name, feed in feeds.items()}, outputs, self.faults)
        except Refused as error:  # A wrong number has become a size or an index.
            return Answer("crash", message=str(error))
        return Answer("tensors", results={name: Array.of(result) for name, result in made.items()})


def serve(request, **how):
    """Reply to a request of the protocol. `how` holds the `faults` and `rounding` for `results`."""
    if "feeds" not in request:
        return reference.answer(request)
    return {
        "results": results(Path(request["graph"]).read_bytes(), request["feeds"], request["outputs"], **how)
    }


rounded = partial(serve, rounding=True)


def planted(request):
    return serve(request, faults=[FAULTS[name] for name in os.environ["PLANTED_FAULTS"].split(",")])
