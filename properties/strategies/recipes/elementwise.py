"""Ops that keep their operand's shape, or broadcast their operands together."""

from collections.abc import Sequence
from math import prod

import numpy as np

from shapesmith.properties.graph.tensor import Shape, Value
from shapesmith.properties.strategies.builder import (
    ANY_DTYPE,
    FLOATS,
    NUMBERS,
    REAL_COUNTS,
    WIDE_FLOATS,
    Builder,
    ranks_from,
    real_dtype,
)
from shapesmith.properties.strategies.defects import Site, defect, wrong_dim, wrong_rank
from shapesmith.properties.strategies.recipe import RecipeFamily
from shapesmith.properties.strategies.sources import INTEGERS

recipe = RecipeFamily("elementwise")

# The length of a table of strings. The ids that are fed reach up to 7.
LABELS = 8


def unary(ops: str, dtypes: Sequence[str], weight: int = 1, **attrs: object) -> None:
    """Register a recipe for each of `ops`, which take one operand of `dtypes` and keep its shape."""

    @recipe(ops, weight=weight, scalable=True)
    def build(b: Builder, op: str) -> None:
        x = b.operand(dtypes)
        b.add(op, [x], x.shape, **attrs)


def broadcastable(b: Builder, shape: Shape) -> Shape:
    """Draw a shape that broadcasts with `shape`: each dim is the same, or one of the two is 1."""
    if b.one_in(4):
        return shape
    rank = b.pick([len(shape), *_ranks_near(b, len(shape))])
    other = list(((1,) * rank + shape)[len(shape) :])
    for axis, size in enumerate(other):
        if b.one_in(2):
            other[axis] = b.dim() if size == 1 else 1
    return tuple(other)


def _ranks_near(b: Builder, rank: int) -> range:
    return range(0 if "scalar" in b.features else 1, min(rank + 2, 6 if "high-rank" in b.features else 5) + 1)


@defect("no-broadcast")
def no_broadcast(site: Site) -> None:
    first, second = [arg.name for arg in site.signature.inputs if not arg.is_parameter][-2:]
    shape = list(site[first].shape)
    place = site.b.pick([place for place, size in enumerate(shape) if size != 1])
    shape[place] = max(shape[place], 1) + 1
    site.reshape(second, shape[site.b.between(0, place) :])
    if "incompatible_shape_error" in site.signature.kinds:
        site.set_attr("incompatible_shape_error", True)


def binary(ops: str, dtypes: Sequence[str], weight: int = 2) -> None:
    """Register a recipe for each of `ops`, which broadcast two operands of `dtypes`."""

    @recipe(ops, weight=weight, scalable=True, defects=[no_broadcast])
    def build(b: Builder, op: str) -> None:
        x = b.operand(dtypes)
        y = b.like(broadcastable(b, x.shape), x.dtype)
        b.add(op, b.shuffled([x, y]), np.broadcast_shapes(x.shape, y.shape))


def division(ops: str, dtypes: Sequence[str]) -> None:
    """Register a recipe for each of the binary `ops`, whose second operand is positive if it is integer."""

    @recipe(ops, weight=2, scalable=True, defects=[no_broadcast])
    def build(b: Builder, op: str) -> None:
        x = b.operand(dtypes)
        shape = broadcastable(b, x.shape)
        y = _positive(b, shape, x.dtype) if "int" in x.dtype else b.like(shape, x.dtype)
        b.add(op, [x, y], np.broadcast_shapes(x.shape, shape))


def _positive(b: Builder, shape: Shape, dtype: str) -> Value:
    """Add a Placeholder or Const of positive integers. Kernels refuse a 0 divisor or a negative exponent."""
    if dtype in INTEGERS and b.use_feature("constant-data"):
        return b.const(shape, dtype, (2,) * prod(shape))
    return b.placeholder(shape, dtype)


unary("Identity StopGradient", ANY_DTYPE, weight=10)
unary("Relu Relu6", NUMBERS, weight=10)
unary("Rsqrt Sigmoid Sqrt Tanh", FLOATS, weight=8)
unary("OnesLike PreventGradient Snapshot ZerosLike", ANY_DTYPE)
unary("Abs Neg Round Sign Square", NUMBERS)
unary("Sin Cos Tan Asin Acos Atan Sinh Cosh Asinh Acosh Atanh", FLOATS)
unary("Ceil Floor Exp Expm1 Log Log1p Inv Reciprocal Erf Erfc Digamma Lgamma", FLOATS)
unary("Elu Selu Softplus Softsign IsFinite IsInf IsNan", FLOATS)
unary("CheckNumerics", FLOATS, message="not finite")
unary("Erfinv Rint", WIDE_FLOATS)
unary("Invert", INTEGERS)
unary("LogicalNot", ["bool"])
unary("Conj", ["complex64"])

