"""What the suite knows of ops beyond their signatures. Most ops need no row."""

from collections.abc import Mapping
from typing import Literal, NamedTuple

# The dtypes of tensors that stand for a variable or a list, and hold no numbers themselves.
HANDLES = ("resource", "variant")

Kind = Literal["plain", "constant", "input", "variable", "read", "shape", "call", "branch", "loop"]
Flow = Literal["switch", "merge", "enter", "exit", "next", "condition"]
# It makes no new floats, rounds once, approximates a function, adds up many terms, or reads from a table.
Rounding = Literal["none", "once", "curve", "sums", "table"]
# The operands for which TensorFlow settles an op's result: ordinary numbers, infinities too, or NaN as well.
SpecifiedFor = Literal["finite", "infinite", "nan"]
Domain = Literal["nonzero", "positive", "above-one", "within-one", "fraction"]


class Facts(NamedTuple):
    kind: Kind = "plain"
    # Its part in the branches and loops of TensorFlow 1.
    flow: Flow | None = None
    # Which input chooses the branch.
    predicate: int | None = None
    # It has a `shape` attribute that may leave sizes open.
    declares_shape: bool = False
    # It states the shape of its result, and no kernel holds it to that.
    promises_shape: bool = False
    data_dependent: bool = False
    # The dtype of its result is chosen, and does not follow from its operands.
    converts: bool = False
    # The CPU's kernel takes channels first.
    any_layout: bool = False
    # The outputs after so many depend on the back end.
    defined_outputs: int | None = None
    # Where neither name nor type tells whether models hold an input constant.
    parameters: tuple[str, ...] = ()
    data: tuple[str, ...] = ()
    rounding: Rounding = "sums"
    # A slight change of an operand may change its result by a step.
    jumps: bool = False
    # It exists for the sake of its accuracy near 0, so on extreme numbers it is judged by relative error.
    is_accurate: bool = False
    # It marks a tensor as quantised, so an importer may compute what follows in integers.
    quantises: bool = False
    # It chooses among its elements by their size, and no documentation says which of two equal ones.
    has_open_ties: bool = False
    # What it does with equal elements is documented, so its data must have some.
    needs_repeats: bool = False
    takes: SpecifiedFor = "finite"
    # Models use it to test for NaN and infinities, or to keep them out, so its data must have some.
    needs_specials: bool = False
    # Outside these, its operands give NaN or an error.
    domains: Mapping[str, Domain] = {}
    # Positive operands do not help to make its result positive.
    forgets_sign: bool = False
    # In 8 bits, its result may have the scale of its operand, as that of an op that only moves numbers may.
    shares_scale: bool = False
    # In 8 bits, the scale of its result may cover just this range, whatever the data.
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
    CombinedNonMaxSuppression""": Facts(has_open_ties=True, jumps=True),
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
    # A result is the range's lower end plus so many steps, and near 0 only as exact as those.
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

# Every target takes these two, and they do not count toward a graph's size.
SOURCES = ("Placeholder", "Const")


def facts(op: str) -> Facts:
    return _TABLE.get(op, _DEFAULT_FACTS)


def is_control_flow(op: str) -> bool:
    """A call, a branch or a loop, or a part of one as TensorFlow 1 writes them."""
    return bool(facts(op).flow) or facts(op).kind in ("call", "branch", "loop")
