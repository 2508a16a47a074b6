"""The source of `fuzz`: cases that follow the importer's coverage, and the state for a later run."""

import math
import time
from collections import deque
from collections.abc import Generator, Iterator, Sequence
from itertools import count, islice
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from shapesmith.properties.findings import storage
from shapesmith.properties.findings.backlog import Budget
from shapesmith.properties.findings.finding import Finding
from shapesmith.properties.findings.triage import kind_of
from shapesmith.properties.graph.case import Case
from shapesmith.properties.graph.errors import UsageError
from shapesmith.properties.reduction.cause import Cause
from shapesmith.properties.reports import output
from shapesmith.properties.running.case_source import CaseSource, RunSoFar
from shapesmith.properties.running.check import generated
from shapesmith.properties.running.corpus import Corpus
from shapesmith.properties.running.proposals import Proposals
from shapesmith.properties.running.worker_jobs import Seed
from shapesmith.properties.strategies.seeds import CaseSeed
from shapesmith.properties.verdicts.tally import Counts, Tally
from shapesmith.properties.verdicts.trial import ALWAYS_FAILING, Trial

FILE = "fuzz.json"
SECONDS_BETWEEN_SAVES = 5
# A trial affects only the seeds that come this much later. The workers are never further ahead, so what is
# drawn depends neither on their number nor on their speed. Only a large cluster needs a longer lag.
LAG, LAG_PER_WORKER = 256, 16
BUDGET = Budget(at_least=1000, for_each=0.25)
# While a campaign avoids known causes, one draw in so many is still taken as it comes.
UNFILTERED_EVERY = 256


class State(msgspec.Struct, kw_only=True):
    """`hits` goes by a finding's path. The findings themselves are their folders."""

    format: int = storage.FORMAT
    target: str
    seeds: int = 0
    tally: Tally = msgspec.field(default_factory=Tally)
    hits: Counts = {}
    reached: list[str] = []

    @classmethod
    def read(cls, path: Path) -> "State":
        return storage.read(path, cls, "fuzzing state", migrated=_migrated)


def _migrated(content: dict[str, Any]) -> dict[str, Any]:
    """An earlier release called the seeds tickets. Its `coverage` and `seen` served only its own draws."""
    return {"seeds" if name == "tickets" else name: value for name, value in content.items()}


class FilteredSeed(NamedTuple):
    """A seed that gives no case if its graph has all that one of the `causes` requires."""

    seed: Seed
    causes: tuple[Cause, ...]

    def case(self) -> Case | None:
        case = self.seed.case()
        return None if not case or any(cause.may_show_in(case) for cause in self.causes) else case


class Campaign:
    """It begins with the cases that are `like` the user's graphs. Without `feedback` it keeps no others."""

    def __init__(
        self, run: RunSoFar, out: Path, like: Sequence[CaseSeed] = (), feedback: bool = True
    ) -> None:
        self._like, self._has_feedback, self._corpus = like, feedback, Corpus(out, run.plan)
        self.run, self._path, name = run, out / FILE, run.judge.target.handshake.name
        self.state = State.read(self._path) if self._path.exists() else State(target=name)
        if self.state.target != name:
            raise UsageError(
                f"{out} holds a campaign on {self.state.target}, not {name}. Choose another --out."
            )
        saved = [
            (Finding.read(folder), folder.parent.name != output.EARLIER)
            for folder in output.finding_folders(out)
        ]
        self._saved = [
            (one, self.state.hits.get(one.path(), 1) * is_listed)
            for one, is_listed in saved
            if one.target == name
        ]
        self._reached, self._pending_trials = (
            set(self.state.reached),
            deque[tuple[int, Trial, tuple[Cause, ...]]](),
        )
        self._lag, self._avoided_causes = max(LAG, LAG_PER_WORKER * run.workers.width), tuple[Cause, ...]()
        self._proposals = Proposals(run.plan, self._corpus, run.seed, self.state.seeds)
        # The kind of each seed that is not yet learnt from, and what the others have reached.
        self._pending_kinds, self._learnt_coverage = deque[tuple[int, str]](), set(self._reached)
        self._failure_kinds = set[tuple[str, str]]()
        # Evidence from an earlier run says nothing about the target as it is now.
        for tally in self.state.tally.ops.values():
            tally.evidence = tally.values = tally.runs_declined = 0

    def source(self, seconds: float, most_cases: int | None) -> CaseSource:
        began, earlier = time.monotonic(), self.state.tally.cases

        def progress() -> tuple[float, str]:
            spent = time.monotonic() - began
            rate = f"{(self.run.tally.cases - earlier) / spent:.0f} a second"
            return spent / (seconds or 1), f"{rate}, {len(self._reached)} reached" if self._reached else rate

        description = f"{len(self.run.plan.ops)} ops for {seconds:g} s, seed {self.run.seed}"
        trials = self._trials(began + seconds, most_cases)
        return CaseSource(
            "steered",
            description,
            self.run.plan,
            trials,
            progress,
            has_weights=bool(self._like) or self._corpus.has_weights,
            has_repeatable_cases=False,
            deadline=began + seconds,
            reached=self._reached,
            earlier=self.state.tally,
            saved=self._saved,
            budget=BUDGET,
            save=self._save,
        )

    def _trials(self, deadline: float, most_cases: int | None) -> Generator[Trial]:
        last_save = began = time.monotonic()
        try:
            for _, trial in self.run.workers.trials(self._like):
                yield trial
                self._corpus.offer(trial, is_from_a_model=True)
                if time.monotonic() > (began + deadline) / 2:
                    break
            for number, trial in generated(self.run, islice(self._seeds(), most_cases), deadline, self._lag):
                yield trial
                self._pending_trials.append((number, trial, self.run.costly_causes()))
                if time.monotonic() > last_save + SECONDS_BETWEEN_SAVES:
                    self._save()
                    last_save = time.monotonic()
        finally:
            self._learn(up_to=math.inf)

    def _learn(self, up_to: float) -> None:
        """From the trials of the seeds `up_to` this number."""
        while self._pending_trials and self._pending_trials[0][0] <= up_to:
            number, trial, self._avoided_causes = self._pending_trials.popleft()
            while self._pending_kinds and self._pending_kinds[0][0] < number:
                self._pending_kinds.popleft()
            if self._has_feedback:
                is_drawn = self._pending_kinds and self._pending_kinds[0][0] == number
                self._feed_back(trial, self._pending_kinds.popleft()[1] if is_drawn else "")

    def _feed_back(self, trial: Trial, kind: str) -> None:
        self._corpus.offer(trial)
        failures = {kind_of(trial)} if trial.verdict in ALWAYS_FAILING else set()
        if kind:
            self._proposals.learn(
                kind,
                has_new_coverage=not trial.answer.reached <= self._learnt_coverage,
                is_new_failure=not failures <= self._failure_kinds,
            )
        self._learnt_coverage |= trial.answer.reached
        self._failure_kinds |= failures

    def _seeds(self) -> Iterator[Seed]:
        for number in count(1):
            self._learn(up_to=number - self._lag)
            self.state.seeds += 1
            kind, drawn = self._proposals.draw(self.state.seeds)
            self._pending_kinds.append((number, kind))
            yield (
                FilteredSeed(drawn, self._avoided_causes)
                if self._avoided_causes and number % UNFILTERED_EVERY
                else drawn
            )

    def _save(self) -> None:
        self.state.hits |= self.run.hits()
        self.state.reached = sorted(self._reached)
        storage.write(self._path, self.state)
