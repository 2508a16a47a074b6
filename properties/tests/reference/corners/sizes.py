"""Graphs whose shapes follow from folded values and from symbols."""

from dataclasses import replace

import numpy as np

from shapesmith.properties.graph.case import Case
from shapesmith.properties.graph.tensor import Value
from shapesmith.properties.tests.support.sketch import Term, c, case_of, op, x

BATCH = x([None], fed=[6])
N, M = op("Size", BATCH), op("Size", x([None], fed=[12]))
TWO_N = op("Mul", N, c(2))
NOTHING = np.zeros([0])
OLD_VECTOR = replace(x([]), feed=Value((2,), (1.0, 1.0)))
SOME_AXIS = op("Size", x([None], fed=[1]))
UNRANKED = replace(x(None, "int32"), feed=Value((), (6,)))
# The rank of these is unknown too, but each can serve as a shape only if it is a vector.
ONE_SIZE, THREE_SIZES = op("Pack", UNRANKED), op("Pack", UNRANKED, UNRANKED, UNRANKED)
UNRANKED_FLOAT = replace(x(None), feed=Value((), (2.0,)))
UNRANKED_PAIR = replace(x(None, "int32"), feed=Value((2,), (2, 3)))
LEAST, ONES = c(-1), [1, 1, 1, 1]


def hidden(*sizes: int, shape: tuple[int, ...] = ()) -> Term:
    """Return a Placeholder that is fed these numbers, so that static inference cannot see them."""
    return replace(x(shape, "int32"), feed=Value(shape, sizes))


def cast(value: Term, dtype: str) -> Term:
    return op("Cast", value, DstT=dtype)


def as_dims(value: Term) -> Term:
    """Return a tensor whose dims are the elements of `value`."""
    sizes = value if value.dtype == "int32" else cast(value, "int32")
    return op("Fill", op("Reshape", sizes, c([-1])), c(0, "float32"))


def over_n(size: Term) -> Term:
    """Return a tensor of shape [N, size / N], whose last dim is known if `size` is a known multiple of N."""
    return op("Reshape", as_dims(size), op("Pack", N, c(-1)))


def floats(values: object) -> Term:
    return c(values, "float32")


def of_nothing(name: str, dtype: str) -> Term:
    """Return a vector whose length is one plus the sign of the reduction `name` over no elements."""
    return as_dims(op("AddV2", op("Sign", op(name, c(NOTHING, dtype), c(0))), c(1, dtype)))


def sliced(value: Term, step: int) -> Term:
    return op("StridedSlice", value, c([0]), c([0]), c([step]), begin_mask=1, end_mask=1)


def between(value: Term, begin: int, end: int, step: int = 1) -> Term:
    return op("StridedSlice", value, c([begin]), c([end]), c([step]))


def joined(*values: Term) -> Term:
    return op("ConcatV2", *values, c(0))


def rank_filled(sizes: Term) -> Term:
    """Return a vector whose length is the rank of a Fill to `sizes`."""
    return as_dims(op("Rank", op("Fill", sizes, floats(0))))


def diagonals(lengths: list[int], k: list[int], rows: Term = LEAST, columns: Term = LEAST) -> Term:
    return op("MatrixDiagV3", x(lengths), c(k), rows, columns, floats(0))


def patches(window: int, stride: int) -> Term:
    """Return the image patches of an image of a single row, which the window overhangs."""
    sizes = {"ksizes": [1, window, 1, 1], "strides": [1, stride, 1, 1], "rates": ONES}
    return op("ExtractImagePatches", x([1, 1, 3, 2]), padding="VALID", **sizes)


def transposed(rows: int, window: int, padding: str) -> Term:
    """Return the input gradient of a convolution whose output had no rows."""
    operands = c([1, rows, 3, 1]), x([window, 1, 1, 1]), x([1, 0, 3, 1])
    return op("Conv2DBackpropInput", *operands, strides=ONES, padding=padding)


def normalized(shape: list[int]) -> Term:
    return op("FusedBatchNormV3", x(None, fed=shape), *[x([shape[-1]])] * 4, U="float32")


