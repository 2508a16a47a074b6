"""Building graphs in which one op consumes the result of another, as a given operand."""

from collections.abc import Iterator
from functools import cache, partial
from typing import NamedTuple

from shapesmith.properties.graph import registry
from shapesmith.properties.graph.case import Case
from shapesmith.properties.graph.graphdef import NodeDef, data_inputs, producer
from shapesmith.properties.graph.ops import HANDLES, SOURCES, is_control_flow
from shapesmith.properties.graph.registry import Arg
from shapesmith.properties.graph.tensor import Value
from shapesmith.properties.strategies.builder import Builder
from shapesmith.properties.strategies.choices import require
from shapesmith.properties.strategies.computed import COMPUTATION_BY_OP
from shapesmith.properties.strategies.recipe import follow, retry
from shapesmith.properties.strategies.recipes import RECIPES, tensor_lists

# The 50 ops that occur in the most idioms, counted by line and not counting lines with control flow.
COMMON_OPS = frozenset(
    [
        "Identity",
        "Mul",
        "AddV2",
        "Reshape",
        "StridedSlice",
        "Sub",
        "Shape",
        "BiasAdd",
        "Pack",
        "Relu",
        "Conv2D",
        "ConcatV2",
        "Cast",
        "Squeeze",
        "Maximum",
        "ExpandDims",
        "Rsqrt",
        "RealDiv",
        "MatMul",
        "Transpose",
        "Sigmoid",
        "Relu6",
        "SelectV2",
        "Mean",
        "Neg",
        "Softmax",
        "GatherV2",
        "Square",
        "Tanh",
        "Minimum",
        "Pad",
        "MaxPool",
        "Range",
        "DepthwiseConv2dNative",
        "AvgPool",
        "Sum",
        "Tile",
        "Erfc",
        "Prod",
        "FusedBatchNormV3",
        "ResizeBilinear",
        "Fill",
        "BatchMatMulV2",
        "BatchToSpaceND",
        "Sqrt",
        "IdentityN",
        "SpaceToBatchND",
        "Greater",
        "Split",
        "StopGradient",
    ]
)
# Special values of `Adjacency.position`: the first op computes the integer parameters of the second, or
# produces its TensorList.
PARAMETERS, LIST = -1, -2
# The parameters whose values decide no shape, so that any op may compute them, with their usual ranks.
WEIGHTS = {
    "filter": (4, 5),
    **dict.fromkeys(["bias", "scale", "offset", "mean", "variance"], (1,)),
    **dict.fromkeys(["value", "constant_values", "on_value", "off_value"], (0,)),
    **dict.fromkeys(["clip_value_min", "clip_value_max"], (0,)),
}
TRIES_OF_THE_FIRST, TRIES_OF_THE_SECOND = 24, 6
# The first tries draw any rank for the first operand, and the later ones go through RANKS.
UNCONSTRAINED_TRIES = 2
RANKS = (4, 2, 1, 4, 3, 0, 4, 2, 1, 4, 5)
# The shape of a further operand follows from other choices. Drawing from few sizes makes a match likely.
FEW_SIZES = ((1, 2, 3), (2, 3), (1, 2), (2,), (3,))


class Adjacency(NamedTuple):
    """Two adjacent ops: `second` consumes the result of `first` as its operand at `position`."""

    first: str
    second: str
    position: int


def may_be_adjacent(op: str) -> bool:
    """True if `op` can be part of an `Adjacency`: its own operands and results are ordinary tensors.

    Control flow ops are excluded, because the mutation `nested` puts graphs inside control flow.
    """
    signature = registry.signature(op)
    has_handles = signature and any(arg.dtype in HANDLES for arg in (*signature.inputs, *signature.outputs))
    return op not in SOURCES and RECIPES[op].observable and not is_control_flow(op) and not has_handles


def outputs_a_mask(op: str) -> bool:
    """True if the first output of `op` is always of dtype bool."""
    signature = registry.signature(op)
    return bool(signature and signature.outputs[0].dtype == "bool")


def positions(first: str, second: str) -> list[int]:
    """Return the operand positions at which the op `second` might consume a result of the op `first`.

    The list includes PARAMETERS if `first` can compute integer parameters, such as axes, and `second` takes
    some.
    """
    data, has_parameters = _data_positions(second)
    return [*data, PARAMETERS] if has_parameters and first in COMPUTATION_BY_OP else data


@cache
def _data_positions(op: str) -> tuple[list[int], bool]:
    """Return the positions at which `op` takes data or weights, and whether it also has other operands.

    A list of operands counts as two positions.
    """
    data = [at for at, arg in enumerate(_args(op)) if not arg.is_parameter or arg.name in WEIGHTS]
    return data, len(data) < len(_args(op))


