"""Reads a StridedSlice as the subscripts between the brackets of `x[...]`."""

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
    """One entry between the brackets: a range, an index, a new axis or an ellipsis.

    `dims` are the dims of the input that it covers: one for a range or an index, none for a new axis, and any
    number for an ellipsis. `masks` are the names of the mask attributes in which its bit is set.
    """

    dims: Shape
    begin: int
    end: int
    stride: int
    masks: frozenset[str] = frozenset()

    @property
    def is_plain(self) -> bool:
        """True for a range or an index, and false for a new axis or an ellipsis."""
        return not self.masks & {"ellipsis_mask", "new_axis_mask"}

    def classes(self) -> Iterator[tuple[str, str]]:
        """Yield the traits of this entry of a slice, each as a name and a kind: ("end", "negative")."""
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
        """Return this entry of a slice as TensorFlow would encode it for `x[...]` in Python.

        Each ignored bound is 0, and a bound of a range that lies beyond the dim is masked.
        """
        for mask in "ellipsis_mask", "new_axis_mask":
            if mask in self.masks:
                return Subscript(self.dims, 0, 0, 1, frozenset({mask}))
        if "shrink_axis_mask" in self.masks:
            return Subscript(self.dims, self.begin, self.begin + 1, 1, frozenset({"shrink_axis_mask"}))
        masks = self.masks | {f"{name}_mask" for name, kind in self.classes() if kind == "out of range"}
        begin = 0 if "begin_mask" in masks else self.begin
        end = 0 if "end_mask" in masks else self.end
        return Subscript(self.dims, begin, end, self.stride, masks)

    def __str__(self) -> str:
        if not self.is_plain:
            return "..." if "ellipsis_mask" in self.masks else "None"
        if "shrink_axis_mask" in self.masks:
            return str(self.begin)
        begin = "" if "begin_mask" in self.masks else str(self.begin)
        end = "" if "end_mask" in self.masks else str(self.end)
        return f"{begin}:{end}" if self.stride == 1 else f"{begin}:{end}:{self.stride}"

    def wrapped(self, bound: int) -> int:
        """Return a slice's bound counted from the start of the dim: add the dim's size if negative."""
        return bound + self.dims[0] if bound < 0 else bound


def subscripts_of(
    case: Case, node: NodeDef, tensors: Mapping[str, Tensor] = {}
) -> tuple[list[Subscript], Shape] | None:
    """Return a StridedSlice's entries as in `x[1:3, ..., 0]`, and the trailing dims that they do not cover.

    Return None for another op, if the input's rank or a bound is unknown, or if the entries do not fit the
    input. `tensors` holds the known shapes of computed tensors.
    """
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
        if "ellipsis_mask" in flag:
            count = uncovered
        elif "new_axis_mask" in flag:
            count = 0
        else:
            count = 1
        begin, end, stride = (int(values[at]) for values in bounds if values)
        subscripts.append(Subscript(dims[:count], begin, end, stride, flag))
        dims = dims[count:]
    return subscripts, dims
