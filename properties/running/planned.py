"""Generating cases, trying them, and filing what fails."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator

from shapesmith.properties.findings.identity import identity
from shapesmith.properties.findings.triage import Triage
from shapesmith.properties.judging.judge import Bench
from shapesmith.properties.judging.tally import Tally
from shapesmith.properties.judging.trial import Trial, fails
from shapesmith.properties.model.case import Case
from shapesmith.properties.running.plan import Plan
from shapesmith.properties.strategies.graphs import Order
from shapesmith.properties.strategies.seeds import Generator, Ticket

# Each hang costs a whole timeout. After this many of one finding, graphs that could be it are passed over.
MOST_HANGS = 3
SECOND_CHANCES = 30


class Search:
    def __init__(self, bench: Bench, plan: Plan, strict: bool, on_finding: Callable[[Trial], None]) -> None:
        self.bench, self.plan, self.strict = bench, plan, strict
        self.tally = Tally()
        self.triage = Triage(bench, plan.scope, on_finding)
        self._generator = Generator(plan.scope)

    def run(self, tickets: Iterable[Ticket]) -> Iterator[Trial]:
        """Yields each trial once it is counted and filed."""
        in_flight: deque[Ticket] = deque()
        for trial in self.bench.trials(self._cases(tickets, in_flight)):
            ticket = in_flight.popleft()
            # Only a run can show some features, such as an empty result of Where.
            if not self.plan.scope.without & trial.features:
                yield self.file(trial, ticket)

    def file(self, trial: Trial, ticket: Ticket | None = None) -> Trial:
        origin = ticket and (self._generator, ticket)
        finding = self.triage.file(trial, origin) if fails(trial.verdict, self.strict) else None
        self.tally.count(trial, finding and finding.ops)
        return trial

    def second_chances(self, required: Iterable[str], seed: int) -> Iterator[Ticket]:
        """More cases of the ops that have no evidence yet, so that none fails by bad luck."""
        for number in range(SECOND_CHANCES):
            for op in sorted(set(required).intersection(self.plan.ops) - self.tally.evidence()):
                yield Ticket(Order((op,), plain=number % 2 == 0), f"{seed} {op} {number}")

    def _cases(self, tickets: Iterable[Ticket], in_flight: deque[Ticket]) -> Iterator[Case]:
        for ticket in tickets:
            if (case := self._generator.generate(ticket)) is None:
                continue
            if self._would_hang(case):
                self.tally.passed_over += 1
            else:
                in_flight.append(ticket)
                yield case

    def _would_hang(self, case: Case) -> bool:
        hits = self.triage.hits
        hangs = [known for known in hits if known.verdict == "timeout" and hits[known] >= MOST_HANGS]
        return any(known.might_explain(identity(case, "timeout")) for known in hangs)
