"""Matrix products."""

from shapesmith.properties.strategies.builder import NUMBERS, Builder
from shapesmith.properties.strategies.defects import wrong_dim, wrong_rank
from shapesmith.properties.strategies.recipe import recipe


@recipe(
    "MatMul",
    weight=15,
    scalable=True,
    defects=[wrong_dim("b", lambda site: int(site.attr("transpose_b"))), wrong_rank("a"), wrong_rank("b")],
)
def mat_mul(b: Builder, op: str) -> None:
    left = b.operand(NUMBERS, [2])
    transpose_a, transpose_b, columns = b.one_in(3), b.one_in(3), b.dim()
    rows, inner = left.shape[::-1] if transpose_a else left.shape
    right = b.like((columns, inner) if transpose_b else (inner, columns), left.dtype)
    b.add(op, [left, right], [rows, columns], transpose_a=transpose_a, transpose_b=transpose_b)