KNOWN: dict[str, Term | Case] = {
    **{f"a square around diagonal {k}": diagonals([3], [k]) for k in (-2, 0, 2)},
    "a square around a band": diagonals([3, 4], [-1, 1]),
    "the columns beside hidden rows": op("Sum", diagonals([1], [0], rows=hidden(3), columns=c(1)), c(0)),
    "the rows beside hidden columns": op("Sum", diagonals([2], [0], rows=c(2), columns=hidden(3)), c(1)),
    "a window that overhangs by one": patches(2, 1),
    "a window that overhangs by more than a stride": patches(4, 2),
    "a transposed window that overhangs": transposed(1, 2, "VALID"),
    "a transposed convolution to no rows": transposed(0, 1, "SAME"),
    "the mean of a batch norm of unknown rank": normalized([1, 2, 2, 3]).at(1),
    "ScatterNd to the rank that its updates have": op(
        "Sum", op("ScatterNd", c([[0]]), x([1, 2]), op("Shape", x(None, fed=[3, 2]))), c(0)
    ),
    "Reshape to a packed size of unknown rank": op("Reshape", x([2, 3]), ONE_SIZE),
    "Reshape to a number and a size of unknown rank": op("Reshape", x([12]), joined(c([2]), ONE_SIZE)),
    "a number beside a size of unknown rank": op(
        "Sum", op("Fill", op("Concat", c(0), ONE_SIZE, c([2])), floats(0)), c(0)
    ),
    "Fill to packed sizes of unknown rank": rank_filled(THREE_SIZES),
    "Fill to joined sizes of unknown rank": rank_filled(joined(ONE_SIZE, THREE_SIZES)),
    "Fill to sliced sizes of unknown rank": rank_filled(between(THREE_SIZES, 1, 5)),
    "Fill to cast sizes of unknown rank": rank_filled(cast(THREE_SIZES, "int64")),
    "Fill to floats of unknown rank": rank_filled(cast(op("Pack", UNRANKED_FLOAT), "int32")),
    "Fill to sizes of unknown rank through a chain": rank_filled(
        joined(c([1], "int64"), cast(between(joined(THREE_SIZES, ONE_SIZE), 0, 4, 2), "int64"))
    ),
    "a single color": op("HSVToRGB", x([3])),
    "DynamicStitch of nothing": op("DynamicStitch", c(NOTHING), x([0, 2]), N=1),
    "Range down to its start": op("Range", c(3), c(3), c(-1)),
    "a scalar Placeholder at producer 22": case_of(op("Identity", x([])), producer=22),
    "vectors joined on an unknown axis": as_dims(
        op("ConcatV2", c([2]), c([3, 4]), op("Sub", SOME_AXIS, c(1)))
    ),
    **{f"{name} of sizes": over_n(op(name, N, TWO_N)) for name in ("Add", "AddV2")},
    **{f"{name} of a size": over_n(op(name, TWO_N, c(2))) for name in ("Div", "FloorDiv", "RealDiv")},
    **{f"{name} of equal sizes": over_n(op(name, N, N)) for name in ("Maximum", "Minimum")},
    "a size less itself": as_dims(op("Sub", N, N)),
    "a size less nothing": over_n(op("Sub", N, c(0))),
    "Abs of a size": over_n(op("Abs", N)),
    "a size through int64": over_n(cast(N, "int64")),
    "Range up to a size": over_n(op("Size", op("Range", c(0), N, c(1)))),
    "a reversed size": over_n(op("Size", sliced(BATCH, -1))),
    "a size through EnsureShape": over_n(op("EnsureShape", N, shape=())),
    "a size through Pad": as_dims(op("Pad", op("Pack", N, c(2)), c([[1, 0]]))),
    "Pow": as_dims(op("Pow", c(2), c([0, 1, 2]))),
    "Pow of floats": as_dims(op("Pow", floats(0.5), floats(-1))),
    "Relu": as_dims(op("Relu", c([-1, 2]))),
    "Relu6": as_dims(op("Relu6", c([-1, 7]))),
    "SquaredDifference": as_dims(op("SquaredDifference", c(1), c(3))),
    "TruncateDiv": as_dims(op("TruncateDiv", c(7), c(2))),
    "AddN": as_dims(op("AddN", c([1, 2]), c([3, 1]))),
    "ClipByValue": as_dims(op("ClipByValue", c([0, 2, 5]), c(1), c([3, 3, 3]))),
    "ZerosLike": as_dims(op("ZerosLike", x([2], "int32"))),
    "OnesLike": as_dims(op("OnesLike", x([2], "int32"))),
    "FloorDiv of floats": as_dims(op("FloorDiv", floats(1), floats(0.1))),
    "Tile": as_dims(op("Tile", c([3]), c([2]))),
    "Gather": as_dims(op("Gather", c([2, 3, 4]), c([2, 0]))),
    **{f"{name} of nothing": as_dims(op(name, c(NOTHING), c(0))) for name in ("Sum", "Prod")},
    **{f"{name} of nothing": as_dims(op(name, c(NOTHING, "bool"), c(0))) for name in ("All", "Any")},
    **{f"{n} of no {dtype}": of_nothing(n, dtype) for n in ("Max", "Min") for dtype in ("int32", "float32")},
    "Reshape to 0 and -1": op("Reshape", x([0, 6]), c([0, 2, -1])),
    "Reshape to 1 and a size": op("Reshape", x([6, 2]), op("Pack", c(1), M)),
    "BroadcastTo a known size": op("BroadcastTo", x([None], fed=[1]), c([3])),
    "a kept 1 on a hidden axis": op("Sum", x([1, 3, 4]), SOME_AXIS, keep_dims=True),
    "SplitV of a vector on a hidden axis": op(
        "SplitV", x([5]), c([2, 3]), op("Sub", SOME_AXIS, c(1)), num_split=2
    ),
    "segments of constant ids": op("SegmentMax", x([3, 2]), c([0, 0, 3])),
    "segments of no ids": op("SegmentSum", x([0, 2]), c(NOTHING)),
    "sparse segments of constant ids": op("SparseSegmentSum", x([3, 2]), c([2, 0]), c([1, 4])),
    "Where of constant bools": op("Where", c([[True, False], [True, True]], "bool"), T="bool"),
    "Where of constant integers": op("Where", c([-1, 0, 2]), T="int32"),
    "Unique of a constant": op("Unique", c([4, 1, 4])),
    "the counts of a constant": op("UniqueWithCounts", c([4, 1, 4, 2])).at(2),
    "the empty rows of constant indices": op(
        "SparseFillEmptyRows", c([[0, 0], [0, 1], [2, 0]], "int64"), x([3]), c([5, 2], "int64"), floats(0)
    ),
    "no segments": op("UnsortedSegmentSum", x([0, 3]), x([0], "int32"), c(0)),
    "Einsum of unknown rank": op("Einsum", x(None, fed=[3]), x([3, 4]), equation="...a,ab->b"),
    "GatherV2 with a hidden batch": op("GatherV2", x([None, 3]), c([[0], [1]]), c(1), batch_dims=1),
    "no updates of nothing": op("TensorScatterAdd", x([0]), x([0, 1], "int32"), x([0])),
    "a matrix of axes at producer 20": case_of(op("Sum", x([2, 3]), c([[0]])), producer=20),
    **{
        f"Bitcast of {dtype}": op("Bitcast", op("Bitcast", x([2], "int64"), type=dtype), type="int8")
        for dtype in ("bfloat16", "qint8", "quint8", "qint16", "quint16", "qint32")
    },
}

