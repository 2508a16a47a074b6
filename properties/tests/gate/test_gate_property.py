"""The gate's exit status is that of a small model of its rule, with a baseline and with --against alike.

The importers are fakes in this process. Each case has a graph of its own, and each fault a set of cases.
"""

from collections import Counter
from dataclasses import dataclass, field, replace
from functools import cache
from math import isnan, nan
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from shapesmith.properties.graph.array import Array
from shapesmith.properties.graph.tensor import Tensor
from shapesmith.properties.oracle.truth import Numbers, Run, Truth
from shapesmith.properties.running import run as running
from shapesmith.properties.running.settings import Settings
from shapesmith.properties.targets.protocol import Answer, Handshake
from shapesmith.properties.tests.support.sketch import case_of, op, x
from shapesmith.properties.verdicts.trial import UNASKED, Trial

PASS, WEAKER, DECLINED, FAIL = range(4)


@dataclass(frozen=True)
class Graph:
    ops: tuple[str, ...]
    size: int
    is_valid: bool = True


INVALID = Graph(("Relu",), 4, is_valid=False)
GRAPHS = [
    *(Graph((name,), size) for name in ("Relu", "Tanh") for size in (1, 2, 3)),
    INVALID,
    Graph(("Relu", "Tanh"), 5),
]
# The outcome of each fault in a valid graph's shapes or in its execution: a grade, a signature and an error.
# A "*" stands for the graph's last op.
SHAPE_FAULTS = {
    "vague": (WEAKER, "vaguer *", None),
    "declines": (DECLINED, "declined", None),
    "wrong": (FAIL, "wrong *", None),
    "crashes": (FAIL, "crash", None),
    "crashes otherwise": (FAIL, "another crash", None),
    "crashes elsewhere": (FAIL, "crash in another file", None),
    "refuses": (FAIL, "refusal", None),
}
EXECUTION_FAULTS = {
    "declines the run": (DECLINED, "declined", None),
    "crashes in the run": (FAIL, "crash", None),
    "a little off": (FAIL, "wrong-values *", 1),
    "further off": (FAIL, "wrong-values *", 5),
    "far off": (FAIL, "wrong-values *", 20),
    "gives NaN": (FAIL, "wrong-values *", nan),
}
ANSWERS = {
    "declines": Answer("unsupported", message="no"),
    "declines the run": Answer("unsupported", message="no"),
    "crashes": Answer("crash", message="a bad index", file="a.cc"),
    "crashes in the run": Answer("crash", message="a bad index", file="a.cc"),
    "crashes otherwise": Answer("crash", message="no memory is left", file="a.cc"),
    "crashes elsewhere": Answer("crash", message="a bad index", file="b.cc"),
}


@dataclass(frozen=True)
class Importer:
    """The specification of a fake importer. A `flaky` graph shows its fault only on the first request."""

    faults: dict[Graph, str] = field(default_factory=dict)
    flaky: frozenset[Graph] = frozenset()
    ops: tuple[str, ...] = ("Relu", "Tanh")
    partial_ops: tuple[str, ...] = ()
    without: tuple[str, ...] = ()
    runs: bool = True
    precision: str = "single"

    def outcomes(self):
        """Return the outcomes of the shapes and of the execution of each graph whose ops are declared."""
        return {graph: self._outcomes(graph) for graph in GRAPHS if set(graph.ops) <= set(self.ops)}

    def _outcomes(self, graph):
        fault, passed = self.faults.get(graph), (PASS, None, None)
        if not graph.is_valid:
            accepts = (WEAKER, "accepts-invalid", None)
            special = {"vague": accepts, "wrong": accepts, "declines": None, "refuses": passed}
            return special.get(fault, SHAPE_FAULTS.get(fault, passed)), None
        shapes, run = (table.get(fault, passed) for table in (SHAPE_FAULTS, EXECUTION_FAULTS))
        both = shapes, run if self.runs and shapes[0] <= WEAKER else None
        return tuple(one and (one[0], one[1] and one[1].replace("*", graph.ops[-1]), one[2]) for one in both)

    def evidence(self):
        """Return the ops for which the importer gives a right rank, declared or executed."""
        valid = ((graph, *both) for graph, both in self.outcomes().items() if graph.is_valid)
        return {g.ops[-1] for g, shapes, run in valid if shapes[0] == PASS or (run and run[0] == PASS)}

    def ops_by_their_runs(self):
        """Return the ops whose values were compared, and the ops whose every execution is declined."""
        runs = [(graph, run) for graph, (_, run) in self.outcomes().items() if run]
        compared = {name for graph, run in runs if run[1] not in ("declined", "crash") for name in graph.ops}
        declined = [graph.ops for graph, run in runs if run[0] == DECLINED]
        return compared, {only for only, *others in declined if not others} - compared

    def has_any_evidence(self):
        compared, unrun = self.ops_by_their_runs()
        return bool(self.evidence() and (compared or not unrun))

    def lacks_evidence(self, expected):
        required, (_, unrun) = set(self.ops) - set(self.partial_ops), self.ops_by_their_runs()
        return not self.has_any_evidence() or (required | expected) - self.evidence() or required & unrun


