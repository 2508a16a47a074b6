"""The source of `fuzz`: cases that are guided by the importer's coverage, and the state to resume from."""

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
from shapesmith.properties.reports.sentences import counted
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
# A trial affects only the seeds that come at least this many seeds later. The workers never get further
# ahead, so the draws depend neither on their number nor on their speed. Only a large cluster needs more lag.
LAG, LAG_PER_WORKER = 256, 16
BUDGET = Budget(at_least=1000, for_each=0.25)
# While a campaign avoids known causes, one seed in this many is still left unfiltered.
UNFILTERED_EVERY = 256


class State(msgspec.Struct, kw_only=True):
    """The content of fuzz.json, from which a later run resumes the campaign.

    `seeds` counts the seeds drawn so far, and `reached` lists the coverage. `hits` maps the path of each
    finding to its number of cases. The findings themselves are stored in their own folders.
    """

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
    """Return the content of a fuzz.json with the key `tickets`, of an earlier release, renamed to `seeds`.

    That release's `coverage` and `seen` served only its own draws, and are ignored.
    """
    return {"seeds" if name == "tickets" else name: value for name, value in content.items()}


class FilteredSeed(NamedTuple):
    """A seed that gives no case if its graph has all the required traits of one of the `causes`."""

    seed: Seed
    causes: tuple[Cause, ...]

    def case(self) -> Case | None:
        case = self.seed.case()
        if not case or any(cause.may_show_in(case) for cause in self.causes):
            return None
        return case


class Campaign:
    """A fuzzing campaign, which draws seeds, learns from their trials, and keeps its state under `out`.

    The campaign begins with the seeds in `like`, which come from the user's graphs. Without `feedback`, it
    adds no other cases to its corpus, and does not adapt its draws to the coverage.
    """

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
        self._saved = list[tuple[Finding, int]]()
        for folder in output.finding_folders(out):
            finding = Finding.read(folder)
            if finding.target == name:
                is_set_aside = folder.parent.name == output.EARLIER
                self._saved.append((finding, 0 if is_set_aside else self.state.hits.get(finding.path(), 1)))
        self._reached = set(self.state.reached)
        self._lag, self._avoided_causes = max(LAG, LAG_PER_WORKER * run.workers.width), tuple[Cause, ...]()
        self._proposals = Proposals(run.plan, self._corpus, run.seed, self.state.seeds)
        # What the campaign has yet to learn from, by the number of the seed: the trials, each with the causes
        # to avoid at its time, and the kinds of draw.
        self._pending_trials = deque[tuple[int, Trial, tuple[Cause, ...]]]()
        self._pending_kinds = deque[tuple[int, str]]()
        # The coverage and the kinds of failure that the campaign has learnt of.
        self._learnt_coverage, self._failure_kinds = set(self._reached), set[tuple[str, str]]()
        # Evidence from an earlier run says nothing about the target as it is now.
        for tally in self.state.tally.ops.values():
            tally.evidence = tally.values = tally.runs_declined = 0

    def source(self, seconds: float, most_cases: int | None) -> CaseSource:
        """Return the campaign's CaseSource, which ends after `seconds`, or after `most_cases` draws."""
        began, earlier = time.monotonic(), self.state.tally.cases

        def progress() -> tuple[float, str]:
            spent = time.monotonic() - began
            remark = f"{(self.run.tally.cases - earlier) / spent:.0f} a second"
            if self._reached:
                remark += f", {len(self._reached)} coverage items"
            return spent / (seconds or 1), remark

        description = f"{counted(len(self.run.plan.ops), 'op')} for {seconds:g} s, seed {self.run.seed}"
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
        """Yield the trials of the --like graphs, for at most half the time, and then those of drawn seeds.

        Drawing ends at the `deadline`, a value of `time.monotonic()`, or after `most_cases` seeds. The
        campaign's state is saved every few seconds.
        """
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
        """Update the corpus, the weights of draws and the causes to avoid, from trials up to seed `up_to`."""
        while self._pending_trials and self._pending_trials[0][0] <= up_to:
            number, trial, self._avoided_causes = self._pending_trials.popleft()
            while self._pending_kinds and self._pending_kinds[0][0] < number:
                self._pending_kinds.popleft()
            if self._has_feedback:
                is_drawn = self._pending_kinds and self._pending_kinds[0][0] == number
                self._feed_back(trial, self._pending_kinds.popleft()[1] if is_drawn else "")

    def _feed_back(self, trial: Trial, kind: str) -> None:
        """Offer a trial to the corpus, and credit its `kind` of draw with any new coverage or failure.

        `kind` is how the case was drawn, such as "chain" or a mutation's name. The kind "" gets no credit.
        """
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
        """Draw seeds without end.

        A trial affects only the draws that come at least `_lag` seeds after it, so that the draws do not
        depend on the speed of the workers.
        """
        for number in count(1):
            self._learn(up_to=number - self._lag)
            self.state.seeds += 1
            kind, drawn = self._proposals.draw(self.state.seeds)
            self._pending_kinds.append((number, kind))
            if self._avoided_causes and number % UNFILTERED_EVERY:
                yield FilteredSeed(drawn, self._avoided_causes)
            else:
                yield drawn

    def _save(self) -> None:
        self.state.hits |= self.run.hits()
        self.state.reached = sorted(self._reached)
        storage.write(self._path, self.state)
