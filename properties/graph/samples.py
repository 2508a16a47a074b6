"""Test data that exposes faults: the numbers are distinct, have both signs, and lie in each op's domain.

They are multiples of a half, then of a quarter, and so on. So a small tensor can be checked by hand, every
dtype holds its numbers exactly, and they hit the very points at which ops branch.
"""

from collections.abc import Iterator, Mapping
from functools import cache
from math import log2, prod

import numpy as np

from shapesmith.properties.graph import graphdef, registry
from shapesmith.properties.graph.array import Elements
from shapesmith.properties.graph.graphdef import NodeDef
from shapesmith.properties.graph.ops import Domain, facts
from shapesmith.properties.graph.tensor import Shape

HALVES = (-2.5, 1.5, 0.5, -1, 7, 0, 2, -0.5, 2.5, -1.5, 1, -2, 3, -3, -6.5, 4.5)
FINEST_STEP_BITS = 16
SALTS = 4096
SMALLEST_USUAL, LARGEST_USUAL, LARGEST_EXACT_IN_FLOAT32 = 2**-10, 64, 2**24
INTEGER_SPAN = 64
# A mask needs a zero in one operand where another has NaN, so there are many zeros.
INFINITIES = (-np.inf, np.inf, 0, -np.inf)
SPECIALS = (np.nan, 0, np.inf, 0, -np.inf)


@cache
def _numbers() -> Elements:
    """Return the numbers from which test data is taken: multiples of 1/2 first, then of 1/4, and so on.

    Three in four lie within ±2, and all within ±8.
    """
    rng, levels = np.random.RandomState(0), [np.array(HALVES)]
    for bits in range(2, FINEST_STEP_BITS + 1):
        odd = rng.permutation(np.arange(1 - 2 ** (bits + 1), 2 ** (bits + 1), 2)) / 2**bits
        levels.append(odd + np.sign(odd) * np.resize([0, 0, 0, 6, 0, 0, 0, 2, 0, 0, 0, 4], odd.size))
    return np.concatenate(levels)


@cache
def _sort_keys() -> Elements:
    """Return fixed random floats. Sorting a slice of them, at any offset, gives a repeatable permutation."""
    return np.random.RandomState(1).random_sample(_numbers().size + SALTS)


