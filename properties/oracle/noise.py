"""Executes a graph as another correct importer might: every inexact op gets noise that imitates rounding.

Operands are perturbed as well as results, which exposes cancellation inside an op. The noise is far larger
than real rounding, so it flips any threshold or tie that rounding could flip. The execution without noise is
called "clean".
"""

from collections.abc import Callable
from math import prod
from typing import Any

import numpy as np
import tensorflow as tf

from shapesmith.properties.graph import graphdef, registry
from shapesmith.properties.graph.array import Elements
from shapesmith.properties.graph.graphdef import NodeDef
from shapesmith.properties.graph.ops import Rounding, facts
from shapesmith.properties.oracle import extrema, kernels, regions, special_values
from shapesmith.properties.oracle.execution import Execution, Tensors
from shapesmith.properties.oracle.internals import dtype_number_of, eager, elements_of, shape_of
from shapesmith.properties.oracle.noise_draws import Draws
from shapesmith.properties.oracle.unspecified_results import WatchedExecution

# The relative size of the noise for each kind of rounding. Fast convolutions and fast approximations of
# functions are off by thousands of units in the last place.
NOISE: dict[Rounding, float] = {"none": 0, "once": 2**-17, "curve": 2**-13, "sums": 2**-12, "table": 2**-9}
# Winograd's convolution works out up to 8 by 8 pixels from the same large terms, which then cancel.
TILE_NOISE = 2**-11
# The noise for the dtypes that are narrower than float32: two units in the last place.
NARROW_NOISE = {"float16": 2**-9, "bfloat16": 2**-6}
# A float16 below this may be flushed to 0.
SMALLEST_HALF = 2**-14
LARGEST_FLOAT32 = 3e38
# Two units in the last place of a float32.
LAST_PLACES = 2**-22
FLOAT_OR_COMPLEX = {
    number for number, name in graphdef.DTYPE_NAMES.items() if "float" in name or "complex" in name
}
QUANTIZED = {dtype.as_datatype_enum for dtype in tf.dtypes.QUANTIZED_DTYPES}


