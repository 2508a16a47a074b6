"""What a mutant is held to: cases from the general strategies, with TensorFlow's recorded answers."""

import sys
from collections import defaultdict
from contextlib import suppress
from types import FrameType
from typing import Any

from shapesmith.properties.model.case import Case
from shapesmith.properties.oracle.client import Oracle
from shapesmith.properties.oracle.questions import Question
from shapesmith.properties.oracle.truth import Truth
from shapesmith.properties.running.plan import plan
from shapesmith.properties.strategies.graphs import CaseSpec
from shapesmith.properties.strategies.seeds import CaseSeed
from shapesmith.properties.targets.in_process import InProcessReference
from shapesmith.properties.tests import folding, neighbours
from shapesmith.properties.tests.corners import CORNERS
from shapesmith.properties.tools import contradictions
from shapesmith.properties.tools.mutation.mutants import files
from shapesmith.reference import GraphError, import_graph, infer
from shapesmith.reference.ops import RULES

MORE_CASES_PER_OP = 10
CONSTANT_CASES_PER_OP = 20
BATCH = 64

Recorded = list[tuple[Case, Truth]]


def record() -> Recorded:
    """A default check's cases, more for each op, constants to fold, and neighbours. The smallest first."""
    everything = plan(InProcessReference.handshake)
    seeds = everything.seeds(0, None) + everything.seeds(1, MORE_CASES_PER_OP)
    seeds += [
        CaseSeed(everything.scope, CaseSpec((op,), features=frozenset(["constant-data"])), f"{op} {number}")
        for op, rule in RULES.items()
        for number in range(CONSTANT_CASES_PER_OP if rule.value else 0)
    ]
    drawn = [*filter(None, map(CaseSeed.case, seeds)), *folding.arithmetic()]
    drawn += [case for op in everything.ops for case in neighbours.around(op, everything.scope)]
    cases = sorted({case.serialized: _probed(case) for case in drawn}.values(), key=lambda c: len(c.nodes))
    with Oracle() as oracle:
        batches = [cases[start : start + BATCH] for start in range(0, len(cases), BATCH)]
        truths = [t for batch in batches for t in oracle.submit(map(Question, batch)).result()]
    return [(case, truth) for case, truth in zip(cases, truths, strict=True) if truth.status != "disputed"]


def corners() -> Recorded:
    with Oracle() as oracle:
        return [(each.case, each.demanding(oracle.examine(each.case))) for each in CORNERS.values()]


def refused_contradictions() -> Recorded:
    """Some guard clauses refuse only disputed graphs. There the documented side stands in for the truth."""
    refused = [each.case for each in contradictions.recorded().values() if each.reference == "refuses"]
    return [(record.case(), Truth("invalid")) for record in refused]


def _probed(case: Case) -> Case:
    with suppress(GraphError):
        return folding.probed(case, infer(import_graph(case.serialized)))
    return case


def coverage(recorded: Recorded) -> dict[tuple[str, int], set[int]]:
    """For each file and line of the rules, the cases that reach it."""
    reached: dict[tuple[str, int], set[int]] = defaultdict(set)
    traced = set(map(str, files()))

    def trace(frame: FrameType, event: str, _: object) -> Any:
        if frame.f_code.co_filename in traced:
            reached[frame.f_code.co_filename, frame.f_lineno].add(number)
            return trace
        return None

    for number, (case, _) in enumerate(recorded):  # noqa: B007
        sys.settrace(trace)
        with suppress(GraphError):
            infer(import_graph(case.serialized))
        sys.settrace(None)
    return reached
