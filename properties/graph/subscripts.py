"""A StridedSlice, read as the subscripts between the brackets of `x[...]`."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from shapesmith.properties.graph import graphdef, registry
from shapesmith.properties.graph.case import Case
from shapesmith.properties.graph.features import tensor_of, values_of
from shapesmith.properties.graph.graphdef import NodeDef
from shapesmith.properties.graph.tensor import Shape, Tensor

MASKS = ("begin_mask", "end_mask", "ellipsis_mask", "new_axis_mask", "shrink_axis_mask")


@dataclass(frozen=True)
class Subscript:
    """`dims` are those of the input that it covers: one, none for a new axis, any number for an ellipsis."""

    dims: Shape
    begin: int
    end: int
    stride: int
    masks: frozenset[str] = frozenset()

    @property
    def is_plain(self) -> bool:
        """A range or an index."""
        return not self.masks & {"ellipsis_mask", "new_axis_mask"}

    def classes(self) -> Iterator[tuple[str, str]]:
        """Each is the name of an operand, and a kind of trait."""
        if not self.is_plain:
            return
        is_index, (size,) = "shrink_axis_mask" in self.masks, self.dims
        bounds = {"begin": self.begin} if is_index else {"begin": self.begin, "end": self.end}
        for name, bound in bounds.items():
            if f"{name}_mask" not in self.masks:
                if bound < 0:
                    yield name, "negative"
                if not -size <= bound <= size:
                    yield name, "out of range"
        if self.stride < 1:
            yield "strides", "negative" if self.stride else "zero"
        if abs(self.stride) > 1:
            yield "strides", "above one"
        if not self.masks and (self.wrapped(self.end) - self.wrapped(self.begin)) * self.stride < 0:
            yield "bounds", "reversed"

    def as_in_python(self) -> "Subscript":
        """As `x[...]` writes it: 0 for each number that is ignored, and no bound beyond the dim."""
        for mask in "ellipsis_mask", "new_axis_mask":
            if mask in self.masks:
                return Subscript(self.dims, 0, 0, 1, frozenset({mask}))
        if "shrink_axis_mask" in self.masks:
            return Subscript(self.dims, self.begin, self.begin + 1, 1, frozenset({"shrink_axis_mask"}))
        masks = self.masks | {f"{name}_mask" for name, kind in self.classes() if kind == "out of range"}
        begin, end = self.begin * ("begin_mask" not in masks), self.end * ("end_mask" not in masks)
        return Subscript(self.dims, begin, end, self.stride, masks)

    def __str__(self) -> str:
        if not self.is_plain:
            return "..." if "ellipsis_mask" in self.masks else "None"
        if "shrink_axis_mask" in self.masks:
            return str(self.begin)
        begin, end = (
            str(self.begin) * ("begin_mask" not in self.masks),
            str(self.end) * ("end_mask" not in self.masks),
        )
        return f"{begin}:{end}" + f":{self.stride}" * (self.stride != 1)

    def wrapped(self, bound: int) -> int:
        return bound + self.dims[0] if bound < 0 else bound


def subscripts_of(
    case: Case, node: NodeDef, tensors: Mapping[str, Tensor] = {}
) -> tuple[list[Subscript], Shape] | None:
    """With the trailing dims that none mentions. None unless all is known and the subscripts fit."""
    inputs = graphdef.data_inputs(node)
    if node.op != "StridedSlice" or len(inputs) != 4:
        return None
    shape, bounds = tensor_of(case, inputs[0], tensors).shape, [values_of(case, name) for name in inputs[1:]]
    masks = {mask: registry.setting(node, mask) for mask in MASKS}
    if shape is None or not bounds[0] or any(not b or len(b) != len(bounds[0]) for b in bounds):
        return None
    if not all(isinstance(bits, int) for bits in masks.values()):
        return None
    flags = [frozenset(mask for mask in MASKS if masks[mask] >> at & 1) for at in range(len(bounds[0]))]
    uncovered = len(shape) - sum(not flag & {"ellipsis_mask", "new_axis_mask"} for flag in flags)
    if uncovered < 0 or sum("ellipsis_mask" in flag for flag in flags) > 1:
        return None
    dims, subscripts = tuple(size or 0 for size in shape), []
    for at, flag in enumerate(flags):
        count = uncovered if "ellipsis_mask" in flag else 0 if "new_axis_mask" in flag else 1
        begin, end, stride = (int(values[at]) for values in bounds if values)
        subscripts.append(Subscript(dims[:count], begin, end, stride, flag))
        dims = dims[count:]
    return subscripts, dims
