"""The results that TensorFlow gives but does not promise, so that another importer may give others."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from fractions import Fraction
from functools import reduce
from typing import Any

import numpy as np
import tensorflow as tf

from shapesmith.properties.graph import graphdef, registry, samples
from shapesmith.properties.graph.array import NUMPY_DTYPES, Elements
from shapesmith.properties.graph.case import Case
from shapesmith.properties.graph.graphdef import NodeDef
from shapesmith.properties.graph.ops import facts
from shapesmith.properties.oracle import extrema, kernels, random_ops, regions, special_values
from shapesmith.properties.oracle.execution import Execution, Tensors
from shapesmith.properties.oracle.internals import dtype_number_of, eager, elements_of, size_of
from shapesmith.properties.oracle.truth import LeftOut

NUMERIC = {graphdef.DTYPE_NUMBERS[name] for name in (*NUMPY_DTYPES, "bfloat16")}
# An importer may build these from a maximum and a minimum, which need not pass a NaN on.
BUILT_OF_MAXIMA = ("LeakyRelu", "Elu", "Selu")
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


def _is_of_no_real_signal(node: NodeDef, spectrum: Elements, lengths: Elements) -> bool:
    """Only the spectrum of a real signal has one inverse."""
    again = np.fft.rfft2(np.fft.irfft2(spectrum, lengths.tolist(), (-2, -1))) if spectrum.size else spectrum
    return again.shape != spectrum.shape or not np.allclose(again, spectrum, 1e-4, 1e-4)


def _gives_subnormals(node: NodeDef, x: Elements) -> bool:
    """A processor may take those for 0."""
    if (dtype := graphdef.attr(node, "type")) not in NUMPY_DTYPES or np.dtype(dtype).kind not in "fc":
        return False
    sizes = np.abs(np.frombuffer(x.tobytes(), dtype))
    return bool(((sizes > 0) & (sizes < np.finfo("float16" if dtype == "float16" else "float32").tiny)).any())


# Given a node and its operands: whether the documentation leaves its result open.
_OPEN: dict[str, Callable[..., object]] = {
    "Svd Qr Lu Eig SelfAdjointEigV2 IRFFT3D ParallelDynamicStitch Empty": _always,
    "IRFFT2D": _is_of_no_real_signal,
    "Bitcast": _gives_subnormals,
    "SegmentMean ImageProjectiveTransformV3": lambda node, x, *_: x.dtype.kind in "iu",  # Rounded, or cut?
    "TopKV2": lambda node, x, k: k > 1 and not registry.setting(node, "sorted"),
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
    "ClipByValue": lambda node, x, low, high: (low > high).any(),
    "Atan2": lambda node, y, x: ((y == 0) & (x <= 0)).any(),  # The sign of a zero decides.
    "Angle": lambda node, z: ((z.imag == 0) & (z.real <= 0)).any(),
    # The kernel leaves most outputs of the steps that it does not take uninitialised.
    "BlockLSTM BlockLSTMV2": lambda node, steps, x, *_: steps < len(x),
    "Conv3D MaxPool3D AvgPool3D": _starts_too_late,
    "ResizeNearestNeighbor": _samples_a_boundary,
}
OPEN = {op: is_open for ops, is_open in _OPEN.items() for op in ops.split()}


class Watched(Execution):
    """A run on given feeds. `unsettled` says why a tensor's numbers cannot be held against an importer.

    Of the `shapeless` ones, not even the shape can. `promises` are those of the random ones.
    """

    def __init__(self, case: Case, feeds: dict[str, Elements]) -> None:
        super().__init__(case)
        self.feeds, self.unsettled, self.shapeless = feeds, dict[str, LeftOut](), set[str]()
        self.promises: dict[str, random_ops.Promise] = {}
        # The settled tensors that hold special numbers, and those of them that a model has as constants.
        self._special, self._constant = set[str](), set[str]()
        # The feeds of extreme numbers. Only what a graph of one op makes of those is settled.
        self.extreme = set[str]()
        # The nodes in some of whose elements the kernel contradicts its documentation.
        self.partly_open = set[str]()

    def feed(self, node: NodeDef) -> tf.Tensor:
        elements = self.feeds[name := f"{node.name}:0"]
        if len(self.case.ops) == 1 and elements.dtype == np.float32 and samples.is_extreme(elements):
            self.extreme.add(name)
        elif special_values.special(elements).any():
            self._special.add(name)
            if (feed := self.case.feeds.get(node.name)) and feed.values is not None:
                self._constant.add(name)
        return eager(elements, tf.as_dtype(elements.dtype))

    def kernel(self, node: NodeDef, inputs: list[str]) -> list[tf.Tensor]:
        outputs = super().kernel(node, inputs)
        made = {f"{node.name}:{port}": output for port, output in enumerate(outputs)}
        operands = [self.tensors[name] for name in inputs]
        if outputs and extrema.as_documented(node, operands, outputs[0]) is not None:
            self.partly_open.add(node.name)
        inherited = [name for name in inputs if name in self.unsettled]
        if inherited and self._shape_depends_on(node, inherited):
            self.shapeless.update(made)
        elif facts(node.op).kind == "shape":
            return outputs
        reason = self.unsettled[inherited[0]] if inherited else self._of_kernel(node, inputs, outputs)
        for port, (name, output) in enumerate(made.items()):
            if why := reason or _of_port(node, port) or self._of_result(node, inputs, name, output):
                self.unsettled[name] = why
        return outputs

    def _of_kernel(self, node: NodeDef, inputs: list[str], outputs: list[tf.Tensor]) -> LeftOut | None:
        operands, takes = [self.tensors[name] for name in inputs], facts(node.op).takes
        if self._passes_nan_on(node, inputs, outputs):
            return None
        for name in self._special.intersection(inputs) if takes != "nan" else ():
            # A constant may be infinite for any op, as a threshold that is not meant to apply.
            if np.isnan(elements_of(self.tensors[name])).any() or (
                takes == "finite" and name not in self._constant
            ):
                return "NaN or overflow"
        if random_ops.RANDOM.search(node.op):
            arrays = [elements_of(operand) for operand in operands]
            if promise := random_ops.promise(node, arrays, size_of(outputs[0])):
                self.promises[f"{node.name}:0"] = promise
            return "random"
        if node.op in OPEN and OPEN[node.op](node, *(elements_of(operand) for operand in operands)):
            return "left open"
        if self.extreme.intersection(inputs) and _is_inexact_itself(node, operands, outputs):
            return "NaN or overflow"
        return "NaN or overflow" if _wraps_around(node, operands, outputs) else None

    def _of_result(self, node: NodeDef, inputs: list[str], name: str, result: tf.Tensor) -> LeftOut | None:
        is_constant = facts(node.op).kind == "constant"
        if not _holds_numbers(result):
            is_passed_on = result.dtype == tf.string and facts(node.op).rounding == "none"
            return (
                None
                if is_constant or is_passed_on or result.dtype.is_quantized
                else "quantised, or no numbers"
            )
        if not special_values.special(elements := np.asarray(elements_of(result))).any():
            return None
        if self._passes_nan_on(node, inputs, [result]):
            return None
        if self.extreme.intersection(inputs) and elements.dtype.kind == "f":
            return None if np.isfinite(elements).all() else "NaN or overflow"
        operands = [np.asarray(elements_of(self.tensors[operand])) for operand in inputs]
        if not special_values.is_settled(node.op, elements, operands) and not is_constant:
            return "NaN or overflow"
        self._special.add(name)
        if is_constant or self._constant.issuperset(inputs):
            self._constant.add(name)
        return None

    def _passes_nan_on(self, node: NodeDef, inputs: list[str], outputs: list[tf.Tensor]) -> bool:
        """Whether it is the graph's only op, computes with its operands, and has a NaN just where they do."""
        known = facts(node.op)
        if (
            len(self.case.ops) > 1
            or known.rounding == "none"
            or known.jumps
            or self._special.isdisjoint(inputs)
        ):
            return False
        if node.op in BUILT_OF_MAXIMA:
            return False
        result, operands = elements_of(outputs[0]), [elements_of(self.tensors[name]) for name in inputs]
        if any(one.dtype != np.float32 or np.isinf(one).any() for one in (result, *operands)):
            return False
        with suppress(ValueError):  # The operands of an op that is not elementwise need not broadcast.
            return np.array_equal(np.isnan(result), reduce(np.logical_or, map(np.isnan, operands)))
        return False

    def _shape_depends_on(self, node: NodeDef, tensors: list[str]) -> bool:
        operands = self.case.operands[node.name]
        return (
            facts(node.op).data_dependent
            or not operands
            or not self.shapeless.isdisjoint(tensors)
            or any(arg.is_parameter and name in tensors for arg, name in operands)
        )

    def session(self, names: set[str], unfetchable: set[str], known: Tensors) -> Tensors:
        made = super().session(names, unfetchable, known)
        if reason := self._of_session(names, made):
            self.shapeless.update(made)
        for name, tensor in made.items():
            if why := reason or _of_unwatched(self.case.nodes[graphdef.producer(name)], tensor):
                self.unsettled[name] = why
                self.shapeless.update([name] * (why == "left open"))
        return made

    def _of_session(self, names: set[str], made: Tensors) -> LeftOut | None:
        entering, nodes = self.entering(names), self.within(names)
        if inherited := sorted(entering & self.unsettled.keys()):
            return self.unsettled[inherited[0]]
        if entering & self._special - self._constant:
            return "NaN or overflow"
        seen = {graphdef.producer(name) for name in made}
        hides_a_shape = any(node.op == "TensorListElementShape" and node.name not in seen for node in nodes)
        is_opaque = hides_a_shape or any(map(_needs_watching, nodes)) or _has_a_race(self.case, names)
        return "inside control flow" if is_opaque else None


