"""The results that TensorFlow gives but does not promise, so that another importer may give others."""

import re
from collections.abc import Callable, Sequence
from fractions import Fraction
from typing import Any

import numpy as np
import tensorflow as tf

from shapesmith.properties.model import graphdef, registry
from shapesmith.properties.model.array import NUMPY_DTYPES, Elements
from shapesmith.properties.model.case import Case
from shapesmith.properties.model.graphdef import NodeDef
from shapesmith.properties.model.ops import facts
from shapesmith.properties.oracle import kernels, regions
from shapesmith.properties.oracle.execution import Execution, Tensors
from shapesmith.properties.oracle.truth import LeftOut

# Its square must not overflow either, and a wider dtype may be computed in 32 bits.
LARGEST_FLOAT, LARGEST_INTEGER = 1e18, 2**31 - 2
# Rounding may carry anything above it to infinity.
LARGEST_FLOAT16 = 60_000
RANDOM = re.compile("Random|Multinomial|TruncatedNormal|SampleDistorted")
NUMERIC = {graphdef.DTYPE_NUMBERS[name] for name in (*NUMPY_DTYPES, "bfloat16")}
WIDE_DTYPES = {"bool", "int32", "int64", "float32", "float64", "variant", "resource"}


def _always(node: NodeDef, *operands: Elements) -> bool:
    return True


def _has_repeated_rows(indices: Elements) -> bool:
    rows = indices.reshape(-1, indices.shape[-1]) if indices.size else indices
    return len(np.unique(rows, axis=0)) < len(rows)


def _samples_a_boundary(node: NodeDef, image: Elements, size: Elements) -> bool:
    """Whether rounding decides which pixel is the nearest one."""
    corners, centres = (registry.setting(node, name) for name in ("align_corners", "half_pixel_centers"))
    for old, new in zip(image.shape[1:3], size.tolist(), strict=True):
        scale = Fraction(old - 1, new - 1) if corners and new > 1 else Fraction(old, new)
        places = ((i + Fraction(centres, 2)) * scale + Fraction(corners, 2) for i in range(new))
        if scale.denominator.bit_count() > 1 and any(place and place.denominator == 1 for place in places):
            return True
    return False


def _starts_too_late(node: NodeDef, image: Elements, *kernel: Elements) -> bool:
    """Where SAME windows leave two elements over, the CPU's 3D kernels break TensorFlow's own formula."""
    spatial = slice(2, 5) if registry.setting(node, "data_format") == "NCDHW" else slice(1, 4)
    windows = kernel[0].shape[:3] if kernel else registry.setting(node, "ksize")[spatial]
    axes = zip(image.shape[spatial], windows, registry.setting(node, "strides")[spatial], strict=True)
    is_same = registry.setting(node, "padding") == "SAME"
    return is_same and any((size - 1) % stride + 1 - window > 1 for size, window, stride in axes)


