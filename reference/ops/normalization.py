"""Bias and normalization"""

from shapesmith.reference.domain.dims import same
from shapesmith.reference.domain.shapes import UNKNOWN, Dims, Shape, min_rank, splice, with_rank
from shapesmith.reference.domain.tensor import Tensor, length_of
from shapesmith.reference.ops.rule import rule


@rule("BiasAdd BiasAddV1")
def bias_add(x: Tensor, bias: Tensor, *, data_format: str = "NHWC") -> Dims:
    """The shape of the input, with one bias for each channel."""
    channels = length_of(bias)
    axis, rank = (1, 3) if data_format == "NCHW" else (-1, 2)
    dims = min_rank(x.shape, rank).dims
    return splice(dims, axis, same(dims[axis], channels))


@rule("FusedBatchNorm FusedBatchNormV2 FusedBatchNormV3")
def batch_norm(
    x: Tensor,
    *per_channel: Tensor,
    data_format: str,
    is_training: bool,
    exponential_avg_factor: float,
    dtypes: tuple[str, ...],
) -> list[Dims | Shape]:
    """The shape of the input, then four channel vectors. Plain training ignores mean and variance."""
    dims = with_rank(x.shape, len(data_format))
    axis = data_format.index("C")
    channels = dims[axis]
    for operand in per_channel[:2] if is_training and exponential_avg_factor == 1 else per_channel:
        channels = same(channels, length_of(operand))
    outputs: list[Dims | Shape] = [splice(dims, axis, channels), *[(channels,)] * 4, UNKNOWN]
    return outputs[: len(dtypes)]


@rule("Softmax LogSoftmax")
def softmax(logits: Tensor) -> Shape:
    """The shape of the input, which is no scalar."""
    return min_rank(logits.shape, 1)


@rule("LRN")
def local_response_normalization(x: Tensor) -> Dims:
    """The shape of the input, of rank 4."""
    return with_rank(x.shape, 4)
