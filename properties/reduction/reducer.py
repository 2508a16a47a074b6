"""The loop: try smaller candidates, keep each that fails in the same way, and stop when none does."""

import re
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from shapesmith.properties.judging.judge import Judge
from shapesmith.properties.judging.trial import Trial
from shapesmith.properties.model import graphdef
from shapesmith.properties.model.case import Case
from shapesmith.properties.model.features import values_of
from shapesmith.properties.model.ops import SOURCES
from shapesmith.properties.model.traits import traits
from shapesmith.properties.reduction import calls, cuts, editing, numbers, plainer, slices, smaller
from shapesmith.properties.reduction.needs import (
    DEGENERATE,
    NOTHING,
    WEAKER,
    Needs,
    fails_alike,
    is_plainer,
    needs,
)
from shapesmith.properties.strategies.draft import Scope

Pass = Callable[[Trial], Iterator[Case]]

# The verdicts on an earlier tensor that account for a verdict on the whole graph.
CAUSES = {"rejects-valid": ("wrong",), "wrong-values": ("wrong",), "accepts-invalid": ("wrong", "vaguer")}


def _with_traits_traded_for_dims(trial: Trial) -> Iterator[Case]:
    count = len(traits(trial.case))
    for simplify in (plainer.with_plainer_attrs, smaller.with_smaller_dims, smaller.with_smaller_values):
        for case in simplify(trial):
            if len(traits(case)) < count:
                yield from smaller.with_larger_dims(case)


CUTS: list[Pass] = [
    *(cuts.earlier_outputs, cuts.without_dead_nodes, cuts.with_stand_ins, cuts.bypassed),
    *(calls.inlined, calls.with_smaller_bodies),
]
PASSES: list[Pass] = [
    *(plainer.tidied, plainer.with_plainer_sources, plainer.with_plainer_dtypes, cuts.as_identity),
    *(slices.with_plainer_subscripts, plainer.with_plainer_attrs, cuts.with_fewer_operands),
    *(smaller.with_fewer_axes, smaller.with_smaller_dims, smaller.with_smaller_values),
]
COSTLY_PASSES: list[Pass] = [
    slices.with_any_small_subscript,
    _with_traits_traded_for_dims,
    numbers.with_plainer_numbers,
]


def size(case: Case, its_traits: frozenset[str] | None = None) -> tuple[int, ...]:
    """A candidate must come before the current case in this order, so reduction ends."""
    its_traits = traits(case) if its_traits is None else its_traits
    sources = [node for node in case.graph_def.node if node.op in SOURCES]
    shapes = [
        case.feeds[n.name].shape if n.name in case.feeds else graphdef.source_shape(n) or () for n in sources
    ]
    hidden = sum(t.shape.count(None) if t.shape is not None else 99 for t in case.inputs.values())
    integers = [value for node in sources for value in values_of(case, node.name) or () if type(value) is int]
    integers += [
        n for node in case.graph_def.node for value in node.attr.values() for n in (value.i, *value.list.i)
    ]
    return (
        len(case.ops) + len(case.graph_def.library.function),
        sum(op != "Identity" for op in case.ops),
        len(its_traits) + sum(trait in WEAKER for trait in its_traits),
        len(case.graph_def.node) + len(case.outputs) + sum(len(node.input) for node in case.graph_def.node),
        sum(map(len, shapes)),
        hidden + len(case.inputs),
        sum(3 if dim == 0 else dim or 0 for shape in shapes for dim in shape),
        sum(2 * abs(number) + (number < 0) for number in integers),
        numbers.awkwardness(case),
    )


def is_trivial(case: Case) -> bool:
    """So small that a further search would hardly pay."""
    shapes = [source.shape for source in editing.sources(case) if not source.is_index]
    return (
        len(case.ops) <= 1
        and len(traits(case)) <= 2
        and sum(sum(shape) - len(shape) for shape in shapes) <= 2
    )


