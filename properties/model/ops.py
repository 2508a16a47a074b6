"""What the suite knows of ops beyond their signatures. Most ops need no row."""

from typing import Literal, NamedTuple

Kind = Literal["plain", "constant", "input", "variable", "read", "shape", "call", "branch", "loop"]
Flow = Literal["switch", "merge", "enter", "exit", "next", "condition"]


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
_TABLE = {op: row for ops, row in _ROWS.items() for op in ops.split()}
_NOTHING_SPECIAL = Facts()

# Every target takes these two, and they do not count toward a graph's size.
SOURCES = ("Placeholder", "Const")


def facts(op: str) -> Facts:
    return _TABLE.get(op, _NOTHING_SPECIAL)
