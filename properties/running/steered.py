"""The source of `fuzz`: cases steered toward what is new, and the state that lets a later run go on."""

import math
import random
import time
import zlib
from collections import deque
from collections.abc import Generator, Iterator, Sequence
from itertools import count, islice
from pathlib import Path
from typing import Any

import msgspec

from shapesmith.properties.findings import storage
from shapesmith.properties.findings.finding import Finding
from shapesmith.properties.graph.errors import UsageError
from shapesmith.properties.reports import output
from shapesmith.properties.running import workers
from shapesmith.properties.running.corpus import Corpus
from shapesmith.properties.running.coverage import Coverage, covered_by, kind
from shapesmith.properties.running.planned import generated
from shapesmith.properties.running.pools import Pool
from shapesmith.properties.running.source import RunSoFar, Source
from shapesmith.properties.running.steering import Steering
from shapesmith.properties.strategies.graphs import CaseSpec
from shapesmith.properties.strategies.seeds import CaseSeed, NearMissSeed
from shapesmith.properties.verdicts.tally import COMPARED, Counts, Tally
from shapesmith.properties.verdicts.trial import Trial

FILE = "fuzz.json"
SECONDS_BETWEEN_SAVES = 5
# Of the cases, once the corpus has any.
VARIED_SHARE = 0.5
# A trial affects only the seeds that come this much later. One worker is never further ahead, so what it
# draws does not depend on how fast the answers come.
LAG = 256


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
        self._reached, self._unlearnt = set(self.state.reached), deque[workers.Numbered]()
        # Evidence from an earlier run says nothing about the target as it is now.
        for tally in self.state.tally.ops.values():
            tally.evidence = tally.values = tally.runs_declined = 0

    def source(self, pool: Pool | None, seconds: float, most_cases: int | None) -> Source:
        began, earlier = time.monotonic(), self.state.tally.cases

        def progress() -> tuple[float, str]:
            spent, seen = time.monotonic() - began, sorted(self.state.coverage.items())
            rate = f"{(self.run.tally.cases - earlier) / spent:.0f} a second"
            seen += [("reached", len(self._reached))] * bool(self._reached)
            return spent / (seconds or 1), ", ".join([rate, *(f"{number} {kind}" for kind, number in seen)])

        description = f"{len(self.run.plan.ops)} ops for {seconds:g} s, seed {self.run.seed}"
        trials = self._trials(pool, began + seconds, most_cases)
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
        )

    def _trials(self, pool: Pool | None, deadline: float, most_cases: int | None) -> Generator[Trial]:
        saved = began = time.monotonic()
        try:
            for _, trial in workers.trials(self.run, self._like, pool):
                yield trial
                self._corpus.offer(trial, is_wanted=True)
                if time.monotonic() > (began + deadline) / 2:
                    break
            for number, trial in generated(self.run, islice(self._seeds(), most_cases), pool, deadline):
                yield trial
                self._unlearnt.append((number, trial))
                if time.monotonic() > saved + SECONDS_BETWEEN_SAVES:
                    saved = self._save()
        finally:
            self._learn(up_to=math.inf)
            self._save()

    def _learn(self, up_to: float) -> None:
        """From the trials of the seeds `up_to` this number."""
        while self._unlearnt and self._unlearnt[0][0] <= up_to:
            _, trial = self._unlearnt.popleft()
            if self._has_feedback:
                self._corpus.offer(trial)
            for item in filter(self._seen.add, covered_by(trial)) if trial.verdict in COMPARED else ():
                self.state.coverage[kind(item)] = self.state.coverage.get(kind(item), 0) + 1

    def _seeds(self) -> Iterator[workers.Seed]:
        plan, chooser = self.run.plan, random.Random(f"{self.run.seed} {self.state.seeds}")
        steering, plain = (
            Steering(plan, self._seen, chooser),
            [CaseSpec((op,), plain=True) for op in plan.ops],
        )
        for number in count(1):
            self._learn(up_to=number - LAG)
            self.state.seeds += 1
            seed = f"{self.run.seed} {self.state.seeds}"
            if not plain and self._corpus.entries and chooser.random() < VARIED_SHARE:
                start = self._corpus.pick(chooser)
                yield NearMissSeed(plan.scope, start.case, start.tensors, seed)
            else:
                yield CaseSeed(plan.scope, plain.pop(0) if plain else steering.next_spec(), seed)

    def _save(self) -> float:
        self.state.hits |= self.run.hits()
        self.state.seen, self.state.reached = self._seen.packed(), sorted(self._reached)
        storage.write(self._path, self.state)
        return time.monotonic()
