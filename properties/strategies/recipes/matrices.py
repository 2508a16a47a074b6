"""Diagonals, inverses and determinants."""

import numpy as np

from shapesmith.properties.graph.tensor import Value
from shapesmith.properties.strategies.builder import NUMBERS, WIDE_FLOATS, Builder, ranks_from
from shapesmith.properties.strategies.defects import Site, defect, wrong_dim, wrong_rank, wrong_value
from shapesmith.properties.strategies.recipe import RecipeFamily

recipe = RecipeFamily("matrices")

ALIGNMENTS = ["RIGHT_LEFT", "LEFT_RIGHT", "LEFT_LEFT", "RIGHT_RIGHT"]


@defect("band-upside-down")
def band_upside_down(site: Site) -> None:
    """Give `k` a lower diagonal that lies above its upper one."""
    site.set_operand("k", site.b.const([2], "int32", (1, 0)))


BAND_DEFECTS = [band_upside_down, wrong_rank("k", 2)]


def _k(b: Builder, low: int, high: int) -> Value:
    """Return the operand `k` for the diagonals from `low` to `high`, in any of its forms."""
    return b.parameter(b.pick([low, [low], [low, low]]) if low == high else [low, high])


def _band(b: Builder, x: Value) -> tuple[Value, list[int]]:
    """Draw some diagonals of the matrices `x`, and return the operand `k` and the shape that holds them."""
    *batch, rows, columns = x.shape
    low = b.pick([0, *range(1 - rows, columns)])
    high = b.between(low, max(low, min(low + 3, columns - 1)))
    longest = min(rows + min(high, 0), columns - max(low, 0))
    shape = [*batch, high - low + 1, longest] if low < high else [*batch, longest]
    return _k(b, low, high), shape


@recipe("MatrixDiag", weight=1, defects=[wrong_rank("diagonal", 0)])
def from_diagonal(b: Builder, op: str) -> None:
    x = b.operand(NUMBERS, ranks_from(1, 4))
    b.add(op, [x], [*x.shape, x.shape[-1]])


@recipe(
    "MatrixDiagV3", defects=[*BAND_DEFECTS, wrong_rank("diagonal", 0), wrong_value("num_rows", "zero", 0)]
)
def from_diagonals(b: Builder, op: str) -> None:
    x = b.operand(NUMBERS, ranks_from(1, 4), where=all)
    count = x.shape[-2] if x.rank > 1 and b.one_in(2) else 1
    low = b.pick([0, -1, 1, -2])
    high, longest = low + count - 1, x.shape[-1]
    sizes = [longest - min(high, 0), longest + max(low, 0)]
    stated = b.pick([[-1, -1], sizes, [-1, sizes[1] + 1], [sizes[0] + 2, -1], [sizes[0], sizes[1] + 1]])
    if stated == [-1, -1]:
        sizes = [max(sizes)] * 2
    shape = [*x.shape[: -2 if count > 1 else -1], *map(max, sizes, stated)]
    operands = [x, _k(b, low, high), *map(b.parameter, stated), b.weights([], x.dtype)]
    b.add(op, operands, shape, align=b.pick(ALIGNMENTS))


@recipe("MatrixDiagPart", weight=2, defects=[wrong_rank("input", 1)])
def diagonal(b: Builder, op: str) -> None:
    x = b.operand(NUMBERS, ranks_from(2, 5))
    b.add(op, [x], [*x.shape[:-2], min(x.shape[-2:])])


@recipe("MatrixDiagPartV3", defects=[*BAND_DEFECTS, wrong_rank("input", 1), wrong_value("k", "outside", 99)])
def diagonals(b: Builder, op: str) -> None:
    x = b.operand(NUMBERS, ranks_from(2, 5))
    k, shape = _band(b, x)
    b.add(op, [x, k, b.weights([], x.dtype)], shape, align=b.pick(ALIGNMENTS))


@recipe("MatrixSetDiag", weight=2, defects=[wrong_dim("diagonal"), wrong_rank("input", 1)])
def set_diagonal(b: Builder, op: str) -> None:
    x = b.operand(NUMBERS, ranks_from(2, 5))
    b.add(op, [x, b.like([*x.shape[:-2], min(x.shape[-2:])], x.dtype)], x.shape)


@recipe(
    "MatrixSetDiagV3", weight=2, defects=[*BAND_DEFECTS, wrong_rank("diagonal", 0), wrong_rank("input", 1)]
)
def set_diagonals(b: Builder, op: str) -> None:
    x = b.operand(NUMBERS, ranks_from(2, 5))
    k, shape = _band(b, x)
    b.add(op, [x, b.like(shape, x.dtype), k], x.shape, align=b.pick(ALIGNMENTS))


SQUARE_DEFECTS = [wrong_dim("input", -1), wrong_rank("input", 1)]


@recipe("MatrixInverse", weight=2, defects=SQUARE_DEFECTS)
def inverse(b: Builder, op: str) -> None:
    """Add a MatrixInverse of fixed, invertible matrices, because the kernel refuses a singular one."""
    size, batch = b.dim([1, 2, 3, 4]), b.small_dims([0, 1, 2])
    matrices = np.broadcast_to(np.eye(size) * 2 + np.tri(size), (*batch, size, size))
    b.add(op, [b.parameter(matrices, b.dtype(WIDE_FLOATS))], matrices.shape, adjoint=b.one_in(2))


@recipe("MatrixDeterminant", weight=2, defects=SQUARE_DEFECTS)
def determinant(b: Builder, op: str) -> None:
    x = b.operand(
        WIDE_FLOATS,
        ranks_from(2, 5),
        where=lambda shape: shape[-1] == shape[-2],
        fresh=lambda: [*b.small_dims([1, 0, 2]), *[b.dim()] * 2],
    )
    b.add(op, [x], x.shape[:-2])


@recipe("Cross", weight=1, defects=[wrong_dim("b"), wrong_rank("a", 0)])
def cross(b: Builder, op: str) -> None:
    x = b.operand(NUMBERS, ranks_from(1), where=lambda s: s[-1] == 3, fresh=lambda: [*b.dims(range(4)), 3])
    b.add(op, [x, b.like(x.shape, x.dtype)], x.shape)
