"""The builder, which gives a recipe its operands: earlier results, or new sources of a drawn shape."""

from collections.abc import Callable, Mapping, Sequence
from math import prod
from typing import Any

import numpy as np

from shapesmith.properties.graph.tensor import Shape, Value
from shapesmith.properties.strategies.choices import require
from shapesmith.properties.strategies.computed import compute, computed_by
from shapesmith.properties.strategies.sources import INTEGERS, LARGEST_OPERAND, Array, Sources

FLOATS = ("float32", "float64", "float16")
WIDE_FLOATS = ("float32", "float64")
NUMBERS = (*FLOATS, *INTEGERS)
ANY_DTYPE = (*NUMBERS, "bool", "uint8", "int8")

ANY_RANK = range(7)
RANKS = (1, 2, 1, 2, 2, 3, 3, 3, 4, 4, 4, 4, 5, 0, 0, 6)
SIZES = (1, 2, 3, 1, 2, 3, 4, 4, 5, 6)
IMAGE_SIZES = (1, 2, 3, 4, 5, 6, 7, 8, 9, 12)
# The sides of images and feature maps, and the counts of channels, classes and tokens, in well-known models.
REAL_DIMS = (
    *(13, 14, 16, 17, 19, 24, 28, 32, 35, 49, 56, 64, 96, 112, 128, 197, 224, 256, 299, 384),
    *(512, 513, 768, 1000, 1024, 1280, 2048),
)
# In a graph with this internal feature, most sizes are those of real models. Its operands may be larger.
REAL_SIZES_AT_ONCE, LARGEST_REAL_OPERAND = "real-sizes-at-once", 25_000
REAL_CHANNELS = (8, 16, 24, 32, 48, 64)
# In a graph with this internal feature, the main operands are fed, and half of the others are constants.
CONSTANTS_BESIDE_DATA = "constants-beside-data"
# Numbers of operands or results in real models: a block's branches, a detector's heads, an unrolled loop.
REAL_COUNTS = (5, 6, 8, 12, 16, 25)
# Attributes that change only numbers. Each has its default, and values that expose an importer that ignores
# the attribute.
BATCH_NORM = {"epsilon": (0.0001, 0.5, 2.0)}
COEFFICIENTS: dict[str, Mapping[str, Sequence[float]]] = {
    "LeakyRelu": {"alpha": (0.2, 0.5, 2.0, -0.25)},
    "LRN": {"bias": (1.0, 2.0, 0.5), "alpha": (1.0, 0.5, 0.25), "beta": (0.5, 0.75, 1.0)},
    **dict.fromkeys(["FusedBatchNorm", "FusedBatchNormV2", "FusedBatchNormV3"], BATCH_NORM),
}


def real_dtype(x: Value) -> str:
    """Return the dtype of the real part of the complex tensor `x`."""
    return "float64" if x.dtype == "complex128" else "float32"


def ranks_from(lowest: int, highest: int = 6) -> range:
    return range(lowest, highest + 1)


