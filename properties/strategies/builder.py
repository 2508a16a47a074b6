"""Where a recipe gets its operands: earlier results, or new sources of some shape and dtype."""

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
# In a graph with this corner, most sizes are real ones at once. Its operands may then be larger.
REAL_SIZES_AT_ONCE, LARGEST_REAL_OPERAND = "real-sizes-at-once", 25_000
REAL_CHANNELS = (8, 16, 24, 32, 48, 64)
# In a graph with this corner, the main operands are fed, and half of the further ones are constants.
CONSTANTS_BESIDE_DATA = "constants-beside-data"
# Of operands, results or steps: the branches of a block, the heads of a detector, an unrolled loop.
REAL_COUNTS = (5, 6, 8, 12, 16, 25)
# Attributes that change only numbers: the default, and values at which ignoring them shows.
BATCH_NORM = {"epsilon": (0.0001, 0.5, 2.0)}
COEFFICIENTS: dict[str, Mapping[str, Sequence[float]]] = {
    "LeakyRelu": {"alpha": (0.2, 0.5, 2.0, -0.25)},
    "LRN": {"bias": (1.0, 2.0, 0.5), "alpha": (1.0, 0.5, 0.25), "beta": (0.5, 0.75, 1.0)},
    **dict.fromkeys(["FusedBatchNorm", "FusedBatchNormV2", "FusedBatchNormV3"], BATCH_NORM),
}


def real_dtype(x: Value) -> str:
    """Of the real part of a complex tensor."""
    return "float64" if x.dtype == "complex128" else "float32"


def ranks_from(lowest: int, highest: int = 6) -> range:
    return range(lowest, highest + 1)


