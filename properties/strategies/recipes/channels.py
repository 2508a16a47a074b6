"""Ops that apply a vector along the channels."""

from shapesmith.properties.strategies.builder import NUMBERS, Builder, ranks_from
from shapesmith.properties.strategies.defects import wrong_dim, wrong_rank
from shapesmith.properties.strategies.recipe import RecipeFamily

recipe = RecipeFamily("channels")

BIAS_DEFECTS = [wrong_dim("bias"), wrong_rank("bias"), wrong_rank("value", 1)]
BATCH_NORM_DEFECTS = [
    *map(wrong_dim, ["scale", "offset", "mean", "variance"]),
    wrong_rank("x", 3),
    wrong_rank("scale"),
]


@recipe("BiasAdd", weight=20, defects=BIAS_DEFECTS)
def bias_add(b: Builder, op: str) -> None:
    x = b.operand(NUMBERS, ranks_from(2, 5))
    channels_first = x.rank > 2 and b.use_feature("nchw", 3)
    bias = b.weights([x.shape[1 if channels_first else -1]], x.dtype)
    b.add(op, [x, bias], x.shape, data_format="NCHW" if channels_first else "NHWC")


@recipe("BiasAddV1", weight=1, defects=BIAS_DEFECTS)
def bias_add_v1(b: Builder, op: str) -> None:
    x = b.operand(NUMBERS, ranks_from(2, 5))
    b.add(op, [x, b.weights(x.shape[-1:], x.dtype)], x.shape)


@recipe("LRN", weight=2, defects=[wrong_rank("input")])
def local_response_normalization(b: Builder, op: str) -> None:
    x = b.operand(["float32", "float16"], [4])
    b.add(op, [x], x.shape, depth_radius=b.pick([5, 0, 2, 1]), **b.coefficients(op))


@recipe("FusedBatchNormV2", defects=BATCH_NORM_DEFECTS)
@recipe("FusedBatchNorm FusedBatchNormV3", weight=15, defects=BATCH_NORM_DEFECTS)
def batch_norm(b: Builder, op: str) -> None:
    x = b.operand(
        ["float32"] if op == "FusedBatchNorm" else ["float32", "float16"], [4, 5] if "3" in op else [4]
    )
    channels_first, is_training = b.use_feature("nchw", 3), b.one_in(3)
    channels = [x.shape[1 if channels_first else -1]]
    # In training the op computes its own statistics, so models pass empty ones.
    statistics = [0] if is_training and b.use_feature("zero-size") else channels
    parameters = [b.weights(shape, "float32") for shape in (channels, channels, statistics, statistics)]
    spatial = "DHW"[5 - x.rank :]
    data_format = f"NC{spatial}" if channels_first else f"N{spatial}C"
    attrs = {"data_format": data_format, "is_training": is_training, **b.coefficients(op)}
    # Few models use the statistics that the op outputs.
    shapes = [x.shape, channels, channels] if b.use_feature("multi-output", 4) else [x.shape]
    b.add_many(op, [x, *parameters], shapes, **attrs)
