"""An importer that computes in 8 bits, on TensorFlow's kernels. It shares no code with the oracle's noise.

Each computed tensor gets a scale and a zero point from the calibration data. A filter has one scale for each
output channel. The target `sound` is correct, and each of the other two targets has one fault.
"""

from functools import partial

import numpy as np

from shapesmith.properties.graph import graphdef
from shapesmith.properties.graph.case import Case
from shapesmith.properties.graph.graphdef import producer
from shapesmith.properties.targets.adapters import reference
from shapesmith.properties.tests.fake_targets import graph_of
from shapesmith.properties.tests.faulty import running
from shapesmith.properties.tests.faulty.running import (  # It loads TensorFlow without oneDNN.
    Refused,
    size_of,
    tf,
)

HANDSHAKE = running.HANDSHAKE | {"name": "eight bits", "precision": "int8"}
# For each op with weights, the axes of the weights that share a scale. None means all axes.
SUMMED_AXES = {"Conv2D": (0, 1, 2), "DepthwiseConv2dNative": (0, 1), "Conv3D": (0, 1, 2, 3), "MatMul": None}
FIXED_RANGES = {"Sigmoid": (0, 255 / 256), "Softmax": (0, 255 / 256), "Tanh": (-1, 127 / 128)}


class EightBits(running.FaultyExecution):
    """An execution that rounds to 8 bits. `calibrated` holds the tensors of each calibration execution."""

    def __init__(self, case, feeds, calibrated, zero_point_error=0, has_one_scale=False):
        super().__init__(case, feeds)
        self.calibrated = calibrated
        self.zero_point_error = zero_point_error
        self.has_one_scale = has_one_scale
        self.varying = graphdef.descendants(case.graph_def.node, map(producer, case.inputs))

    def feed(self, node):
        return self.activation(node, 0, super().feed(node))

    def kernel(self, node, inputs):
        exact = dict(self.tensors)
        if node.op in SUMMED_AXES and producer(inputs[1]) not in self.varying and node.name in self.varying:
            self.tensors[inputs[1]] = self.weights(self.tensors[inputs[1]], SUMMED_AXES[node.op])
        outputs = super().kernel(node, inputs)
        self.tensors.update(exact)
        if node.name not in self.varying:
            return outputs
        return [self.activation(node, port, output) for port, output in enumerate(outputs)]

    def weights(self, tensor, axes):
        """Return float32 weights rounded to 8 bits, with one scale for each slice across `axes`."""
        if tensor.dtype != tf.float32 or not size_of(tensor):
            return tensor
        scales = np.maximum(np.abs(tensor).max(axes, keepdims=True), 1e-30) / 127
        stored = np.rint(np.asarray(tensor) / scales)
        return tf.constant(stored * (scales.flat[0] if self.has_one_scale else scales), tf.float32)

    def activation(self, node, port, tensor):
        """Return a float32 output rounded to 8 bits, in the op's fixed range or else its calibrated one."""
        if tensor.dtype != tf.float32:
            return tensor
        seen = np.concatenate([np.ravel(run[f"{node.name}:{port}"]) for run in self.calibrated]).astype(float)
        lowest, highest = FIXED_RANGES.get(node.op) or (seen.min(initial=0), seen.max(initial=0))
        if not 0 < (scale := (highest - lowest) / 255) < np.inf:
            return tensor
        zero_point = np.rint(-128 - lowest / scale)
        stored = np.clip(np.rint(np.asarray(tensor, float) / scale) + zero_point, -128, 127)
        error = self.zero_point_error if node.op in SUMMED_AXES else 0
        return tf.constant(np.asarray((stored - zero_point - error) * scale, np.float32))


def _serve(request, **faults):
    if "feeds" not in request:
        return reference.answer(request)
    case = Case(graph_of(request), {}, tuple(request["outputs"]))
    with np.errstate(all="ignore"):
        calibrated = [running.FaultyExecution(case, feeds).run() for feeds in request["calibration"]]
        try:
            tensors = EightBits(case, request["feeds"], calibrated, **faults).run()
        except Refused as error:
            return {"rejected": str(error)}
    return {"results": {name: np.asarray(tensors[name]) for name in case.outputs}}


sound = _serve
zero_point_off_by_four = partial(_serve, zero_point_error=4)
one_scale_for_all_channels = partial(_serve, has_one_scale=True)
