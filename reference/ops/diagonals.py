"""Diagonals of matrices"""

from shapesmith.reference.domain.dims import Unknown, at_least, may_be_less, may_equal, same, smaller, unknown
from shapesmith.reference.domain.labels import must
from shapesmith.reference.domain.shapes import Dims, Shape, max_rank, merge, min_rank, with_rank
from shapesmith.reference.domain.tensor import Tensor, constants, scalar, scalars
from shapesmith.reference.errors import Undetermined
from shapesmith.reference.ops.rule import rule


def _band(k: Tensor) -> tuple[int, int]:
    """Return the lowest and the highest diagonal that `k` names. 0 is the main one, and 1 lies above it."""
    max_rank(k.shape, 1)
    ends = constants(k)
    must(len(ends) in (1, 2), "size.in-range", k.shape, "hold one or two elements")
    at_least(ends[0], ends[-1])
    return ends[0], ends[-1]


def _diagonals(x: Shape, low: int, high: int) -> Dims:
    """Return the dims of the tensor that holds the diagonals from `low` to `high` of the matrices `x`."""
    *batch, rows, columns = min_rank(x, 2).dims
    for end in filter(None, (low, high)):
        exists = may_be_less(-end, rows) and may_be_less(end, columns)
        must(exists, "index.in-range", end, "name a diagonal of {}", x)
    longest = smaller(rows + min(high, 0), columns - max(low, 0))
    return (*batch, longest) if low == high else (*batch, high - low + 1, longest)


@rule("MatrixDiagPart", "x[2, 3, 4]")
def diagonal(x: Tensor) -> Dims:
    """`[*a, m, n] -> [*a, min(m, n)]`"""
    return _diagonals(x.shape, 0, 0)


@rule("MatrixDiagPartV3", "x[2, 3, 4], [-1, 1], 0")
def diagonals(x: Tensor, k: Tensor, padding_value: Tensor) -> Dims:
    """`[*a, m, n] -> [*a, high - low + 1, min(m + min(high, 0), n - max(low, 0))]`

    `k` is `[low, high]`. For a single diagonal, the dim `high - low + 1` is left out.
    """
    scalars(padding_value)
    return _diagonals(min_rank(x.shape, 2), *_band(k))


@rule("MatrixSetDiag", "x[2, 3, 4], x[2, 3]")
@rule("MatrixSetDiagV3", "x[2, 3, 4], x[2, 2, 3], [0, 1]")
def set_diagonals(x: Tensor, diagonal: Tensor, *k: Tensor) -> Dims | Shape:
    """`input.shape`. The diagonals have the shape that MatrixDiagPartV3 gives for the same `k`."""
    min_rank(diagonal.shape, 1)
    try:
        low, high = _band(*k) if k else (0, 0)
    except Undetermined:
        return min_rank(x.shape, 2)
    inner = 2 if low < high else 1  # Several diagonals have a dim that counts them.
    if x.rank is None:
        batch_rank = len(min_rank(diagonal.shape, inner).dims) - inner
        dims = with_rank(x.shape, batch_rank + 2)
    else:
        dims = x.dims
    expected = Shape(_diagonals(Shape(dims), low, high))
    return merge(expected, diagonal.shape).dims[:-inner] + dims[-2:]


@rule("MatrixDiag", "x[2, 3]")
def from_diagonal(diagonal: Tensor) -> Dims:
    """`[*a, n] -> [*a, n, n]`"""
    return min_rank(diagonal.shape, 1).dims + diagonal.dims[-1:]


@rule("MatrixDiagV3", "x[2, 3], [1, 2], -1, 5, 0")
def from_diagonals(diagonal: Tensor, k: Tensor, num_rows: Tensor, num_cols: Tensor, padding: Tensor) -> Dims:
    """`[*a, high - low + 1, n] -> [*a, num_rows, num_cols]`, the reverse of MatrixDiagPartV3.

    The diagonals need `n - min(high, 0)` rows and `n + max(low, 0)` columns, and at least one of the two
    sizes must be exactly that minimum. A size of -1 stands for its minimum. If both are -1, the result is
    square.
    """
    min_rank(diagonal.shape, 1)
    scalars(padding)
    rows, columns = scalar(num_rows), scalar(num_cols)
    low, high = _band(k)
    *batch, longest = min_rank(diagonal.shape, 2 if low < high else 1).dims
    if low < high:
        same(high - low + 1, batch.pop())
    fewest_rows, fewest_columns = longest - min(high, 0), longest + max(low, 0)
    if rows == columns == -1:
        rows = columns = longest + max(-high, low, 0)
    if isinstance(rows, Unknown) or isinstance(columns, Unknown):
        # An unknown size may be -1, which asks for the default.
        sizes = [size if isinstance(size, int) and size != -1 else unknown() for size in (rows, columns)]
        return (*batch, *sizes)
    if rows == -1:
        rows = fewest_rows
    if columns == -1:
        columns = fewest_columns
    at_least(fewest_rows, rows)
    at_least(fewest_columns, columns)
    is_tight = may_equal(rows, fewest_rows) or may_equal(columns, fewest_columns)
    must(is_tight, "size.in-range", rows, "be {}, or else num_cols be {}", fewest_rows, fewest_columns)
    return (*batch, rows, columns)
