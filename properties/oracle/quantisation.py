"""Executes a graph as a correct 8-bit importer might: each float tensor is rounded to whole steps.

A tensor's step is a 255th of its range on the calibration data. Importers differ in how they choose ranges,
so each noise sample rounds to a somewhat larger step.
"""

from collections import defaultdict
from collections.abc import Iterable

import numpy as np
import tensorflow as tf

from shapesmith.properties.graph import graphdef, registry
from shapesmith.properties.graph.array import Elements
from shapesmith.properties.graph.graphdef import NodeDef, data_inputs, producer
from shapesmith.properties.graph.ops import facts
from shapesmith.properties.oracle import calls, regions
from shapesmith.properties.oracle.internals import eager, elements_of, shape_of
from shapesmith.properties.oracle.noise import NoisyExecution
from shapesmith.properties.oracle.static import Refused
from shapesmith.properties.oracle.unspecified_results import WatchedExecution

STEPS_IN_A_RANGE, LARGEST_STRETCH = 255, 1.5
# An operand of a threshold is moved by this many steps more, so that some sample crosses a nearby threshold.
STEPS_AT_A_THRESHOLD = 3
# An importer may build a function from several ops, whose range is taken to be this many times wider.
PARTS_OF_A_CURVE = 2

Range = tuple[float, float]


class QuantisedExecution(NoisyExecution):
    """A noisy execution that also rounds each tensor that `steps` names to a multiple of its step."""

    def __init__(self, clean: WatchedExecution, sample: int, steps: dict[str, float]) -> None:
        super().__init__(clean, sample)
        self._steps = steps

    def feed(self, node: NodeDef) -> tf.Tensor:
        return self._rounded(f"{node.name}:0", super().feed(node))

    def kernel(self, node: NodeDef, inputs: list[str]) -> list[tf.Tensor]:
        operands = {name: self.tensors[name] for name in inputs}
        if facts(node.op).data_dependent and facts(node.op).jumps and self._steps.keys() & operands:
            raise Refused("rounding may make two numbers equal, and so decides the shape")
        # One sample in four leaves the operand as it was rounded, since that may be exactly the threshold.
        if facts(node.op).jumps and not facts(node.op).quantises and self._sample % 4 != 3:
            self.tensors |= {name: self._pushed(name) for name in sorted(self._steps.keys() & operands)}
        outputs = super().kernel(node, inputs)
        self.tensors |= operands
        return [self._rounded(f"{node.name}:{port}", output) for port, output in enumerate(outputs)]

    def is_discontinuous(self, node: NodeDef) -> bool:
        """True if a slight change of an operand may make the node's result jump, as with Floor.

        A fake quantisation does not count here, since it is only one more rounding to 8 bits.
        """
        return super().is_discontinuous(node) and not facts(node.op).quantises

    def unmodelled_nodes(self) -> set[str]:
        """Return the names of the nodes whose 8-bit rounding this execution cannot imitate.

        These are the nodes that cannot run eagerly, such as calls, branches and loops: their inner tensors
        cannot be fetched, so the quantisation steps of those are unknown. They are also the fake
        quantisations whose `min` or `max` is itself quantised, so that their range may become empty.
        """
        nodes = graphdef.in_order(self.case.graph_def.node)
        quantising = (node for node in nodes if facts(node.op).quantises)
        ranged = {node.name for node in quantising if self._steps.keys() & data_inputs(node)[1:]}
        return regions.needing_a_session(nodes).nodes | ranged

    def _rounded(self, name: str, tensor: tf.Tensor) -> tf.Tensor:
        if not (step := self._steps.get(name)):
            return tensor
        step *= self._draws.uniform(1, LARGEST_STRETCH)
        exact, clean = elements_of(tensor).astype(float), elements_of(self._clean[name])
        rounded = self._clipped(np.rint(exact / step) * step, exact, step)
        if exact.shape == clean.shape:  # Rounding may undo an error that an importer's finer step would keep.
            rounded = np.where(abs(rounded - clean) < abs(exact - clean), exact, rounded)
        if any(limits := facts(self.case.nodes[producer(name)].op).fixed_range):
            # The 256 numbers end one step short of the range's top, so a saturated Tanh gives 127/128.
            rounded = rounded.clip(limits[0], limits[1] - self._steps[name] * (self._sample % 2))
        return eager(np.asarray(rounded, tensor.dtype.as_numpy_dtype), tensor.dtype)

    def _clipped(self, rounded: Elements, exact: Elements, step: float) -> Elements:
        """Return `rounded` with half a quantisation `step` cut off one end of the range of `exact`.

        `exact` and `rounded` are a tensor before and after quantisation. An importer shifts a range until 0
        is a quantisation level, which cuts up to half a step off one end. Successive executions alternate the
        end. Nothing is cut unless the range reaches a step beyond 0 on both sides.
        """
        lowest, highest = _range(exact)
        if min(-lowest, highest) < step:
            return rounded
        return rounded.clip(lowest + step / 2) if self._sample % 2 else rounded.clip(None, highest - step / 2)

    def _pushed(self, name: str) -> tf.Tensor:
        """Return the tensor with each element a few quantisation steps above or below its noise-free value.

        The purpose is to cross any nearby threshold of the op that takes the tensor.
        """
        clean, tensor = elements_of(self._clean[name]), self.tensors[name]
        if shape_of(tensor) != clean.shape:
            return tensor
        reach = STEPS_AT_A_THRESHOLD * (abs(elements_of(tensor) - clean) + self._steps[name])
        pushed = clean + reach * np.sign(self._noise(clean.shape))
        return eager(np.asarray(pushed, clean.dtype), tensor.dtype)


