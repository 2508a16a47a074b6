"""Held out: stop reading here if you are going to change a strategy."""

from collections.abc import Callable

from shapesmith.properties.graph import graphdef
from shapesmith.properties.graph.ops import SOURCES, facts
from shapesmith.properties.tools.real_bugs.looking import Bug, Result, Trigger

BUGS: list[Bug] = []
REPOSITORIES = {
    "coremltools": "apple/coremltools",
    "OpenCV": "opencv/opencv",
    "OpenVINO": "openvinotoolkit/openvino",
    "TensorFlow.js": "tensorflow/tfjs",
    "tf2onnx": "onnx/tensorflow-onnx",
    "TFLite": "tensorflow/tensorflow",
    "tfjs-converter": "tensorflow/tfjs-converter",  # TensorFlow.js's importer, while it stood alone.
    "TVM": "apache/tvm",
}


def bug(importer: str, thread: str, symptom: str, at: str, run: bool = False) -> Callable[[Trigger], Trigger]:
    def enrol(trigger: Trigger) -> Trigger:
        url = f"https://github.com/{REPOSITORIES[importer]}/{thread}"
        BUGS.append(Bug(importer, url, symptom, tuple(at.split()), run, trigger))
        return trigger

    return enrol


def _either_way(binary: Result) -> list[tuple[Result, Result]]:
    left, right = binary.operands
    return [(left, right), (right, left)]


def _plain_ends(piece: Result) -> dict[int, int]:
    """By axis, the ends that are not masked, of a StridedSlice with constant bounds that only crops."""
    image, begin, end, strides = piece.operands
    moves_axes = any(piece.setting(f"{mask}_mask") for mask in ("ellipsis", "new_axis", "shrink_axis"))
    if moves_axes or not image.is_fed or not begin.values or set(strides.values) != {1}:
        return {}
    return {axis: at for axis, at in enumerate(end.values) if not piece.setting("end_mask") >> axis & 1}


@bug("tf2onnx", "pull/1528", "wrong numbers", at="Conv2D", run=True)
def scaled_convolution_with_another_taker(conv: Result) -> bool:
    """A Conv2D with constant weights is multiplied by a constant per channel, and is also used unscaled."""

    def scales(taker: Result) -> bool:
        if taker.op != "Mul" or (factor := taker.operands[1]).op != "Const":
            return False
        return set((graphdef.source_shape(factor.node) or ())[:-1]) <= {1} and set(factor.values) != {1}

    image, weights = conv.operands
    if not image.is_fed or weights.op != "Const" or conv.setting("data_format") != "NHWC":
        return False
    readers = [taker for taker in conv.takers if facts(taker.op).kind != "shape"]
    return any(
        conv.is_output or any(other != scaled and other.is_compared for other in readers)
        for scaled in filter(scales, readers)
    )


@bug("TFLite", "issues/39572", "wrong numbers", at="Mul", run=True)
def square_dense_then_scale(product: Result) -> bool:
    """A MatMul with square constant weights is multiplied by a constant vector of unequal elements."""
    for dense, factor in _either_way(product):
        matmul, size = dense.before("BiasAdd"), len(factor.values)
        if matmul.op == "MatMul" and len(set(factor.values)) > 1 and matmul.setting("T") == "float32":
            data, weights = matmul.operands
            is_alone = all(len(each.takers) == 1 and not each.is_output for each in (matmul, dense))
            if is_alone and data.is_fed and weights.op == "Const":
                return weights.shape == (size, size) and factor.shape == (size,)
    return False


@bug("TFLite", "issues/30315", "the converted model cannot be run", at="SpaceToBatchND", run=True)
def space_to_batch_of_rank_3(blocks: Result) -> bool:
    """SpaceToBatchND takes data of rank 3, as in a dilated Conv1D."""
    return blocks.operands[0].is_fed and blocks.rank == 3


@bug("OpenVINO", "issues/20811", "conversion fails", at="Placeholder")
def wide_unsigned_input(source: Result) -> bool:
    """An input is of uint16 or uint32."""
    return source.setting("dtype") in ("uint16", "uint32")


