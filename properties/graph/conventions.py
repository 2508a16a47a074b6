"""Tells the constants that a model's author wrote from those that training has set.

Training leaves all 24 bits of a float arbitrary, so a float counts as hand-written only if it is on a short
list. Any integer could have been learned, so integers are told apart by what the graph does with them.
"""

from collections.abc import Iterable, Sequence
from functools import cache
from math import e, log, pi, sqrt
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from shapesmith.properties.graph import graphdef, registry
from shapesmith.properties.graph.graphdef import NodeDef, producer
from shapesmith.properties.graph.ops import facts

# More integers than this are a table, and more floats are weights, whatever their values.
MOST_INDICES, MOST_FLOATS = 16, 4

_WELL_KNOWN = (
    *(pi, 2 * pi, pi / 2, pi / 180, e, log(2), log(10), log(10_000), sqrt(2 * pi)),
    *(0.044715, sqrt(2 / pi), 0.7978845608, 1.702),  # GELU
    *(1.6732632423543772, 1.0507009873554805, 1.7580993408473766),  # SELU
    *(1.001e-5, 0.997, 0.999, 0.9997, 1 - 1e-7, 65504, float(np.finfo("float32").max)),
    *(0.485, 0.456, 0.406, 0.229, 0.224, 0.225, 103.939, 116.779, 123.68),  # ImageNet's statistics
    *(0.299, 0.2989, 0.587, 0.114),  # from colour to grey
    *(127.5, 22050, 32767, 44100, 65535),
)
# A square root that is taken in float32 may differ in its last bit from one that is taken in float64.
_RELATIVE_TOLERANCE = 1.3e-7
_WEIGHT_ARGS = ("filter", "bias", "scale", "offset", "mean", "variance")
_POSITION_ARGS = ("indices", "sparse_indices", "segment_ids", "partitions", "labels", "targets", "box_ind")
_INTEGRAL_DTYPES = ("int32", "int64", "bool")


@cache
def _conventional_floats() -> NDArray[np.float64]:
    """Return the magnitudes of the floats that people write by hand.

    They are 0, well-known constants, sizes and their roots, powers of two, small fractions, numbers with two
    significant digits, and the reciprocals of all but 0.
    """
    sizes = range(1, 1025)
    numbers = [*_WELL_KNOWN, *sizes, *map(sqrt, sizes), *(2.0**power for power in range(64))]
    numbers += [numerator / denominator for numerator in range(1, 17) for denominator in range(1, 17)]
    numbers += [digits * 10.0**power for digits in range(10, 100) for power in range(-39, 38)]
    return np.array([0, *numbers, *(1 / number for number in numbers)])


def is_conventional(number: float) -> bool:
    """True if people write this number by hand. About one arbitrary float32 in 10,000 also passes.

    >>> [is_conventional(number) for number in (6, -1e-3, 1 / 255, 0.70710677, 0.7071, 0.123)]
    [True, True, True, True, False, False]
    """
    if not np.isfinite(number):
        return True
    return bool((np.abs(_conventional_floats() - abs(number)) <= _RELATIVE_TOLERANCE * abs(number)).any())


class Uses(NamedTuple):
    """The names of the nodes of one graph or function, grouped by what their results are used for."""

    weights: set[str]
    # Sizes, axes and the like, with the integers that they are computed from.
    sizes: set[str]
    # Indices, segment ids, labels and the like.
    positions: set[str]
    # Integers that are turned into floats, as quantised weights are.
    converted: set[str]

    @classmethod
    def of(cls, nodes: Sequence[NodeDef]) -> "Uses":
        operands = [pair for node in nodes for pair in registry.operands(node) if pair[0].is_parameter]
        reads = [node for node in nodes if facts(node.op).kind == "read"]
        integral = [node for node in nodes if facts(node.op).kind != "shape" and _is_integral(node)]
        casts = [node for node in nodes if facts(node.op).converts and not _is_integral(node)]

        def origins(names: Iterable[str], through: list[NodeDef]) -> set[str]:
            return graphdef.ancestors(through, map(producer, names), control=False)

        return cls(
            origins((name for arg, name in operands if arg.name in _WEIGHT_ARGS), reads),
            origins(
                (name for arg, name in operands if arg.name not in (*_WEIGHT_ARGS, *_POSITION_ARGS)), integral
            ),
            origins((name for arg, name in operands if arg.name in _POSITION_ARGS), reads),
            origins((name for node in casts for name in graphdef.data_inputs(node)), reads),
        )

    def is_setting(self, name: str, dtype: str, values: Sequence[float]) -> bool:
        """True if the Const `name` looks hand-written, like an axis or an epsilon, and not trained."""
        if name in self.weights:
            return False
        if "float" in dtype:
            return len(values) <= MOST_FLOATS and all(map(is_conventional, values))
        if dtype not in _INTEGRAL_DTYPES or len(values) > MOST_INDICES:
            return False
        if name in self.sizes or name in self.positions:
            return True
        return len(values) == 1 and name not in self.converted


def _is_integral(node: NodeDef) -> bool:
    """True if each dtype attribute of the node is int32, int64 or bool."""
    return all(
        graphdef.DTYPE_NAMES.get(value.type) in _INTEGRAL_DTYPES for value in node.attr.values() if value.type
    )
