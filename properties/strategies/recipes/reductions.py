"""Ops that reduce, scan or rank a tensor along some axes."""

from collections.abc import Sequence

from shapesmith.properties.strategies.builder import NUMBERS, Builder, ranks_from
from shapesmith.properties.strategies.defects import wrong_axis, wrong_dim, wrong_rank, wrong_value
from shapesmith.properties.strategies.recipe import RecipeFamily

recipe = RecipeFamily("reductions")


def reduction(ops: str, dtypes: Sequence[str], weight: int = 3) -> None:
    """Register a recipe for each of `ops`, which reduce an operand of `dtypes` over any of its axes."""

    @recipe(ops, weight=weight, scalable=True, defects=[wrong_axis("reduction_indices")])
    def build(b: Builder, op: str) -> None:
        x = b.operand(dtypes)
        axes, keep_dims = b.shuffled(b.subset(range(x.rank))), b.one_in(2)
        spelled = [b.axis(axis, x.rank) for axis in axes]
        indices = b.parameter(spelled[0] if len(axes) == 1 and b.one_in(3) else spelled, b.index_dtype())
        shape = [
            1 if axis in axes else size for axis, size in enumerate(x.shape) if keep_dims or axis not in axes
        ]
        b.add(op, [x, indices], shape, keep_dims=keep_dims)


reduction("Mean", NUMBERS, weight=25)
reduction("Max Min Prod Sum", NUMBERS)
reduction("EuclideanNorm", ["float32", "float64"], weight=2)
reduction("All Any", ["bool"], weight=2)


@recipe("ArgMax ArgMin", scalable=True, defects=[wrong_axis("dimension")])
def arg_max(b: Builder, op: str) -> None:
    x = b.operand(NUMBERS, ranks_from(1))
    axis = b.pick([axis for axis, size in enumerate(x.shape) if size])
    dimension = b.parameter(b.axis(axis, x.rank), b.index_dtype())
    b.add(op, [x, dimension], x.shape[:axis] + x.shape[axis + 1 :], output_type=b.index_dtype())


@recipe("Cumprod Cumsum", weight=4, scalable=True)
def cumulative(b: Builder, op: str) -> None:
    x = b.operand(NUMBERS, ranks_from(1))
    axis = b.parameter(b.axis(b.below(x.rank), x.rank), b.index_dtype())
    b.add(op, [x, axis], x.shape, exclusive=b.one_in(3), reverse=b.one_in(3))


@recipe(
    "TopKV2",
    weight=4,
    defects=[
        *(
            wrong_value("k", "too-large", lambda site: site.data.shape[-1] + 1),
            wrong_value("k", "negative", -1),
        ),
        *(wrong_rank("k"), wrong_rank("input", 0)),
    ],
)
def top_k(b: Builder, op: str) -> None:
    x = b.operand(NUMBERS, ranks_from(1))
    k = 0 if b.use_feature("zero-size", 4) else b.between(min(1, x.shape[-1]), x.shape[-1])
    shape = [*x.shape[:-1], k]
    attrs = {"sorted": not b.one_in(4), "index_type": b.index_dtype()}
    b.add_many(op, [x, b.parameter(k, b.index_dtype())], [shape, shape], **attrs)


@recipe(
    "UnsortedSegmentMax UnsortedSegmentMin UnsortedSegmentProd UnsortedSegmentSum",
    weight=3,
    defects=[
        wrong_dim("segment_ids"),
        wrong_rank("num_segments", 2),
        wrong_value("num_segments", "negative", -1),
    ],
)
def segment_sum(b: Builder, op: str) -> None:
    x = b.operand(NUMBERS, ranks_from(1))
    rank, segments = min(b.pick([1, 1, 2, 0]), x.rank), b.between(1, 4)
    ids = b.indices(x.shape[:rank], segments, b.index_dtype())
    b.add(op, [x, ids, b.parameter(segments, b.index_dtype())], [segments, *x.shape[rank:]])