# Given a node and its operands: whether the documentation leaves its result open.
_OPEN: dict[str, Callable[..., object]] = {
    "Bitcast Svd Qr Lu Eig SelfAdjointEigV2 IRFFT2D IRFFT3D ParallelDynamicStitch Empty": _always,
    "TensorListElementShape": _always,
    "SegmentMean ImageProjectiveTransformV3": lambda node, x, *_: x.dtype.kind in "iu",  # Rounded, or cut?
    "TopKV2": lambda node, x, k: k > 1 and not registry.setting(node, "sorted"),
    "TensorScatterUpdate": lambda node, x, indices, updates: _has_repeated_rows(indices),
    "SparseToDense": lambda node, indices, *_: (
        _has_repeated_rows(indices.reshape(*indices.shape[:1], -1)) if indices.size else False
    ),
    "DynamicStitch": lambda node, *operands: (
        not np.array_equal(
            taken := np.unique(np.concatenate([i.ravel() for i in operands[: len(operands) // 2]])),
            np.arange(taken.size),
        )
    ),
    "LeftShift RightShift": lambda node, x, y: (y < 0).any() or (y >= 8 * x.itemsize).any(),
    "Max Min Mean ArgMax ArgMin": lambda node, x, axes: x.size == 0,
    "UnsortedSegmentMax UnsortedSegmentMin": lambda node, x, ids, count: (
        np.unique(ids[ids >= 0]).size < count
    ),
    "ClipByValue": lambda node, x, low, high: (low > high).any(),
    "Atan2": lambda node, y, x: (y == 0).any(),  # The sign of a zero decides.
    "Angle": lambda node, z: (z.imag == 0).any(),
    "Conv3D MaxPool3D AvgPool3D": _starts_too_late,
    "ResizeNearestNeighbor": _samples_a_boundary,
}
OPEN = {op: is_open for ops, is_open in _OPEN.items() for op in ops.split()}


class Watched(Execution):
    """A run on given feeds. `unsettled` says why a tensor's numbers cannot be held against an importer.

    Of the `shapeless` ones, not even the shape can.
    """

    def __init__(self, case: Case, feeds: dict[str, Elements]) -> None:
        super().__init__(case)
        self.feeds, self.unsettled, self.shapeless = feeds, dict[str, LeftOut](), set[str]()

    def feed(self, node: NodeDef) -> tf.Tensor:
        elements = self.feeds[f"{node.name}:0"]
        return kernels.eager(elements, tf.as_dtype(elements.dtype))

    def kernel(self, node: NodeDef, inputs: list[str]) -> list[tf.Tensor]:
        outputs, known = super().kernel(node, inputs), facts(node.op)
        inherited = [name for name in inputs if name in self.unsettled]
        if inherited and self._shape_depends_on(node, inherited):
            self.shapeless.update(f"{node.name}:{port}" for port in range(len(outputs)))
        elif known.kind == "shape":
            return outputs
        operands = [self.tensors[name] for name in inputs]
        reason = self.unsettled[inherited[0]] if inherited else _of_kernel(node, operands, outputs)
        for port in range(len(outputs)):
            if reason or (known.defined_outputs and port):
                self.unsettled[f"{node.name}:{port}"] = reason or "left open"
        return outputs

    def _shape_depends_on(self, node: NodeDef, tensors: list[str]) -> bool:
        operands = self.case.operands[node.name]
        return (
            facts(node.op).data_dependent
            or not operands
            or not self.shapeless.isdisjoint(tensors)
            or any(arg.is_parameter and name in tensors for arg, name in operands)
        )

    def session(self, names: set[str], unfetchable: set[str], known: Tensors) -> Tensors:
        made, nodes = super().session(names, unfetchable, known), self.within(names)
        inherited = [self.unsettled[name] for name in sorted(self.entering(names) & self.unsettled.keys())]
        is_opaque = any(map(_needs_watching, nodes)) or _has_a_race(self.case, names)
        if reason := inherited[0] if inherited else "inside control flow" if is_opaque else None:
            self.shapeless.update(made)
        for name, tensor in made.items():
            if why := reason or _of_result(tensor):
                self.unsettled[name] = why
        return made


def _of_kernel(node: NodeDef, operands: list[tf.Tensor], outputs: list[tf.Tensor]) -> LeftOut | None:
    known = facts(node.op)
    if any(not _holds_numbers(output) for output in outputs):
        return "quantised, or no numbers"
    if known.kind == "constant":
        return "NaN or overflow" if np.isnan(outputs[0]._numpy()).any() else None
    if RANDOM.search(node.op):
        return "random"
    if node.op in OPEN and OPEN[node.op](node, *(operand._numpy() for operand in operands)):
        return "left open"
    if _wraps_around(node, operands, outputs):
        return "NaN or overflow"
    return next(filter(None, map(_of_result, outputs[: 1 if known.defined_outputs else None])), None)


def _holds_numbers(tensor: tf.Tensor) -> bool:
    return tensor._datatype_enum() in NUMERIC


def _of_result(tensor: tf.Tensor) -> LeftOut | None:
    if not _holds_numbers(tensor):
        return "quantised, or no numbers"
    elements = tensor._numpy()
    if elements.dtype.kind in "biu":
        is_in_range = np.abs(elements, dtype=float).max(initial=0) <= LARGEST_INTEGER
    else:
        largest = LARGEST_FLOAT16 if elements.dtype == np.float16 else LARGEST_FLOAT
        is_in_range = float(np.abs(elements).max(initial=0)) <= largest
    return None if is_in_range else "NaN or overflow"


def _wraps_around(node: NodeDef, operands: Sequence[tf.Tensor], outputs: Sequence[tf.Tensor]) -> bool:
    """Whether an integer result is not the one that real numbers give."""
    known = facts(node.op)
    if not outputs or not outputs[0].dtype.is_integer or (known.rounding == "none" and not known.jumps):
        return False
    if (
        known.rounding == "once"
        and outputs[0].dtype in (tf.int32, tf.int64)
        and all(map(_is_small, operands))
    ):
        return False
    real: Any = None
    if known.converts:
        real = operands[0]._numpy().real.astype(float)
    elif graphdef.attr(node, "T") == outputs[0].dtype.name:
        real = (wider := kernels.run_in(tf.float64, node, operands)) and wider[0]._numpy()
    if real is None:
        return bool(outputs[0].dtype.size < 4)
    ours = outputs[0]._numpy()
    is_unsigned_of_negative = ours.dtype.kind == "u" and (real < 0).any()
    return real.shape != ours.shape or is_unsigned_of_negative or not (np.abs(real - ours) < 1).all()


def _is_small(tensor: tf.Tensor) -> bool:
    return bool(np.abs(tensor._numpy(), dtype=float).max(initial=0) < 2**14)


def _needs_watching(node: NodeDef) -> bool:
    """Inside a function, a branch or a loop, where nobody sees what an op is given."""
    known = facts(node.op)
    if node.op in OPEN or RANDOM.search(node.op) or known.defined_outputs:
        return True
    if regions.is_stateful(node.op) or (known.rounding == "none" and not known.jumps):
        return False
    dtypes = {graphdef.DTYPE_NAMES.get(value.type, "") for value in node.attr.values() if value.type}
    operand = graphdef.attr(node, "SrcT") or graphdef.attr(node, "T") or "float32"
    if not dtypes <= WIDE_DTYPES:
        return True
    if operand.startswith("float"):
        return known.jumps or bool(known.domains)
    return known.rounding != "none" and node.op not in ("Add", "AddV2", "Sub", "FloorDiv", "FloorMod")


def _has_a_race(case: Case, names: set[str]) -> bool:
    """A Merge passes on whichever input comes first. Only a branch or a loop makes that certain."""
    nodes = case.graph_def.node
    merges = [case.nodes[name] for name in names if facts(case.nodes[name].op).flow == "merge"]
    steering = {node.name for node in nodes if facts(node.op).flow in ("switch", "enter")}
    steered = graphdef.descendants(nodes, steering) if merges else set()
    return any(not steered.issuperset(map(graphdef.producer, graphdef.data_inputs(m))) for m in merges)
