"""A table of what the suite knows about ops beyond their signatures. Most ops need no row."""

from collections.abc import Mapping
from typing import Literal, NamedTuple

# The dtypes of tensors that stand for a variable or a list, and hold no numbers themselves.
HANDLES = ("resource", "variant")

Kind = Literal["plain", "constant", "input", "variable", "read", "shape", "call", "branch", "loop"]
Flow = Literal["switch", "merge", "enter", "exit", "next", "condition"]
# How an op rounds: it makes no new floats ("none"), rounds "once", approximates a function ("curve"), adds up
# many terms ("sums"), or reads coefficients from a "table".
Rounding = Literal["none", "once", "curve", "sums", "table"]
# The operands for which an op's result is specified: finite numbers only, infinities too, or NaN as well.
SpecifiedFor = Literal["finite", "infinite", "nan"]
Domain = Literal["nonzero", "positive", "above-one", "within-one", "fraction"]


class Facts(NamedTuple):
    """What is special about one op. The defaults describe an op that has no row in the table."""

    kind: Kind = "plain"
    # The op's part in the branches and loops of TensorFlow 1.
    flow: Flow | None = None
    # The index of the input that chooses the branch.
    predicate: int | None = None
    # An attribute of the node declares a shape, which may have unknown dims.
    declares_shape: bool = False
    # The node states the shape of its result, and no kernel checks that statement.
    promises_shape: bool = False
    # The shape of the result depends on the values of the data.
    data_dependent: bool = False
    # An attribute chooses the dtype of the result, which does not follow from the operands.
    converts: bool = False
    # TensorFlow's CPU kernel accepts channels first as well as channels last.
    any_layout: bool = False
    # Only this many outputs are specified. The later ones depend on the back end.
    defined_outputs: int | None = None
    # The inputs that models hold constant, and those that are data, where neither name nor dtype tells which.
    parameters: tuple[str, ...] = ()
    data: tuple[str, ...] = ()
    rounding: Rounding = "sums"
    # The op is discontinuous: a slight change of an operand may change the result by a whole step.
    jumps: bool = False
    # The op exists for its accuracy near 0, so on extreme numbers it is judged by relative error.
    is_accurate: bool = False
    # The op marks a tensor as quantised, so an importer may compute what follows in integers.
    quantises: bool = False
    # The op selects elements by their size, and no documentation says how it breaks a tie.
    has_unspecified_ties: bool = False
    # What the op does with equal elements is documented, so its test data must contain some.
    needs_repeats: bool = False
    takes: SpecifiedFor = "finite"
    # Models use the op to test for NaN and infinities, or to mask them, so its test data must contain some.
    needs_specials: bool = False
    # The domain of each restricted operand. Outside its domain, an operand gives NaN or an error.
    domains: Mapping[str, Domain] = {}
    # Making the operands positive does not help to make the result positive.
    forgets_sign: bool = False
    # In 8 bits, the result may keep the operand's scale, as it may for an op that only moves numbers.
    shares_scale: bool = False
    # In 8 bits, the scale of the result may cover just this range, whatever the data.
    fixed_range: tuple[float, float] = (0, 0)


