"""A run against its past: what is known, what is new, and what was lost."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterator
from functools import cached_property
from itertools import islice

from shapesmith.properties.findings.baseline import Baseline, Entry
from shapesmith.properties.findings.cause import Cause
from shapesmith.properties.findings.fate import revisit
from shapesmith.properties.findings.past import DECLINED, Before, Past, Recalled, label, outcome, recall
from shapesmith.properties.findings.support import Support
from shapesmith.properties.findings.triage import Filed, Triage
from shapesmith.properties.reduction.needs import fails_alike
from shapesmith.properties.verdicts.declines import refusal
from shapesmith.properties.verdicts.trial import UNASKED, Trial, fails

# How often a failure must show again to count as a change: in the same process, and after cold starts.
# More is asked where a known finding might be behind it, and most where that one shows only at times.
CONFIRMATIONS = {"new": (0, 2), "known": (4, 4), "intermittent": (15, 15)}
MOST_SURVIVORS, LARGEST_SURVIVOR_BYTES = 40, 4096
GRAVEST_LAST: list[Before | None] = [None, "untried", "failed", "passed"]


class Gate:
    """While it `is_updating` the baseline, all is accepted, and it only notes what each case comes to."""

    def __init__(
        self, triage: Triage, baseline: Baseline, past: Past, strict: bool, is_updating: bool
    ) -> None:
        self.triage, self.baseline, self.past = triage, baseline, past
        self.strict, self.is_updating = strict, is_updating
        self.support = Support(baseline.answered, baseline.declined)
        self.outcomes: dict[str, tuple[str, Filed | None]] = {}
        self.notes, self._lost, self._passing = list[str](), list[str](), list[Entry]()
        self._holders = {name: entry.key for entry in baseline.failures for name in entry.cases}
        self._of_entries, self._met = dict[tuple[str, ...], Filed](), set[Filed]()
        self._regressions, self._survivors = dict[Filed, Filed](), list[Trial]()
        self._ops_of_cases = defaultdict[Filed, set[frozenset[str]]](set)

    def start(self, asks_about: Callable[[Trial], bool]) -> None:
        """Ask again about the known failures, and then about the fixed ones."""
        changed = [trial for entry in self.baseline.failures for trial in self._revisited(entry, asks_about)]
        for trial in changed:
            self._filed(trial, Recalled("failed"))
        for entry in self.baseline.fixed:
            for stored in (
                [entry.trial(), *([entry.telling.trial()] if entry.telling else [])] if entry.case else ()
            ):
                if asks_about(stored):
                    self._demand_a_pass(entry, self.triage.judge.again(stored, pace="patient"))

    def _revisited(self, entry: Entry, asks_about: Callable[[Trial], bool]) -> Iterator[Trial]:
        """Yields the trial, if it fails in another way."""
        if not entry.case or not fails(entry.verdict, self.strict) or not asks_about(stored := entry.trial()):
            return
        fate, trial, is_intermittent = revisit(
            self.triage.judge,
            stored,
            entry.cause().symptom,
            self.strict,
            telling=entry.telling,
            is_intermittent=entry.intermittent,
            cold=4 * self.is_updating,
        )
        if fate == "same":
            fields = {name: getattr(entry, name) for name in ("id", "cures", "spare", "telling")}
            if is_intermittent:
                fields |= {"cures": [], "spare": sorted(map(str, entry.cause().traits))}
            self._know(self.triage.add(trial, intermittent=is_intermittent, **fields), entry)
        elif fate == "changed":
            yield trial
        elif fate == "fixed":
            self._passing.append(entry)
        elif fate == "withdrawn":
            self.notes.append(f"It now declines this known failure: {entry}")
        else:
            how = "it now declines" if fate == "declined" else "nothing is now compared of"
            self._lose(trial, f"{how} a known failure, which is no fix. {entry}")

    def _demand_a_pass(self, fixed: Entry, trial: Trial) -> None:
        if fails(trial.verdict, self.strict):
            self._filed(trial, Recalled("passed"))
        elif refusal(trial):
            self._lose(trial, f"it now declines the graph of a fixed finding. {fixed}")

    def _lose(self, trial: Trial, what: str) -> None:
        """Unless an update has accepted that."""
        now = outcome(trial, self.strict) or DECLINED
        self.outcomes[label(trial.case)] = now, None
        self._lost += [f"Lost support: {what}"] * (self.past.outcome(trial) != now)

    def file(self, trial: Trial, keeps_outcome: bool) -> Filed | None:
        filed = None
        if fails(trial.verdict, self.strict):
            if not (filed := self._filed(trial, recall(self.past, trial, self.strict))):
                return None
        elif (
            refusal(trial)
            and trial.truth.status == "valid"
            and recall(self.past, trial, self.strict).before == "passed"
        ):
            self.support.lose(trial)
        if filed:
            self._ops_of_cases[filed].add(frozenset(trial.case.ops))
        self.support.count(trial)
        if self.is_updating and keeps_outcome and (now := outcome(trial, self.strict)):
            self.outcomes[label(trial.case)] = now, filed
            if not filed and len(trial.case.serialized) < LARGEST_SURVIVOR_BYTES:
                self._survivors.append(Trial(trial.case, trial.truth.to_store(), UNASKED))
        return filed

    def try_survivors_again(self) -> None:
        """Bad memory access kills some processes and not others. A case must not count as passed by luck."""
        judge = self.triage.judge
        for filed in (one for one in self.triage.filed if one.finding.answer.message.startswith("killed by")):
            cause = filed.causes[0]
            alike = (one for one in self._survivors if cause.explains(Cause.of(one.case, cause.symptom)))
            for survivor in islice(alike, MOST_SURVIVORS):
                judge.target.restart()
                if (trial := judge.again(survivor)).verdict == "crash":
                    self.outcomes[label(trial.case)] = outcome(trial, self.strict) or "", filed

    def _filed(self, failure: Trial, then: Recalled) -> Filed | None:
        if then.is_alike and (holder := self._of_entries.get(self._holders.get(label(failure.case), ()))):
            return holder
        is_regression = then.before == "passed" and not self.is_updating and not failure.answer.after
        if is_regression and (filed := self.triage.suspect(failure, lambda one: one.before == "passed")):
            return filed
        if not (filed := self.triage.file(failure, distrusts_known=not then.is_alike)):
            return None
        self.meet(filed, then)
        if is_regression and filed.is_known:
            filed = self._regression(filed, failure)
        if not filed.is_known and not then.is_alike:
            filed.before = max(filed.before, then.before, key=GRAVEST_LAST.index)
        return filed

    def meet(self, filed: Filed, then: Recalled) -> None:
        """Decide whether a finding is new. It is not if the failure was there before, in whatever entry."""
        if filed in self._met:
            return
        self._met.add(filed)
        smallest, finding = filed.finding.trial(), filed.finding
        entry = next((e for e, cause in self._causes if cause.is_same(filed.causes[0])), None)
        entry = entry or next((e for e in self.baseline.failures if e.id == finding.id and not e.case), None)
        own = recall(self.past, smallest, self.strict)
        for _ in range(sum(CONFIRMATIONS["intermittent"]) * finding.intermittent):
            own = own if own.is_alike else recall(self.past, smallest, self.strict)
        if entry or own.is_alike or (then.is_alike and (own.before != "passed" or finding.intermittent)):
            self._know(filed, entry)
            return
        filed.before = "passed" if own.before == "passed" else "untried"
        if not self.is_updating and not finding.intermittent and not self._is_steady(smallest, "new"):
            filed.finding = finding.but(intermittent=True, cures=[])

    def _know(self, filed: Filed, entry: Entry | None) -> None:
        self._met.add(filed)
        filed.is_known, filed.before, filed.entry = True, "failed", filed.entry or entry
        self._of_entries |= {entry.key: filed} if entry else {}

    def _regression(self, known: Filed, failure: Trial) -> Filed:
        """A case that passed reduces to a known finding. That is worse, unless it comes and goes."""
        if known not in self._regressions or known.finding.intermittent:
            if not self._is_steady(failure, "intermittent" if known.finding.intermittent else "known"):
                if known.finding.intermittent or failure.verdict == "timeout":
                    return known
                if not self._is_steady(known.finding.trial(), "intermittent"):
                    known.finding = known.finding.but(intermittent=True, cures=[])
                    return known
            self._regressions[known] = self._regressions.get(known) or self.triage.apart(
                failure, self.past.passes
            )
            self._met.add(self._regressions[known])
        return self._regressions[known]

    def _is_steady(self, failure: Trial, behind: str) -> bool:
        counts = (0, 1) if failure.verdict == "timeout" else CONFIRMATIONS[behind]
        return all(fails_alike(failure, trial) for trial in self.triage.judge.repeats(failure, *counts))

    @cached_property
    def _causes(self) -> list[tuple[Entry, Cause]]:
        return [(entry, entry.cause()) for entry in self.baseline.failures if entry.case]

    def fixed(self) -> list[Entry]:
        """Those whose graphs pass, and whose causes no other case has shown."""
        return [entry for entry in self._passing if entry.key not in self._of_entries]

    def met_only_beside_new_ops(self, tested: Collection[str]) -> Iterator[Filed]:
        """Old bugs, as far as can be told: they lie in ops whose own cases have shown nothing new."""
        old, new = (
            set(tested).intersection(self.baseline.tested),
            set(tested).difference(self.baseline.tested),
        )
        for filed, cases in self._ops_of_cases.items() if old else ():
            is_in_old_ops = old.issuperset(filed.finding.case.case().ops)
            if filed.before == "untried" and is_in_old_ops and all(ops & new for ops in cases):
                yield filed

    def losses(self) -> list[str]:
        return [*self._lost, *self.support.losses()]
