"""Ops that keep the elements and change the axes."""

from math import prod

from shapesmith.properties.strategies.builder import Builder, ranks_from
from shapesmith.properties.strategies.choices import require
from shapesmith.properties.strategies.defects import (
    Site,
    defect,
    wrong_axis,
    wrong_dim,
    wrong_rank,
    wrong_value,
)
from shapesmith.properties.strategies.recipe import RecipeFamily

recipe = RecipeFamily("reshaping")


def factorization(b: Builder, count: int, rank: int) -> list[int]:
    """Draw `rank` dims whose product is `count`."""
    if count == 0:
        return b.shuffled([0, *(b.dim() for _ in range(rank - 1))])
    dims = []
    for _ in range(rank - 1):
        dims.append(b.divisor(count))
        count //= dims[-1]
    return b.shuffled([*dims, count])


def _retarget(site: Site, target: list[int]) -> None:
    """Replace the `shape` operand of a Reshape with `target`."""
    site.set_operand("shape", site.b.const([len(target)], site["shape"].dtype, tuple(target)))


@defect("element-count")
def element_count(site: Site) -> None:
    _retarget(site, factorization(site.b, site.data.size + site.b.between(1, 2), site.b.between(1, 3)))


@defect("indivisible")
def indivisible(site: Site) -> None:
    _retarget(site, site.b.shuffled([site.b.pick([n for n in range(2, 8) if site.data.size % n]), -1]))


@defect("two-wildcards")
def two_wildcards(site: Site) -> None:
    _retarget(site, [-1, -1])


@recipe(
    "Reshape",
    weight=40,
    scalable=True,
    defects=[
        element_count,
        indivisible,
        two_wildcards,
        wrong_value("shape", "negative", -2),
        wrong_rank("shape", 2),
    ],
)
def reshape(b: Builder, op: str) -> None:
    x = b.operand()
    kept = list(x.shape[: b.between(1, 2)]) if b.one_in(3) else []
    rest = prod(x.shape[len(kept) :])
    shape = kept + ([] if rest == 1 and b.one_in(2) else factorization(b, rest, b.pick([1, 2, 2, 3, 4])))
    target = list(shape)
    if "huge" in b.features or (shape and b.one_in(2)):
        place = b.below(len(shape))
        target[place] = -1
        require(0 not in target)
    b.add(op, [x, b.parameter(target, b.index_dtype())], shape)


@defect("squeezed-dim-is-not-one")
def squeezed_dim_is_not_one(site: Site) -> None:
    axis = site.b.pick([axis for axis, size in enumerate(site.data.shape) if size != 1])
    site.set_attr("squeeze_dims", [site.b.axis(axis, site.data.rank)])


@recipe("Squeeze", weight=30, scalable=True, defects=[squeezed_dim_is_not_one, wrong_axis("squeeze_dims")])
def squeeze(b: Builder, op: str) -> None:
    needs_a_one = not b.one_in(5)
    x = b.operand(where=lambda shape: 1 in shape or not needs_a_one)
    ones = [axis for axis, size in enumerate(x.shape) if size == 1]
    # The axes are drawn one by one, so that an axis may be named twice.
    axes = [b.pick(ones) for _ in range(b.pick([1, 0, 2, 1, 3]) if ones else 0)]
    shape = [size for axis, size in enumerate(x.shape) if axis not in (axes or ones)]
    b.add(op, [x], shape, squeeze_dims=[b.axis(axis, x.rank) for axis in axes])


@defect("two-axes")
def two_axes(site: Site) -> None:
    site.reshape("dim", [2])


@recipe("ExpandDims", weight=15, scalable=True, defects=[wrong_axis("dim", extra=1), two_axes])
def expand_dims(b: Builder, op: str) -> None:
    x = b.operand()
    axis = b.between(0, x.rank)
    spelled = b.axis(axis, x.rank + 1)
    dim = b.parameter([spelled] if b.one_in(4) else spelled, b.index_dtype())
    b.add(op, [x, dim], [*x.shape[:axis], 1, *x.shape[axis:]])