_ROWS = {
    "Const": Facts("constant", declares_shape=True),
    "Placeholder PlaceholderV2": Facts("input", declares_shape=True),
    "PlaceholderWithDefault": Facts(declares_shape=True, promises_shape=True),
    "Variable VariableV2": Facts("variable"),
    "VarHandleOp": Facts("variable", declares_shape=True),
    "Identity ReadVariableOp": Facts("read"),
    "Shape ShapeN Size Rank": Facts("shape"),
    "PartitionedCall StatefulPartitionedCall": Facts("call"),
    "If StatelessIf Case StatelessCase": Facts("branch", predicate=0, promises_shape=True),
    "While StatelessWhile": Facts("loop", promises_shape=True),
    "Switch RefSwitch": Facts(flow="switch", predicate=1),
    "Merge RefMerge": Facts(flow="merge"),
    "Enter RefEnter": Facts("loop", flow="enter"),
    "Exit RefExit": Facts(flow="exit"),
    "NextIteration RefNextIteration": Facts(flow="next"),
    "LoopCond": Facts(flow="condition"),
    "TensorListGetItem TensorListGather TensorListStack": Facts(promises_shape=True),
    "Where Unique DecodeWav": Facts(data_dependent=True),
    "NonMaxSuppressionV2 NonMaxSuppressionV3": Facts(data_dependent=True),
    "NonMaxSuppressionV4 NonMaxSuppressionV5": Facts(data_dependent=True),
    "UniqueWithCounts DynamicPartition SparseFillEmptyRows": Facts(data_dependent=True),
    "SegmentSum SegmentMean SegmentMax SegmentMin SegmentProd": Facts(data_dependent=True),
    "SparseSegmentSum SparseSegmentMean SparseSegmentSqrtN": Facts(data_dependent=True),
    "TensorListConcat TensorListConcatV2": Facts(promises_shape=True),
    "LSTMBlockCell BlockLSTM BlockLSTMV2": Facts(parameters=("w", "wci", "wcf", "wco", "b")),
    "_FusedConv2D _FusedMatMul": Facts(parameters=("args",)),
    "MatrixInverse": Facts(parameters=("input",)),
    "MatrixDiagV3 MatrixDiagPartV3": Facts(parameters=("padding_value",)),
    "InTopKV2": Facts(parameters=("targets", "k")),
    "Reverse": Facts(parameters=("dims",)),
    "BroadcastArgs": Facts(parameters=("s0", "s1")),
    "LinSpace": Facts(parameters=("stop",)),
    "AdjustContrastv2": Facts(parameters=("contrast_factor",)),
    "ImageProjectiveTransformV3": Facts(parameters=("transforms", "fill_value")),
    "Cast": Facts(converts=True),
    "BiasAdd": Facts(any_layout=True),
    "FusedBatchNorm FusedBatchNormV2 FusedBatchNormV3": Facts(any_layout=True, defined_outputs=3),
    "Assert": Facts(parameters=("condition",)),
    "Fill": Facts(parameters=("value",)),
    "InvertPermutation": Facts(parameters=("x",)),
    "OneHot": Facts(data=("indices",)),
}
# The facts about the numbers that ops compute. An op may stand in several rows, whose facts are merged.
_NUMERIC_ROWS = {
    """Const Placeholder PlaceholderWithDefault Identity IdentityN Snapshot StopGradient PreventGradient
    EnsureShape NoOp Assert Shape ShapeN Size Rank Reshape Squeeze ExpandDims Transpose Tile Fill BroadcastTo
    BroadcastArgs OnesLike ZerosLike Concat ConcatV2 Pack Unpack Split SplitV Slice StridedSlice Pad PadV2
    MirrorPad Reverse ReverseV2 ReverseSequence Roll Gather GatherV2 GatherNd OneHot Select SelectV2
    SpaceToBatch SpaceToBatchND BatchToSpace BatchToSpaceND SpaceToDepth DepthToSpace ExtractImagePatches
    DynamicPartition DynamicStitch SparseToDense SparseReshape SparseFillEmptyRows InvertPermutation
    MatrixBandPart MatrixDiag MatrixDiagV3 MatrixDiagPart MatrixDiagPartV3 MatrixSetDiag MatrixSetDiagV3
    TensorScatterUpdate ResizeNearestNeighbor""": Facts(rounding="none", takes="nan"),
    """CheckNumerics TensorScatterMax TensorScatterMin Relu Relu6 Maximum Minimum ClipByValue Max Min MaxPool
    MaxPoolV2 MaxPool3D SegmentMax SegmentMin UnsortedSegmentMax UnsortedSegmentMin All Any LogicalAnd
    LogicalOr LogicalNot BitwiseAnd BitwiseOr BitwiseXor Invert RightShift LeftShift Complex Real Imag
    Conj""": Facts(rounding="none"),
    """Cast Ceil Floor Rint Round Sign Equal NotEqual Greater GreaterEqual Less LessEqual IsFinite IsInf
    IsNan Where Unique UniqueWithCounts""": Facts(rounding="none", jumps=True),
    "ArgMax ArgMin TopKV2 InTopKV2 Bitcast": Facts(rounding="none", jumps=True),
    "ArgMax ArgMin TopKV2 InTopKV2 Unique UniqueWithCounts": Facts(needs_repeats=True),
    """MaxPoolWithArgmax NonMaxSuppressionV2 NonMaxSuppressionV3 NonMaxSuppressionV4 NonMaxSuppressionV5
    CombinedNonMaxSuppression""": Facts(has_unspecified_ties=True, jumps=True),
    """IsFinite IsInf IsNan Equal NotEqual Greater GreaterEqual Less LessEqual Select SelectV2 MulNoNan
    DivNoNan Xdivy Xlogy Xlog1py""": Facts(takes="nan", needs_specials=True),
    "Max": Facts(takes="nan"),
    """Relu Relu6 Maximum Minimum ClipByValue Min MaxPool MaxPoolV2 MaxPool3D UnsortedSegmentMax
    UnsortedSegmentMin Abs Neg Sign Add AddV2 Sub Mul Exp Tanh Sigmoid Softmax""": Facts(takes="infinite"),
    """Abs Neg Add AddV2 BiasAdd BiasAddV1 Sub Mul MulNoNan Square SquaredDifference LeakyRelu Div DivNoNan
    RealDiv Xdivy FloorDiv FloorMod Mod TruncateDiv TruncateMod AssignAdd AssignSub
    AssignAddVariableOp AssignSubVariableOp""": Facts(rounding="once"),
    """Sin Cos Tan Asin Acos Atan Atan2 Angle Sinh Cosh Tanh Asinh Acosh Atanh Expm1 Log Log1p Xlogy Xlog1py
    Erf Erfc Erfinv Digamma Lgamma Elu Selu Sigmoid Softplus LogSoftmax SoftmaxCrossEntropyWithLogits
    SparseSoftmaxCrossEntropyWithLogits LSTMBlockCell BlockLSTM BlockLSTMV2""": Facts(rounding="curve"),
    "Expm1 Log1p Softplus": Facts(is_accurate=True),
    "ResizeBicubic": Facts(rounding="table"),
    """FloorDiv FloorMod Mod TruncateDiv TruncateMod Range CropAndResize ImageProjectiveTransformV3
    RGBToHSV""": Facts(jumps=True),
    # A result is the range's lower end plus a number of steps, so near 0 it is only as exact as those terms.
    """FakeQuantWithMinMaxArgs FakeQuantWithMinMaxVars FakeQuantWithMinMaxVarsPerChannel
    QuantizeAndDequantizeV2""": Facts(rounding="curve", jumps=True, quantises=True, shares_scale=True),
    "Div RealDiv Xdivy FloorDiv FloorMod Mod TruncateDiv TruncateMod Atan2": Facts(domains={"y": "nonzero"}),
    "Inv Reciprocal": Facts(domains={"x": "nonzero"}),
    "Sqrt Rsqrt Log Log1p Lgamma Digamma": Facts(domains={"x": "positive"}),
    "Xlogy Xlog1py LeftShift RightShift": Facts(domains={"y": "positive"}),
    "Pow": Facts(domains={"x": "positive", "y": "positive"}),
    "Acosh": Facts(domains={"x": "above-one"}),
    "Asin Acos Atanh Erfinv": Facts(domains={"x": "within-one"}),
    "FusedBatchNorm FusedBatchNormV2 FusedBatchNormV3": Facts(domains={"variance": "positive"}),
    "Gather GatherV2": Facts(domains={"indices": "positive"}),
    "Mfcc": Facts(domains={"spectrogram": "positive"}),
    "AdjustHue AdjustSaturation RGBToHSV HSVToRGB": Facts(domains={"images": "fraction"}),
    "CropAndResize": Facts(domains={"boxes": "fraction"}),
    """Abs Square SquaredDifference Exp Sigmoid Softmax Softplus Sub Neg ArgMax ArgMin TopKV2 Where Shape
    Size Equal NotEqual Greater GreaterEqual Less LessEqual ComplexAbs""": Facts(forgets_sign=True),
    "AvgPool AvgPool3D Mean ResizeBilinear Abs Neg": Facts(shares_scale=True),
    "Sigmoid Softmax": Facts(fixed_range=(0, 1)),
    "Tanh": Facts(fixed_range=(-1, 1)),
    "LogSoftmax": Facts(fixed_range=(-16, 0)),
}
_DEFAULT_FACTS = Facts()
_TABLE: dict[str, Facts] = {}
for _ops, _row in (*_ROWS.items(), *_NUMERIC_ROWS.items()):
    _stated = {name: value for name, value in _row._asdict().items() if value != Facts._field_defaults[name]}
    _TABLE |= {op: _TABLE.get(op, _DEFAULT_FACTS)._replace(**_stated) for op in _ops.split()}

# Every target supports these two ops, and they do not count toward a graph's size.
SOURCES = ("Placeholder", "Const")


def facts(op: str) -> Facts:
    return _TABLE.get(op, _DEFAULT_FACTS)


def is_control_flow(op: str) -> bool:
    """True if the op is a call, a branch or a loop, or a part of a TensorFlow 1 branch or loop."""
    return bool(facts(op).flow) or facts(op).kind in ("call", "branch", "loop")