def _of_port(node: NodeDef, port: int) -> LeftOut | None:
    """Of a batch norm's statistics, only the mean in training is documented. The variance has two forms."""
    is_mean = port == 1 and registry.setting(node, "is_training")
    return "left open" if facts(node.op).defined_outputs and port and not is_mean else None


def _holds_numbers(tensor: tf.Tensor) -> bool:
    return dtype_number_of(tensor) in NUMERIC


def _of_unwatched(node: NodeDef, result: tf.Tensor) -> LeftOut | None:
    if not _holds_numbers(result):
        return "quantised, or no numbers"
    if node.op == "TensorListElementShape" and (elements_of(result) < 0).any():  # An importer may know more.
        return "left open"
    return "NaN or overflow" if special_values.special(np.asarray(elements_of(result))).any() else None


def _wraps_around(node: NodeDef, operands: Sequence[tf.Tensor], outputs: Sequence[tf.Tensor]) -> bool:
    """Whether an integer result is not the one that real numbers give."""
    known = facts(node.op)
    if not outputs or not outputs[0].dtype.is_integer or (known.rounding == "none" and not known.converts):
        return False
    if (
        known.rounding == "once"
        and outputs[0].dtype in (tf.int32, tf.int64)
        and all(map(_is_small, operands))
    ):
        return False
    if (
        node.op == "Mean"
        and np.abs(elements_of(operands[0]), dtype=float).sum() > special_values.LARGEST_INTEGER
    ):
        return True  # An importer may add the terms up in 32 bits.
    real: Any = None
    if known.converts:
        real = elements_of(operands[0]).real.astype(float)
    elif graphdef.attr(node, "T") == outputs[0].dtype.name:
        real = (wider := kernels.run_in(tf.float64, node, operands)) and elements_of(wider[0])
    if real is None:
        return bool(outputs[0].dtype.size < 4)
    ours = elements_of(outputs[0])
    is_unsigned_of_negative = ours.dtype.kind == "u" and (real < 0).any()
    return real.shape != ours.shape or is_unsigned_of_negative or not (np.abs(real - ours) < 1).all()


def _is_inexact_itself(node: NodeDef, operands: Sequence[tf.Tensor], outputs: Sequence[tf.Tensor]) -> bool:
    """Whether the kernel's own terms overflow or vanish, so that a more careful importer differs from it."""
    if graphdef.attr(node, "T") != "float32" or outputs[0].dtype != tf.float32:
        return False
    if not (wider := kernels.run_in(tf.float64, node, operands)):
        return False
    exact = elements_of(wider[0])
    allowed = 2**-10 * np.abs(exact).max(initial=0) + np.finfo(np.float32).tiny
    return not (np.abs(elements_of(outputs[0]) - exact) <= allowed).all()


def _is_small(tensor: tf.Tensor) -> bool:
    return bool(np.abs(elements_of(tensor), dtype=float).max(initial=0) < 2**14)


def _needs_watching(node: NodeDef) -> bool:
    """Inside a function, a branch or a loop, where nobody sees what an op is given."""
    known = facts(node.op)
    if node.op in OPEN or random_ops.RANDOM.search(node.op) or known.defined_outputs:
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
