"""What a random op guarantees: the range of its numbers, and that they are not all alike."""

import re
from math import log
from typing import NamedTuple

import numpy as np

from shapesmith.properties.graph import registry
from shapesmith.properties.graph.array import Elements
from shapesmith.properties.graph.graphdef import NodeDef
from shapesmith.properties.oracle.truth import Spread

RANDOM = re.compile("Random|Multinomial|TruncatedNormal|SampleDistorted")
# The log of the highest probability with which a correct importer may fail a test of randomness.
LOG_OF_BAD_LUCK = log(1e-12)
RANGES = {"RandomUniform": (0, 1), "TruncatedNormal": (-2, 2), "RandomStandardNormal": (-8.5, 8.5)}
# Even in float16, a result of FEWEST_FLOATS or more has at least one distinct value for every DISTINCT_SHARE
# elements. No more than MOST_DISTINCT distinct values are required.
DISTINCT_SHARE, MOST_DISTINCT, FEWEST_FLOATS = 4, 16, 8


class Guarantee(NamedTuple):
    """The range that a random op's numbers must lie in, and how much they must vary."""

    lowest: float
    highest: float
    spread: Spread


def guarantee(node: NodeDef, operands: list[Elements], count: int) -> Guarantee | None:
    """Return the range and the variety that a random op's result must have, or None if no range is known.

    `count` is the number of elements in the result.
    """
    is_unseeded = not registry.setting(node, "seed") and not registry.setting(node, "seed2")
    is_two_sided = (count - 1) * log(1 / 2) < LOG_OF_BAD_LUCK
    if node.op in RANGES:
        distinct = min(count // DISTINCT_SHARE, MOST_DISTINCT) if count >= FEWEST_FLOATS else 1
        return Guarantee(*RANGES[node.op], Spread(distinct, is_two_sided, is_unseeded))
    if node.op == "RandomUniformInt":
        lowest, highest = int(operands[1]), int(operands[2]) - 1
        log_of_all_equal = -(count - 1) * log(max(highest - lowest + 1, 1))
    elif node.op == "Multinomial" and count:
        logits = operands[0].astype(float)
        lowest, highest = 0, logits.shape[1] - 1
        likeliest = logits.max(1) - np.logaddexp.reduce(logits, 1)
        log_of_all_equal = log(highest + 1) + int(operands[1]) * likeliest.sum()
    else:
        return None
    distinct = 2 if log_of_all_equal < LOG_OF_BAD_LUCK else 1
    return Guarantee(lowest, highest, Spread(distinct, False, is_unseeded))
