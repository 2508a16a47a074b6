"""Finds out which ops the TFLite converter takes.

The converter has no table of its ops: its rules are compiled in, and most hold only for some operands and
attributes. So only the ops that need no special operands or attributes are tried out, and the others are
listed here.
"""

import multiprocessing
import re
from concurrent.futures import ProcessPoolExecutor
from contextlib import suppress

import tensorflow as tf
from tensorflow.core.framework.op_def_pb2 import OpDef
from tensorflow.python.framework import op_def_registry

LISTED_OPS = """
    Abs Add AddN AddV2 All Any ArgMax ArgMin Assert AvgPool BatchMatMul BatchMatMulV2 BatchMatMulV3
    BatchToSpace BatchToSpaceND BiasAdd BiasAddV1 Bitcast BroadcastArgs BroadcastTo Case Cast Ceil
    CheckNumerics Concat ConcatV2 Conv2D Conv2DBackpropInput Conv3D Conv3DBackpropInputV2 Cos Cumsum
    DepthToSpace DepthwiseConv2dNative Div DivNoNan DynamicStitch Einsum Elu EnsureShape Enter Equal Erf Exit
    Exp ExpandDims Expm1 FakeQuantWithMinMaxArgs FakeQuantWithMinMaxVars Fill Floor FloorDiv FloorMod
    FusedBatchNorm FusedBatchNormV3 Gather GatherNd GatherV2 Greater GreaterEqual Identity IdentityN If Inv
    InvertPermutation IsFinite IsInf IsNan LRN LeakyRelu Less LessEqual Lgamma LinSpace Log Log1p LogSoftmax
    LogicalAnd LogicalNot LogicalOr LoopCond MatMul MatrixBandPart MatrixDiag MatrixSetDiag Max MaxPool
    Maximum Mean Merge Min Minimum MirrorPad Mul MulNoNan Neg NextIteration NoOp NonMaxSuppressionV3
    NonMaxSuppressionV4 NonMaxSuppressionV5 NotEqual OneHot OnesLike Pack Pad PadV2 PartitionedCall
    PlaceholderWithDefault Pow PreventGradient Prod RandomStandardNormal RandomUniform Range Rank RealDiv
    Reciprocal Relu Relu6 Reshape ResizeBilinear ResizeNearestNeighbor ReverseSequence ReverseV2 Rint Roll
    Round Rsqrt ScatterNd SegmentSum Select SelectV2 Selu Shape ShapeN Sigmoid Sign Sin Size Slice Snapshot
    Softmax SoftmaxCrossEntropyWithLogits Softplus Softsign SpaceToBatchND SpaceToDepth
    SparseSoftmaxCrossEntropyWithLogits SparseToDense Split SplitV Sqrt Square SquaredDifference Squeeze
    StatefulPartitionedCall StatelessCase StatelessIf StatelessWhile StopGradient StridedSlice Sub Sum Switch
    Tanh TensorListFromTensor TensorListGetItem TensorListLength TensorListReserve TensorListSetItem
    TensorListStack TensorScatterAdd TensorScatterUpdate Tile TopKV2 Transpose TruncateDiv Unique Unpack
    UnsortedSegmentMax UnsortedSegmentMin UnsortedSegmentProd UnsortedSegmentSum Where While Xdivy Xlog1py
    Xlogy ZerosLike
"""
# The converter takes Erf and Erfc only in a GELU, and the others only with some dtypes or attributes.
PARTIAL_OPS = """
    Erf Erfc
    ComplexAbs Imag Real RFFT RFFT2D
    Bincount BitwiseXor MatrixDiagV3 MatrixSetDiagV3 MaxPoolV2 Multinomial QuantizeAndDequantizeV2 RightShift
"""


def convertible_ops() -> list[str]:
    """Return the ops that the TFLite converter takes: a fixed list, and simple ops that convert in a test.

    The test runs in another process, since a conversion leaves threads behind, and this process could then
    not fork.
    """
    with ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as pool:
        return sorted({*LISTED_OPS.split(), *PARTIAL_OPS.split(), *pool.submit(try_plain_ops).result()})


def try_plain_ops() -> set[str]:
    """Return the names of the ops that the TFLite converter takes, among float32 ops with no attribute but T.

    One conversion tries them all, as the converter names each op that fails.
    """
    ops = [op for name in dir(tf.raw_ops) if (op := op_def_registry.get(name)) and is_plain(op)]
    vectors = [tf.TensorSpec([3])] * max(len(op.input_arg) for op in ops)

    def one_of_each(*inputs: tf.Tensor) -> dict[str, tf.Tensor]:
        results = {}
        for op in ops:
            operands = {arg.name: each for arg, each in zip(op.input_arg, inputs, strict=False)}
            with suppress(ValueError, NotImplementedError):  # The op needs other shapes, or is obsolete.
                results[op.name] = getattr(tf.raw_ops, op.name)(**operands)
        return results

    function = tf.function(one_of_each, autograph=False).get_concrete_function(*vectors)
    try:
        tf.lite.TFLiteConverter.from_concrete_functions([function]).convert()
    except Exception as error:
        if not (lacking := re.findall(r"'tf\.(\w+)' op is neither a custom op nor a flex op", str(error))):
            raise
        return set(function.structured_outputs).difference(lacking)
    return set(function.structured_outputs)


def is_plain(op: OpDef) -> bool:
    """True if the op can compute one float32 tensor from float32 tensors, and has no attribute but T."""
    if [attr.name for attr in op.attr] != ["T"] or op.is_stateful or len(op.output_arg) != 1:
        return False
    has_one_type = all(arg.type_attr == "T" and not arg.is_ref for arg in (*op.input_arg, *op.output_arg))
    return has_one_type and tf.float32.as_datatype_enum in op.attr[0].allowed_values.list.type