def data(shape: Shape, dtype: str, salt: int, domain: Domain | None = None) -> Elements:
    """Return a tensor of repeatable test data that lies in `domain`, such as "positive", if one is given.

    `salt` seeds the order. Another `salt` draws from the same few numbers, so that two operands agree in some
    places.
    """
    count, kind = prod(shape), np.dtype(dtype).kind
    pool = min(max(count, len(HALVES)), _numbers().size)
    places = np.argsort(_sort_keys()[salt % SALTS :][:pool])
    places = (places[:count] if count <= pool else np.resize(places, count)).reshape(shape)
    if kind == "b":
        return np.asarray(places % 2 == 0)
    if kind in "iu":
        integers = (places - pool // 2 + INTEGER_SPAN // 2) % INTEGER_SPAN - INTEGER_SPAN // 2
        return np.asarray(
            _integers_in_domain(integers if kind == "i" else places % INTEGER_SPAN, domain), dtype
        )
    real = _floats_in_domain(_numbers()[places], domain)
    return np.asarray(real + 1j * data(shape, "float64", salt + 1) if kind == "c" else real, dtype)


def with_specials(elements: Elements, specials: tuple[float, ...], salt: int) -> Elements:
    """Return a copy of a float array with about half its elements replaced by `specials`, such as NaN.

    `salt` seeds the choice. An array of any other dtype is returned as it is.
    """
    if elements.dtype.kind != "f":
        return elements
    drawn = np.random.default_rng(salt).integers(2 * len(specials), size=elements.shape)
    mixed = np.where(drawn < len(specials), np.take(specials, drawn, mode="wrap"), elements)
    return mixed.astype(elements.dtype)


def is_extreme(elements: Elements) -> bool:
    """True if an array's largest magnitude is far above or far below that of the usual test data.

    For floats that is above 64 or below 2^-10, but not 0, infinite or NaN. For signed integers it is above
    2^24. No other dtype is extreme.
    """
    if elements.dtype.kind == "i":
        return bool(np.abs(elements, dtype=float).max(initial=0) > LARGEST_EXACT_IN_FLOAT32)
    if elements.dtype.kind != "f" or not elements.size:
        return False
    largest = float(np.abs(elements).max())
    return 0 < largest < SMALLEST_USUAL or LARGEST_USUAL < largest < np.inf


def with_repeats(elements: Elements) -> Elements:
    """Return the elements mapped to just 1 and 2, so that both the largest and the smallest are tied.

    Bools and complex numbers are not changed.
    """
    return np.asarray(1 + (elements % 4 > 1), elements.dtype) if elements.dtype.kind in "iuf" else elements


def ids(shape: Shape, dtype: str, rows: int, salt: int) -> Elements:
    """Return random indices into a table of `rows` rows, like the tokens of a text model.

    The first index is that of the last row. Each sequence ends in zeros, as a padded one does. `salt` is the
    random seed.
    """
    highest = min(rows - 1, np.iinfo(dtype).max if "int" in dtype else 2 ** np.finfo(dtype).nmant)
    drawn = np.asarray(np.random.default_rng(salt).integers(min(1, highest), highest + 1, shape))
    padding = (shape[-1] + 2) // 4 if shape else 0
    if padding:
        drawn[..., -padding:] = 0
    drawn.flat[:1] = highest
    return drawn.astype(dtype)


def weights(shape: Shape, dtype: str, salt: int) -> Elements:
    """Return repeatable test weights, none of which is 0. `salt` seeds their order.

    A filter or a matrix is scaled so that the op's result is about as large as its operand.
    """
    if np.dtype(dtype).kind not in "fc":
        return data(shape, dtype, salt, "positive")
    summed = prod(shape[:-1])
    scale = 0.5 ** round(log2(summed) / 2 + 1) if summed > 1 else 0.5
    return np.asarray(data(shape, dtype, salt, "nonzero") * scale, dtype)


def _floats_in_domain(numbers: Elements, domain: Domain | None) -> Elements:
    if domain is None:
        return numbers
    nonzero = np.where(numbers == 0, 3.5, numbers)
    if domain in ("nonzero", "within-one"):
        return np.asarray(nonzero if domain == "nonzero" else nonzero / 8)
    positive = np.where(nonzero < 0, -nonzero * 0.75, nonzero)
    if domain == "fraction":
        return np.asarray(positive / 8)
    return np.asarray(positive + 1 if domain == "above-one" else positive)


def _integers_in_domain(integers: Elements, domain: Domain | None) -> Elements:
    if domain is None:
        return integers
    if domain == "nonzero":
        return np.where(integers == 0, 9, integers)
    return np.asarray(integers % 7 + 1)  # Keep it small: the operand may be an exponent or a shift.


def domains(node: NodeDef, nodes: Mapping[str, NodeDef]) -> Iterator[tuple[str, Domain]]:
    """Yield the Placeholders and Consts whose numbers must lie in a domain for `node` to be defined.

    Each comes as its name and the domain, such as "positive" for one that feeds a Log. `nodes` holds the
    graph's nodes by name. The walk back from an operand stops at an op such as Abs or Sub, where positive
    operands do not help to make the result positive.
    """
    wanted = facts(node.op).domains
    if not wanted:
        return
    for arg, name in registry.operands(node):
        if (domain := wanted.get(arg.name)) and not _is_base_of_an_integer_power(node, arg.name, nodes):
            pending, seen = [graphdef.producer(name)], set()
            while pending:
                if (earlier := nodes.get(pending.pop())) is None or earlier.name in seen:
                    continue
                seen.add(earlier.name)
                if facts(earlier.op).kind in ("input", "constant"):
                    yield earlier.name, domain
                elif not facts(earlier.op).forgets_sign:
                    pending += map(graphdef.producer, graphdef.data_inputs(earlier))


def _is_base_of_an_integer_power(node: NodeDef, arg: str, nodes: Mapping[str, NodeDef]) -> bool:
    if node.op != "Pow" or arg != "x" or (exponent := nodes.get(graphdef.producer(node.input[1]))) is None:
        return False
    values = graphdef.const_values(exponent)
    return values is not None and all(float(value).is_integer() for value in values)