class Builder(Sources):
    """A draft that also draws shapes, dtypes and operands. Every recipe gets one as `b`.

    The attributes below let a caller steer what the next recipe draws.
    """

    # True while the next op must consume the newest result, so that the two ops end up adjacent.
    must_follow = False
    # The dtype of the graph's first operand, whichever dtypes its recipe lists.
    first_dtype: str | None = None
    # The rank of the graph's first operand, if its recipe allows that rank.
    first_rank: int | None = None
    # A tensor that `like` or `weights` returns once, when asked for its shape and dtype. The first
    # `offer_skips` such requests do not get it.
    offered: Value | None = None
    offer_skips = 0
    # If this is not empty, sizes are drawn from it, so that shapes often match.
    favoured_sizes: Sequence[int] = ()
    # If this is set, it is the op that computes integer parameters.
    computing_op = ""

    @property
    def largest_operand(self) -> int:
        return LARGEST_REAL_OPERAND if REAL_SIZES_AT_ONCE in self.features else LARGEST_OPERAND

    def between(self, low: int, high: int) -> int:
        """Draw an integer from `low` to `high`: one of `favoured_sizes`, if any is in that range."""
        if self.favoured_sizes and (sizes := [size for size in self.favoured_sizes if low <= size <= high]):
            return self.pick(sizes)
        return super().between(low, high)

    def enlarged(self, small: int, real: Sequence[int] = REAL_DIMS) -> int:
        """Return the size `small`, or sometimes one of `real` if the graph may have sizes of real models."""
        if REAL_SIZES_AT_ONCE in self.features:
            return small if self.one_in(4) else self.pick(real)
        return self.pick(real) if self.use_feature("real-size") else small

    def channels(self, small: int) -> int:
        """Return the number of output channels for a layer: `small`, or sometimes that of a real model.

        A layer's weights grow with its channels, so only graphs with `REAL_SIZES_AT_ONCE` get the latter.
        """
        return self.pick(REAL_CHANNELS) if self.use_feature(REAL_SIZES_AT_ONCE) else small

    def dim(self, sizes: Sequence[int] = SIZES) -> int:
        """Draw the size of one dim. It may be 0 if the graph may have empty tensors."""
        return 0 if self.use_feature("zero-size", 4) else self.pick(self.favoured_sizes or sizes)

    def dims(self, ranks: Sequence[int] = ANY_RANK) -> Shape:
        """Draw a shape that has one of `ranks`."""
        barred = {rank for rank, name in ((0, "scalar"), (6, "high-rank")) if name not in self.features}
        rank = self.pick([rank for rank in RANKS if rank in ranks and rank not in barred] or ranks)
        if REAL_SIZES_AT_ONCE in self.features:
            return self._real_dims(rank)
        sizes: Sequence[int] = SIZES[:6]
        if rank <= 4:
            sizes = IMAGE_SIZES if self.one_in(2) else SIZES
        # With equal dims, mixed-up axes show only in the numbers.
        if 1 < rank < 6 and self.use_feature("equal-dims", 4):
            return (self.between(2, 3),) * rank
        shape = [self.dim(sizes) for _ in range(rank)]
        if rank and (large := self.enlarged(0)):
            # One dim is large and the others shrink, so that the case stays quick.
            others = shape[1:]
            while large * prod(others) > LARGEST_OPERAND:
                others[others.index(max(others))] //= 2
            axis = rank - 1 if self.one_in(3) else self.below(rank)
            shape = [*others[:axis], large, *others[axis:]]
        return tuple(shape)

    def _real_dims(self, rank: int) -> Shape:
        """Draw a shape of `rank` with dims as in real models, shrunk until it is quick to execute."""
        batch = [self.pick([1, 1, 2])] if rank > 2 else []
        shape = [self.pick(REAL_DIMS) for _ in range(rank - len(batch))]
        while prod(batch) * prod(shape) > LARGEST_REAL_OPERAND:
            axis = self.pick([axis for axis, size in enumerate(shape) if size > 3])
            shape[axis] = self.pick([size for size in (3, 7, 8, *REAL_DIMS) if size < shape[axis]][-4:])
        return (*batch, *shape)

    def small_dims(self, ranks: Sequence[int]) -> Shape:
        """Draw a shape with dims of at most 3, unless `favoured_sizes` is set.

        Such shapes are for indices, whose values are all written out, and for the dims that an op adds.
        """
        return tuple(self.dim(SIZES[:3]) for _ in range(self.pick(ranks)))

    def dtype(self, dtypes: Sequence[str] = ANY_DTYPE) -> str:
        """Draw one of `dtypes`. If float32 comes first, any other needs the feature non-float32."""
        return self.pick(dtypes) if "non-float32" in self.features or dtypes[0] != "float32" else "float32"

    def index_dtype(self) -> str:
        return "int64" if self.use_feature("int64-index") else "int32"

    def axis(self, axis: int, rank: int) -> int:
        """Return `axis`, or sometimes its negative equivalent in a tensor of `rank`."""
        return axis - rank if self.use_feature("negative-axis", 3) else axis

    def operand(
        self,
        dtypes: Sequence[str] = ANY_DTYPE,
        ranks: Sequence[int] = ANY_RANK,
        where: Callable[[Shape], object] = lambda shape: True,
        fresh: Callable[[], Sequence[int]] | None = None,
    ) -> Value:
        """Return the op's main operand: a recent result that fits, or else a new source.

        The operand has one of `dtypes` and `ranks`, and its shape satisfies `where`. The newest result is the
        likeliest. `fresh` draws the shape of a new source; pass it if a random shape would seldom satisfy
        `where`. Raises Unfit if no operand is found.
        """
        newest_first = self.results[-1:] if self.must_follow else self.results[:-9:-1]
        fitting = [
            value
            for value in newest_first
            if value.known and value.dtype in dtypes and value.rank in ranks
            if value.size <= self.largest_operand and where(value.shape)
        ]
        if fitting:
            self.must_follow = False
            return self.pick(fitting) if self.one_in(4) else fitting[0]
        # A graph that has results seldom gets a new source, so that it stays connected. It does on the choice
        # 0, because the simplest choices must not lead to a dead end.
        require(not self.results or (not self.must_follow and self.below(4) == 0))
        if not self.nodes and self.first_rank is not None and self.first_rank in ranks:
            ranks = [self.first_rank]
        if self.offered and self.offered.rank in ranks and not self.one_in(3):
            ranks = [self.offered.rank]
        shape = tuple(fresh()) if fresh else self.dims(ranks)
        require(where(shape) and prod(shape) <= self.largest_operand)
        if self.offered and self.offered.dtype in dtypes:
            return self.source(shape, self.offered.dtype)
        if not self.nodes and self.first_dtype:
            return self.source(shape, self.first_dtype)
        return self.source(shape, self.dtype(dtypes))

    def like(self, shape: Sequence[int], dtype: str) -> Value:
        """Return a data operand, other than the op's main one, of exactly this shape and dtype.

        The operand is a new source or an earlier result, which then joins two branches of the graph.
        """
        if offered := self._take_offered(shape, dtype):
            return offered
        same = [v for v in self.results[::-1] if v.known and v.shape == tuple(shape) and v.dtype == dtype]
        if same and self.one_in(2):
            return self.pick(same)
        if self.use_feature(CONSTANTS_BESIDE_DATA):
            return self.filled(shape, dtype)
        return self.source(shape, dtype)

    def source(self, shape: Sequence[int], dtype: str) -> Value:
        """Add a source of data: a Placeholder, or sometimes a Const."""
        if self.use_feature("constant-data"):
            return self.filled(shape, dtype)
        return self.placeholder(shape, dtype)

    def weights(self, shape: Sequence[int], dtype: str) -> Value:
        """Return an operand whose values decide no shape, such as a filter. It is usually a new Const."""
        if offered := self._take_offered(shape, dtype):
            return offered
        is_hidden = self.use_feature("dynamic-operand")
        return self.placeholder(shape, dtype) if is_hidden else self.filled(shape, dtype)

    def _take_offered(self, shape: Sequence[int], dtype: str) -> Value | None:
        """Return the tensor `self.offered` if it has this shape and dtype, or else None.

        The tensor is returned only once, after `offer_skips` matching requests have got None.
        """
        if not self.offered or (self.offered.shape, self.offered.dtype) != (tuple(shape), dtype):
            return None
        self.offer_skips -= 1
        return self.offered if self.offer_skips == -1 else None

    def coefficients(self, op: str) -> dict[str, Any]:
        """Draw the attributes of `op` that change only its numbers, such as `alpha` or `epsilon`."""
        return {name: self.pick(values) for name, values in COEFFICIENTS.get(op, {}).items()}

    def indices(self, shape: Sequence[int], limit: int | Sequence[int], dtype: str) -> Value:
        """Return an operand of `shape` that holds indices below `limit`. It is usually a new Const.

        `limit` may also be a sequence, with one limit for each entry of the last dim.
        """
        require(np.all(limit) or 0 in shape)
        counted = self.below(3) + np.arange(prod(shape)).reshape(shape)
        return self.parameter(counted % np.maximum(limit, 1), dtype)

    def computed(self, wanted: Array) -> Value | None:
        if not (op := self.computing_op):
            return compute(self, wanted)
        self.computing_op = ""
        self.features.remove("computed-operand")  # The computing op's own operands must be sources.
        try:
            return computed_by(self, op, wanted)
        finally:
            self.computing_op = op
            self.features.add("computed-operand")
