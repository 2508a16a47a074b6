"""Finds the results that TensorFlow computes but does not specify, so that an importer may give others."""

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
# An importer may build these ops from a maximum and a minimum, which need not pass a NaN on.
BUILT_OF_MAXIMA = ("LeakyRelu", "Elu", "Selu")
WIDE_DTYPES = {"bool", "int32", "int64", "float32", "float64", "variant", "resource"}


def _always(node: NodeDef, *operands: Elements) -> bool:
    return True


def _leaves_gaps(node: NodeDef, *operands: Elements) -> bool:
    """True if the indices of a DynamicStitch do not cover every row of its result."""
    taken = np.unique(np.concatenate([indices.ravel() for indices in operands[: len(operands) // 2]]))
    return not np.array_equal(taken, np.arange(taken.size))


def _has_repeated_rows(indices: Elements) -> bool:
    rows = indices.reshape(-1, indices.shape[-1]) if indices.size else indices
    return len(np.unique(rows, axis=0)) < len(rows)


def _samples_a_boundary(node: NodeDef, image: Elements, size: Elements) -> bool:
    """True if a resize samples exactly between two pixels, so that rounding decides which is the nearest."""
    corners, centres = (registry.setting(node, name) for name in ("align_corners", "half_pixel_centers"))
    for old, new in zip(image.shape[1:3], size.tolist(), strict=True):
        scale = Fraction(old - 1, new - 1) if corners and new > 1 else Fraction(old, new)
        places = ((i + Fraction(centres, 2)) * scale + Fraction(corners, 2) for i in range(new))
        if scale.denominator.bit_count() > 1 and any(place and place.denominator == 1 for place in places):
            return True
    return False


def _starts_too_late(node: NodeDef, image: Elements, *kernel: Elements) -> bool:
    """True if a 3D convolution or pool with SAME padding leaves two or more elements of an axis uncovered.

    The CPU's kernels then depart from TensorFlow's own formula for where the windows start. `kernel` holds
    the filter of a convolution, and is empty for a pool.
    """
    spatial = slice(2, 5) if registry.setting(node, "data_format") == "NCDHW" else slice(1, 4)
    windows = kernel[0].shape[:3] if kernel else registry.setting(node, "ksize")[spatial]
    axes = zip(image.shape[spatial], windows, registry.setting(node, "strides")[spatial], strict=True)
    is_same = registry.setting(node, "padding") == "SAME"
    return is_same and any((size - 1) % stride + 1 - window > 1 for size, window, stride in axes)


def _is_invalid_spectrum(node: NodeDef, spectrum: Elements, lengths: Elements) -> bool:
    """True if the spectrum is not that of a real signal. Only such a spectrum has a unique inverse."""
    again = np.fft.rfft2(np.fft.irfft2(spectrum, lengths.tolist(), (-2, -1))) if spectrum.size else spectrum
    return again.shape != spectrum.shape or not np.allclose(again, spectrum, 1e-4, 1e-4)


def _gives_subnormals(node: NodeDef, x: Elements) -> bool:
    """True if a Bitcast gives subnormal floats, which a processor may flush to 0."""
    if (dtype := graphdef.attr(node, "type")) not in NUMPY_DTYPES or np.dtype(dtype).kind not in "fc":
        return False
    sizes = np.abs(np.frombuffer(x.tobytes(), dtype))
    return bool(((sizes > 0) & (sizes < np.finfo("float16" if dtype == "float16" else "float32").tiny)).any())


# For each op, a function of a node and its operands that is true if the result is unspecified.
_UNSPECIFIED: dict[str, Callable[..., object]] = {
    "Svd Qr Lu Eig SelfAdjointEigV2 IRFFT3D ParallelDynamicStitch Empty": _always,
    "IRFFT2D": _is_invalid_spectrum,
    "Bitcast": _gives_subnormals,
    # An integer result may be rounded or truncated.
    "SegmentMean ImageProjectiveTransformV3": lambda node, x, *_: x.dtype.kind in "iu",
    "TopKV2": lambda node, x, k: k > 1 and not registry.setting(node, "sorted"),
    "SparseToDense": lambda node, indices, *_: (
        _has_repeated_rows(indices.reshape(*indices.shape[:1], -1)) if indices.size else False
    ),
    "DynamicStitch": _leaves_gaps,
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
UNSPECIFIED = {op: is_unspecified for ops, is_unspecified in _UNSPECIFIED.items() for op in ops.split()}


class WatchedExecution(Execution):
    """An execution on given feeds that records which tensors are unspecified.

    - `unspecified` maps a tensor to the reason why its numbers cannot be held against an importer.
    - `unspecified_shapes` names the tensors of which not even the shape can.
    - `guarantees` holds what the random ops guarantee of their results.
    """

    def __init__(self, case: Case, feeds: dict[str, Elements]) -> None:
        super().__init__(case)
        self.feeds, self.unspecified, self.unspecified_shapes = feeds, dict[str, LeftOut](), set[str]()
        self.guarantees: dict[str, random_ops.Guarantee] = {}
        # The specified tensors that hold special numbers, and the subset that a model has as constants.
        self._special, self._constant = set[str](), set[str]()
        # The feeds of very large or very small numbers. Their results are specified only in a one-op graph.
        self.extreme = set[str]()
        # The nodes whose kernel contradicts its documentation in some elements of the result.
        self.partly_unspecified = set[str]()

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
            self.partly_unspecified.add(node.name)
        inherited = [name for name in inputs if name in self.unspecified]
        if inherited and self._shape_depends_on(node, inherited):
            self.unspecified_shapes.update(made)
        elif facts(node.op).kind == "shape":
            return outputs
        reason = self.unspecified[inherited[0]] if inherited else self._kernel_reason(node, inputs, outputs)
        for port, (name, output) in enumerate(made.items()):
            if why := reason or _port_reason(node, port) or self._result_reason(node, inputs, name, output):
                self.unspecified[name] = why
        return outputs

    def _kernel_reason(self, node: NodeDef, inputs: list[str], outputs: list[tf.Tensor]) -> LeftOut | None:
        """Return why all outputs of the node are unspecified on these operands, or None if they are not."""
        operands = [self.tensors[name] for name in inputs]
        if self._passes_nan_on(node, inputs, outputs):
            return None
        if self._has_unspecified_specials(node, inputs):
            return "NaN or overflow"
        if random_ops.RANDOM.search(node.op):
            arrays = [elements_of(operand) for operand in operands]
            if guarantee := random_ops.guarantee(node, arrays, size_of(outputs[0])):
                self.guarantees[f"{node.name}:0"] = guarantee
            return "random"
        if node.op in UNSPECIFIED and UNSPECIFIED[node.op](node, *map(elements_of, operands)):
            return "left open"
        if self.extreme.intersection(inputs) and _differs_from_float64(node, operands, outputs):
            return "NaN or overflow"
        return "NaN or overflow" if _wraps_around(node, operands, outputs) else None

    def _has_unspecified_specials(self, node: NodeDef, inputs: list[str]) -> bool:
        """True if an input holds a NaN, infinite or huge number for which the op's result is unspecified."""
        takes = facts(node.op).takes
        if takes == "nan":
            return False
        for name in self._special.intersection(inputs):
            if np.isnan(elements_of(self.tensors[name])).any():
                return True
            # A constant may be infinite for any op, as a threshold that is not meant to apply.
            if takes == "finite" and name not in self._constant:
                return True
        return False

    def _result_reason(
        self, node: NodeDef, inputs: list[str], name: str, result: tf.Tensor
    ) -> LeftOut | None:
        """Return why the node's output `name` cannot be compared with an importer's, or None if it can.

        One reason is a dtype such as variant or resource. The other is an element that is NaN, infinite or
        close to overflow, unless the node is a constant, passes on a NaN, or has a result that
        `special_values.is_specified` accepts. An output with such accepted elements is remembered for the
        nodes that take it.
        """
        is_constant = facts(node.op).kind == "constant"
        if not _holds_numbers(result):
            is_passed_on = result.dtype == tf.string and facts(node.op).rounding == "none"
            if is_constant or is_passed_on or result.dtype.is_quantized:
                return None
            return "quantised, or no numbers"
        if not special_values.special(elements := np.asarray(elements_of(result))).any():
            return None
        if self._passes_nan_on(node, inputs, [result]):
            return None
        if self.extreme.intersection(inputs) and elements.dtype.kind == "f":
            return None if np.isfinite(elements).all() else "NaN or overflow"
        operands = [np.asarray(elements_of(self.tensors[operand])) for operand in inputs]
        if not special_values.is_specified(node.op, elements, operands) and not is_constant:
            return "NaN or overflow"
        self._special.add(name)
        if is_constant or self._constant.issuperset(inputs):
            self._constant.add(name)
        return None

    def _passes_nan_on(self, node: NodeDef, inputs: list[str], outputs: list[tf.Tensor]) -> bool:
        """True if the node is the graph's only op, does arithmetic, and passes its operands' NaNs on.

        Its result must have NaN exactly where an operand does, and all must be float32 without infinities.
        """
        op_facts = facts(node.op)
        if (
            len(self.case.ops) > 1
            or op_facts.rounding == "none"
            or op_facts.jumps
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
        """True if the node's output shapes may change with the numbers or shapes of the given inputs."""
        operands = self.case.operands[node.name]
        return (
            facts(node.op).data_dependent
            or not operands
            or not self.unspecified_shapes.isdisjoint(tensors)
            or any(arg.is_parameter and name in tensors for arg, name in operands)
        )

    def session(self, names: set[str], unfetchable: set[str], known: Tensors) -> Tensors:
        made = super().session(names, unfetchable, known)
        if reason := self._session_reason(names, made):
            self.unspecified_shapes.update(made)
        for name, tensor in made.items():
            if why := reason or _session_result_reason(self.case.nodes[graphdef.producer(name)], tensor):
                self.unspecified[name] = why
                if why == "left open":
                    self.unspecified_shapes.add(name)
        return made

    def _session_reason(self, names: set[str], made: Tensors) -> LeftOut | None:
        """Return why the results of nodes that ran together in a Session are all unspecified, or else None.

        `names` are those nodes, such as the nodes of a loop, and `made` holds the tensors fetched from them.
        """
        entering, nodes = self.external_inputs(names), self.nodes_within(names)
        if inherited := sorted(entering & self.unspecified.keys()):
            return self.unspecified[inherited[0]]
        if entering & self._special - self._constant:
            return "NaN or overflow"
        seen = {graphdef.producer(name) for name in made}
        hides_a_shape = any(node.op == "TensorListElementShape" and node.name not in seen for node in nodes)
        is_opaque = hides_a_shape or any(map(_needs_watching, nodes)) or _has_a_race(self.case, names)
        return "inside control flow" if is_opaque else None


def _port_reason(node: NodeDef, port: int) -> LeftOut | None:
    """Return "left open" if this output is an undocumented statistic of a batch norm, and otherwise None.

    Only the mean in training is documented. The variance has two forms.
    """
    is_mean = port == 1 and registry.setting(node, "is_training")
    return "left open" if facts(node.op).defined_outputs and port and not is_mean else None


def _holds_numbers(tensor: tf.Tensor) -> bool:
    return dtype_number_of(tensor) in NUMERIC


def _session_result_reason(node: NodeDef, result: tf.Tensor) -> LeftOut | None:
    """Return why the `result` of a node that ran in a Session, not eagerly, is unspecified, or else None."""
    if not _holds_numbers(result):
        return "quantised, or no numbers"
    if node.op == "TensorListElementShape" and (elements_of(result) < 0).any():  # An importer may know more.
        return "left open"
    return "NaN or overflow" if special_values.special(np.asarray(elements_of(result))).any() else None


def _wraps_around(node: NodeDef, operands: Sequence[tf.Tensor], outputs: Sequence[tf.Tensor]) -> bool:
    """True if an integer result overflowed or may have: it is not what arithmetic on real numbers gives."""
    op_facts = facts(node.op)
    if (
        not outputs
        or not outputs[0].dtype.is_integer
        or (op_facts.rounding == "none" and not op_facts.converts)
    ):
        return False
    if (
        op_facts.rounding == "once"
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
    if op_facts.converts:
        real = elements_of(operands[0]).real.astype(float)
    elif graphdef.attr(node, "T") == outputs[0].dtype.name:
        wider = kernels.run_in(tf.float64, node, operands)
        real = wider and elements_of(wider[0])
    if real is None:
        return bool(outputs[0].dtype.size < 4)
    result = elements_of(outputs[0])
    is_unsigned_of_negative = result.dtype.kind == "u" and (real < 0).any()
    return real.shape != result.shape or is_unsigned_of_negative or not (np.abs(real - result) < 1).all()


def _differs_from_float64(node: NodeDef, operands: Sequence[tf.Tensor], outputs: Sequence[tf.Tensor]) -> bool:
    """True if a float32 result is far from the result that the same op gives in float64.

    The kernel's own terms have then overflowed or underflowed, and a more careful importer differs from it.
    """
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
    """True if the node's operands must be seen to tell whether its result is specified.

    Inside a function, a branch or a loop, they cannot be seen.
    """
    op_facts = facts(node.op)
    if node.op in UNSPECIFIED or random_ops.RANDOM.search(node.op) or op_facts.defined_outputs:
        return True
    if regions.is_stateful(node.op) or (op_facts.rounding == "none" and not op_facts.jumps):
        return False
    dtypes = {graphdef.DTYPE_NAMES.get(value.type, "") for value in node.attr.values() if value.type}
    operand = graphdef.attr(node, "SrcT") or graphdef.attr(node, "T") or "float32"
    if not dtypes <= WIDE_DTYPES:
        return True
    if operand.startswith("float"):
        return op_facts.jumps or bool(op_facts.domains)
    return op_facts.rounding != "none" and node.op not in ("Add", "AddV2", "Sub", "FloorDiv", "FloorMod")


def _has_a_race(case: Case, names: set[str]) -> bool:
    """True if one of the named nodes is a Merge with an input that no Switch or Enter controls.

    A Merge passes on whichever input comes first, and only a branch or a loop makes that certain.
    """
    nodes = case.graph_def.node
    merges = [case.nodes[name] for name in names if facts(case.nodes[name].op).flow == "merge"]
    branching = {node.name for node in nodes if facts(node.op).flow in ("switch", "enter")}
    controlled = graphdef.descendants(nodes, branching) if merges else set()
    return any(not controlled.issuperset(map(graphdef.producer, graphdef.data_inputs(m))) for m in merges)