@cache
def _args(op: str) -> list[Arg]:
    """Return the input of the op's signature that each position fills. A list fills two positions."""
    signature = registry.signature(op)
    assert signature
    return signature.args(len(signature.inputs) + sum(arg.is_list for arg in signature.inputs))


def add(b: Builder, pair: Adjacency) -> None:
    """Add both ops of `pair` to the graph.

    Raises Unfit if no try makes the two fit, as with a result of rank 2 and a convolution.
    """
    if pair.position == LIST:
        retry(b, partial(tensor_lists.add_sequence, b, pair.first, pair.second), TRIES_OF_THE_SECOND)
    elif pair.position == PARAMETERS:
        b.computing_op = pair.first
        retry(b, partial(_add_with_parameters, b, pair), TRIES_OF_THE_SECOND)
    else:
        ranks = iter([*[None] * UNCONSTRAINED_TRIES, *b.shuffled(RANKS), *RANKS])
        retry(b, lambda: _add_both(b, pair, next(ranks)), TRIES_OF_THE_FIRST)


def _add_with_parameters(b: Builder, pair: Adjacency) -> None:
    follow(b, [pair.second])
    require((pair.first, pair.second) in _adjacent_pairs(b.nodes))


def _add_both(b: Builder, pair: Adjacency, rank: int | None) -> None:
    """Try once to add both ops of `pair`. The first op gets an operand of `rank`, or of any rank for None."""
    is_main = pair.position == _main_position(pair.second)
    b.first_rank, b.first_dtype, b.offered, b.favoured_sizes = rank, None, None, ()
    if rank is not None:
        b.first_dtype = _dtype_for(b, pair)
        b.favoured_sizes = () if is_main else b.pick(FEW_SIZES)
    follow(b, [pair.first])
    result = b.results[-1]
    require(result.known and b.nodes[-1].op == pair.first)
    if (arg := _args(pair.second)[pair.position]).is_parameter:
        require(result.rank in WEIGHTS[arg.name] and result.dtype != "bool")
    if is_main:
        retry(b, partial(_add_second, b, pair, result), TRIES_OF_THE_SECOND)
        return
    # The second op must not consume the result as its main operand. Its main operand is a new source of
    # similar sizes, or the input of the first op, as in `x * sigmoid(x)` and `where(is_nan(x), 0, x)`.
    inputs = [value for value in b.values if producer(value.name) in b.feeds and value.values is None]
    shared = inputs[:1] if b.one_in(2) else []
    earlier, b.results = b.results, [*shared]
    b.offered, b.favoured_sizes = result, result.shape
    try:
        retry(b, partial(_add_second, b, pair, result), TRIES_OF_THE_SECOND)
    finally:
        earlier += b.results[len(shared) :]
        b.results = earlier


def _add_second(b: Builder, pair: Adjacency, result: Value) -> None:
    b.offer_skips = b.below(max(pair.position, 1))
    follow(b, [pair.second])
    node = b.nodes[-1]
    require(node.op == pair.second and data_inputs(node)[pair.position : pair.position + 1] == [result.name])


@cache
def _main_position(op: str) -> int | None:
    """Return the position of the op's first data operand that is not a condition, or None if it has none.

    The op's recipe puts an earlier result there, unless it shuffles its operands.
    """
    data = (at for at, arg in enumerate(_args(op)) if not arg.is_parameter and arg.name != "condition")
    return next(data, None)


def _dtype_for(b: Builder, pair: Adjacency) -> str | None:
    """Return the dtype that the second op demands at the pair's position, or None if it takes several.

    The result is also None if the first op has no kernel for that dtype, or if only float32 is allowed.
    """
    dtype = _args(pair.second)[pair.position].dtype
    is_allowed = "non-float32" not in b.scope.without and dtype in registry.kernel_dtypes(pair.first)
    return dtype if is_allowed else None


def common_pairs(case: Case) -> frozenset[tuple[str, str]]:
    """Return the producer's op and the consumer's op for each data edge of `case` between `COMMON_OPS`."""
    found = _adjacent_pairs(list(case.graph_def.node)) if len(case.ops) > 1 else ()
    return frozenset(pair for pair in found if COMMON_OPS.issuperset(pair))


def _adjacent_pairs(nodes: list[NodeDef]) -> Iterator[tuple[str, str]]:
    """Yield the producer's op and the consumer's op for each data edge."""
    ops = {node.name: node.op for node in nodes}
    for node in nodes:
        yield from ((ops.get(producer(name), ""), node.op) for name in data_inputs(node))
