"""The source of `fuzz`: cases steered toward what is new, and the state that lets a later run go on."""

import math
import os
import random
import time
import zlib
from collections import deque
from collections.abc import Generator, Iterator, Sequence
from itertools import count, islice
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from shapesmith.properties.findings import storage
from shapesmith.properties.findings.backlog import Budget
from shapesmith.properties.findings.finding import Finding
from shapesmith.properties.graph.case import Case
from shapesmith.properties.graph.errors import UsageError
from shapesmith.properties.reduction.cause import Cause
from shapesmith.properties.reports import output
from shapesmith.properties.running.corpus import Corpus
from shapesmith.properties.running.coverage import Coverage, covered_by, kind
from shapesmith.properties.running.planned import Check, generated
from shapesmith.properties.running.source import RunSoFar, Source
from shapesmith.properties.running.steering import Steering
from shapesmith.properties.running.worker_jobs import Seed
from shapesmith.properties.strategies.graphs import CaseSpec
from shapesmith.properties.strategies.seeds import CaseSeed, NearMissSeed
from shapesmith.properties.verdicts.tally import COMPARED, Counts, Tally
from shapesmith.properties.verdicts.trial import Trial

FILE = "fuzz.json"
SECONDS_BETWEEN_SAVES = 5
# Of the cases, once the corpus has any.
VARIED_SHARE = 0.5
# Of the other cases, this share is drawn from a check. After so many seeds, that is one on another seed.
SHARE_OF_CHECKS, SEEDS_A_CHECK = 0.6, 5000
# A trial affects only the seeds that come this much later. The workers are never further ahead, so what is
# drawn depends neither on their number nor on their speed. Only a large cluster needs a longer lag.
LAG, LAG_A_WORKER = 256, 16
BUDGET = Budget(at_least=1000, for_each=0.25)
# While a campaign avoids known causes, one draw in so many is still taken as it comes.
UNAVOIDED_RARITY = 256


class State(msgspec.Struct, kw_only=True):
    """`hits` goes by a finding's path. The findings themselves are their folders."""

    format: int = storage.FORMAT
    target: str
    seeds: int = 0
    tally: Tally = msgspec.field(default_factory=Tally)
    hits: Counts = {}
    coverage: Counts = {}
    seen: bytes = b""
    reached: list[str] = []

    @classmethod
    def read(cls, path: Path) -> "State":
        return storage.read(path, cls, "fuzzing state", migrated=_migrated)


def _migrated(content: dict[str, Any]) -> dict[str, Any]:
    """An earlier release called the seeds tickets."""
    return {"seeds" if name == "tickets" else name: value for name, value in content.items()}


class OfACheck(NamedTuple):
    check: Check
    seed: str

    def case(self) -> Case | None:
        return self.check.any_case(self.seed)


class Avoiding(NamedTuple):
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
        try:
            self._seen = Coverage(self.state.seen)
        except zlib.error as error:
            raise UsageError(f"{self._path} is damaged: {error}") from None
        saved = [
            (Finding.read(folder), folder.parent.name != output.EARLIER)
            for folder in output.finding_folders(out)
        ]
        self._saved = [
            (one, self.state.hits.get(one.path(), 1) * is_listed)
            for one, is_listed in saved
            if one.target == name
        ]
        self._reached, self._unlearnt = set(self.state.reached), deque[tuple[int, Trial, tuple[Cause, ...]]]()
        self._lag, self._avoided = max(LAG, LAG_A_WORKER * run.workers.width), tuple[Cause, ...]()
        # Evidence from an earlier run says nothing about the target as it is now.
        for tally in self.state.tally.ops.values():
            tally.evidence = tally.values = tally.runs_declined = 0

    def source(self, seconds: float, most_cases: int | None) -> Source:
        began, earlier = time.monotonic(), self.state.tally.cases

        def progress() -> tuple[float, str]:
            spent, seen = time.monotonic() - began, sorted(self.state.coverage.items())
            rate = f"{(self.run.tally.cases - earlier) / spent:.0f} a second"
            seen += [("reached", len(self._reached))] * bool(self._reached)
            return spent / (seconds or 1), ", ".join([rate, *(f"{number} {kind}" for kind, number in seen)])

        description = f"{len(self.run.plan.ops)} ops for {seconds:g} s, seed {self.run.seed}"
        trials = self._trials(began + seconds, most_cases)
        return Source(
            "steered",
            description,
            self.run.plan,
            trials,
            progress,
            has_weights=bool(self._like) or self._corpus.has_weights,
            has_lasting_cases=False,
            deadline=began + seconds,
            reached=self._reached,
            earlier=self.state.tally,
            saved=self._saved,
            budget=BUDGET,
            save=self._save,
        )

    def _trials(self, deadline: float, most_cases: int | None) -> Generator[Trial]:
        saved = began = time.monotonic()
        try:
            for _, trial in self.run.workers.trials(self._like):
                yield trial
                self._corpus.offer(trial, is_wanted=True)
                if time.monotonic() > (began + deadline) / 2:
                    break
            for number, trial in generated(self.run, islice(self._seeds(), most_cases), deadline, self._lag):
                yield trial
                self._unlearnt.append((number, trial, self.run.costly_causes()))
                if time.monotonic() > saved + SECONDS_BETWEEN_SAVES:
                    self._save()
                    saved = time.monotonic()
        finally:
            self._learn(up_to=math.inf)

    def _learn(self, up_to: float) -> None:
        """From the trials of the seeds `up_to` this number."""
        while self._unlearnt and self._unlearnt[0][0] <= up_to:
            _, trial, self._avoided = self._unlearnt.popleft()
            if self._has_feedback:
                self._corpus.offer(trial)
            for item in filter(self._seen.add, covered_by(trial)) if trial.verdict in COMPARED else ():
                self.state.coverage[kind(item)] = self.state.coverage.get(kind(item), 0) + 1

    def _seeds(self) -> Iterator[Seed]:
        plan, chooser = self.run.plan, random.Random(f"{self.run.seed} {self.state.seeds}")
        steering, plain = (
            Steering(plan, self._seen, chooser),
            [CaseSpec((op,), plain=True) for op in plan.ops],
        )
        for number in count(1):
            self._learn(up_to=number - self._lag)
            self.state.seeds += 1
            seed = f"{self.run.seed} {self.state.seeds}"
            if not plain and self._corpus.entries and chooser.random() < VARIED_SHARE:
                start = self._corpus.pick(chooser)
                drawn: Seed = NearMissSeed(plan.scope, start.case, start.tensors, seed)
            elif not plain and chooser.random() < SHARE_OF_CHECKS and not os.environ.get("NOCHECK"):
                check_seed = zlib.crc32(f"{self.run.seed} {self.state.seeds // SEEDS_A_CHECK}".encode())
                drawn = OfACheck(Check(plan.scope, plan.ops, check_seed, None, has_saved_models=False), seed)
            else:
                drawn = CaseSeed(plan.scope, plain.pop(0) if plain else steering.next_spec(), seed)
            yield Avoiding(drawn, self._avoided) if self._avoided and number % UNAVOIDED_RARITY else drawn

    def _save(self) -> None:
        self.state.hits |= self.run.hits()
        self.state.seen, self.state.reached = self._seen.packed(), sorted(self._reached)
        storage.write(self._path, self.state)
