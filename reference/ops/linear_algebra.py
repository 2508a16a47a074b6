"""Linear algebra"""

from shapesmith.reference.domain.dims import Dim, same
from shapesmith.reference.domain.shapes import Dims, Shape, broadcast, merge, min_rank, with_rank
from shapesmith.reference.domain.tensor import Tensor, scalars
from shapesmith.reference.errors import require
from shapesmith.reference.ops.rule import rule


@rule("MatMul")
def matmul(a: Tensor, b: Tensor, *, transpose_a: bool, transpose_b: bool) -> Dims:
    """[m, k] by [k, n] is [m, n]."""
    return _matrix_product(with_rank(a.shape, 2), with_rank(b.shape, 2), transpose_a, transpose_b)


def _matrix_product(a: Dims, b: Dims, transpose_a: bool, transpose_b: bool) -> Dims:
    rows, inner_a = a[::-1] if transpose_a else a
    inner_b, columns = b[::-1] if transpose_b else b
    same(inner_a, inner_b)
    return rows, columns


@rule("BatchMatMul")
def batch_matmul(x: Tensor, y: Tensor, *, adj_x: bool, adj_y: bool) -> Dims:
    """MatMul on the last two dims. The leading dims are equal."""
    rank = len(min_rank(y.shape if x.rank is None else x.shape, 2).dims)
    a, b = with_rank(x.shape, rank), with_rank(y.shape, rank)
    return merge(Shape(a[:-2]), Shape(b[:-2])).dims + _matrix_product(a[-2:], b[-2:], adj_x, adj_y)


@rule("BatchMatMulV2 BatchMatMulV3")
def batch_matmul_v2(x: Tensor, y: Tensor, *, adj_x: bool, adj_y: bool) -> Dims:
    """MatMul on the last two dims. The leading dims broadcast."""
    a, b = (shape.dims for shape in (min_rank(x.shape, 2), min_rank(y.shape, 2)))
    return broadcast(a[:-2], b[:-2]) + _matrix_product(a[-2:], b[-2:], adj_x, adj_y)


@rule("MatrixBandPart")
def band_part(x: Tensor, num_lower: Tensor, num_upper: Tensor) -> Shape:
    """The shape of the matrices."""
    scalars(num_lower, num_upper)
    return min_rank(x.shape, 2)


@rule("Einsum")
def einsum(*operands: Tensor, equation: str) -> Dims:
    """Dims with one label are equal, those under `...` broadcast, and the right side arranges the result."""
    left, arrow, right = equation.partition("->")
    terms = [_labels(term) for term in left.split(",")]
    require(arrow and len(terms) == len(operands) <= 2, "attr.valid", "the equation does not fit the inputs")
    sizes: dict[str, Dim] = {}
    spreads = []
    for (head, dots, tail), operand in zip(terms, operands, strict=True):
        count = len(head + tail)
        open_ended = dots and operand.rank is None
        dims = (
            min_rank(operand.shape, count).dims
            if dots and not open_ended
            else with_rank(operand.shape, count)
        )
        end = len(dims) - len(tail)
        spreads.append(operand.shape if open_ended else Shape(dims[len(head) : end]))
        for label, dim in zip(head + tail, dims[: len(head)] + dims[end:], strict=True):
            sizes[label] = same(sizes.get(label, dim), dim)
    head, dots, tail = _labels(right)
    require(set(head + tail) <= set(sizes), "attr.valid", "the equation's result has a label of its own")
    spread: Dims = ()
    for shape in spreads:
        spread = broadcast(spread, shape.dims if dots else shape.known or ())
    require(dots or not spread, "shape.rank", "the dims under ... have no place in the result")
    return (*(sizes[label] for label in head), *spread, *(sizes[label] for label in tail))


def _labels(term: str) -> tuple[str, str, str]:
    """The labels before the dots, the dots, and the labels after them."""
    head, dots, tail = term.partition("...")
    require(not set(head + tail) & set(".,->"), "attr.valid", f"{term[:80]!r} is no term of an equation")
    return head, dots, tail