def model(old, new):
    """Return the numbers of the gate's rules that the `new` importer breaks, given the `old` one."""
    history, now, broken = old.outcomes(), new.outcomes(), set()
    signatures = {one[1] for both in history.values() for one in both if one}
    for graph, (shapes, run) in now.items():
        shapes_before, run_before = history.get(graph, (None, None))
        if shapes_before and shapes_before[0] >= DECLINED:
            run_before = shapes_before
        elif shapes and shapes[0] == DECLINED and run_before and run_before[0] == FAIL:
            shapes_before = run_before
        for before, (grade, signature, error) in (
            p for p in [(shapes_before, shapes), (run_before, run)] if p[1]
        ):
            if graph in new.flaky and signature in signatures:
                continue
            if before and grade > before[0]:
                broken.add(1)
            elif before and grade == FAIL:
                has_grown = error and before[2] and not isnan(before[2]) and not error < 10 * before[2]
                if signature not in signatures or has_grown:
                    broken.add(2)
            elif not before and grade == FAIL and not reduces_to_a_known_finding(graph, history, now):
                broken.add(3)
    promises_less = set(old.ops) - set(new.ops) or set(new.partial_ops) & set(old.ops) - set(old.partial_ops)
    promises_less = promises_less or set(new.without) - set(old.without)
    promises_less = promises_less or (old.runs and (not new.runs or new.precision < old.precision))
    if promises_less or new.lacks_evidence(old.evidence()) or not old.evidence():
        broken.add(4)
    return broken


def reduces_to_a_known_finding(graph, history, now):
    """True if an earlier graph with a history has a subset of this graph's ops, and fails alike.

    Without TensorFlow nothing is reduced, so such a failure stands for the later ones.
    """

    def failure_kinds(one):
        return [
            outcome[1].removesuffix(one.ops[-1]) for outcome in now[one] if outcome and outcome[0] == FAIL
        ]

    earlier = (one for one in GRAPHS[: GRAPHS.index(graph)] if one in history and one in now and one.is_valid)
    return any(
        set(one.ops) <= set(graph.ops) and failure_kinds(one) == failure_kinds(graph) for one in earlier
    )


@cache
def unasked(graph):
    """Return the trial of a graph, with a made-up truth and no answer yet."""
    term = x([graph.size])
    for name in graph.ops:
        term = op(name, term)
    case, shape, ones = case_of(term), (graph.size,), Array.of(np.ones(graph.size, "float32"))
    if not graph.is_valid:
        return Trial(replace(case, defect="planted"), Truth("invalid", static_error="planted"), UNASKED)
    (source,), (output,) = case.inputs, case.outputs
    tolerances = {output: Array.of(np.float32(0.01))}
    numbers = Numbers({source: ones}, {output: shape}, {output: ones}, tolerances, tolerances)
    truth = Truth("valid", {output: Tensor(shape, "float32")}, [Run({output: shape})], numbers=numbers)
    return Trial(case, truth, UNASKED)


class Fake:
    """A target in this process that behaves as an `Importer` specifies."""

    spec, requests = "fake", 0

    def __init__(self, importer, folder):
        self.importer, self.folder, self.asked = importer, folder, Counter()
        lists = map(list, (importer.ops, importer.without, importer.partial_ops))
        self.handshake = Handshake("fake", "1", *lists, importer.runs, importer.precision)

    def restart(self, *, cold=False):
        pass

    def ask(self, case, feeds=None, *, context=None, pace=None):
        (graph,), (output,) = (
            (one for one in GRAPHS if unasked(one).case.identity == case.identity),
            case.outputs,
        )
        self.asked[graph] += feeds is None
        is_gone = graph in self.importer.flaky and self.asked[graph] > 1
        fault = None if is_gone else self.importer.faults.get(graph)
        if fault in ANSWERS and (fault in EXECUTION_FAULTS) == (feeds is not None):
            return ANSWERS[fault]
        if feeds is not None:
            error = EXECUTION_FAULTS[fault][2] if fault in EXECUTION_FAULTS else 0
            return Answer("tensors", results={output: Array.of(np.full(graph.size, 1 + error, "float32"))})
        if fault == "refuses" or (not graph.is_valid and fault not in ("vague", "wrong")):
            # Each message has a folder of its build, and a temporary name.
            name = "".join(chr(ord("a") + int(digit)) for digit in str(self.asked.total()))
            return Answer("rejected", message=f"cannot read {self.folder}/model.cc or tmp{name}")
        shape = {"vague": None, "wrong": (graph.size, 1)}.get(fault, (graph.size,))
        return Answer("tensors", {output: Tensor(shape)})


def passes(importer, folder, old=None, **how):
    """Run the real gate on an importer. True if the run passes."""
    run = running.Run(Settings(**how), Fake(importer, folder), None, old and Fake(old, "old"))
    trials = [run.judge.again(unasked(graph)) for graph in importer.outcomes()]
    run.start()
    for trial in trials:
        run.record(trial)
    run.gate.finish()
    if run.settings.update_baseline:
        run.update_baseline()
    return run.report().passed


