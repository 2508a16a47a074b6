"""The unit of work. A job carries all that it needs and returns all that it found, so no file is shared."""

import threading
import time
from collections import Counter
from dataclasses import dataclass, field
from itertools import takewhile

from shapesmith.properties.fuzzing.coverage import covered_by
from shapesmith.properties.harness.bench import Bench
from shapesmith.properties.harness.findings import Finding
from shapesmith.properties.harness.generator import Ticket
from shapesmith.properties.harness.identity import Identity
from shapesmith.properties.harness.judge import Trial
from shapesmith.properties.harness.plan import Plan
from shapesmith.properties.harness.search import Search
from shapesmith.properties.harness.tally import Tally
from shapesmith.properties.oracle.client import Oracle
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
    unused: list[Ticket]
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

    def work(self, job: Job) -> Result:
        self.tensorflow = self.oracle.version
        self.result = result = Result(list(job.tickets))
        self.search.tally, self.search.triage.hits = result.tally, job.hits.copy()
        deadline = time.monotonic() + SECONDS
        wanted = takewhile(lambda _: time.monotonic() < deadline and not result.findings, job.tickets)
        for trial in self.search.run(result.unused.pop(0) for _ in wanted):
            if trial.verdict not in ("unsupported", "disputed"):
                result.covered.update(covered_by(trial))
            if result.findings:
                break
        result.hits = self.search.triage.hits - job.hits
        return result

    def close(self) -> None:
        self.target.close()
        self.oracle.close()

    def _on_finding(self, trial: Trial) -> None:
        self.result.findings.append(Finding.of(trial, self.target, self.tensorflow))


_workplaces: dict[tuple[str, int], Workplace] = {}


def work(job: Job) -> Result:
    key = job.setup.campaign, threading.get_ident()
    if key not in _workplaces:
        _workplaces[key] = Workplace(job.setup)
    return _workplaces[key].work(job)


def close_workplaces(campaign: str) -> None:
    for key in [key for key in _workplaces if key[0] == campaign]:
        _workplaces.pop(key).close()
