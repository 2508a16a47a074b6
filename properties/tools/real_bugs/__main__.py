"""Counts the real bugs whose triggers a default `check` draws."""

from collections.abc import Iterable, Iterator
from typing import Annotated

import typer

from shapesmith.properties.graph.case import Case
from shapesmith.properties.oracle.client import Oracle
from shapesmith.properties.running.plan import plan
from shapesmith.properties.targets.protocol import Handshake
from shapesmith.properties.tools.real_bugs.looking import Bug, Graph
from shapesmith.properties.tools.real_bugs.triggers import BUGS


def drawn(seed: int) -> Iterator[Case]:
    cases = (slot.case() for slot in plan(Handshake("everything", "")).slots(seed, None))
    return (case for case in cases if case and not case.defect)


def missed_by(cases: Iterable[Case], oracle: Oracle) -> list[Bug]:
    missed = list(BUGS)
    for case in cases:
        graph = Graph(case, oracle)
        missed = [bug for bug in missed if not bug.is_in(graph)]
    return missed


def main(
    seed: Annotated[int, typer.Option()] = 0,
    names: Annotated[bool, typer.Option(help="Name the bugs. They are then no longer held out.")] = False,
) -> None:
    with Oracle() as oracle:
        missed = missed_by(drawn(seed), oracle)
    print(f"Of {len(BUGS)} real bugs, a default check with seed {seed} draws {len(BUGS) - len(missed)}")
    for bug in BUGS if names else ():
        print(f"    {'missed' if bug in missed else 'drawn':6}  {bug.name}  {bug.url}")


if __name__ == "__main__":
    typer.run(main)
