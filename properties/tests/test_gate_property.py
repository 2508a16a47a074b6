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
from hypothesis import given, settings
from hypothesis import strategies as st

from shapesmith.properties.graph.array import Array
from shapesmith.properties.graph.tensor import Tensor
from shapesmith.properties.oracle.truth import Numbers, Run, Truth
from shapesmith.properties.running import run as running
from shapesmith.properties.running.settings import Settings
from shapesmith.properties.targets.protocol import Answer, Handshake
from shapesmith.properties.tests.sketch import case_of, op, x
from shapesmith.properties.verdicts.trial import UNASKED, Trial

PASS, WEAKER, DECLINED, FAIL = range(4)


@dataclass(frozen=True)
class Graph:
    ops: tuple[str, ...]
    size: int
    is_valid: bool = True


GRAPHS = [
    *(Graph((name,), size) for name in ("Relu", "Tanh") for size in (1, 2, 3)),
    Graph(("Relu",), 4, is_valid=False),
    Graph(("Relu", "Tanh"), 5),
]
# What each fault comes to, in a valid graph's shapes or in its run: a grade, a signature and an error.
# A "*" stands for the graph's last op.
OF_SHAPES = {
    "vague": (WEAKER, "vaguer *", None),
    "declines": (DECLINED, "declined", None),
    "wrong": (FAIL, "wrong *", None),
    "crashes": (FAIL, "crash", None),
    "crashes otherwise": (FAIL, "another crash", None),
    "crashes elsewhere": (FAIL, "crash in another file", None),
    "refuses": (FAIL, "refusal", None),
}
OF_A_RUN = {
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
    """A `flaky` case shows its fault only the first time that it is asked."""

    faults: dict[Graph, str] = field(default_factory=dict)
    flaky: frozenset[Graph] = frozenset()
    ops: tuple[str, ...] = ("Relu", "Tanh")
    partial_ops: tuple[str, ...] = ()
    without: tuple[str, ...] = ()
    runs: bool = True
    precision: str = "single"

    def outcomes(self):
        """For each graph that it declares: those of its shapes and of its run."""
        return {graph: self._outcomes(graph) for graph in GRAPHS if set(graph.ops) <= set(self.ops)}

    def _outcomes(self, graph):
        fault, passed = self.faults.get(graph), (PASS, None, None)
        if not graph.is_valid:
            accepts = (WEAKER, "accepts-invalid", None)
            special = {"vague": accepts, "wrong": accepts, "declines": None, "refuses": passed}
            return special.get(fault, OF_SHAPES.get(fault, passed)), None
        shapes, run = (table.get(fault, passed) for table in (OF_SHAPES, OF_A_RUN))
        both = shapes, run if self.runs and shapes[0] <= WEAKER else None
        return tuple(one and (one[0], one[1] and one[1].replace("*", graph.ops[-1]), one[2]) for one in both)

    def evidence(self):
        """The ops of which it has rightly stated a rank, in an answer or in a run."""
        valid = ((graph, *both) for graph, both in self.outcomes().items() if graph.is_valid)
        return {g.ops[-1] for g, shapes, run in valid if shapes[0] == PASS or (run and run[0] == PASS)}

    def lacks_evidence(self, ops):
        runs = [(graph, run) for graph, (_, run) in self.outcomes().items() if run]
        compared = {name for graph, run in runs if run[1] not in ("declined", "crash") for name in graph.ops}
        declined = [graph.ops for graph, run in runs if run[0] == DECLINED]
        unrun = {only for only, *others in declined if not others} - compared
        required = set(self.ops) - set(self.partial_ops)
        has_none = not self.evidence() or (unrun and not compared)
        return bool(has_none or (required | ops) - self.evidence() or required & unrun)


def model(old, new):
    """The rules, by their numbers, that fail a run of the `new` importer."""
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
                broken |= {2} if signature not in signatures or has_grown else set()
            elif not before and grade == FAIL:
                broken |= set() if reduces_to_a_known_finding(graph, history, now) else {3}
    promises_less = set(old.ops) - set(new.ops) or set(new.partial_ops) & set(old.ops) - set(old.partial_ops)
    promises_less = promises_less or set(new.without) - set(old.without)
    promises_less = promises_less or (old.runs and (not new.runs or new.precision < old.precision))
    return broken | (
        {4} if promises_less or new.lacks_evidence(old.evidence()) or not old.evidence() else set()
    )


def reduces_to_a_known_finding(graph, history, now):
    """Without TensorFlow, a failure stands for the later ones that contain its ops and fail in its way."""

    def way(one):
        return [
            outcome[1].removesuffix(one.ops[-1]) for outcome in now[one] if outcome and outcome[0] == FAIL
        ]

    earlier = (one for one in GRAPHS[: GRAPHS.index(graph)] if one in history and one in now and one.is_valid)
    return any(set(one.ops) <= set(graph.ops) and way(one) == way(graph) for one in earlier)


@cache
def unasked(graph):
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
    spec, requests = "fake", 0

    def __init__(self, importer):
        self.importer, self.asked = importer, Counter()
        lists = map(list, (importer.ops, importer.without, importer.partial_ops))
        self.handshake = Handshake("fake", "1", *lists, importer.runs, importer.precision)

    def restart(self, *, cold=False):
        pass

    def ask(self, case, feeds=None, *, pace=None):
        (graph,), (output,) = (
            (one for one in GRAPHS if unasked(one).case.identity == case.identity),
            case.outputs,
        )
        self.asked[graph] += feeds is None
        is_gone = graph in self.importer.flaky and self.asked[graph] > 1
        fault = None if is_gone else self.importer.faults.get(graph)
        if fault in ANSWERS and (fault in OF_A_RUN) == (feeds is not None):
            return ANSWERS[fault]
        if feeds is not None:
            error = OF_A_RUN[fault][2] if fault in OF_A_RUN else 0
            return Answer("tensors", results={output: Array.of(np.full(graph.size, 1 + error, "float32"))})
        if fault == "refuses" or (not graph.is_valid and fault not in ("vague", "wrong")):
            # Each message has a folder of its build, and a temporary name.
            name = "".join(chr(ord("a") + int(digit)) for digit in str(self.asked.total()))
            folder = "ab"[id(self) // 16 % 2]
            return Answer("rejected", message=f"cannot read {folder}/model.cc or tmp{name}")
        shape = {"vague": None, "wrong": (graph.size, 1)}.get(fault, (graph.size,))
        return Answer("tensors", {output: Tensor(shape)})


def passes(importer, old=None, **how):
    run = running.Run(Settings(**how), Fake(importer), None, old and Fake(old))
    trials = [run.judge.again(unasked(graph)) for graph in importer.outcomes()]
    run.start()
    for trial in trials:
        run.record(trial)
    run.gate.finish()
    if run.settings.update_baseline:
        run.update_baseline()
    return run.report().passed


def some(items, most=3):
    return st.sets(st.sampled_from(items), max_size=most)


@st.composite
def faults(draw, most):
    kinds = draw(st.lists(st.sampled_from([*OF_SHAPES, *OF_A_RUN]), max_size=most))
    return {graph: kind for kind in kinds for graph in draw(some(GRAPHS).filter(bool))}


def rarely(usual, *others):
    return st.sampled_from([usual] * 12 + list(others))


LIMITS = {
    "ops": rarely(("Relu", "Tanh"), ("Relu",)),
    "partial_ops": rarely((), ("Tanh",)),
    "without": rarely((), ("nchw",)),
    "runs": rarely(True, False),
    "precision": rarely("single", "half"),
}


@st.composite
def pairs(draw):
    """The new importer is the old one after a small change, so that one clause of the rule often decides."""
    old = Importer(draw(faults(3)), **{name: draw(limit) for name, limit in LIMITS.items()})
    kind = draw(
        st.sampled_from(["faults", "faults", "other faults", "errors", "flaky", "limit", "op", "useless"])
    )
    graphs, every_fault = st.sampled_from(GRAPHS), st.sampled_from([*OF_SHAPES, *OF_A_RUN])
    if kind == "faults":
        kept = {graph: fault for graph, fault in old.faults.items() if draw(st.integers(0, 3))}
        return old, replace(old, faults=kept | draw(faults(1)))
    if kind in ("other faults", "errors"):
        graph, faulty = draw(graphs), st.sampled_from([*OF_A_RUN][2:]) if kind == "errors" else every_fault
        return tuple(replace(old, faults=old.faults | {graph: draw(faulty)}) for _ in range(2))
    if kind == "flaky":
        graph, fault = draw(graphs), draw(every_fault)
        known = {draw(graphs): fault} if draw(st.booleans()) else {}
        old = replace(old, faults={g: f for g, f in (old.faults | known).items() if g != graph})
        is_tried = graph in old.outcomes()
        return old, replace(
            old, faults=old.faults | {graph: fault}, flaky=frozenset([graph] if is_tried else [])
        )
    if kind == "limit":
        name = draw(st.sampled_from(list(LIMITS)))
        other = {"ops": ("Relu",), "partial_ops": ("Tanh",), "without": ("nchw",), "runs": False}.get(
            name, "half"
        )
        return old, replace(old, **{name: other})
    if kind == "op":
        fault = draw(every_fault)
        old = replace(old, ops=("Relu",), faults=old.faults | {draw(graphs): fault})
        return old, replace(old, ops=("Relu", "Tanh"), faults=old.faults | {GRAPHS[-1]: fault})
    fault, name = draw(every_fault), draw(st.sampled_from(["Relu", "Tanh", None]))
    useless = replace(
        old, faults=old.faults | {graph: fault for graph in GRAPHS if name in (None, graph.ops[-1])}
    )
    return draw(st.sampled_from([(old, useless), (useless, old), (useless, useless)]))


@settings(max_examples=5 * settings().max_examples)
@given(pairs())
def test_the_exit_status_is_that_of_the_model(pair):
    old, new = pair
    with TemporaryDirectory() as folder:
        baseline = Path(folder, "known.json")
        baseline.write_text('{"format": 4, "evidence": [], "failures": []}')
        passes(old, baseline=baseline, update_baseline=True)
        broken = model(old, new)
        assert passes(new, old) == (not broken), f"--against, where the model breaks {broken}"
        assert passes(new, baseline=baseline) == (not broken), f"a baseline, where the model breaks {broken}"
