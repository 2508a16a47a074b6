"""Ops that repeat a tensor."""

from shapesmith.properties.strategies.builder import Builder, ranks_from
from shapesmith.properties.strategies.defects import Site, defect, wrong_dim, wrong_rank, wrong_value
from shapesmith.properties.strategies.recipe import RecipeFamily

recipe = RecipeFamily("repeating")


@recipe(
    "Tile",
    weight=5,
    scalable=True,
    defects=[wrong_dim("multiples"), wrong_rank("multiples"), wrong_value("multiples", "negative", -2)],
)
def tile(b: Builder, op: str) -> None:
    x = b.operand()
    multiples = [b.dim([1, 2, 1, 3]) for _ in x.shape]
    if multiples:
        multiples[b.below(x.rank)] *= b.enlarged(1)
    shape = [size * multiple for size, multiple in zip(x.shape, multiples, strict=True)]
    b.add(op, [x, b.parameter(multiples, b.index_dtype())], shape)


@recipe("BroadcastArgs", weight=2, defects=[wrong_rank("s0"), wrong_rank("s1")])
def broadcast_args(b: Builder, op: str) -> None:
    """Add a BroadcastArgs, and sometimes a Fill that uses its result as a shape."""
    shape, dtype = b.dims(range(5)), b.index_dtype()
    ones = b.subset(range(len(shape)))
    first = [1 if axis in ones else size for axis, size in enumerate(shape)]
    second = [size if axis in ones or b.one_in(2) else 1 for axis, size in enumerate(shape)]
    second = second[b.between(0, min(ones, default=len(shape))) :]
    sizes = b.add(op, [b.parameter(each, dtype) for each in b.shuffled([first, second])], [len(shape)])
    if b.has("Fill") and b.use_feature("computed-operand"):
        b.add("Fill", [sizes, b.weights([], "float32")], shape)


@defect("does-not-stretch")
def does_not_broadcast(site: Site) -> None:
    target = site["shape"].values or ()
    site.reshape("input", [max(target[-1], 1) + 1] if target else [2])


@recipe("BroadcastTo", weight=5, defects=[does_not_broadcast, wrong_rank("shape", 2)])
def broadcast_to(b: Builder, op: str) -> None:
    x = b.operand(ranks=ranks_from(0, 5))
    shape = [*b.small_dims(range(min(3, 6 - x.rank))), *(b.dim() if size == 1 else size for size in x.shape)]
    b.add(op, [x, b.parameter(shape, b.index_dtype())], shape)
