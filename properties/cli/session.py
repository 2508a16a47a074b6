"""A run at the command line: its processes, its terminal and its folder."""

import os
import signal
import traceback
from collections import deque
from collections.abc import Callable
from contextlib import ExitStack, closing
from pathlib import Path

import typer

from shapesmith.properties.findings.explanation import explained
from shapesmith.properties.findings.finding import Finding
from shapesmith.properties.model.errors import UsageError
from shapesmith.properties.oracle.client import Oracle
from shapesmith.properties.reports import output, terminal
from shapesmith.properties.running.pools import DaskPool, LocalPool, Pool
from shapesmith.properties.running.run import Run, Settings, Source
from shapesmith.properties.running.workers import release
from shapesmith.properties.targets import DEFAULT_TIMEOUT
from shapesmith.properties.targets.target import Target


def conduct(
    settings: Settings,
    oracle: Oracle | None,
    out: Path,
    source_of: Callable[[Run, Pool | None], Source],
    workers: int = 1,
    scheduler: str | None = None,
    *,
    is_open_ended: bool = False,
    table: bool = False,
) -> typer.Exit:
    """However the run ends, it keeps what it found. To interrupt an open-ended one does not fail it."""
    # Also in the background, where a shell has SIGINT ignored.
    for stop in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        if stop != signal.SIGHUP or signal.getsignal(stop) != signal.SIG_IGN:
            signal.signal(stop, signal.default_int_handler)
    with ExitStack() as stack:
        target = stack.enter_context(
            Target(settings.target, timeout=settings.timeout, python=settings.python)
        )
        run = Run(settings, target, oracle)
        pool: Pool | None = (
            DaskPool(scheduler, release) if scheduler else LocalPool(workers) if workers > 1 else None
        )
        source = source_of(run, pool and stack.enter_context(closing(pool)))
        for place in [
            out,
            *([settings.baseline.parent] if settings.baseline and settings.update_baseline else []),
        ]:
            place.mkdir(parents=True, exist_ok=True)
            if not os.access(place, os.W_OK):
                raise UsageError(f"Cannot write to {place}.")
        # Only now, so that a wrong call leaves the folder as it was.
        output.withdraw_reports(out)
        error = None
        try:
            _follow(run, source, out, is_open_ended)
        except KeyboardInterrupt:
            run.ended_early = "The run ended early: it was interrupted."
            (run.notes if is_open_ended else run.problems).append(run.ended_early)
        except Exception as caught:
            cause = str(caught) if isinstance(caught, UsageError | OSError) else traceback.format_exc()
            run.ended_early, error = f"The run ended early: {cause}", UsageError(cause)
            run.problems.append(run.ended_early)
        report = run.finish()
        output.save_reports(report, run.findings.values(), out, run.seconds, _target_words(settings))
    if error:
        raise error
    if table:
        terminal.show_table(report)
    terminal.show(report, run.findings.values(), out, _target_words(settings))
    return typer.Exit(0 if report.passed else 1)


def _target_words(settings: Settings) -> list[str]:
    """What starts the same target from another command line."""
    python = ["--python", settings.python] if settings.python else []
    timeout = ["--timeout", f"{settings.timeout:g}"] if settings.timeout != DEFAULT_TIMEOUT else []
    return [settings.target, *python, *timeout]


def _follow(run: Run, source: Source, out: Path, is_open_ended: bool) -> None:
    unexplained: deque[Finding] = deque()

    def on_finding(finding: Finding) -> None:
        output.save_finding(finding, out)
        unexplained.append(finding)

    def explain() -> None:
        """Between cases, when the finding is saved already and an interruption loses nothing."""
        while unexplained:
            found = unexplained.popleft()
            key = next(key for key, finding in run.findings.items() if finding is found)
            finding = explained(found, run.judge, is_known=not run.is_new(key))
            if finding is not found:
                run.findings[key] = finding
                output.save_finding(finding, out)
            if is_open_ended and run.is_new(key):
                terminal.show_finding(finding, out)

    handshake, without = run.target.handshake, ", ".join(sorted(run.plan.scope.without))
    facts = [source.description, *["strict"] * run.strict, *[f"without {without}"] * bool(without)]
    terminal.say(f"Testing {handshake.name} {handshake.version}: {', '.join(facts)}.", "bold")
    run.on_finding = on_finding
    run.start()
    with terminal.progress() as update, closing(source.trials):
        for trial in source.trials:
            run.file(trial)
            explain()
            done, remark = source.progress()
            update(
                done,
                ", ".join(
                    filter(None, [f"{run.tally.cases} cases", remark, f"{len(run.findings)} findings"])
                ),
            )
    explain()
