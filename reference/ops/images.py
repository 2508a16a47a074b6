"""Images and boxes"""

from shapesmith.reference.domain.dims import Dim, at_least, may_equal, same, smaller, unknown
from shapesmith.reference.domain.labels import must
from shapesmith.reference.domain.shapes import Dims, Shape, min_rank, splice, with_rank
from shapesmith.reference.domain.tensor import Tensor, length_of, scalar, scalars, vector
from shapesmith.reference.ops.rule import rule


@rule("ResizeBilinear ResizeNearestNeighbor ResizeBicubic ResizeArea", "x[1, 4, 4, 3], [8, 6]")
def resize(images: Tensor, size: Tensor) -> Dims:
    """`[N, H, W, C] -> [N, size[0], size[1], C]`"""
    batch, _, _, channels = with_rank(images.shape, 4)
    at_least(1, *(sizes := vector(size, 2)))
    return (batch, *sizes, channels)


@rule("CropAndResize", "x[1, 4, 4, 3], x[2, 4], [0, 0], [5, 6]")
def crop_and_resize(images: Tensor, boxes: Tensor, box_indices: Tensor, crop_size: Tensor) -> Dims:
    """`[N, H, W, C], [boxes, 4], [boxes] -> [boxes, crop_size[0], crop_size[1], C]`"""
    return _count_boxes(boxes, box_indices) + resize(images, crop_size)[1:]


@rule("ImageProjectiveTransformV3", "x[2, 4, 4, 3], x[1, 8], [5, 6], 0, interpolation='NEAREST'")
def projective_transform(images: Tensor, transforms: Tensor, output_shape: Tensor, fill: Tensor) -> Dims:
    """`[N, H, W, C], [N or 1, 8] -> [N, output_shape[0], output_shape[1], C]`"""
    batch, *rest = resize(images, output_shape)
    count, parameters = with_rank(transforms.shape, 2)
    same(parameters, 8)
    _check_equal_or_one(batch, count)
    return (batch, *rest)


def _check_equal_or_one(size: Dim, other: Dim) -> None:
    must(other == 1 or may_equal(size, other), "broadcast.compatible", other, "be 1 or equal {}", size)


@rule("HSVToRGB RGBToHSV", "x[4, 4, 3]")
def convert_colors(images: Tensor) -> Dims:
    """`[*a, 3] -> [*a, 3]`"""
    dims = min_rank(images.shape, 1).dims
    return splice(dims, -1, same(dims[-1], 3))


@rule("AdjustContrastv2", "x[4, 4, 2], 2")
def adjust_contrast(images: Tensor, factor: Tensor) -> Shape:
    """`[*a, H, W, C] -> [*a, H, W, C]`"""
    scalars(factor)
    return min_rank(images.shape, 3)


@rule("AdjustHue AdjustSaturation", "x[4, 4, 3], 0.5")
def adjust_colors(images: Tensor, amount: Tensor) -> Dims:
    """`[*a, H, W, 3] -> [*a, H, W, 3]`"""
    adjust_contrast(images, amount)
    return convert_colors(images)


@rule("NonMaxSuppressionV2", "x[5, 4], x[5], 3, 0.5")
@rule("NonMaxSuppressionV3", "x[5, 4], x[5], 3, 0.5, 0")
@rule("NonMaxSuppressionV4", "x[5, 4], x[5], 3, 0.5, 0, pad_to_max_output_size=True")
@rule("NonMaxSuppressionV5", "x[5, 4], x[5], 3, 0.5, 0, 0")
def non_max_suppression(
    boxes: Tensor,
    scores: Tensor,
    max_output_size: Tensor,
    *thresholds: Tensor,
    pad_to_max_output_size: bool = False,
    dtypes: tuple[str, ...],
) -> list[Dims]:
    """`[boxes, 4], [boxes] -> [?]`, or `[max_output_size]` with `pad_to_max_output_size`.

    V5 also gives the scores of the selected boxes. V4 and V5 give the number of selected boxes, as a scalar.
    """
    _count_boxes(boxes, scores)
    scalars(*thresholds)
    most = scalar(max_output_size)
    chosen: Dims = (most if pad_to_max_output_size else unknown(),)
    if len(dtypes) == 1:
        return [chosen]
    return [chosen] * (len(dtypes) - 1) + [()]


@rule("CombinedNonMaxSuppression", "x[2, 5, 1, 4], x[2, 5, 3], 2, 7, 0.5, 0, pad_per_class=True")
def combined_suppression(
    boxes: Tensor, scores: Tensor, per_class: Tensor, total: Tensor, *thresholds: Tensor, pad_per_class: bool
) -> list[Dims]:
    """`[N, boxes, classes or 1, 4], [N, boxes, classes] -> [N, k, 4], [N, k], [N, k], [N]`

    `k` is `max_total_size`, and with `pad_per_class` at most `max_output_size_per_class * classes`.
    """
    batch, count, box_classes, corners = with_rank(boxes.shape, 4)
    scored_batch, scored, classes = with_rank(scores.shape, 3)
    batch = same(batch, scored_batch)
    same(count, scored)
    same(corners, 4)
    _check_equal_or_one(classes, box_classes)
    scalars(*thresholds)
    most, each = scalar(total), scalar(per_class)
    at_least(1, most, each)
    chosen = smaller(most, each * classes) if pad_per_class else most
    return [(batch, chosen, 4), (batch, chosen), (batch, chosen), (batch,)]


def _count_boxes(boxes: Tensor, per_box: Tensor) -> Dims:
    """Require `boxes` to have the shape `[n, 4]` and `per_box` the shape `[n]`, and return `(n,)`."""
    count, corners = with_rank(boxes.shape, 2)
    same(corners, 4)
    return (same(count, length_of(per_box)),)
