"""Graphs that TensorFlow cannot load or cannot execute. Each just fails one check of the reference."""

from shapesmith.properties.graph.case import Case
from shapesmith.properties.tests.reference.corners.handles import FLOW, array, reserved
from shapesmith.properties.tests.reference.corners.sizes import ONES, diagonals, floats
from shapesmith.properties.tests.support.sketch import Term, c, case_of, op, x

ZERO, ONE, VECTOR = floats(0), floats(1), floats([1, 1])
MATRIX, IMAGE = x([2, 3]), x([1, 4, 4, 1])
BYTES = op("QuantizeV2", x(None, fed=[2]), ZERO, ONE, T="quint8")


def einsum(equation: str, *operands: Term) -> Term:
    return op("Einsum", *operands, equation=equation)


def sparse_to_dense(indices: Term, values: Term) -> Term:
    return op("SparseToDense", indices, c([3]), values, ZERO)


def filled_rows(indices: Term, dense_shape: Term) -> Term:
    return op("SparseFillEmptyRows", indices, x([1]), dense_shape, ZERO)


def pool(ksize: Term, strides: Term) -> Term:
    return op("MaxPoolV2", IMAGE, ksize, strides, padding="SAME")


def convolved(strides: list[int]) -> Term:
    return op("Conv2D", IMAGE, x(ONES), strides=strides, padding="SAME")


GRAPHS: dict[str, Term | Case] = {
    "Reshape to two sizes of -1": op("Reshape", x(None), c([-1, -1])),
    "Reshape to a size of -2": op("Reshape", x([None]), c([-2, -1])),
    "Reshape of something to 0 and -1": op("Reshape", MATRIX, c([0, -1])),
    "Tile of an unknown dim by -1": op("Tile", x([None]), c([-1])),
    "Slice of size -2": op("Slice", x([None]), c([0]), c([-2])),
    "Slice with two sizes for one dim": op("Slice", x([3]), c([0]), x([2], "int32")),
    "SplitV with a size of -2": op("SplitV", x([None]), c([-2, -1]), c(0), num_split=2),
    "MirrorPad that reflects its whole input": op("MirrorPad", x([2]), c([[2, 0]]), mode="REFLECT"),
    "Range from a vector": op("Range", x([2], "int32"), c(3), c(1)),
    "Range in steps of a vector": op("Range", c(0), c(3), x([2], "int32")),
    "Range without end": op("Range", ZERO, floats(float("inf")), ONE),
    "a default of another shape": op("PlaceholderWithDefault", MATRIX, shape=(2, 4)),
    "a matrix of axes at producer 21": case_of(op("Sum", MATRIX, c([[0]])), producer=21),
    "OneHot with a vector for on": op("OneHot", c([0]), c(2), VECTOR, ZERO),
    "OneHot with a vector for off": op("OneHot", c([0]), c(2), ONE, VECTOR),
    "OneHot of unknown rank and negative depth": op("OneHot", x(None, "int32"), c(-1), ONE, ZERO),
    "TopKV2 of unknown rank and negative k": op("TopKV2", x(None), c(-1)),
    "a negative number of segments": op("UnsortedSegmentSum", x(None), x(None, "int32"), c(-1)),
    "IRFFT of unknown rank and negative length": op("IRFFT", x(None, "complex64"), c([-1])),
    "GatherV2 on a batch axis": op("GatherV2", MATRIX, c([[0], [0]]), c(0), batch_dims=1),
    "GatherV2 with only batch axes": op("GatherV2", x([2]), c([0, 0]), x([], "int32"), batch_dims=1),
    "GatherV2 with another batch": op("GatherV2", MATRIX, c([[0]] * 3), c(1), batch_dims=1),
    "an update of nothing": op("TensorScatterAdd", x([0]), c([[0]]), x([1])),
    "SparseToDense with indices of rank 3": sparse_to_dense(c([[[0]]]), ONE),
    "SparseToDense with a matrix of values": sparse_to_dense(c([0]), floats([[1]])),
    "SparseFillEmptyRows of rank 0": filled_rows(x([1, 0], "int64"), x([0], "int64")),
    "SparseFillEmptyRows with a size of -2": filled_rows(c([[0, 0]], "int64"), c([1, -2], "int64")),
    "too few rows for a diagonal": diagonals([3], [0], rows=c(2), columns=c(3)),
    "MatrixBandPart with a vector below": op("MatrixBandPart", MATRIX, c([0, 0]), c(0)),
    "MatrixBandPart with a vector above": op("MatrixBandPart", MATRIX, c(0), c([0, 0])),
    "Einsum of three operands": einsum("a,a,a->a", VECTOR, VECTOR, VECTOR),
    "Einsum that drops its dots": einsum("...a->a", MATRIX),
    "Einsum with a dot for a label": einsum("a.->a", MATRIX),
    "Conv2D with a stride on the channels": convolved([1, 1, 1, 2]),
    "MaxPoolV2 with a hidden window of three": pool(x([3], "int32"), c(ONES)),
    "FakeQuant to 1 bit": op("FakeQuantWithMinMaxArgs", MATRIX, num_bits=1),
    "FakeQuant to 17 bits": op("FakeQuantWithMinMaxArgs", MATRIX, num_bits=17),
    "QuantizeV2 on axis -2": op("QuantizeV2", MATRIX, VECTOR, VECTOR, T="quint8", axis=-2),
    "QuantizeV2 with a vector for a bound": op("QuantizeV2", MATRIX, ZERO, VECTOR, T="quint8"),
    "Dequantize of unknown rank on an axis": op("Dequantize", BYTES, floats([0, 0]), VECTOR, axis=0),
    "a list of negative length": reserved(-1),
    "a list of items of size -2": reserved(1, c([-2])),
    "an array of negative size": array(-1)[0],
    "the size of an array with a longer handle": op("TensorArraySizeV3", x([3], "resource"), FLOW),
}
