"""A run as another sound importer might make it: every inexact op is off by as much as rounding may explain.

Operands are disturbed as well as results, which brings out cancellation inside an op. The noise is far above
real rounding, so a threshold or a tie that rounding could turn is turned here.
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
from shapesmith.properties.oracle.unspecified_results import Watched

# Relative sizes. Fast convolutions and fast approximations of curves are thousands of times the last place.
NOISE: dict[Rounding, float] = {"none": 0, "once": 2**-17, "curve": 2**-13, "sums": 2**-12, "table": 2**-9}
# Winograd's convolution works out up to 8 by 8 pixels from the same large terms, which then cancel.
TILE_NOISE = 2**-11
# Twice the last place of the dtypes that are narrower than float32, and what they may flush to 0.
NARROW_NOISE = {"float16": 2**-9, "bfloat16": 2**-6}
SMALLEST_HALF, LARGEST_FLOAT32, LAST_PLACES = 2**-14, 3e38, 2**-22
REAL = {number for number, name in graphdef.DTYPE_NAMES.items() if "float" in name or "complex" in name}
QUANTIZED = {dtype.as_datatype_enum for dtype in tf.dtypes.QUANTIZED_DTYPES}


class Noisy(Execution):
    """Two turns in a row have opposite noise, so that one of them crosses whatever threshold is near.

    A `scale` below 1 brings all noise nearer to real rounding.
    """

    def __init__(self, plain: Watched, turn: int, is_half: bool = False, scale: float = 1) -> None:
        super().__init__(plain.case)
        self._plain, self._unsettled, self._is_half, self._turn = (
            plain.tensors,
            plain.unsettled,
            is_half,
            turn,
        )
        self._has_extreme_feeds = bool(plain.extreme)
        self._chance, self._size = Draws(turn // 2), scale * (-1) ** turn

    def shaky(self) -> set[str]:
        """After the run: the nodes that follow a step that it has turned, or a fake quantisation.

        Some turns show how far one element can jump, but not what each combination of jumps leads to.
        """
        nodes = self.case.nodes
        stepping = {name for name, node in nodes.items() if self.is_a_step(node)}
        turned = {
            name
            for name, tensor in self._plain.items()
            if (node := nodes[graphdef.producer(name)]).name in stepping and name not in self._unsettled
            if not (facts(node.op).converts and _is_real(tensor))
            if facts(node.op).quantises or self._has_jumped(name)
        }
        starts = self.unpredictable()
        if turned:
            starts |= {
                name for name, node in nodes.items() if turned.intersection(graphdef.data_inputs(node))
            }
        return graphdef.descendants(nodes.values(), starts) if starts else set()

    def is_a_step(self, node: NodeDef) -> bool:
        return facts(node.op).jumps

    def unpredictable(self) -> set[str]:
        """The nodes whose rounding this noise does not imitate."""
        return set()

    def _has_jumped(self, name: str) -> bool:
        noisy, plain = self.tensors[name], self._plain[name]
        if shape_of(noisy) != shape_of(plain):
            return True
        ours, theirs = elements_of(noisy), elements_of(plain)
        if not _is_real(plain):
            return bool((ours != theirs).any())
        share = NARROW_NOISE["float16"] if self._is_half or plain.dtype.size < 4 else NOISE["sums"]
        return bool((abs(ours - theirs) > 8 * share * (abs(theirs) + _typical(plain))).any())

    def feed(self, node: NodeDef) -> tf.Tensor:
        return self._stored(self._plain[f"{node.name}:0"])

    def kernel(self, node: NodeDef, inputs: list[str]) -> list[tf.Tensor]:
        known, operands, plain = facts(node.op), [self.tensors[name] for name in inputs], self._outputs(node)
        if known.kind == "constant":
            return [self._stored(plain[0])]
        if known.has_open_ties:
            return self._with_ties_broken(node, operands, plain)
        if known.rounding != "none" and any(map(_is_quantized, operands + plain)):
            stepped = [self._off_by_a_step(operand) for operand in operands]
            result, *ranges = map(self._off_by_a_step, self.computed(node, stepped))
            # A dequantised number is a difference, and only as exact as the ends of its range.
            ends = [
                float(np.abs(elements_of(operand)).max(initial=0))
                for operand in operands
                if _is_real(operand)
            ]
            return [self._off(result, "sums", max([0, *ends]) * LAST_PLACES / NOISE["sums"]), *ranges]
        if known.rounding != "none" and any(map(_is_real, operands + plain)):
            return self._inexactly(node, operands, plain)
        is_undisturbed = all(self.tensors[name] is self._plain[name] for name in inputs)
        outputs = plain if is_undisturbed else self.computed(node, operands)
        if known.converts:
            return [self._stored(outputs[0], operands[0])]
        # The other right answer opens just the elements that it changes, here and in what follows.
        if outputs and (other := extrema.as_documented(node, operands, outputs[0])) is not None:
            return [other]
        if node.op in ("Equal", "NotEqual") and not is_undisturbed and outputs[0].shape == plain[0].shape:
            return [self._turned_where_close(inputs, outputs[0], plain[0])]
        return outputs

    def session(self, names: set[str], unfetchable: set[str], known: Tensors) -> Tensors:
        ops = {node.op for node in self.within(names)}
        is_exact = all(
            facts(op).rounding == "none" or (regions.is_stateful(op) and facts(op).rounding != "once")
            for op in ops
        )
        entering = {name: known[name] for name in sorted(self.entering(names))}
        if is_exact and not self._is_half and all(known[name] is self._plain[name] for name in entering):
            return {
                name: self._stored(t) for name, t in self._plain.items() if graphdef.producer(name) in names
            }
        floor = max([1, *(_typical(tensor) for tensor in entering.values() if _is_real(tensor))])
        disturbed = {name: self._off(tensor, "sums") for name, tensor in entering.items()}
        made = super().session(names, unfetchable, known | disturbed)
        return {name: self._off(tensor, "sums", floor) for name, tensor in made.items()}

    def _outputs(self, node: NodeDef) -> list[tf.Tensor]:
        outputs: list[tf.Tensor] = []
        while (tensor := self._plain.get(f"{node.name}:{len(outputs)}")) is not None:
            outputs.append(tensor)
        return outputs

    def _inexactly(self, node: NodeDef, operands: list[tf.Tensor], plain: list[tf.Tensor]) -> list[tf.Tensor]:
        rounding = facts(node.op).rounding
        disturbed = [self._off(operand, rounding) for operand in operands]
        if node.op == "Pow":  # A negative number has only whole powers.
            disturbed[1] = operands[1]
        run: Callable[[NodeDef, list[tf.Tensor]], list[tf.Tensor]] = self.computed
        if facts(node.op).jumps:
            node, run = self._with_disturbed_attrs(node), kernels.run
        # In a narrow dtype, TensorFlow's own sums may be further off than the importer's.
        is_narrow = graphdef.attr(node, "T") in NARROW_NOISE
        outputs = (is_narrow and kernels.run_in(tf.float32, node, disturbed)) or run(node, disturbed)
        is_relative = rounding == "once" or (facts(node.op).is_accurate and self._has_extreme_feeds)
        floor = None if is_relative else _size_of_terms(rounding, operands)
        results = []
        for output, theirs in zip(outputs, plain, strict=True):
            output = _like(elements_of(output), theirs) if is_narrow else output
            output = self._off(output, rounding, floor)
            output = self._off_by_its_tile(output, node) if _may_be_tiled(node, operands) else output
            results.append(_cancelled(output, theirs) if self._turn % 4 == 3 else output)
        return results

    def _with_ties_broken(
        self, node: NodeDef, operands: list[tf.Tensor], plain: list[tf.Tensor]
    ) -> list[tf.Tensor]:
        if _is_real(operands[0]):
            return kernels.run(node, [self._off(operand, "once", 1) for operand in operands])
        whole = elements_of(operands[0])
        apart = eager(whole + self._noise(whole.shape) / 4, tf.float64)
        outputs = kernels.run_in(tf.float64, node, [apart, *operands[1:]]) or kernels.run(node, operands)
        return [
            _like(np.rint(elements_of(ours)), theirs) for ours, theirs in zip(outputs, plain, strict=True)
        ]

    def _turned_where_close(self, inputs: list[str], noisy: tf.Tensor, plain: tf.Tensor) -> tf.Tensor:
        """Noise never makes two numbers equal, but rounding may."""
        (x, y), (far_x, far_y) = (
            [elements_of(of[name]) for name in inputs] for of in (self._plain, self.tensors)
        )
        # Operands that do not broadcast may be simply unequal, which is a scalar.
        if not _is_real(self._plain[inputs[0]]) or plain.ndim < max(x.ndim, y.ndim):
            return noisy
        is_close = abs(x - y) < abs(far_x - x) + abs(far_y - y)
        return _like(np.where(is_close, ~elements_of(plain), elements_of(noisy)), plain)

    def _with_disturbed_attrs(self, node: NodeDef) -> NodeDef:
        copy = NodeDef(name=node.name, op=node.op, input=node.input, attr=node.attr)
        for name, value in sorted(kernels.attrs_of(node).items()):
            if isinstance(value, float):
                copy.attr[name].f = value * (1 + NOISE["once"] * float(self._noise(())))
        return copy

    def _stored(self, tensor: tf.Tensor, exact: tf.Tensor | None = None) -> tf.Tensor:
        """Off wherever the importer's own precision cannot hold the `exact` number."""
        is_held = exact is None and tensor.dtype.size <= (2 if self._is_half else 4)
        if is_held or not tensor.dtype.is_floating:
            return tensor
        elements = elements_of(tensor)
        held = elements.astype(np.float16 if self._is_half else np.float32)
        is_exact = held == (elements if exact is None else elements_of(exact))
        if is_exact.all():
            return tensor
        return _like(np.where(is_exact, elements, elements_of(self._off(tensor, "once"))), tensor)

    def _off(self, tensor: tf.Tensor, rounding: Rounding, floor: float | None = None) -> tf.Tensor:
        """Each element by a share of itself. With a `floor`, also of that or of a typical element."""
        if not _is_real(tensor):
            return tensor
        elements, dtype = elements_of(tensor), graphdef.DTYPE_NAMES[dtype_number_of(tensor)]
        narrow = max(NARROW_NOISE.get(dtype, 0), NARROW_NOISE["float16"] * self._is_half)
        share = max(NOISE[rounding], narrow * (2 if rounding == "sums" else 1))
        spread = np.abs(elements).astype(np.float32 if narrow else elements.real.dtype, copy=False)
        if self._is_half or dtype == "float16":
            spread = spread + (spread != 0) * np.float32(SMALLEST_HALF / share)
        if floor is not None:
            spread = spread + max(floor, special_values.typical(spread))
        noise: Any = self._noise(elements.shape)
        noise = noise + 1j * self._noise(elements.shape) if dtype.startswith("complex") else noise
        # A mask's infinities stay as they are.
        return _like(elements + share * noise * np.minimum(spread, LARGEST_FLOAT32), tensor)

    def _off_by_its_tile(self, result: tf.Tensor, node: NodeDef) -> tf.Tensor:
        """Each pixel by a share of the largest that may be in its tile, even if its own terms are 0."""
        elements = elements_of(result)
        sizes = np.where(special_values.special(elements), 0, np.abs(elements)).astype(np.float32)
        for axis in (2, 3) if graphdef.attr(node, "data_format") == "NCHW" else (1, 2):
            sizes = _largest_nearby(sizes, axis)
        return _like(elements + TILE_NOISE * self._noise(elements.shape) * sizes, result)

    def _off_by_a_step(self, tensor: tf.Tensor) -> tf.Tensor:
        """Importers round a quantised number, and the zero of its range, in ways of their own."""
        if not tensor.dtype.is_quantized:
            return tensor
        steps = elements_of(tensor).view(dtype := tensor.dtype.name.removeprefix("q"))
        noise = self._noise(steps.shape) * (1 + NOISE["sums"] * np.abs(steps, dtype=float))
        moved = np.clip(steps + np.rint(noise), np.iinfo(dtype).min, np.iinfo(dtype).max).astype(dtype)
        return eager(np.asarray(moved).view(elements_of(tensor).dtype), tensor.dtype)

    def _noise(self, shape: tuple[int, ...]) -> Elements:
        """Within ±1.25 times the scale. The elements share a part of it, as an approximation's errors do."""
        drawn = self._chance.fractions(prod(shape) + 1)
        return np.asarray((drawn[1:] + (drawn[0] / 4 - 0.625)) * (2 * self._size)).reshape(shape)


