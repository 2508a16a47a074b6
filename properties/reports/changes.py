"""The cases that differ from their history, grouped for the reports."""

from collections import Counter, defaultdict

import msgspec

from shapesmith.properties.gate.changes import Change
from shapesmith.properties.gate.gate import Gate
from shapesmith.properties.gate.outcomes import Part, label
from shapesmith.properties.gate.rule import Difference, Direction
from shapesmith.properties.reports.sentences import counted, graph_line, some

WORST_FIRST: tuple[Direction, ...] = ("worse", "changed", "fixed", "better")
LONGEST_EXAMPLE = 200


class ChangedCases(msgspec.Struct, frozen=True):
    """A group of cases whose `part` has gone from the same outcome to the same other outcome.

    `ops` are the ops that all of their graphs have or, if there is no such op, that any has. `example` is the
    smallest of the graphs. `is_problem` is true for a regression that has no finding, such as a new decline.
    """

    direction: Direction
    part: Part
    before: str
    now: str
    ops: list[str]
    cases: list[str]
    example: str = ""
    is_problem: bool = False

    def __str__(self) -> str:
        cases = f"{counted(len(self.cases), 'case')} of {some(self.ops, 3)}"
        subject = f"the run of {cases}" if self.part == "run" else cases
        return f'{self.direction.capitalize()}: {subject} went from "{self.before}" to "{self.now}".'

    def in_full(self) -> str:
        """Return the sentence on this change, followed by the example if there is one."""
        return f"{self}\n   For example: {self.example}" if self.example else str(self)


def grouped(gate: Gate, has_weights: bool) -> list[ChangedCases]:
    """Group the cases that differ from their history by their old and their new outcome.

    Changes that are excused as flaky are left out. Regressions come before improvements, and then larger
    groups first. If the run's graphs hold a model's weights (`has_weights`), the groups have no example.
    """
    groups = defaultdict[object, list[tuple[Change, Difference]]](list)
    for change, difference in gate.changes.counted():
        direction, part, before, now = difference
        has_finding = bool(gate.bucket_of(change, difference))
        groups[direction, part, before.signature, now.signature, has_finding].append((change, difference))
    found = [_summarised(group, gate, has_weights) for group in groups.values()]
    return sorted(found, key=lambda one: (WORST_FIRST.index(one.direction), -len(one.cases), one.cases))


def _summarised(group: list[tuple[Change, Difference]], gate: Gate, has_weights: bool) -> ChangedCases:
    smallest, difference = min(group, key=lambda pair: len(pair[0].trial.case.serialized))
    ops = Counter(
        op for change, _ in group for op in dict.fromkeys(change.trial.case.ops or [change.trial.op])
    )
    in_every_case = [op for op, cases in ops.items() if cases == len(group)]
    return ChangedCases(
        difference.direction,
        difference.part,
        str(difference.before),
        str(difference.now),
        ops=in_every_case or [op for op, _ in ops.most_common()],
        cases=sorted(label(change.trial.case) for change, _ in group),
        example="" if has_weights else graph_line(smallest.trial, LONGEST_EXAMPLE),
        is_problem=difference.is_regression and not gate.bucket_of(smallest, difference),
    )