@dataclass
class Reducer:
    """Holds the smallest failure so far.

    Unless it is `careless`, the target keeps failing in the same way, and the graph keeps what it `needs`.
    """

    judge: Judge
    scope: Scope
    best: Trial
    deadline: float
    careless: bool = False
    needs: Needs = NOTHING

    def __post_init__(self) -> None:
        self.judge = self.judge.suited_to(self.best)
        self._offered: set[object] = set()
        self._is_renamed = False
        self._keep(self.best)

    def cut(self) -> Trial:
        """Take out the ops that the failure can do without, and learn what it needs of the others."""
        before = None
        while before is not self.best:
            before = self.best
            for simplify in CUTS:
                self._exhaust(simplify)
        candidates = self._in_time(case for simplify in PASSES for case in simplify(self.best))
        self.needs = needs(self.best, candidates, self.judge)
        return self.best

    def reduce(self, *, thoroughly: bool = False) -> Trial:
        if rolled := numbers.with_the_culprit_first(self.best):
            self._take(rolled, has_fewer_traits=False)
        before = None
        while before is not self.best:
            before = self.best
            for simplify in (*CUTS, *PASSES):
                self._exhaust(simplify)
            for simplify in COSTLY_PASSES if thoroughly and before is self.best else ():
                self._exhaust(simplify)
        return self.best

    def earlier_divergence(self) -> Trial | None:
        """A wrong shape may make a later op look invalid, or valid. Then that shape is the bug."""
        causes = CAUSES.get(self.best.verdict, ())
        for case in cuts.earlier_outputs(self.best) if causes else ():
            trial = self.judge.retrial(case, "valid") if 0 < len(case.ops) < len(self.best.case.ops) else None
            if trial and trial.verdict in causes:
                return trial
        return None

    def offer(self, case: Case) -> bool:
        """Take `case` if it is smaller and fails in the same way."""
        if (fingerprint := (hash(case.serialized), case.outputs, *case.feeds.values())) in self._offered:
            return False
        self._offered.add(fingerprint)
        its_traits = traits(case)
        if size(case, its_traits) >= self._size or not self._keeps_to_its_traits(case, its_traits):
            return False
        return self._take(case, has_fewer_traits=its_traits < self._traits)

    def _exhaust(self, simplify: Pass) -> None:
        while any(map(self.offer, self._in_time(simplify(self.best)))):
            if simplify in CUTS:
                self._rename()
        self._rename()

    def _in_time(self, cases: Iterator[Case]) -> Iterator[Case]:
        while time.monotonic() < self.deadline and (case := next(cases, None)):
            yield case

    def _rename(self) -> None:
        """Like graphs then are the same bytes, and the judge remembers their trials."""
        if not self._is_renamed and len(self.best.case.ops) <= 3 and time.monotonic() < self.deadline:
            self._take(plainer.renamed(self.best.case), has_fewer_traits=True)
            self._is_renamed = True

    def _keeps_to_its_traits(self, case: Case, its_traits: frozenset[str]) -> bool:
        """A new trait could bring in another bug. Only a cut may expose one, in what was computed before."""
        if sorted(case.ops) != sorted(self.best.case.ops):
            return self.scope.helpers.issuperset(set(case.ops) - set(self.best.case.ops))
        return is_plainer(its_traits, self._traits) and all(
            its_traits & group for group in self.needs.traits if group & self._traits
        )

    def _take(self, case: Case, has_fewer_traits: bool) -> bool:
        old = self.best
        if old.truth.status == "invalid" and not _all_is_needed(case):
            return False
        new = self.judge.retrial(case, old.truth.status)
        if new is None or new.verdict != old.verdict or self.scope.without & (new.features - old.features):
            return False
        degenerates = (new.features - old.features) & DEGENERATE
        if degenerates and case.ops == old.case.ops and not has_fewer_traits:
            return False
        if _opening(new.truth.static_error) != _opening(old.truth.static_error):
            return False
        has_same_ops = sorted(case.ops) == sorted(old.case.ops)
        # A cut may show a wrong shape where it begins, and there it can look different. A message must stay.
        must_match = has_same_ops or old.verdict != "wrong"
        if self.careless:  # With no op of its own left, only the message tells that it is the same failure.
            must_match = old.verdict != "wrong" and not has_same_ops and not set(case.ops) - {"Identity"}
        if must_match and not fails_alike(new, old, self.needs.wrong_dims):
            return False
        self._keep(new)
        return True

    def _keep(self, trial: Trial) -> None:
        self.best = trial = numbers.pinned(trial)
        self._is_renamed = False
        self._traits = traits(trial.case)
        self._size = size(trial.case, self._traits)


def _all_is_needed(case: Case) -> bool:
    """An importer may overlook a defect in a node that no output takes data from."""
    return graphdef.ancestors(case.graph_def.node, case.outputs, control=False) >= case.nodes.keys()


def _opening(message: str) -> str:
    """The opening words of a message, without those that hold names or numbers."""
    words = re.sub(r"\[.*?\]|'.*?'|\{\{.*", " ", message).split()
    return " ".join([word for word in words if word.isalpha()][:3])