@recipe(
    "Transpose",
    weight=20,
    scalable=True,
    defects=[
        wrong_value("perm", "out-of-range", lambda site: site.data.rank),
        wrong_dim("perm"),
        wrong_rank("perm"),
    ],
)
def transpose(b: Builder, op: str) -> None:
    x = b.operand()
    perm = b.shuffled(range(x.rank))
    b.add(op, [x, b.parameter(perm, b.index_dtype())], [x.shape[axis] for axis in perm])


BYTES = {"float32": 4, "int32": 4, "float64": 8, "int64": 8, "float16": 2, "uint8": 1, "int8": 1}
BYTES |= {"bfloat16": 2, "int16": 2, "uint16": 2, "uint32": 4, "uint64": 8, "complex64": 8}


@defect("last-dim-does-not-widen")
def last_dim_does_not_widen(site: Site) -> None:
    """Bitcast to a wider dtype from a last dim that does not match the ratio of the two widths."""
    require(BYTES[site.data.dtype] < 8)
    site.set_attr("type", "int64")
    site.reshape("input", [*site.data.shape, 3])


@recipe("Bitcast", defects=[last_dim_does_not_widen])
def bitcast(b: Builder, op: str) -> None:
    x = b.operand(list(BYTES), fresh=lambda: [*b.dims(range(5)), b.pick([2, 4])])
    require(x.dtype in BYTES)
    old = BYTES[x.dtype]
    dtype = b.pick([name for name, new in BYTES.items() if new <= old or x.shape[-1:] == (new // old,)])
    new = BYTES[dtype]
    shape = x.shape
    if new < old:
        shape = (*x.shape, old // new)
    elif new > old:
        shape = x.shape[:-1]
    b.add(op, [x], shape, type=dtype)


@defect("too-many-dims")
def too_many_dims(site: Site) -> None:
    """Give the tensor 9 dims. TensorFlow reverses at most 8."""
    site.reshape("tensor", (*site.data.shape, *[1] * 9)[:9])
    if site.node.op == "Reverse":
        site.reshape("dims", [9])


@recipe("Reverse", weight=1, defects=[wrong_dim("dims"), wrong_rank("dims"), too_many_dims])
def reverse_by_flags(b: Builder, op: str) -> None:
    x = b.operand(ranks=ranks_from(1))
    b.add(op, [x, b.parameter([b.one_in(2) for _ in x.shape], "bool")], x.shape)


@recipe(
    "Roll",
    weight=2,
    scalable=True,
    defects=[wrong_dim("shift"), wrong_rank("axis", 2), wrong_rank("input", 0)],
)
def roll(b: Builder, op: str) -> None:
    x = b.operand(ranks=ranks_from(1))
    axes = [b.axis(b.below(x.rank), x.rank) for _ in range(b.between(1, 3))]
    shape = [] if len(axes) == 1 and b.one_in(2) else [len(axes)]
    shifts = [b.pick([1, -1, 0, 7]) for _ in axes]
    b.add(op, [x, *(b.parameter(each, b.index_dtype(), shape) for each in (shifts, axes))], x.shape)


@recipe("ReverseV2", scalable=True, defects=[wrong_axis("axis"), wrong_rank("axis", 2), too_many_dims])
def reverse(b: Builder, op: str) -> None:
    x = b.operand(ranks=ranks_from(1))
    axes = [b.axis(axis, x.rank) for axis in b.shuffled(b.subset(range(x.rank)))]
    b.add(op, [x, b.parameter(axes, b.index_dtype())], x.shape)


@recipe(
    "ReverseSequence",
    defects=[
        wrong_dim("seq_lengths"),
        wrong_rank("seq_lengths"),
        wrong_axis("seq_dim"),
        wrong_axis("batch_dim"),
    ],
)
def reverse_sequence(b: Builder, op: str) -> None:
    x = b.operand(ranks=ranks_from(2, 5))
    batch_dim, seq_dim = b.shuffled(range(x.rank))[:2]
    lengths = b.indices([x.shape[batch_dim]], x.shape[seq_dim] + 1, b.index_dtype())
    b.add(op, [x, lengths], x.shape, seq_dim=seq_dim, batch_dim=batch_dim)
