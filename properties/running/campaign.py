"""The loop of a campaign, and the state that lets a later one go on from it."""

import random
import time
import zlib
from collections import Counter
from collections.abc import Callable, Generator
from concurrent.futures import FIRST_COMPLETED, Future, wait
from pathlib import Path

import msgspec

from shapesmith.properties.findings import finding as findings
from shapesmith.properties.findings import storage
from shapesmith.properties.findings.finding import Finding
from shapesmith.properties.judging.judge import Importer, asked_again
from shapesmith.properties.judging.tally import Counts, Tally
from shapesmith.properties.judging.trial import fails
from shapesmith.properties.model.errors import UsageError
from shapesmith.properties.running.coverage import Coverage, kind
from shapesmith.properties.running.jobs import Job, Result, Setup
from shapesmith.properties.running.planned import SECOND_CHANCES
from shapesmith.properties.running.pools import Pool
from shapesmith.properties.running.run import Ledger
from shapesmith.properties.running.steering import Steering
from shapesmith.properties.strategies.graphs import Order
from shapesmith.properties.strategies.seeds import Ticket

FILE = "fuzz.json"
TICKETS_PER_JOB = 400
SECONDS_BETWEEN_SAVES = 5
# A late job is awaited this long and some timeouts: enough to start, and to reduce a hang.
GRACE_SECONDS, GRACE_TIMEOUTS = 300, 10
MOST_LOSSES_IN_A_ROW = 20


class State(msgspec.Struct, kw_only=True):
    """`hits` goes by a finding's path. The findings themselves are their folders."""

    format: int = storage.FORMAT
    target: str
    tickets: int = 0
    tally: Tally = msgspec.field(default_factory=Tally)
    hits: Counts = {}
    coverage: Counts = {}
    seen: bytes = b""


class Campaign:
    def __init__(self, setup: Setup, ledger: Ledger, out: Path, target: Importer, seed: int) -> None:
        name = target.handshake.name
        self.setup, self.ledger, self._path, self._seed = setup, ledger, out / FILE, seed
        self.state = (
            storage.read(self._path, State, "fuzzing state") if self._path.exists() else State(target=name)
        )
        if self.state.target != name:
            raise UsageError(
                f"{out} holds a campaign on {self.state.target}, not {name}. Choose another --out."
            )
        try:
            self._seen = Coverage(self.state.seen)
        except zlib.error as error:
            raise UsageError(f"{self._path} is damaged: {error}") from None
        self._steering = Steering(setup.plan, self._seen, random.Random(f"{seed} {self.state.tickets}"))
        self._paths: dict[object, str] = {}
        ledger.tally = self.state.tally
        for folder in sorted(path.parent for path in out.glob(f"findings/*/{findings.FILE}")):
            if (finding := Finding.read(folder)).target == name:
                self._adopt(finding, target)
        # Evidence from an earlier run says nothing about the target as it is now.
        for tally in ledger.tally.ops.values():
            tally.evidence = 0
        self._queue = [self._ticket(Order((op,), plain=True)) for op in setup.plan.ops]
        self._chances = SECOND_CHANCES

    def _adopt(self, finding: Finding, target: Importer) -> None:
        """A finding of an earlier run, if it is within the plan and the target still has it."""
        trial = finding.trial()
        if not fails(finding.verdict, self.setup.strict) or (
            trial.case.ops and not self.setup.plan.includes(trial)
        ):
            return
        if asked_again(trial, target).verdict == finding.verdict:
            self.ledger.findings[finding.identity()] = finding
            self.ledger.hits[finding.identity()] = self.state.hits.get(finding.path(), 1)
        else:
            self.ledger.notes.append(f"No longer fails in that way: {finding.path()}")

    def run(
        self, pool: Pool, seconds: float, on_finding: Callable[[Finding], None]
    ) -> Generator[None, None, None]:
        """Yields as jobs come back. However short the time, each op that needs evidence gets its chance."""
        self._deadline, saved, losses = time.monotonic() + seconds, time.monotonic(), 0
        running: dict[Future[Result], Job] = {}
        heard, grace = saved, GRACE_SECONDS + GRACE_TIMEOUTS * self.setup.timeout
        try:
            while time.monotonic() < max(self._deadline, heard) + grace:
                is_late = time.monotonic() > self._deadline
                while len(running) < pool.width() and (
                    tickets := self._tickets(is_late, is_idle=not running)
                ):
                    job = Job(self.setup, tickets, Counter(self.ledger.hits))
                    running[pool.submit(job)] = job
                if not running:
                    break
                for future in wait(running, timeout=1, return_when=FIRST_COMPLETED).done:
                    job = running.pop(future)
                    try:
                        self._absorb(future.result(), on_finding)
                        losses, heard = 0, time.monotonic()
                    except pool.lost:
                        self._queue += [ticket for ticket in job.tickets if ticket.order.plain]
                        if (losses := losses + 1) > MOST_LOSSES_IN_A_ROW * pool.width():
                            raise UsageError("The workers keep dying.") from None
                if time.monotonic() > saved + SECONDS_BETWEEN_SAVES:
                    saved = self._save()
                yield
            else:
                self.ledger.problems.append(f"{len(running)} jobs never came back from their workers.")
        finally:
            self._save()

    def wind_up(self) -> None:
        self._deadline = min(self._deadline, time.monotonic())

    def _tickets(self, is_late: bool, is_idle: bool) -> list[Ticket]:
        if is_late:
            lacking = (self.setup.plan.required | self.ledger.expected) - self.ledger.tally.evidence()
            self._queue = [ticket for ticket in self._queue if ticket.order.plain]
            if is_idle and not self._queue and self._chances:
                ops = sorted(lacking.intersection(self.setup.plan.ops))
                self._queue = [
                    self._ticket(Order((op,), plain=True)) for _ in range(self._chances) for op in ops
                ]
                self._chances = 0
        else:
            missing = TICKETS_PER_JOB - len(self._queue)
            self._queue += [self._ticket(self._steering.next_order()) for _ in range(missing)]
        tickets, self._queue = self._queue[:TICKETS_PER_JOB], self._queue[TICKETS_PER_JOB:]
        return tickets

    def _ticket(self, order: Order) -> Ticket:
        self.state.tickets += 1
        return Ticket(order, f"{self._seed} {self.state.tickets}")

    def _absorb(self, result: Result, on_finding: Callable[[Finding], None]) -> None:
        for finding in result.findings:
            on_finding(finding)
        self.ledger.tally.absorb(result.tally)
        self.ledger.hits.update(result.hits)
        self._queue = result.unused + self._queue
        for item in filter(self._seen.add, result.covered):
            self.state.coverage[kind(item)] = self.state.coverage.get(kind(item), 0) + 1

    def _save(self) -> float:
        for key in self.ledger.findings.keys() - self._paths:
            self._paths[key] = self.ledger.findings[key].path()
        self.state.hits = {self._paths[key]: self.ledger.hits[key] for key in self.ledger.findings}
        self.state.seen = self._seen.packed()
        storage.write(self._path, self.state, depth=1)
        return time.monotonic()