class Builder(Sources):
    # Set while a step must take the newest result, so that ops end up next to each other.
    must_follow = False
    # The first operand has it, whichever dtypes its recipe names.
    first_dtype: str | None = None
    # The first operand has it, if its recipe allows.
    first_rank: int | None = None
    # A further operand of its shape and dtype is this tensor, once so many have passed it over.
    offered: Value | None = None
    offer_skips = 0
    # If there are any, sizes are drawn among these, so that shapes often match.
    favoured_sizes: Sequence[int] = ()
    # If it is set, this op computes the integer parameters.
    computing_op = ""

    @property
    def largest_operand(self) -> int:
        return LARGEST_REAL_OPERAND if REAL_SIZES_AT_ONCE in self.features else LARGEST_OPERAND

    def between(self, low: int, high: int) -> int:
        if self.favoured_sizes and (sizes := [size for size in self.favoured_sizes if low <= size <= high]):
            return self.pick(sizes)
        return super().between(low, high)

    def enlarged(self, small: int, real: Sequence[int] = REAL_DIMS) -> int:
        """At times a size of real models in place of a small one."""
        if REAL_SIZES_AT_ONCE in self.features:
            return small if self.one_in(4) else self.pick(real)
        return self.pick(real) if self.use_feature("real-size") else small

    def channels(self, small: int) -> int:
        """For the result of a layer. Its weights grow with them, so few graphs have real ones."""
        return self.pick(REAL_CHANNELS) if self.use_feature(REAL_SIZES_AT_ONCE) else small

    def dim(self, sizes: Sequence[int] = SIZES) -> int:
        return 0 if self.use_feature("zero-size", 4) else self.pick(self.favoured_sizes or sizes)

    def dims(self, ranks: Sequence[int] = ANY_RANK) -> Shape:
        barred = {rank for rank, name in ((0, "scalar"), (6, "high-rank")) if name not in self.features}
        rank = self.pick([rank for rank in RANKS if rank in ranks and rank not in barred] or ranks)
        if REAL_SIZES_AT_ONCE in self.features:
            return self._real_dims(rank)
        sizes = IMAGE_SIZES if rank <= 4 and self.one_in(2) else SIZES if rank <= 4 else SIZES[:6]
        if 1 < rank < 6 and self.use_feature("equal-dims", 4):  # Mixed-up axes then show only in the numbers.
            return (self.between(2, 3),) * rank
        shape = [self.dim(sizes) for _ in range(rank)]
        if rank and (large := self.enlarged(0)):
            # One dim is large and the others give way, so that the case stays quick.
            others = shape[1:]
            while large * prod(others) > LARGEST_OPERAND:
                others[others.index(max(others))] //= 2
            axis = rank - 1 if self.one_in(3) else self.below(rank)
            shape = [*others[:axis], large, *others[axis:]]
        return tuple(shape)

    def _real_dims(self, rank: int) -> Shape:
        """A small batch, and other dims that shrink at random until the tensor is quick to run."""
        batch = [self.pick([1, 1, 2])] if rank > 2 else []
        shape = [self.pick(REAL_DIMS) for _ in range(rank - len(batch))]
        while prod(batch) * prod(shape) > LARGEST_REAL_OPERAND:
            axis = self.pick([axis for axis, size in enumerate(shape) if size > 3])
            shape[axis] = self.pick([size for size in (3, 7, 8, *REAL_DIMS) if size < shape[axis]][-4:])
        return (*batch, *shape)

    def small_dims(self, ranks: Sequence[int]) -> Shape:
        """For indices, whose values are all written out, and for dims that an op adds."""
        return tuple(self.dim(SIZES[:3]) for _ in range(self.pick(ranks)))

    def dtype(self, dtypes: Sequence[str] = ANY_DTYPE) -> str:
        return self.pick(dtypes) if "non-float32" in self.features or dtypes[0] != "float32" else "float32"

    def index_dtype(self) -> str:
        return "int64" if self.use_feature("int64-index") else "int32"

    def axis(self, axis: int, rank: int) -> int:
        """One of the two spellings of an axis."""
        return axis - rank if self.use_feature("negative-axis", 3) else axis

    def operand(
        self,
        dtypes: Sequence[str] = ANY_DTYPE,
        ranks: Sequence[int] = ANY_RANK,
        where: Callable[[Shape], object] = lambda shape: True,
        fresh: Callable[[], Sequence[int]] | None = None,
    ) -> Value:
        """The op's main operand: an earlier result, counted back from the newest, or else a new source.

        `fresh` makes the shape of a new source, where chance would seldom meet `where`.
        """
        fitting = [
            value
            for value in (self.results[-1:] if self.must_follow else self.results[:-9:-1])
            if value.known and value.dtype in dtypes and value.rank in ranks
            if value.size <= self.largest_operand and where(value.shape)
        ]
        if fitting:
            self.must_follow = False
            return self.pick(fitting) if self.one_in(4) else fitting[0]
        # Seldom, so that graphs hang together. But the simplest choices must not lead to a dead end.
        require(not self.results or (not self.must_follow and self.below(4) == 0))
        if not self.nodes and self.first_rank is not None and self.first_rank in ranks:
            ranks = [self.first_rank]
        if self.offered and self.offered.rank in ranks and not self.one_in(3):
            ranks = [self.offered.rank]
        shape = tuple(fresh()) if fresh else self.dims(ranks)
        require(where(shape) and prod(shape) <= self.largest_operand)
        if self.offered and self.offered.dtype in dtypes:
            return self.source(shape, self.offered.dtype)
        return self.source(shape, (not self.nodes and self.first_dtype) or self.dtype(dtypes))

    def like(self, shape: Sequence[int], dtype: str) -> Value:
        """A further data operand, of exactly this shape. Taking an earlier result joins two branches."""
        if offered := self._take_offered(shape, dtype):
            return offered
        same = [v for v in self.results[::-1] if v.known and v.shape == tuple(shape) and v.dtype == dtype]
        if same and self.one_in(2):
            return self.pick(same)
        return (
            self.filled(shape, dtype)
            if self.use_feature(CONSTANTS_BESIDE_DATA)
            else self.source(shape, dtype)
        )

    def source(self, shape: Sequence[int], dtype: str) -> Value:
        return (
            self.filled(shape, dtype) if self.use_feature("constant-data") else self.placeholder(shape, dtype)
        )

    def weights(self, shape: Sequence[int], dtype: str) -> Value:
        """A parameter whose values decide no shape."""
        if offered := self._take_offered(shape, dtype):
            return offered
        is_hidden = self.use_feature("dynamic-operand")
        return self.placeholder(shape, dtype) if is_hidden else self.filled(shape, dtype)

    def _take_offered(self, shape: Sequence[int], dtype: str) -> Value | None:
        if not self.offered or (self.offered.shape, self.offered.dtype) != (tuple(shape), dtype):
            return None
        self.offer_skips -= 1
        return self.offered if self.offer_skips == -1 else None

    def coefficients(self, op: str) -> dict[str, Any]:
        return {name: self.pick(values) for name, values in COEFFICIENTS.get(op, {}).items()}

    def indices(self, shape: Sequence[int], limit: int | Sequence[int], dtype: str) -> Value:
        """A parameter of indices below `limit`, or below one limit for each entry of the last dim."""
        require(np.all(limit) or 0 in shape)
        counted = self.below(3) + np.arange(prod(shape)).reshape(shape)
        return self.parameter(counted % np.maximum(limit, 1), dtype)

    def computed(self, wanted: Array) -> Value | None:
        if not (op := self.computing_op):
            return compute(self, wanted)
        self.computing_op = ""
        self.features.remove("computed-operand")  # The operands of that op are sources.
        try:
            return computed_by(self, op, wanted)
        finally:
            self.computing_op = op
            self.features.add("computed-operand")