@bug("OpenVINO", "pull/4935", "wrong numbers", at="Const", run=True)
def float16_scalar(constant: Result) -> bool:
    """A float16 scalar other than 0 is written as its bits in `half_val`."""
    is_half = constant.setting("dtype") == "float16" and any(constant.node.attr["value"].tensor.half_val)
    return is_half and constant.shape == ()


@bug("OpenCV", "issues/11809", "the run crashes", at="ConcatV2", run=True)
def concat_of_matrices_on_axis_1(joined: Result) -> bool:
    """Matrices are joined on an axis that is written as 1, which is taken for an image's height."""
    *parts, axis = joined.operands
    return axis.values == [1] and all(part.is_fed for part in parts) and joined.rank == 2


@bug("OpenCV", "issues/12024", "wrong numbers", at="Maximum", run=True)
def leaky_relu_with_data_first(maximum: Result) -> bool:
    """Something takes `Maximum(x, alpha * x)`, with the operands of the Maximum in this order."""
    data, scaled = maximum.operands
    if scaled.op != "Mul" or not data.is_fed or not maximum.takers:
        return False
    return any(
        same == data and len(alpha.values) == 1 and alpha.values != [1] for same, alpha in _either_way(scaled)
    )


@bug("OpenCV", "issues/10720", "import fails", at="Add AddV2 BiasAdd")
def add_constant_written_once(total: Result) -> bool:
    """A float32 constant of several elements that lists only one, as `tf.zeros` writes it, is added."""
    return any(
        data.is_fed and len(addend.values) > 1 and len(addend.node.attr["value"].tensor.float_val) == 1
        for data, addend in _either_way(total)
    )


@bug("OpenCV", "issues/16279", "wrong shape", at="StridedSlice")
def input_cropped_from_the_end(piece: Result) -> bool:
    """An input of rank 4 loses two or more of its last rows or columns, by a negative end."""
    is_cropped = any(axis in (1, 2) and end < -1 for axis, end in _plain_ends(piece).items())
    return is_cropped and piece.operands[0].op == "Placeholder" and piece.rank == 4


@bug("OpenCV", "issues/16337", "wrong shape", at="StridedSlice")
def image_cropped_by_one(piece: Result) -> bool:
    """A slice of a tensor of rank 4 ends at -1, which is taken to mean the whole axis."""
    return -1 in _plain_ends(piece).values() and piece.rank == 4


@bug("OpenCV", "issues/15822", "the run fails", at="ConcatV2", run=True)
def concat_of_3d_convolutions(joined: Result) -> bool:
    """The results of Conv3Ds are joined on their channels."""
    *parts, axis = joined.operands
    are_volumes = all(part.before("Relu", "BiasAdd").op == "Conv3D" and part.is_fed for part in parts)
    return are_volumes and axis.values in ([4], [-1])


@bug("coremltools", "issues/553", "conversion fails", at="RealDiv")
def convolution_then_softmax_in_parts(quotient: Result) -> bool:
    """A Conv2D is followed by a softmax that is written as Max, Sub, Exp, Sum and RealDiv."""
    power, total = quotient.operands
    if power.op != "Exp" or total.op != "Sum" or total.operands[0] != power:
        return False
    if (shifted := power.operands[0]).op != "Sub":
        return False
    logits, peak = shifted.operands
    return peak.op == "Max" and peak.operands[0] == logits and logits.before("BiasAdd").op == "Conv2D"


@bug("coremltools", "issues/529", "conversion fails", at="ResizeNearestNeighbor ResizeBilinear")
def resize_to_a_multiple_of_own_size(resized: Result) -> bool:
    """The new size is a slice of the image's Shape times a constant, as in Keras 2's UpSampling2D."""
    image, size = resized.operands
    return size.op == "Mul" and any(
        factor.op == "Const"
        and sides.op == "StridedSlice"
        and sides.operands[0].op == "Shape"
        and sides.operands[0].operands == [image]
        for sides, factor in _either_way(size)
    )


