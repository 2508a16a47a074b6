"""Bias, normalization and losses"""

from shapesmith.reference.domain.dims import same
from shapesmith.reference.domain.shapes import (
    UNKNOWN,
    Dims,
    Shape,
    broadcast,
    max_rank,
    min_rank,
    splice,
    with_rank,
)
from shapesmith.reference.domain.tensor import Tensor, length_of
from shapesmith.reference.ops.rule import rule


@rule("BiasAdd BiasAddV1", "x[2, 3], x[3]")
def bias_add(x: Tensor, bias: Tensor, *, data_format: str = "NHWC") -> Dims:
    """`[*a, C], [C] -> [*a, C]`, or in NCHW `[N, C, *a], [C] -> [N, C, *a]`. `a` is not empty."""
    channels = length_of(bias)
    axis, rank = (1, 3) if data_format == "NCHW" else (-1, 2)
    dims = min_rank(x.shape, rank).dims
    return splice(dims, axis, same(dims[axis], channels))


@rule(
    "FusedBatchNorm FusedBatchNormV2 FusedBatchNormV3",
    "x[1, 4, 4, 3], x[3], x[3], x[3], x[3], is_training=False",
)
def batch_norm(
    x: Tensor,
    *per_channel: Tensor,
    data_format: str,
    is_training: bool,
    exponential_avg_factor: float,
    dtypes: tuple[str, ...],
) -> list[Dims | Shape]:
    """`[N, *size, C], [C], [C], [C], [C] -> [N, *size, C], [C], [C], [C], [C]`

    In training with an `exponential_avg_factor` of 1, the inputs `mean` and `variance` are ignored. V3 has a
    sixth output, of unknown rank.
    """
    dims = with_rank(x.shape, len(data_format))
    axis = data_format.index("C")
    channels = dims[axis]
    if is_training and exponential_avg_factor == 1:
        per_channel = per_channel[:2]  # only scale and offset
    for operand in per_channel:
        channels = same(channels, length_of(operand))
    outputs: list[Dims | Shape] = [splice(dims, axis, channels), *[(channels,)] * 4, UNKNOWN]
    if x.rank is None:  # the kernel takes rank 4 and rank 5 alike, whichever the layout names
        outputs[0] = UNKNOWN
    return outputs[: len(dtypes)]


@rule("Softmax LogSoftmax", "x[2, 3]")
def softmax(logits: Tensor) -> Shape:
    """`[*a, classes] -> [*a, classes]`"""
    return min_rank(logits.shape, 1)


@rule("LRN", "x[1, 4, 4, 3]")
def local_response_normalization(x: Tensor) -> Dims:
    """`[N, H, W, C] -> [N, H, W, C]`"""
    return with_rank(x.shape, 4)


@rule("SoftmaxCrossEntropyWithLogits", "x[2, 5], x[2, 5]")
def cross_entropy(features: Tensor, labels: Tensor) -> list[Dims]:
    """`[batch], [batch, classes]`, where `broadcast(features, labels)` must be `[batch, classes]`."""
    a, b = (
        with_rank(x.shape, 2) if x.rank is None else max_rank(x.shape, 2).dims for x in (features, labels)
    )
    batch, classes = with_rank(Shape(broadcast(a, b)), 2)
    return [(batch,), (batch, classes)]


@rule("SparseSoftmaxCrossEntropyWithLogits", "x[2, 5], [0, 4]")
def sparse_cross_entropy(features: Tensor, labels: Tensor) -> list[Dims]:
    """`[batch, classes], [batch] -> [batch], [batch, classes]`"""
    batch, classes = with_rank(features.shape, 2)
    batch = same(batch, length_of(labels))
    return [(batch,), (batch, classes)]
