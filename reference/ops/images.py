"""Images and boxes"""

from shapesmith.reference.domain.dims import at_least, same, unknown
from shapesmith.reference.domain.shapes import Dims, with_rank
from shapesmith.reference.domain.tensor import Tensor, length_of, scalar, scalars, vector
from shapesmith.reference.ops.rule import rule


@rule("ResizeBilinear ResizeNearestNeighbor ResizeBicubic ResizeArea")
def resize(images: Tensor, size: Tensor) -> Dims:
    """`size` takes the place of height and width."""
    batch, _, _, channels = with_rank(images.shape, 4)
    at_least(1, *(sizes := vector(size, 2)))
    return (batch, *sizes, channels)


@rule("CropAndResize")
def crop_and_resize(images: Tensor, boxes: Tensor, box_indices: Tensor, crop_size: Tensor) -> Dims:
    """One image of `crop_size` for each box."""
    return _count_boxes(boxes, box_indices) + resize(images, crop_size)[1:]


@rule("NonMaxSuppressionV2 NonMaxSuppressionV3 NonMaxSuppressionV4 NonMaxSuppressionV5")
def non_max_suppression(
    boxes: Tensor,
    scores: Tensor,
    max_output_size: Tensor,
    *thresholds: Tensor,
    pad_to_max_output_size: bool = False,
    dtypes: tuple[str, ...],
) -> list[Dims]:
    """The indices of the chosen boxes; in V5 their scores too; from V4 on, their number as a scalar."""
    _count_boxes(boxes, scores)
    scalars(*thresholds)
    most = scalar(max_output_size)
    chosen: Dims = (most if pad_to_max_output_size else unknown(),)
    return [chosen] if len(dtypes) == 1 else [*[chosen] * (len(dtypes) - 1), ()]


def _count_boxes(boxes: Tensor, per_box: Tensor) -> Dims:
    count, corners = with_rank(boxes.shape, 2)
    same(corners, 4)
    return (same(count, length_of(per_box)),)