def _size_of_terms(rounding: Rounding, operands: list[tf.Tensor]) -> float:
    """What is worked out as a difference, such as exp(x) - 1, is only as exact as its terms."""
    return 1.0 if rounding == "curve" else min(1, _typical(operands[0])) / 16 if operands else 0


def _may_be_tiled(node: NodeDef, operands: list[tf.Tensor]) -> bool:
    """Whether Winograd's algorithm applies: the window is wider than 1 both ways, and skips no pixel."""
    if node.op not in ("Conv2D", "_FusedConv2D") or not _is_real(operands[0]):
        return False
    steps = [*registry.setting(node, "strides"), *registry.setting(node, "dilations")]
    return bool(max(steps) == 1 and min(shape_of(operands[1])[:2]) > 1)


def _largest_nearby(sizes: Elements, axis: int) -> Elements:
    largest = np.moveaxis(sizes, axis, 0).copy()
    for step in (1, 2, 4):  # Together they reach 7 pixels to either side, as far as a tile of 8 does.
        largest[step:] = np.maximum(largest[step:], largest[:-step])
        largest[:-step] = np.maximum(largest[:-step], largest[step:])
    return np.moveaxis(largest, 0, axis)


def _is_real(tensor: tf.Tensor) -> bool:
    return dtype_number_of(tensor) in REAL


def _is_quantized(tensor: tf.Tensor) -> bool:
    return dtype_number_of(tensor) in QUANTIZED


def _typical(tensor: tf.Tensor) -> float:
    has_numbers = _is_real(tensor) or tensor.dtype.is_integer
    return special_values.typical(np.asarray(elements_of(tensor))) if has_numbers else 0


def _like(elements: Elements, tensor: tf.Tensor) -> tf.Tensor:
    if _is_quantized(tensor):
        return tensor
    dtype = tensor.dtype
    return eager(np.asarray(elements, dtype.as_numpy_dtype), dtype)


def _cancelled(noisy: tf.Tensor, plain: tf.Tensor) -> tf.Tensor:
    """What is smaller than its noise might be exactly 0."""
    if not _is_real(plain) or shape_of(noisy) != shape_of(plain):
        return noisy
    ours, theirs = elements_of(noisy), elements_of(plain)
    return _like(np.where((abs(theirs) < abs(ours - theirs)) & np.isfinite(ours), 0, ours), plain)
