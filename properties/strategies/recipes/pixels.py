"""Colors, warps and morphology, and the suppression of boxes of many classes."""

from shapesmith.properties.graph.tensor import Value
from shapesmith.properties.strategies.builder import IMAGE_SIZES, WIDE_FLOATS, Builder, ranks_from
from shapesmith.properties.strategies.defects import wrong_dim, wrong_rank, wrong_value
from shapesmith.properties.strategies.recipe import RecipeFamily
from shapesmith.properties.strategies.window import too_short, window

recipe = RecipeFamily("pixels")


def _colors(b: Builder, lowest_rank: int) -> Value:
    """Return a float32 operand whose last dim holds three color channels."""
    return b.operand(
        ["float32"],
        ranks_from(lowest_rank, 5),
        where=lambda shape: shape[-1] == 3,
        fresh=lambda: [*b.dims(ranks_from(lowest_rank - 1, 4)), 3],
    )


@recipe("HSVToRGB RGBToHSV", weight=1, defects=[wrong_dim("images", -1), wrong_rank("images", 0)])
def convert_colors(b: Builder, op: str) -> None:
    x = _colors(b, 1)
    b.add(op, [x], x.shape)


@recipe("AdjustContrastv2", weight=1, defects=[wrong_rank("images", 2), wrong_rank("contrast_factor")])
@recipe("AdjustHue AdjustSaturation", weight=1, defects=[wrong_rank("images", 2)])
def adjust(b: Builder, op: str) -> None:
    x = b.operand(["float32"], ranks_from(3, 5)) if op == "AdjustContrastv2" else _colors(b, 3)
    b.add(op, [x, b.parameter(b.pick([0.5, 0.25, 0.75]), "float32")], x.shape)


@recipe(
    "Dilation2D",
    defects=[wrong_dim("filter", -1), wrong_rank("input"), too_short("strides"), too_short("rates")],
)
def dilation(b: Builder, op: str) -> None:
    x = b.operand(WIDE_FLOATS, [4])
    w = window(b, x.shape[1:3], dilated=True)
    operands = [x, b.weights([*w.sizes, x.shape[3]], x.dtype)]
    b.add(op, operands, [x.shape[0], *w.output, x.shape[3]], rates=[1, *w.dilations, 1], **w.attrs())


@recipe(
    "ImageProjectiveTransformV3",
    weight=2,
    defects=[wrong_rank("images"), wrong_dim("output_shape"), wrong_rank("output_shape")],
)
def projective_transform(b: Builder, op: str) -> None:
    x, size = b.operand([*WIDE_FLOATS, "uint8"], [4], where=all), [b.pick(IMAGE_SIZES), b.pick(IMAGE_SIZES)]
    transform = [b.pick([1, 0.5, 2]), 0, b.pick([0, 1, -2]), b.pick([0, 0.25]), 1, 0, 0, 0]
    transforms = b.parameter([transform] * b.pick([1, x.shape[0]]), "float32")
    attrs = {
        "interpolation": b.pick(["NEAREST", "BILINEAR"]),
        "fill_mode": b.pick(["CONSTANT", "REFLECT", "WRAP", "NEAREST"]),
    }
    operands = [x, transforms, b.parameter(size), b.parameter(b.pick([0, 2]), "float32")]
    b.add(op, operands, [x.shape[0], *size, x.shape[3]], **attrs)


@recipe(
    "CombinedNonMaxSuppression",
    defects=[wrong_dim("boxes"), wrong_rank("scores"), wrong_value("max_total_size", "zero", 0)],
)
def combined_suppression(b: Builder, op: str) -> None:
    scores = b.operand(["float32"], [3], where=all)
    batch, count, classes = scores.shape
    boxes = b.like([batch, count, b.pick([1, classes]), 4], "float32")
    each, total, per_class = b.between(1, 3), b.between(1, 9), b.one_in(2)
    chosen = [batch, min(total, each * classes) if per_class else total]
    operands = [
        boxes,
        scores,
        *map(b.parameter, (each, total)),
        *(b.parameter(t, "float32") for t in (0.5, 0)),
    ]
    shapes = [[*chosen, 4], chosen, chosen, [batch]]
    b.add_many(op, operands, shapes, pad_per_class=per_class, clip_boxes=not b.one_in(3))
