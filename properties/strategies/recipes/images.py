"""Images and boxes."""

from shapesmith.properties.strategies.builder import IMAGE_SIZES, NUMBERS, Builder
from shapesmith.properties.strategies.defects import wrong_dim, wrong_rank
from shapesmith.properties.strategies.recipe import RecipeFamily

recipe = RecipeFamily("images")

PIXELS = (*NUMBERS, "uint8")
RESIZE_DEFECTS = [wrong_dim("size"), wrong_rank("size"), wrong_rank("images")]


@recipe("ResizeArea ResizeBicubic", defects=RESIZE_DEFECTS)
@recipe("ResizeBilinear ResizeNearestNeighbor", weight=12, defects=RESIZE_DEFECTS)
def resize(b: Builder, op: str) -> None:
    x = b.operand(PIXELS, [4], where=lambda shape: all(shape[1:]))
    size = b.shuffled([b.pick(IMAGE_SIZES), b.enlarged(b.pick(IMAGE_SIZES))])
    modes = [{}, {"align_corners": True}]
    if op != "ResizeArea":
        modes.append({"half_pixel_centers": True})
    b.add(op, [x, b.parameter(size)], [x.shape[0], *size, x.shape[3]], **b.pick(modes))


@recipe(
    "CropAndResize",
    defects=[wrong_dim("boxes"), wrong_dim("box_ind"), wrong_dim("crop_size"), wrong_rank("image")],
)
def crop_and_resize(b: Builder, op: str) -> None:
    x, count = b.operand(PIXELS, [4], where=all), b.dim()
    size = [b.between(1, 5), b.between(1, 5)]
    operands = [
        x,
        b.source([count, 4], "float32"),
        b.indices([count], x.shape[0], "int32"),
        b.parameter(size),
    ]
    b.add(op, operands, [count, *size, x.shape[3]], method=b.pick(["bilinear", "nearest"]))


@recipe(
    "NonMaxSuppressionV2 NonMaxSuppressionV3 NonMaxSuppressionV4 NonMaxSuppressionV5",
    weight=2,
    defects=[wrong_dim("boxes"), wrong_rank("boxes"), wrong_rank("scores"), wrong_rank("max_output_size")],
)
def non_max_suppression(b: Builder, op: str) -> None:
    version, scores, most = int(op[-1]), b.operand(["float32"], [1]), b.dim()
    boxes = b.like([scores.size, 4], "float32")
    thresholds = [b.parameter(0.5, "float32") for _ in range({2: 1, 3: 2, 4: 2, 5: 3}[version])]
    attrs = {"pad_to_max_output_size": b.one_in(2)} if version >= 4 else {}
    chosen = [most] if any(attrs.values()) else None
    shapes = [chosen, chosen, []] if version == 5 else [chosen, []]
    indices, *_ = b.add_many(op, [boxes, scores, b.parameter(most), *thresholds], shapes, **attrs)
    if scores.size and b.has("GatherV2") and b.use_feature("computed-operand"):
        b.add("GatherV2", [boxes, indices, b.parameter(0)], chosen and [most, 4])