@bug("TensorFlow.js", "issues/1583", "the run fails", at="FusedBatchNorm FusedBatchNormV3", run=True)
def batch_norm_with_empty_mean(normalised: Result) -> bool:
    """A batch normalisation in training mode has an empty mean."""
    image, _, _, mean, _ = normalised.operands
    return bool(normalised.setting("is_training")) and image.is_fed and mean.shape == (0,)


@bug("TensorFlow.js", "issues/3483", "conversion fails", at="Const")
def empty_constant_with_a_value(constant: Result) -> bool:
    """A constant without elements lists a value all the same."""
    tensor = constant.node.attr["value"].tensor
    lists_a_value = any(getattr(tensor, field) for field in graphdef.VALUE_FIELDS.values())
    return lists_a_value and 0 in (graphdef.source_shape(constant.node) or ())


@bug("TensorFlow.js", "pull/4657", "the run fails", at="TensorListReserve", run=True)
def item_set_in_a_list_of_unknown_rank(items: Result) -> bool:
    """A list's element shape is the scalar -1, and an item is set in it, directly or by a loop."""

    def sets_an_item(taker: Result) -> bool:
        functions = graphdef.called_functions(items.graph.case.graph_def, [taker.node]).values()
        ops = [taker.op, *(node.op for function in functions for node in function.node_def)]
        entered = taker.takers if taker.op in ("Enter", "Merge", "Switch") else []
        switched = taker.graph.result(f"{taker.node.name}:1").takers if taker.op == "Switch" else []
        return "TensorListSetItem" in ops or any(map(sets_an_item, entered + switched))

    shape = items.operands[0]
    return shape.values == [-1] and any(map(sets_an_item, items.takers)) and shape.rank == 0


@bug("tfjs-converter", "pull/92", "wrong shape", at="Squeeze")
def squeeze_that_spares_a_dim_of_1(squeezed: Result) -> bool:
    """`squeeze_dims` leaves out a dim of size 1, such as the batch."""
    return bool(squeezed.setting("squeeze_dims")) and squeezed.is_fed and 1 in (squeezed.shape or ())


@bug("tfjs-converter", "pull/277", "the converted model does not load", at="Placeholder")
def input_of_unknown_rank(source: Result) -> bool:
    """A shape attribute says `unknown_rank`."""
    return "shape" in source.node.attr and graphdef.source_shape(source.node) is None


@bug("tfjs-converter", "pull/201", "the run fails", at="TensorArrayScatterV3 TensorArraySplitV3", run=True)
def scatter_into_array_with_unknown_dim(filled: Result) -> bool:
    """A tensor is scattered or split into a TensorArray whose element shape has an unknown dim."""
    array = filled.operands[0]
    return array.op == "TensorArrayV3" and None in (array.setting("element_shape") or ())


@bug("TVM", "pull/4711", "import fails", at="Const")
def string_constant(constant: Result) -> bool:
    """A constant holds strings."""
    return bool(constant.setting("dtype") == "string")


@bug("TVM", "pull/9999", "wrong dtype", at="Range")
def constant_range_not_of_int32(steps: Result) -> bool:
    """A Range of another dtype than int32 has only constant operands."""
    return steps.setting("Tidx") != "int32" and all(operand.op == "Const" for operand in steps.operands)


@bug("TVM", "pull/4327", "import fails", at="Transpose")
def transpose_by_computed_permutation(transposed: Result) -> bool:
    """The permutation is the result of an op."""
    return transposed.operands[1].op not in SOURCES


@bug("TVM", "pull/6166", "wrong shape", at="Size")
def size_as_an_output(size: Result) -> bool:
    """A Size, which is taken for a vector, is an output, so that no broadcast hides its rank."""
    return size.is_output


@bug("TVM", "pull/6166", "wrong shape", at="GatherNd")
def gather_nd_of_one_element(gathered: Result) -> bool:
    """A GatherNd gives a scalar, which is taken for a vector, and is an output."""
    return gathered.is_output and gathered.rank == 0
