"""Choosing the dims of an idiom's input: at random, or so that the idiom can consume an earlier result."""

from collections.abc import Collection, Sequence

from shapesmith.properties.graph.tensor import Shape
from shapesmith.properties.strategies.builder import REAL_DIMS, REAL_SIZES_AT_ONCE, Builder
from shapesmith.properties.strategies.idioms.recording import Formula, Idiom, evaluated

# The constants of these ops may rely on dims that are no smaller than the recorded ones.
SIZE_SENSITIVE_OPS = {
    *("StridedSlice", "Slice", "SplitV", "Squeeze", "MirrorPad", "TopKV2", "ReverseSequence"),
    *("GatherV2", "GatherNd", "ScatterNd", "TensorScatterUpdate", "TensorScatterAdd", "CropAndResize"),
}
# A tensor with up to three of these dims is still quick to execute.
SMALLER_REAL_DIMS = [size for size in REAL_DIMS if size <= 32]


def drawn_sizes(b: Builder, idiom: Idiom) -> list[int]:
    """Draw the dims of the idiom's input. Axes that may vary grow a little, or get sizes of real models."""
    sizes = list(idiom.shape)
    for axis in range(len(sizes)):
        growth = b.below(3)  # Drawn for fixed axes too: skipping the draw would change the cases.
        if axis in idiom.free:
            sizes[axis] += growth
    if REAL_SIZES_AT_ONCE in b.features:
        for axis in idiom.free[1:]:
            sizes[axis] = b.pick(SMALLER_REAL_DIMS)
    elif idiom.free and b.use_feature("real-size", 1):
        sizes[b.pick(idiom.free[1:] or idiom.free)] = b.pick(REAL_DIMS)
    return sizes


def solved_sizes(idiom: Idiom, formulas: Sequence[int | Formula], shape: Shape) -> list[int] | None:
    """Return dims for the idiom's input that give one of its tensors `shape`, or None if none are found.

    `formulas` are the dims of that tensor, in terms of the input's dims.
    """
    sizes = list(idiom.shape)
    for formula, size in zip(formulas, shape, strict=True):
        if isinstance(formula, Formula) and len(formula.axes) == 1:
            sizes[formula.axes[0]] = (size - formula.offset) // formula.factor
    return sizes if evaluated(formulas, sizes) == shape else None


def fits(idiom: Idiom, indices: Collection[int], sizes: Sequence[int]) -> bool:
    """True if some nodes of an idiom (a traced layer) stay valid when its input has the dims `sizes`.

    `indices` are the positions of those nodes in `idiom.nodes`.
    """
    if all(size >= recorded for size, recorded in zip(sizes, idiom.shape, strict=True)):
        return True
    nodes = [idiom.nodes[index] for index in indices]
    if min(sizes) < 1:
        return False
    if any(node.op in SIZE_SENSITIVE_OPS and idiom.nodes[node.inputs[0][0]].op != "Shape" for node in nodes):
        return False
    shapes = [shape for node in idiom.nodes for shape in node.shapes if shape]
    return all(size.at(sizes) > 0 for shape in shapes for size in shape if isinstance(size, Formula))