binary("Add AddV2 Mul", NUMBERS, weight=30)
binary("Maximum SquaredDifference Sub", NUMBERS, weight=12)
binary("RealDiv", FLOATS, weight=12)
binary("Greater GreaterEqual Less LessEqual Minimum", NUMBERS)
binary("Atan2 DivNoNan MulNoNan Xdivy Xlog1py Xlogy", FLOATS, weight=1)
binary("BitwiseAnd BitwiseOr BitwiseXor LeftShift RightShift", INTEGERS, weight=1)
binary("LogicalAnd LogicalOr", ["bool"])
binary("Complex", ["float32"], weight=1)

division("Div FloorDiv FloorMod Pow TruncateDiv", NUMBERS)
division("Mod TruncateMod", (*WIDE_FLOATS, *INTEGERS))


@recipe("LeakyRelu", weight=2, scalable=True)
def leaky_relu(b: Builder, op: str) -> None:
    x = b.operand(FLOATS)
    b.add(op, [x], x.shape, **b.coefficients(op))


@recipe("Angle ComplexAbs Imag Real", weight=1, scalable=True)
def real_valued(b: Builder, op: str) -> None:
    x = b.operand(["complex64"])
    b.add(op, [x], x.shape, Tout=real_dtype(x))


def labels(b: Builder, shape: Shape) -> Value:
    """Add a tensor of strings, as a GatherV2 of fed ids from a Const, because only numbers can be fed."""
    ids = b.placeholder(shape, "int32")
    return b.add("GatherV2", [b.filled([LABELS], "string"), ids, b.const([], "int32", (0,))], ids.shape)


@recipe("Equal NotEqual", scalable=True, defects=[no_broadcast], needs_scaffolding=True)
def equality(b: Builder, op: str) -> None:
    if b.wants_scaffolding:
        x = labels(b, b.dims(ranks_from(1, 3)))
        b.add(op, [x, b.filled(b.pick([(), x.shape[-1:]]), "string")], x.shape)
        return
    x, is_lenient = b.operand(), b.one_in(4)
    if is_lenient and x.rank and x.shape[-1] > 1 and b.use_feature("scalar"):
        # Operands that do not broadcast are simply unequal.
        b.add(op, [x, b.like([x.shape[-1] + 1], x.dtype)], [], incompatible_shape_error=False)
    else:
        y = b.like(broadcastable(b, x.shape), x.dtype)
        shape = np.broadcast_shapes(x.shape, y.shape)
        b.add(op, b.shuffled([x, y]), shape, incompatible_shape_error=not is_lenient)


@recipe("AddN", scalable=True, defects=[wrong_dim("inputs"), wrong_rank("inputs")])
def add_n(b: Builder, op: str) -> None:
    x = b.operand(NUMBERS)
    more = b.enlarged(b.pick([1, 2, 1, 3, 0]), REAL_COUNTS)
    b.add(op, b.shuffled([x, *(b.like(x.shape, x.dtype) for _ in range(more))]), x.shape)


@recipe("IdentityN", weight=2, scalable=True)
def identity_n(b: Builder, op: str) -> None:
    values = [b.operand(), *(b.like(b.dims(), b.dtype()) for _ in range(b.below(3)))]
    b.add_many(op, values, [value.shape for value in values])


@recipe("ClipByValue", weight=2)
def clip(b: Builder, op: str) -> None:
    x = b.operand(NUMBERS)
    b.add(op, [x, *(b.weights(b.pick([(), (), x.shape]), x.dtype) for _ in range(2))], x.shape)


@recipe("Select", weight=4, scalable=True, defects=[wrong_dim("e"), wrong_rank("e"), wrong_dim("condition")])
def select(b: Builder, op: str) -> None:
    x = b.operand()
    shape = () if b.use_feature("scalar", 4) else b.pick([x.shape, x.shape[:1]])
    b.add(op, [b.like(shape, "bool"), *b.shuffled([x, b.like(x.shape, x.dtype)])], x.shape)


@recipe("SelectV2", weight=4, scalable=True, defects=[no_broadcast])
def select_v2(b: Builder, op: str) -> None:
    x = b.operand(ranks=ranks_from(0, 5))
    y = b.like(broadcastable(b, x.shape), x.dtype)
    shape = np.broadcast_shapes(x.shape, y.shape)
    condition = b.like(broadcastable(b, shape), "bool")
    b.add(op, [condition, *b.shuffled([x, y])], np.broadcast_shapes(shape, condition.shape))


@recipe("Cast", weight=10, scalable=True)
def cast(b: Builder, op: str) -> None:
    x = b.operand()
    # Models mostly cast between int32 sizes and float32 data.
    dtype = "float32" if "non-float32" in b.scope.without else b.pick(("int32", "float32") * 3 + ANY_DTYPE)
    b.add(op, [x], x.shape, DstT=dtype)


@recipe("LogSoftmax", weight=2, scalable=True, defects=[wrong_rank("logits", 0)])
@recipe("Softmax", weight=10, scalable=True, defects=[wrong_rank("logits", 0)])
def softmax(b: Builder, op: str) -> None:
    x = b.operand(FLOATS, ranks_from(1))
    b.add(op, [x], x.shape)
