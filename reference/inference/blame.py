"""Finds the operand at fault when a shape rule fails, by running the rule again on labelled values."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np

from shapesmith.reference.domain.labels import Label, Violation, label_of, labelled
from shapesmith.reference.domain.layout import Windowed
from shapesmith.reference.domain.shapes import Shape, checked
from shapesmith.reference.domain.tensor import Tensor
from shapesmith.reference.errors import GraphError, Undetermined
from shapesmith.reference.importing.graph import Operation

# For each constraint, the last part of a requirement's id, such as the `rank` of `Conv2D.filter.rank`.
_ASPECTS = {
    "attr.valid": "valid",
    "axis.in-range": "in-range",
    "broadcast.compatible": "broadcasts",
    "concat.other-dims-equal": "equal",
    "index.in-range": "in-bounds",
    "node.input-dtype": "dtype",
    "reshape.element-count": "count",
    "shape.dims-equal": "equal",
    "shape.rank": "rank",
    "size.divisible": "divisible",
    "size.in-range": "size",
    "window.fits": "fits",
}


def with_operand_named(error: Violation, operation: Operation, inputs: Sequence[Tensor]) -> GraphError:
    """Return a shape rule's `error`, restated to name the operands, with an id such as `Conv2D.filter.rank`.

    To find the operands, the rule of `operation` is run again on labelled copies of `inputs`.
    """
    assert operation.rule
    rule = operation.rule.shape
    keywords = {name: labelled(value, Label(name, name)) for name, value in operation.shape_keywords.items()}
    try:
        with suppress(Undetermined):
            if not operation.rule.calls:
                result = rule(*map(_labelled, inputs, operation.operands), **keywords)
                outputs = result if isinstance(result, list) else [result]
                for output in outputs:
                    if isinstance(output, Windowed):
                        checked(output.dims)
                    elif isinstance(output, tuple):
                        checked(output)
    except Violation as labelled_error:
        error = labelled_error
    parts = operation.op, error.operand, _ASPECTS[error.constraint]
    error.requirement = ".".join(filter(None, parts))
    return error


class _LabelledTensor(Tensor):
    """A Tensor whose rank carries a label too."""

    @property
    def rank(self) -> int | None:
        label = label_of(self.shape)
        if label is None:
            return None
        rank: int | None = labelled(self.shape.rank, Label(label.operand, f"the rank of {label.operand}"))
        return rank


def _labelled(tensor: Tensor, name: str) -> Tensor:
    """Return a copy of an input whose dims, elements and contents are labelled with the operand's `name`."""
    operand = name.partition("[")[0]
    shape = Shape(labelled(tensor.shape.known, Label(operand, f"{name}.shape")))
    if (value := tensor.value) is not None:
        value = value.copy()
        for index in np.ndindex(value.shape):
            value[index] = labelled(value[index], Label(operand, f"{name}{list(index) or ''}"))
    if contents := tensor.contents:
        contents = replace(
            contents,
            dtype=labelled(contents.dtype, Label(operand, f"{name}.dtype")),
            declared=labelled(contents.declared, Label(operand, f"{name}.item_shape")),
            length=labelled(contents.length, Label(operand, f"{name}.length")),
        )
    return _LabelledTensor(tensor.dtype, shape, value, contents, tensor.length_if_vector)
