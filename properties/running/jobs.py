"""The unit of work. A job carries all that it needs and returns all that it found, so no file is shared."""

import threading
import time
from collections import Counter, deque
from collections.abc import Iterator
from dataclasses import dataclass, field

from shapesmith.properties.findings.finding import Finding
from shapesmith.properties.findings.identity import Identity
from shapesmith.properties.judging.judge import Bench
from shapesmith.properties.judging.tally import COMPARED, Tally
from shapesmith.properties.judging.trial import Trial
from shapesmith.properties.oracle.client import Oracle
from shapesmith.properties.running.coverage import covered_by
from shapesmith.properties.running.plan import Plan
from shapesmith.properties.running.planned import Search
from shapesmith.properties.strategies.seeds import Ticket
from shapesmith.properties.targets.target import Target

# A job hands back the tickets that it has not begun after this long, or once it has a finding.
SECONDS = 3


@dataclass(frozen=True)
class Setup:
    campaign: str
    spec: str
    timeout: float
    python: str | None
    plan: Plan
    strict: bool


@dataclass(frozen=True)
class Job:
    setup: Setup
    tickets: list[Ticket]
    hits: Counter[Identity]


@dataclass
class Result:
    unused: list[Ticket] = field(default_factory=list)
    tally: Tally = field(default_factory=Tally)
    findings: list[Finding] = field(default_factory=list)
    hits: Counter[Identity] = field(default_factory=Counter)
    covered: set[str] = field(default_factory=set)


class Workplace:
    """A target and a TensorFlow of its own, kept from one job to the next."""

    def __init__(self, setup: Setup) -> None:
        self.oracle = Oracle()
        try:
            self.target = Target(setup.spec, timeout=setup.timeout, python=setup.python)
        except BaseException:
            self.oracle.close()
            raise
        self.search = Search(Bench(self.oracle, self.target), setup.plan, setup.strict, self._on_finding)
        self._tickets: deque[Ticket] = deque()
        # Outlives a job, since the cases that are under way when one ends belong to the next.
        self._trials: Iterator[Trial] | None = None

    def work(self, job: Job) -> Result:
        self._tensorflow, self._result = self.oracle.version, Result()
        result, deadline = self._result, time.monotonic() + SECONDS
        self.search.tally, self.search.triage.hits = result.tally, job.hits.copy()
        self._tickets.extend(job.tickets)
        self._trials = self._trials or self.search.run(self._next_tickets())
        for trial in self._trials:
            if trial.verdict in COMPARED:
                result.covered.update(covered_by(trial))
            if result.findings or time.monotonic() > deadline:
                break
        else:
            self._trials = None
        result.hits, result.unused = self.search.triage.hits - job.hits, list(self._next_tickets())
        result.tally.stray_deaths, self.target.stray_deaths = self.target.stray_deaths, 0
        return result

    def _next_tickets(self) -> Iterator[Ticket]:
        while self._tickets:
            yield self._tickets.popleft()

    def close(self) -> None:
        self.target.close()
        self.oracle.close()

    def _on_finding(self, trial: Trial) -> None:
        self._result.findings.append(Finding.of(trial, self.target, self._tensorflow))


_workplaces: dict[tuple[str, int], Workplace] = {}


def work(job: Job) -> Result:
    key = job.setup.campaign, threading.get_ident()
    if key not in _workplaces:
        _workplaces[key] = Workplace(job.setup)
    return _workplaces[key].work(job)


def close_workplaces(campaign: str) -> None:
    for key in [key for key in _workplaces if key[0] == campaign]:
        _workplaces.pop(key).close()