OPEN: dict[str, Term | Case] = {
    "the least columns beside hidden rows": diagonals([2], [0], rows=hidden(-1)),
    "the least rows beside hidden columns": diagonals([2], [1], columns=hidden(-1)),
    "a batch norm of unknown rank": normalized([1, 2, 2, 2, 3]),
    "ScatterNd to a shape of unknown length": op(
        "ScatterNd", c([[0]]), x([1]), op("Shape", x(None, fed=[3]))
    ),
    "a row of packed vectors of unknown rank": rank_filled(
        op("StridedSlice", op("Pack", UNRANKED_PAIR), c([0]), c([1]), c([1]), shrink_axis_mask=1)
    ),
    "a matrix beside packed vectors of unknown rank": op(
        "ConcatV2", x([1, 3], "int32"), op("Pack", UNRANKED_PAIR), c(1)
    ),
    "Unique of subnormal floats": op("Unique", floats([1e-42, 2e-42, 0])),
    "Unique of sizes": op("Unique", op("Pack", N, c(6))),
    "a difference of sizes": as_dims(op("Sub", M, N)),
    "a size less a number": over_n(op("Sub", TWO_N, c(6))),
    "a size less one": as_dims(op("FloorDiv", op("Sub", N, c(1)), N)),
    "Maximum of sizes": over_n(op("Maximum", N, M)),
    "a size through bool": as_dims(op("FloorDiv", cast(cast(N, "bool"), "int32"), N)),
    "Range in steps up to a size": as_dims(op("FloorDiv", op("Size", op("Range", c(0), N, c(2))), N)),
    "Range from 1 up to a size": as_dims(op("FloorDiv", op("Size", op("Range", c(1), N, c(1))), N)),
    "a size reversed in steps": as_dims(op("FloorDiv", op("Size", sliced(BATCH, -2)), N)),
    "Reshape of unknown dims to 0 and -1": op("Reshape", x([0, None], fed=[0, 6]), c([0, 2, -1])),
    "SplitV of a matrix on a hidden axis": op("SplitV", x([5, 5]), c([2, 3]), SOME_AXIS, num_split=2),
    "a Placeholder without dims at producer 21": case_of(op("Identity", OLD_VECTOR), producer=21),
}

WINDOW = [1, 1, 2, 3]


def in_vectors(name: str, *operands: Term, **attrs: object) -> Term:
    return op(name, x([2, 4, 6, 12, 4]), *operands, data_format="NCHW_VECT_C", **attrs)


WITHOUT_A_KERNEL: dict[str, Term | Case] = {
    f"{term.node.op} in vectors of 4": term
    for term in (
        in_vectors("MaxPool", ksize=WINDOW, strides=WINDOW, padding="VALID"),
        in_vectors("MaxPoolV2", c(WINDOW), c(WINDOW), padding="VALID"),
        in_vectors("SpaceToDepth", block_size=2),
        in_vectors("DepthToSpace", block_size=2),
    )
}
