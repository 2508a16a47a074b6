"""The cases that a mutant must get right, each with TensorFlow's answer."""

from contextlib import suppress

from shapesmith.properties.graph.case import Case
from shapesmith.properties.graph.tensor import Tensor
from shapesmith.properties.oracle.client import Oracle
from shapesmith.properties.oracle.questions import Question
from shapesmith.properties.oracle.truth import Run, Truth
from shapesmith.properties.running.plan import plan
from shapesmith.properties.strategies.graphs import CaseSpec
from shapesmith.properties.strategies.seeds import CaseSeed, Slot
from shapesmith.properties.targets.in_process import InProcessReference
from shapesmith.properties.tests.mutation_testing.reach import Reach
from shapesmith.properties.tests.reference import folding
from shapesmith.properties.tests.reference.corners import CORNERS
from shapesmith.properties.tools import contradictions
from shapesmith.properties.tools.manual.calls import case_of, example_of
from shapesmith.properties.tools.manual.changes import calls_around
from shapesmith.properties.tools.manual.page import entries, shapes_of, varied_ops
from shapesmith.properties.tools.manual.refusals import refusals
from shapesmith.reference import GraphError, import_graph, infer
from shapesmith.reference.ops import RULES

MORE_CASES_PER_OP = 4
CONSTANT_CASES_PER_OP = 20
BATCH = 64

Recorded = list[tuple[Case, Truth]]


def record() -> Recorded:
    """Generate cases, and return those that are not disputed, each with TensorFlow's answer.

    They are the cases of a default check and a few more, graphs of constants to fold, and the calls around
    the manual's examples.
    """
    everything = plan(InProcessReference.handshake)
    seeds: list[CaseSeed | Slot] = [*everything.slots(0, None), *everything.slots(1, MORE_CASES_PER_OP)]
    seeds += [
        CaseSeed(everything.scope, CaseSpec((op,), features=frozenset(["constant-data"])), f"{op} {number}")
        for op, rule in RULES.items()
        if rule.value
        for number in range(CONSTANT_CASES_PER_OP)
    ]
    drawn = [*filter(None, (seed.case() for seed in seeds)), *folding.arithmetic()]
    drawn += [case_of(call) for op in varied_ops() for call in calls_around(example_of(op))]
    cases = list({(case.serialized, *case.feeds.values()): _probed(case) for case in drawn}.values())
    with Oracle() as oracle:
        batches = [cases[start : start + BATCH] for start in range(0, len(cases), BATCH)]
        truths = [t for batch in batches for t in oracle.submit(map(Question, batch)).result()]
    return [(case, truth) for case, truth in zip(cases, truths, strict=True) if truth.status != "disputed"]


def corners() -> Recorded:
    """Return the listed corner cases, each with the truth that the reference is expected to match."""
    with Oracle() as oracle:
        return [(each.case, each.expected_truth(oracle.examine(each.case))) for each in CORNERS.values()]


def manual() -> Recorded:
    """Return the examples and the refused calls of docs/ops.md, with the answers that the page gives.

    The tests of that page check those answers against TensorFlow.
    """
    shown = [(case_of(refusal.call), Truth("invalid")) for ops in entries() for refusal in refusals(*ops)]
    for call in map(example_of, RULES):
        case = case_of(call)
        shapes = zip(case.outputs, shapes_of(call), strict=True)
        tensors = infer(import_graph(case.graph_def))
        static = {n: Tensor(None if s is None else tuple(s), tensors[n].dtype) for n, s in shapes}
        shown.append((case, Truth("valid", static, [Run({})])))
    return shown


def refused_contradictions() -> Recorded:
    """Return the disputed graphs that the reference is documented to refuse, each marked as invalid.

    Some guard clauses refuse only disputed graphs, so no other case could kill their mutants.
    """
    refused = [each.case for each in contradictions.recorded().values() if each.reference == "refuses"]
    return [(record.case(), Truth("invalid")) for record in refused]


def _probed(case: Case) -> Case:
    """Return the case with a consumer for each folded output, or unchanged if the reference refuses it."""
    with suppress(GraphError):
        return folding.probed(case, infer(import_graph(case.serialized)))
    return case


def reach(recorded: Recorded) -> Reach[int]:
    """Infer each case, and record which lines of the rules it reaches. A case is identified by its index."""
    reached: Reach[int] = Reach()
    for number, (case, _) in enumerate(recorded):
        with reached.tracing(number), suppress(GraphError):
            infer(import_graph(case.serialized))
    return reached