def steps_of(clean: WatchedExecution) -> dict[str, float]:
    """Return the size of one 8-bit quantisation step for each float tensor that an importer would quantise.

    Those are the tensors that depend on an input, and the constant operands of their nodes. A step is a 255th
    of the tensor's range in the execution `clean`, or of a wider range that an importer may choose.
    """
    case, tensors = clean.case, clean.tensors
    varying = graphdef.descendants(case.graph_def.node, map(producer, case.inputs))
    ranges, groups = dict[str, Range](), _ScaleGroups()
    for node in (case.nodes[name] for name in sorted(varying)):
        made = [name for name in _output_names(node, clean) if tensors[name].dtype.is_floating]
        taken = [
            name for name in _rounded_inputs(node) if name in tensors and tensors[name].dtype.is_floating
        ]
        for name in taken:
            ranges.setdefault(name, _range(elements_of(tensors[name]), producer(name) not in varying))
        for name in made:
            ranges[name] = _widest([_range(elements_of(tensors[name])), _least_range(node, clean)])
        only_moves_numbers = facts(node.op).rounding == "none" and not facts(node.op).jumps
        if made and (facts(node.op).shares_scale or only_moves_numbers):
            groups.join([*taken, *made])
    shared = defaultdict[str, list[Range]](list)
    for name, found in ranges.items():
        shared[calls.name_in_model(groups.root(name))].append(found)
    widths = {root: np.ptp(_widest(found)) for root, found in shared.items()}
    return {name: float(widths[calls.name_in_model(groups.root(name))]) / STEPS_IN_A_RANGE for name in ranges}


class _ScaleGroups:
    """Disjoint sets of tensors that may share one scale, such as a Concat's operands and result."""

    def __init__(self) -> None:
        self._parents: dict[str, str] = {}

    def root(self, name: str) -> str:
        while name in self._parents:
            name = self._parents[name]
        return name

    def join(self, names: Iterable[str]) -> None:
        roots = sorted({*map(self.root, names)})
        self._parents.update((other, roots[0]) for other in roots[1:])


def _output_names(node: NodeDef, clean: WatchedExecution) -> list[str]:
    names: list[str] = []
    while (name := f"{node.name}:{len(names)}") in clean.tensors:
        names.append(name)
    return names


def _rounded_inputs(node: NodeDef) -> list[str]:
    """Return the names of the node's inputs that an importer quantises to 8 bits.

    A batch norm's statistics and a fake quantisation's range are folded before anything is quantised.
    """
    names = data_inputs(node)
    return names[:1] if facts(node.op).quantises or facts(node.op).defined_outputs else names


def _range(elements: Elements, is_symmetric: bool = False) -> Range:
    """Return the smallest range that holds 0 and the finite elements.

    With `is_symmetric`, as for weights, 0 is in the middle of the range.
    """
    finite = np.asarray(elements, float)[np.isfinite(elements)]
    lowest, highest = float(finite.min(initial=0)), float(finite.max(initial=0))
    return _widest([(lowest, highest), (-highest, -lowest)]) if is_symmetric else (lowest, highest)


def _least_range(node: NodeDef, clean: WatchedExecution) -> Range:
    """Return the quantisation range that an importer may give the node's result, however narrow the data.

    An example is (-1, 1) for Tanh. The range is (0, 0) if the data alone decides. `clean` is the execution
    without noise.
    """
    op_facts, (first, *others) = facts(node.op), data_inputs(node) or [""]
    if op_facts.quantises:
        ends = [elements_of(clean.tensors[name]) for name in others]
        ends = ends or [registry.setting(node, end) for end in ("min", "max")]
        reach = max(_range(np.asarray(end), is_symmetric=True)[1] for end in ends)
        reach *= 2 ** max(8 - registry.setting(node, "num_bits"), 0)
        return -reach, reach
    if op_facts.defined_outputs and not registry.setting(node, "is_training"):
        # A batch norm becomes a product and a sum, and the product is rounded too.
        scale, _, _, variance = (elements_of(clean.tensors[name]) for name in others)
        factors = abs(scale) / np.sqrt(variance + registry.setting(node, "epsilon"))
        reach = 2 * _range(factors)[1] * _range(elements_of(clean.tensors[first]), is_symmetric=True)[1]
        return -reach, reach
    if op_facts.rounding == "curve" and not any(op_facts.fixed_range):
        # An importer may build the function from ops such as Exp, Add and Log, and round after each.
        seen = [elements_of(clean.tensors[name]) for name in (first, *others, f"{node.name}:0")]
        reach = PARTS_OF_A_CURVE * max(1, *(_range(one, is_symmetric=True)[1] for one in seen))
        return -reach, reach
    return op_facts.fixed_range


def _widest(ranges: list[Range]) -> Range:
    return min(lowest for lowest, _ in ranges), max(highest for _, highest in ranges)
