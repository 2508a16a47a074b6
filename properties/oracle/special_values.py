"""Special numbers (NaN, infinities, numbers near their dtype's limit), and the ops that may pass them on."""

from collections.abc import Sequence
from functools import reduce

import numpy as np

from shapesmith.properties.graph.array import Elements
from shapesmith.properties.graph.ops import facts

# The limits of ordinary numbers. A float's square must not overflow either, and an importer may compute a
# wider dtype in 32 bits.
LARGEST_FLOAT, LARGEST_INTEGER = 1e18, 2**31 - 2
# Rounding may carry a float16 above this to infinity.
LARGEST_FLOAT16 = 60_000


def special(elements: Elements) -> Elements:
    """Return a mask of the elements that are NaN, infinite, or so large that they risk overflow."""
    if elements.dtype.kind in "biu":
        return np.asarray(np.abs(elements, dtype=float) > LARGEST_INTEGER)
    return np.asarray(
        ~(np.abs(elements) <= (LARGEST_FLOAT16 if elements.dtype == np.float16 else LARGEST_FLOAT))
    )


def typical(elements: Elements) -> float:
    """Return the mean magnitude of the elements, without NaN, infinite or huge ones that would swamp it."""
    sizes = np.abs(elements)
    if not (total := float(sizes.sum(dtype=float))) <= LARGEST_FLOAT:
        sizes = sizes[~special(elements)]
        total = float(sizes.sum(dtype=float))
    return total / (sizes.size or 1)


def is_specified(op: str, result: Elements, operands: Sequence[Elements]) -> bool:
    """True if every correct importer must give the NaN, infinite and huge elements of the op's `result`.

    That holds if the op passed them on from its `operands`, or uses them as a mask. It does not hold if the
    op overflowed, or if an operand was outside its domain.
    """
    op_facts = facts(op)
    if op_facts.takes == "finite" or (op_facts.takes == "infinite" and np.isnan(result).any()):
        return False
    if op_facts.rounding == "none":
        narrow = result.astype(np.int32 if result.dtype.kind in "iu" else np.float32)
        return result.dtype.kind == "c" or np.array_equal(narrow, result, equal_nan=True)
    causes = (special(operand) | (op_facts.needs_specials & (operand <= 0)) for operand in operands)
    return result.dtype.kind == "f" and not (special(result) & ~reduce(np.logical_or, causes)).any()
