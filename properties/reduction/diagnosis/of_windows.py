"""Reads the windows of pools and convolutions as traits, and proposes variants without them."""

from collections.abc import Iterator, Sequence

from shapesmith.properties.graph import editing, graphdef, registry
from shapesmith.properties.graph.case import Case
from shapesmith.properties.graph.classes.view import spatial_axes
from shapesmith.properties.graph.editing import Source
from shapesmith.properties.graph.graphdef import NodeDef
from shapesmith.properties.graph.traits import Trait
from shapesmith.properties.verdicts.trial import Trial


def traits(case: Case) -> Iterator[Trait]:
    """Yield traits for a window that is not its stride or that covers the image, and for uneven padding.

    TensorFlow puts the extra row of uneven padding at the end, and other formats may put it at the start.
    """
    for node in case.graph_def.node:
        if "ksize" in node.attr and graphdef.attr(node, "ksize") != graphdef.attr(node, "strides"):
            yield Trait("window unlike stride", node.op)
        if any(total % 2 for total in _same_padding(case, node)):
            yield Trait("uneven padding", node.op)
        if _covered_image(case, node):
            yield Trait("whole window", node.op)


def variants(trial: Trial) -> Iterator[Case]:
    """Yield copies of the trial's case in which one node has other strides, another padding or more room."""
    case = trial.case
    for node in case.graph_def.node:
        if "ksize" in node.attr:
            yield editing.with_attrs(case, node.name, {"strides": graphdef.attr(node, "ksize")})
        if image := _covered_image(case, node):
            axes = spatial_axes(node, image.rank)
            grown = [size + 2 if axis in axes else size for axis, size in enumerate(image.shape)]
            yield editing.with_sources(case, [image.resized(grown)])
        if totals := _same_padding(case, node):
            evened = [size + total % 2 for size, total in zip(_window(case, node), totals, strict=True)]
            yield _with_window(case, node, evened)
            yield from _transposed_without_padding(case, node)


def _window(case: Case, node: NodeDef) -> tuple[int, ...]:
    """Return the spatial sizes of the node's window or filter, or no sizes if they are unknown."""
    if ksize := graphdef.attr(node, "ksize"):
        return tuple(ksize[axis] for axis in spatial_axes(node, len(ksize)))
    weights = editing.sources_of(case, node).get("filter")
    return weights.shape[:-2] if weights else ()


def _covered_image(case: Case, node: NodeDef) -> Source | None:
    """Return the node's input if the window has its spatial sizes. An importer may then use another op."""
    image = _image(case, node) if "padding" in node.attr else None
    sizes = tuple(image.shape[axis] for axis in spatial_axes(node, image.rank)) if image else ()
    return image if sizes and sizes == _window(case, node) else None


def _image(case: Case, node: NodeDef) -> Source | None:
    operands = editing.sources_of(case, node)
    return operands.get("input") or operands.get("value")


def _with_window(case: Case, node: NodeDef, sizes: Sequence[int]) -> Case:
    """Return the case in which the node's window or filter has these spatial `sizes`."""
    if weights := editing.sources_of(case, node).get("filter"):
        return editing.with_sources(case, [weights.resized([*sizes, *weights.shape[-2:]])])
    ksize = graphdef.attr(node, "ksize")
    by_axis = dict(zip(spatial_axes(node, len(ksize)), sizes, strict=True))
    return editing.with_attrs(case, node.name, {"ksize": [by_axis.get(at, n) for at, n in enumerate(ksize)]})


def _same_padding(case: Case, node: NodeDef) -> list[int]:
    """Return the total SAME padding along each spatial axis of the node.

    The list is empty if the node has no such padding, or if its sizes are unknown or invalid.
    """
    if graphdef.attr(node, "padding") != "SAME":
        return []
    operands, strides = editing.sources_of(case, node), graphdef.attr(node, "strides", ())
    if "input_sizes" in operands:
        image = operands["input_sizes"].values or ()
    else:
        image = source.shape if (source := _image(case, node)) else ()
    axes, window = spatial_axes(node, len(image)), _window(case, node)
    dilations = registry.setting(node, "dilations") or [1] * len(image)
    if not len(image) == len(strides) == len(dilations) or len(axes) != len(window) or 0 in strides:
        return []
    return [
        max((size - 1) * dilations[axis] - (image[axis] - 1) % strides[axis], 0)
        for axis, size in zip(axes, window, strict=True)
    ]


def _transposed_without_padding(case: Case, node: NodeDef) -> Iterator[Case]:
    """If the node is a transposed convolution with SAME padding, yield the case with VALID padding.

    The result grows by what the padding had cut off, and `input_sizes` has to say so.
    """
    if result_shape := editing.sources_of(case, node).get("input_sizes"):
        sizes = list(result_shape.values or ())
        for axis, total in zip(spatial_axes(node, len(sizes)), _same_padding(case, node), strict=True):
            sizes[axis] += total
        unpadded = editing.with_attrs(case, node.name, {"padding": "VALID"})
        yield editing.with_sources(unpadded, [result_shape.holding(sizes)])