graphs, faults = st.sampled_from(GRAPHS), st.sampled_from([*SHAPE_FAULTS, *EXECUTION_FAULTS])
LIMITS = {
    "ops": ("Relu",),
    "partial_ops": ("Tanh",),
    "without": ("nchw",),
    "runs": False,
    "precision": "half",
}


@st.composite
def some_faults(draw, most):
    kinds = draw(st.lists(faults, max_size=most))
    return {graph: kind for kind in kinds for graph in draw(st.sets(graphs, min_size=1, max_size=3))}


@st.composite
def importers(draw):
    limits = draw(st.sets(st.sampled_from(list(LIMITS)), max_size=2)) if draw(st.integers(0, 3)) == 3 else ()
    return Importer(draw(some_faults(2)), **{name: LIMITS[name] for name in limits})


def with_faults(importer, more_faults, **changes):
    return replace(importer, faults=importer.faults | more_faults, **changes)


# Each function below makes an old and a new importer, which differ so little that one rule often decides.
def some_faults_come_and_go(draw, one):
    kept = {graph: fault for graph, fault in one.faults.items() if draw(st.booleans())}
    return one, replace(one, faults=kept | draw(some_faults(2)))


def a_fault_becomes_another(draw, one, kinds=faults):
    graph = draw(graphs)
    return with_faults(one, {graph: draw(kinds)}), with_faults(one, {graph: draw(kinds)})


def an_error_changes(draw, one):
    return a_fault_becomes_another(
        draw, one, st.sampled_from([k for k in EXECUTION_FAULTS if EXECUTION_FAULTS[k][2]])
    )


def a_message_changes(draw, one):
    kinds = st.sampled_from(["crashes", "crashes otherwise", "crashes elsewhere", "refuses"])
    return a_fault_becomes_another(draw, one, kinds)


def a_graph_gets_as_far_as_its_run(draw, one):
    graph, in_a_run = draw(graphs), draw(st.sampled_from(list(EXECUTION_FAULTS)))
    one = with_faults(one, {draw(graphs): in_a_run})
    stopped = with_faults(one, {graph: draw(st.sampled_from(["declines", "crashes", "wrong"]))})
    return draw(st.permutations([stopped, with_faults(one, {graph: in_a_run})]))


def an_invalid_graph_is_treated_otherwise(draw, one):
    kinds = st.sampled_from(["refuses", "vague", "declines", "crashes"])
    return with_faults(one, {INVALID: draw(kinds)}), with_faults(one, {INVALID: draw(kinds)})


def a_flaky_fault_appears(draw, one):
    graph, fault = draw(st.sampled_from([g for g in one.outcomes() if g.is_valid])), draw(faults)
    one = with_faults(one, {draw(graphs): fault} if draw(st.booleans()) else {})
    return with_faults(one, {graph: None}), with_faults(one, {graph: fault}, flaky=frozenset([graph]))


def a_limit_comes_or_goes(draw, one):
    name = draw(st.sampled_from(list(LIMITS)))
    return draw(st.permutations([one, replace(one, **{name: LIMITS[name]})]))


def an_op_is_added(draw, one):
    fault = draw(faults)
    one = with_faults(one, {draw(graphs): fault}, ops=("Relu",))
    return one, with_faults(one, {GRAPHS[-1]: fault}, ops=("Relu", "Tanh"))


def a_build_is_useless(draw, one):
    fault, name = draw(faults), draw(st.sampled_from([None, "Tanh"]))
    useless = with_faults(one, {graph: fault for graph in GRAPHS if name in (None, graph.ops[-1])})
    return draw(st.sampled_from([(useless, one), (one, useless), (useless, useless)]))


@pytest.mark.slow
@pytest.mark.parametrize(
    "change",
    [
        *(some_faults_come_and_go, a_fault_becomes_another, an_error_changes, a_message_changes),
        *(an_invalid_graph_is_treated_otherwise, a_flaky_fault_appears, a_limit_comes_or_goes),
        *(a_graph_gets_as_far_as_its_run, an_op_is_added, a_build_is_useless),
    ],
)
@settings(max_examples=settings().max_examples * 2 // 3)
@given(importers(), st.data())
def test_the_exit_status_is_that_of_the_model(change, importer, data):
    old, new = change(data.draw, importer)
    broken = model(old, new)
    with TemporaryDirectory() as folder:
        baseline = Path(folder, "known.json")
        baseline.write_text('{"format": 4, "evidence": [], "failures": []}')
        passes(old, "old", baseline=baseline, update_baseline=True)
        found = {"--against": passes(new, "new", old), "--baseline": passes(new, "new", baseline=baseline)}
    # A run without any evidence writes no baseline, so the empty one stays.
    expected = {"--against": not broken, "--baseline": not broken and old.has_any_evidence()}
    assert found == expected, f"where the model breaks {broken}:\n{old}\n{new}"
