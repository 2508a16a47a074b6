"""Linear algebra"""

from shapesmith.reference.domain.dims import Dim, same
from shapesmith.reference.domain.labels import must
from shapesmith.reference.domain.shapes import Dims, Shape, broadcast, merge, min_rank, with_rank
from shapesmith.reference.domain.tensor import Tensor, common_rank, scalars
from shapesmith.reference.ops.rule import rule


@rule("MatMul", "x[2, 3], x[4, 3], transpose_b=True")
def matmul(a: Tensor, b: Tensor, *, transpose_a: bool, transpose_b: bool) -> Dims:
    """`[m, k], [k, n] -> [m, n]`, after each operand is transposed if its attribute says so."""
    return _matrix_product(with_rank(a.shape, 2), with_rank(b.shape, 2), transpose_a, transpose_b)


@rule("_FusedMatMul", "x[2, 3], x[3, 4], x[4], num_args=1, fused_ops=['BiasAdd', 'Relu']")
def fused_matmul(a: Tensor, b: Tensor, *args: Tensor, transpose_a: bool, transpose_b: bool) -> Dims:
    """`[m, k], [k, n], *args -> [m, n]`. The fused ops keep the shape of the product."""
    return matmul(a, b, transpose_a=transpose_a, transpose_b=transpose_b)


def _matrix_product(a: Dims, b: Dims, transpose_a: bool, transpose_b: bool) -> Dims:
    rows, inner_a = a[::-1] if transpose_a else a
    inner_b, columns = b[::-1] if transpose_b else b
    same(inner_a, inner_b)
    return rows, columns


@rule("BatchMatMul", "x[5, 2, 3], x[5, 3, 4]")
def batch_matmul(x: Tensor, y: Tensor, *, adj_x: bool, adj_y: bool) -> Dims:
    """`[*a, m, k], [*a, k, n] -> [*a, m, n]`

    `adj_x` and `adj_y` first transpose the last two dims of `x` and of `y`.
    """
    rank = common_rank([x, y], at_least=2)
    a, b = with_rank(x.shape, rank), with_rank(y.shape, rank)
    return merge(Shape(a[:-2]), Shape(b[:-2])).dims + _matrix_product(a[-2:], b[-2:], adj_x, adj_y)


@rule("BatchMatMulV2 BatchMatMulV3", "x[5, 1, 2, 3], x[6, 3, 4]")
def batch_matmul_v2(x: Tensor, y: Tensor, *, adj_x: bool, adj_y: bool) -> Dims:
    """`[*a, m, k], [*b, k, n] -> [*broadcast(a, b), m, n]`

    `adj_x` and `adj_y` first transpose the last two dims of `x` and of `y`.
    """
    a, b = (shape.dims for shape in (min_rank(x.shape, 2), min_rank(y.shape, 2)))
    return broadcast(a[:-2], b[:-2]) + _matrix_product(a[-2:], b[-2:], adj_x, adj_y)


@rule("MatrixBandPart", "x[3, 4], 1, 0")
def band_part(x: Tensor, num_lower: Tensor, num_upper: Tensor) -> Shape:
    """`[*a, m, n] -> [*a, m, n]`"""
    scalars(num_lower, num_upper)
    return min_rank(x.shape, 2)


@rule("MatrixInverse", "[[2, 1], [1, 2]]")
def inverse(x: Tensor) -> Dims:
    """`[*a, n, n] -> [*a, n, n]`"""
    *batch, rows, columns = min_rank(x.shape, 2).dims
    size = same(rows, columns)
    return (*batch, size, size)


@rule("MatrixDeterminant", "x[4, 2, 2]")
def determinant(x: Tensor) -> Dims:
    """`[*a, n, n] -> [*a]`"""
    return inverse(x)[:-2]


@rule("Cross", "x[2, 3], x[2, 3]")
def cross(a: Tensor, b: Tensor) -> Dims:
    """`[*a, 3], [*a, 3] -> [*a, 3]`"""
    *batch, length = merge(min_rank(a.shape, 1), min_rank(b.shape, 1)).dims
    return (*batch, same(length, 3))


@rule("Einsum", "x[5, 2, 3], x[3, 4], equation='...ij,jk->...ik'")
def einsum(*operands: Tensor, equation: str) -> Dims:
    """The dims that the right side of the equation lists.

    Dims that have the same label must be equal. The dims that `...` stands for are broadcast.
    """
    left, arrow, right = equation.partition("->")
    terms = [_labels(term, equation) for term in left.split(",")]
    fits = arrow and len(terms) == len(operands) <= 2
    must(fits, "attr.valid", equation, "have `->`, after a term for each of one or two inputs")
    sizes: dict[str, Dim] = {}
    ellipsis_shapes = []
    for (head, dots, tail), operand in zip(terms, operands, strict=True):
        count = len(head + tail)
        open_ended = dots and operand.rank is None
        if dots and not open_ended:
            dims = min_rank(operand.shape, count).dims
        else:
            dims = with_rank(operand.shape, count)
        end = len(dims) - len(tail)
        ellipsis_shapes.append(operand.shape if open_ended else Shape(dims[len(head) : end]))
        for label, dim in zip(head + tail, dims[: len(head)] + dims[end:], strict=True):
            sizes[label] = same(sizes.get(label, dim), dim)
    head, dots, tail = _labels(right, equation)
    must(set(head + tail) <= set(sizes), "attr.valid", equation, "have no new label in its result")
    ellipsis_dims: Dims = ()
    for shape in ellipsis_shapes:
        ellipsis_dims = broadcast(ellipsis_dims, shape.dims if dots else (shape.known or ()))
    must(dots or not ellipsis_dims, "shape.rank", equation, "have `...` in its result, for the dims under it")
    return (*(sizes[label] for label in head), *ellipsis_dims, *(sizes[label] for label in tail))


def _labels(term: str, equation: str) -> tuple[str, str, str]:
    """Split an einsum `term` into the labels before `...`, the `...` or "", and the labels after it.

    The whole `equation` serves only for the error message.
    """
    head, dots, tail = term.partition("...")
    must(not set(head + tail) & set(".,->"), "attr.valid", equation, "have terms of labels and one `...`")
    return head, dots, tail
