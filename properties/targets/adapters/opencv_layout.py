"""Works out which tensors OpenCV holds with their channels moved from the last axis to the second.

OpenCV's importer spreads each `data_format` through the graph, and can be asked which tensors that has
reached. For other tensors, some ops assume an image and some do not, so the ops of the graph have to settle
the layout.
"""

import re
from functools import lru_cache

import cv2
import numpy as np

from .common import Untranslatable
from .graphdef import CONSUMER, ancestors, read_nodes, with_consumer

IMAGE_OPS = re.compile("Conv|Pool|Pad|Resize|BatchNorm|^(BiasAdd|LRN|Max|Mean|Sum)$")
WINDOW_OPS = re.compile("Conv|Pool|Pad|Resize")
AXIS_OPS = {"ArgMax", "ArgMin", "Concat", "ConcatV2", "Slice", "Split", "Squeeze", "StridedSlice"}
RESHAPING_OPS = {"BatchMatMul", "ExpandDims", "MatMul", "Pack", "Reshape"}
AXIS_MOVING_OPS = {*RESHAPING_OPS, "Transpose"}
# These ops work along an axis without changing the shape. Rsqrt stands for an L2 normalisation.
NORMALISING_OPS = {"Rsqrt", "Softmax"}
FLOAT32 = 1


def load(graph: bytes) -> "cv2.dnn.Net":
    return cv2.dnn.readNetFromTensorflow(np.frombuffer(graph, np.uint8))


@lru_cache(maxsize=8)  # The executions of a graph repeat the questions of the request for its shapes.
def is_nhwc(graph: bytes, tensor: str) -> bool:
    """True if OpenCV's importer has labelled the tensor NHWC, and so holds it with its channels second.

    The test is to append a Flatten, in front of which OpenCV moves the channels of such a tensor back.
    """
    try:
        net = load(with_consumer(graph, tensor.removesuffix(":0"), "Flatten"))
    except cv2.error:
        raise Untranslatable(f"cannot ask OpenCV where it has the channels of {tensor}") from None
    return f"{CONSUMER}/nchw" in net.getLayerNames()


class Layout:
    """Where OpenCV has the channels of a graph's inputs and outputs. Raises Untranslatable if in doubt.

    `layers` names the layers of the imported network, and `ranks` holds the ranks of the Placeholders.
    `moved_inputs` names the Placeholders that must be fed with their channels second.
    """

    def __init__(self, graph: bytes, layers: set[str], ranks: dict[str, int], values_matter: bool) -> None:
        self.graph, self.layers, self.ranks = graph, layers, ranks
        self.nodes = read_nodes(graph)
        self.ops = {node.op for node in self.nodes}
        self.moved_inputs = {name for name, rank in ranks.items() if rank == 4 and is_nhwc(graph, name)}
        others = {name for name, rank in ranks.items() if rank > 3} - self.moved_inputs
        if others and self.are_images(others, values_matter):
            self.moved_inputs |= others

    def is_moved(self, tensor: str, rank: int, loose_ends: set[str]) -> bool:
        """True if OpenCV gives the output `tensor` with its channels moved from the last axis to the second.

        `rank` is the rank of OpenCV's result, and `loose_ends` names the other layers whose results nothing
        reads. Raises Untranslatable if in doubt.
        """
        if rank < 4:
            return False
        # OpenCV may add the layer that moves the channels after a Reshape, and wire the next op past it.
        since_window = ancestors(
            (n for n in self.nodes if not WINDOW_OPS.search(n.op)), {tensor.partition(":")[0]}
        )
        if any(f"{name}/nchw" in loose_ends for name in since_window):
            raise Untranslatable(f"cannot tell where OpenCV has the channels of {tensor}")
        if rank == 4 and (is_nhwc(self.graph, tensor) or self.is_reshaped_into_image(tensor)):
            return True
        if rank != max(self.ranks.values()) or self.ops & RESHAPING_OPS:
            raise Untranslatable(f"cannot tell where OpenCV has the channels of {tensor}")
        # A Transpose that leaves NHWC brings the channels to where OpenCV had them.
        return bool(self.moved_inputs) and "Transpose" not in self.ops

    def is_reshaped_into_image(self, tensor: str) -> bool:
        """True if the tensor comes from a Reshape to rank 4 after which OpenCV has moved the channels.

        OpenCV may add a layer for that, which shows in the names of the layers.
        """
        keeping_axes = [node for node in self.nodes if node.op not in AXIS_MOVING_OPS]
        reached = ancestors(keeping_axes, {tensor.partition(":")[0]})
        movers = reached - {node.name for node in keeping_axes}
        return (
            bool(movers)
            and all(self.layers & {f"{name}/nchw", f"{name}/realReshape"} for name in movers)
            and self.moved_inputs.issuperset(reached.intersection(self.ranks))
        )

    def are_images(self, inputs: set[str], values_matter: bool) -> bool:
        """True if these Placeholders must be fed with channels second, although not labelled NHWC by OpenCV.

        `values_matter` is False if only the shape of the result is used. Raises Untranslatable if in doubt.
        """
        is_labelled = inputs <= ancestors(self.nodes, {node.name for node in self.nodes if node.data_format})
        if values_matter and self.ops & NORMALISING_OPS and not is_labelled:
            raise Untranslatable("nothing tells OpenCV whether it normalises an image")
        formats = {node.data_format or "NHWC" for node in self.nodes if IMAGE_OPS.search(node.op)}
        channels_last = {data_format.endswith("C") for data_format in formats}
        has_weights = any(node.op == "Const" and FLOAT32 in node.dtypes for node in self.nodes)
        if values_matter and not formats and any(node.op == "Const" and node.rank > 3 for node in self.nodes):
            raise Untranslatable("nothing tells OpenCV whether a Const holds an image")
        # Without a layout OpenCV drops a Transpose, which is right for an image that is fed moved.
        has_no_image = not (formats or has_weights or "Transpose" in self.ops)
        if has_no_image or (channels_last == {False} and is_labelled):
            return False
        # A reduction behaves as an axis op over the batch alone, for which OpenCV makes this layer.
        names_axis = self.ops & AXIS_OPS or any(layer.endswith("/flatten") for layer in self.layers)
        if (
            set(self.ranks.values()) != {5 if any("3D" in op for op in self.ops) else 4}
            or False in channels_last
            or self.ops & AXIS_MOVING_OPS
            or (names_axis and not is_labelled)
        ):
            raise Untranslatable("cannot tell where OpenCV expects the channels of the inputs")
        return True