class NoisyExecution(Execution):
    """An execution that repeats the `clean` one with rounding noise.

    `sample` numbers the executions, and seeds the noise. Samples 2n and 2n + 1 have opposite noise, so that
    one of them crosses any nearby threshold. `is_half` imitates an importer that computes in float16. A
    `scale` below 1 brings all noise nearer to real rounding.
    """

    def __init__(self, clean: WatchedExecution, sample: int, is_half: bool = False, scale: float = 1) -> None:
        super().__init__(clean.case)
        self._clean, self._unspecified = clean.tensors, clean.unspecified
        self._is_half, self._sample = is_half, sample
        self._has_extreme_feeds = bool(clean.extreme)
        self._draws, self._signed_scale = Draws(sample // 2), scale * (-1) ** sample

    def unbounded_nodes(self) -> set[str]:
        """Return the names of the nodes whose rounding error a few noisy executions cannot bound.

        These are the nodes whose rounding the noise does not imitate, and all that follows such a node, a
        fake quantisation, or a discontinuous op whose result has jumped. A few executions show how far one
        element can jump, but not what each combination of jumps leads to. Call this after `run`.
        """
        nodes = self.case.nodes
        discontinuous = {name for name, node in nodes.items() if self.is_discontinuous(node)}
        jumped = {
            name
            for name, tensor in self._clean.items()
            if (node := nodes[graphdef.producer(name)]).name in discontinuous
            and name not in self._unspecified
            if not (facts(node.op).converts and _is_float_or_complex(tensor))
            if facts(node.op).quantises or self._has_jumped(name)
        }
        starts = self.unmodelled_nodes()
        if jumped:
            starts |= {
                name for name, node in nodes.items() if jumped.intersection(graphdef.data_inputs(node))
            }
        return graphdef.descendants(nodes.values(), starts) if starts else set()

    def is_discontinuous(self, node: NodeDef) -> bool:
        """True if a slight change of an operand may make the node's result jump, as with Floor."""
        return facts(node.op).jumps

    def unmodelled_nodes(self) -> set[str]:
        """Return the names of the nodes whose rounding this noise does not imitate: none in this class."""
        return set()

    def _has_jumped(self, name: str) -> bool:
        """True if the tensor differs from its noise-free value by more than rounding alone explains."""
        noisy, clean = self.tensors[name], self._clean[name]
        if shape_of(noisy) != shape_of(clean):
            return True
        noisy_values, clean_values = elements_of(noisy), elements_of(clean)
        if not _is_float_or_complex(clean):
            return bool((noisy_values != clean_values).any())
        share = NARROW_NOISE["float16"] if self._is_half or clean.dtype.size < 4 else NOISE["sums"]
        allowed = 8 * share * (abs(clean_values) + _typical_magnitude(clean))
        return bool((abs(noisy_values - clean_values) > allowed).any())

    def feed(self, node: NodeDef) -> tf.Tensor:
        return self._with_storage_noise(self._clean[f"{node.name}:0"])

    def kernel(self, node: NodeDef, inputs: list[str]) -> list[tf.Tensor]:
        op_facts = facts(node.op)
        operands = [self.tensors[name] for name in inputs]
        clean = self._clean_outputs(node)
        if op_facts.kind == "constant":
            return [self._with_storage_noise(clean[0])]
        if op_facts.has_unspecified_ties:
            return self._with_ties_broken(node, operands, clean)
        if op_facts.rounding != "none" and any(map(_is_quantized, operands + clean)):
            perturbed = [self._perturbed_quantized(operand) for operand in operands]
            result, *ranges = map(self._perturbed_quantized, self.run_kernel(node, perturbed))
            # A dequantised number is a difference, and only as exact as the ends of its range.
            ends = [
                float(np.abs(elements_of(operand)).max(initial=0))
                for operand in operands
                if _is_float_or_complex(operand)
            ]
            return [self._perturbed(result, "sums", max([0, *ends]) * LAST_PLACES / NOISE["sums"]), *ranges]
        if op_facts.rounding != "none" and any(map(_is_float_or_complex, operands + clean)):
            return self._run_with_noise(node, operands, clean)
        is_unperturbed = all(self.tensors[name] is self._clean[name] for name in inputs)
        outputs = clean if is_unperturbed else self.run_kernel(node, operands)
        if op_facts.converts:
            return [self._with_storage_noise(outputs[0], operands[0])]
        # The documented result is right too. Using it as noise leaves just the elements that it changes
        # without a tolerance, here and in later nodes.
        if outputs and (other := extrema.as_documented(node, operands, outputs[0])) is not None:
            return [other]
        if node.op in ("Equal", "NotEqual") and not is_unperturbed and outputs[0].shape == clean[0].shape:
            return [self._flipped_where_close(inputs, outputs[0], clean[0])]
        return outputs

    def session(self, names: set[str], unfetchable: set[str], known: Tensors) -> Tensors:
        ops = {node.op for node in self.nodes_within(names)}
        is_exact = all(
            facts(op).rounding == "none" or (regions.is_stateful(op) and facts(op).rounding != "once")
            for op in ops
        )
        entering = {name: known[name] for name in sorted(self.external_inputs(names))}
        if is_exact and not self._is_half and all(known[name] is self._clean[name] for name in entering):
            return {
                name: self._with_storage_noise(t)
                for name, t in self._clean.items()
                if graphdef.producer(name) in names
            }
        floor = max(
            [1, *(_typical_magnitude(tensor) for tensor in entering.values() if _is_float_or_complex(tensor))]
        )
        perturbed = {name: self._perturbed(tensor, "sums") for name, tensor in entering.items()}
        made = super().session(names, unfetchable, known | perturbed)
        return {name: self._perturbed(tensor, "sums", floor) for name, tensor in made.items()}

    def _clean_outputs(self, node: NodeDef) -> list[tf.Tensor]:
        outputs: list[tf.Tensor] = []
        while (tensor := self._clean.get(f"{node.name}:{len(outputs)}")) is not None:
            outputs.append(tensor)
        return outputs

    def _run_with_noise(
        self, node: NodeDef, operands: list[tf.Tensor], clean: list[tf.Tensor]
    ) -> list[tf.Tensor]:
        """Execute an op that rounds on operands with added noise, and return its outputs with noise too.

        `clean` holds the node's outputs in the execution without noise.
        """
        rounding = facts(node.op).rounding
        perturbed = [self._perturbed(operand, rounding) for operand in operands]
        if node.op == "Pow":  # A negative number has only whole powers.
            perturbed[1] = operands[1]
        if node.op == "Softmax":
            perturbed[0] = _with_constant_rows_kept(operands[0], perturbed[0])
        run: Callable[[NodeDef, list[tf.Tensor]], list[tf.Tensor]] = self.run_kernel
        if facts(node.op).jumps:
            node, run = self._with_perturbed_attrs(node), kernels.run
        # In a narrow dtype, TensorFlow's own sums may be further off than the importer's.
        is_narrow = graphdef.attr(node, "T") in NARROW_NOISE
        outputs = (is_narrow and kernels.run_in(tf.float32, node, perturbed)) or run(node, perturbed)
        is_relative = rounding == "once" or (facts(node.op).is_accurate and self._has_extreme_feeds)
        floor = None if is_relative else _size_of_terms(rounding, operands)
        results = []
        for output, clean_output in zip(outputs, clean, strict=True):
            if is_narrow:
                output = _in_dtype_of(elements_of(output), clean_output)
            output = self._perturbed(output, rounding, floor)
            if _may_be_tiled(node, operands):
                output = self._with_tile_noise(output, node)
            if self._sample % 4 == 3:
                output = _zeroed_below_noise(output, clean_output)
            results.append(output)
        return results

    def _with_ties_broken(
        self, node: NodeDef, operands: list[tf.Tensor], clean: list[tf.Tensor]
    ) -> list[tf.Tensor]:
        """Return the node's outputs on slightly perturbed operands, so that its ties are broken at random.

        `clean` holds the node's outputs in the execution without noise.
        """
        if _is_float_or_complex(operands[0]):
            return kernels.run(node, [self._perturbed(operand, "once", 1) for operand in operands])
        integers = elements_of(operands[0])
        untied = eager(integers + self._noise(integers.shape) / 4, tf.float64)
        outputs = kernels.run_in(tf.float64, node, [untied, *operands[1:]]) or kernels.run(node, operands)
        return [
            _in_dtype_of(np.rint(elements_of(output)), clean_output)
            for output, clean_output in zip(outputs, clean, strict=True)
        ]

    def _flipped_where_close(self, inputs: list[str], noisy: tf.Tensor, clean: tf.Tensor) -> tf.Tensor:
        """Return the result of Equal or NotEqual, flipped where the operands are closer than their noise.

        `noisy` and `clean` are the results with and without noise, and `inputs` names the operands. Noise
        never makes two numbers equal, but rounding may.
        """
        x, y = (elements_of(self._clean[name]) for name in inputs)
        noisy_x, noisy_y = (elements_of(self.tensors[name]) for name in inputs)
        # Operands that do not broadcast may be simply unequal, which is a scalar.
        if not _is_float_or_complex(self._clean[inputs[0]]) or clean.ndim < max(x.ndim, y.ndim):
            return noisy
        is_close = abs(x - y) < abs(noisy_x - x) + abs(noisy_y - y)
        return _in_dtype_of(np.where(is_close, ~elements_of(clean), elements_of(noisy)), clean)

    def _with_perturbed_attrs(self, node: NodeDef) -> NodeDef:
        copy = NodeDef(name=node.name, op=node.op, input=node.input, attr=node.attr)
        for name, value in sorted(kernels.attrs_of(node).items()):
            if isinstance(value, float):
                copy.attr[name].f = value * (1 + NOISE["once"] * float(self._noise(())))
        return copy

    def _with_storage_noise(self, tensor: tf.Tensor, exact: tf.Tensor | None = None) -> tf.Tensor:
        """Return the tensor, perturbed wherever the importer's precision cannot hold the exact value.

        The exact values are the tensor's own, unless `exact` gives them, as the operand of a Cast does.
        """
        is_held = exact is None and tensor.dtype.size <= (2 if self._is_half else 4)
        if is_held or not tensor.dtype.is_floating:
            return tensor
        elements = elements_of(tensor)
        held = elements.astype(np.float16 if self._is_half else np.float32)
        is_exact = held == (elements if exact is None else elements_of(exact))
        if is_exact.all():
            return tensor
        return _in_dtype_of(
            np.where(is_exact, elements, elements_of(self._perturbed(tensor, "once"))), tensor
        )

    def _perturbed(self, tensor: tf.Tensor, rounding: Rounding, floor: float | None = None) -> tf.Tensor:
        """Return the tensor with noise on each element, in proportion to the element's magnitude.

        `rounding` is the op's kind of rounding, such as "once" or "sums", and sets the proportion. With a
        `floor`, each magnitude is first increased by the floor or by the tensor's mean magnitude, whichever
        is larger. Only floats and complex numbers get noise.
        """
        if not _is_float_or_complex(tensor):
            return tensor
        elements, dtype = elements_of(tensor), graphdef.DTYPE_NAMES[dtype_number_of(tensor)]
        narrow = max(NARROW_NOISE.get(dtype, 0), NARROW_NOISE["float16"] if self._is_half else 0)
        share = max(NOISE[rounding], narrow * (2 if rounding == "sums" else 1))
        spread = np.abs(elements).astype(np.float32 if narrow else elements.real.dtype, copy=False)
        if self._is_half or dtype == "float16":
            spread = spread + (spread != 0) * np.float32(SMALLEST_HALF / share)
        if floor is not None:
            spread = spread + max(floor, special_values.typical(spread))
        noise: Any = self._noise(elements.shape)
        if dtype.startswith("complex"):
            noise = noise + 1j * self._noise(elements.shape)
        # A mask's infinities stay as they are.
        return _in_dtype_of(elements + share * noise * np.minimum(spread, LARGEST_FLOAT32), tensor)

    def _with_tile_noise(self, result: tf.Tensor, node: NodeDef) -> tf.Tensor:
        """Return a convolution's result with the noise of Winograd's algorithm added.

        A pixel's noise is in proportion to the largest pixel that may share its tile, even if its own terms
        are 0.
        """
        elements = elements_of(result)
        sizes = np.where(special_values.special(elements), 0, np.abs(elements)).astype(np.float32)
        for axis in (2, 3) if graphdef.attr(node, "data_format") == "NCHW" else (1, 2):
            sizes = _largest_nearby(sizes, axis)
        return _in_dtype_of(elements + TILE_NOISE * self._noise(elements.shape) * sizes, result)

    def _perturbed_quantized(self, tensor: tf.Tensor) -> tf.Tensor:
        """Return a quantised tensor with each element moved by about one quantisation step.

        Importers differ in how they round a quantised number, and the zero of its range. Any other tensor is
        returned as it is.
        """
        if not tensor.dtype.is_quantized:
            return tensor
        steps = elements_of(tensor).view(dtype := tensor.dtype.name.removeprefix("q"))
        noise = self._noise(steps.shape) * (1 + NOISE["sums"] * np.abs(steps, dtype=float))
        moved = np.clip(steps + np.rint(noise), np.iinfo(dtype).min, np.iinfo(dtype).max).astype(dtype)
        return eager(np.asarray(moved).view(elements_of(tensor).dtype), tensor.dtype)

    def _noise(self, shape: tuple[int, ...]) -> Elements:
        """Return random numbers of the given shape, within ±1.25 times this execution's `scale`.

        The elements share a common offset, as the errors of an approximation do.
        """
        drawn = self._draws.fractions(prod(shape) + 1)
        return np.asarray((drawn[1:] + (drawn[0] / 4 - 0.625)) * (2 * self._signed_scale)).reshape(shape)


def _size_of_terms(rounding: Rounding, operands: list[tf.Tensor]) -> float:
    """Estimate the magnitude of an op's intermediate terms, from its kind of `rounding` and its operands.

    A result that is computed as a difference, such as exp(x) - 1, is only as exact as its terms. So even a
    result near 0 gets noise in proportion to this magnitude.
    """
    if rounding == "curve":
        return 1.0
    return min(1, _typical_magnitude(operands[0])) / 16 if operands else 0


def _with_constant_rows_kept(logits: tf.Tensor, perturbed: tf.Tensor) -> tf.Tensor:
    """Return `perturbed`, but without noise in the rows of `logits` whose elements are all equal.

    Equal numbers are rounded alike, so the softmax of such a row is uniform however large they are. Attention
    has a row of nothing but -1e9 for each padded position.
    """
    elements = elements_of(logits)
    is_constant = (elements == elements[..., :1]).all(axis=-1, keepdims=True)
    return _in_dtype_of(np.where(is_constant, elements, elements_of(perturbed)), logits)


def _may_be_tiled(node: NodeDef, operands: list[tf.Tensor]) -> bool:
    """True if the node is a convolution that an importer may compute with Winograd's algorithm.

    That takes a 2D filter larger than 1 both ways, and strides and dilations of 1.
    """
    if node.op not in ("Conv2D", "_FusedConv2D") or not _is_float_or_complex(operands[0]):
        return False
    steps = [*registry.setting(node, "strides"), *registry.setting(node, "dilations")]
    return bool(max(steps) == 1 and min(shape_of(operands[1])[:2]) > 1)


def _largest_nearby(sizes: Elements, axis: int) -> Elements:
    """Return for each element the largest of the `sizes` within 7 places of it along the axis."""
    largest = np.moveaxis(sizes, axis, 0).copy()
    for step in (1, 2, 4):  # Together they reach 7 pixels to either side, as far as a tile of 8 does.
        largest[step:] = np.maximum(largest[step:], largest[:-step])
        largest[:-step] = np.maximum(largest[:-step], largest[step:])
    return np.moveaxis(largest, 0, axis)


def _is_float_or_complex(tensor: tf.Tensor) -> bool:
    return dtype_number_of(tensor) in FLOAT_OR_COMPLEX


def _is_quantized(tensor: tf.Tensor) -> bool:
    return dtype_number_of(tensor) in QUANTIZED


def _typical_magnitude(tensor: tf.Tensor) -> float:
    has_numbers = _is_float_or_complex(tensor) or tensor.dtype.is_integer
    return special_values.typical(np.asarray(elements_of(tensor))) if has_numbers else 0


def _in_dtype_of(elements: Elements, tensor: tf.Tensor) -> tf.Tensor:
    """Return the elements as a tensor of `tensor`'s dtype. If that is quantised, return `tensor` itself."""
    if _is_quantized(tensor):
        return tensor
    dtype = tensor.dtype
    return eager(np.asarray(elements, dtype.as_numpy_dtype), dtype)


def _zeroed_below_noise(noisy: tf.Tensor, clean: tf.Tensor) -> tf.Tensor:
    """Return `noisy` with 0 wherever the noise-free value, `clean`, is smaller than the noise added to it.

    An importer might get exactly 0 there.
    """
    if not _is_float_or_complex(clean) or shape_of(noisy) != shape_of(clean):
        return noisy
    noisy_values, clean_values = elements_of(noisy), elements_of(clean)
    may_vanish = (abs(clean_values) < abs(noisy_values - clean_values)) & np.isfinite(noisy_values)
    return _in_dtype_of(np.where(may_vanish, 0, noisy_values), clean)
