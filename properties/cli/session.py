"""Drives a run from the command line: starts its processes, shows its progress, and writes its folder."""

import os
import signal
import traceback
from collections.abc import Callable
from contextlib import ExitStack, closing, suppress
from pathlib import Path

import typer

from shapesmith.properties.findings.finding import Finding
from shapesmith.properties.findings.triage import Bucket
from shapesmith.properties.graph.errors import UsageError
from shapesmith.properties.oracle.client import NoTruth, Oracle
from shapesmith.properties.reports import output, terminal, unreached
from shapesmith.properties.reports.sentences import counted
from shapesmith.properties.running.baseline_file import BaselineFile
from shapesmith.properties.running.case_source import CaseSource
from shapesmith.properties.running.machine import usual_workers
from shapesmith.properties.running.pools import DaskPool, LocalPool, Pool
from shapesmith.properties.running.run import Run
from shapesmith.properties.running.settings import Settings, start_targets
from shapesmith.properties.running.worker_jobs import release
from shapesmith.properties.verdicts.error_messages import without_data


def execute_run(
    settings: Settings,
    oracle: Oracle | None,
    out: Path,
    source_of: Callable[[Run], CaseSource],
    workers: int | None = 1,
    scheduler: str | None = None,
    *,
    is_open_ended: bool = False,
    table: bool = False,
) -> typer.Exit:
    """Carry out a run on the cases of `source_of(run)`, write its reports to `out`, and return a typer.Exit.

    However the run ends, its findings and reports are saved. An interruption fails the run, unless the run
    `is_open_ended`, as a campaign is. If `workers` is None, the target's handshake and the machine decide
    their number.
    """
    # These signals end the run like Ctrl-C, also in the background, where a shell has SIGINT ignored.
    # An ignored SIGHUP, as under nohup, stays ignored.
    for stop in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        if stop != signal.SIGHUP or signal.getsignal(stop) != signal.SIG_IGN:
            signal.signal(stop, signal.default_int_handler)
    with ExitStack() as stack:
        restore = stack.enter_context(output.claimed(out))
        try:
            run = _start_run(settings, oracle, workers, scheduler, stack)
            source = source_of(run)
        except (UsageError, OSError) as setup_error:
            if not isinstance(setup_error, NoTruth):  # A wrong call leaves the folder as it was.
                restore()
            raise
        error, saved = None, dict[Bucket, Finding]()

        def save(bucket: Bucket) -> None:
            """Write the bucket's finding to `out` if it has changed. A campaign also prints a new finding."""
            if (
                is_open_ended
                and not run.ended_early
                and bucket not in saved
                and not bucket.finding.is_left_unreduced
                and not run.gate.is_known(bucket)
            ):
                terminal.show_finding(bucket.finding, out)
            if saved.get(bucket) is not bucket.finding:
                output.save_finding(bucket.finding, out)
                saved[bucket] = bucket.finding

        try:
            _record_cases(run, source, save)
            run.gate.finish()
            if settings.update_baseline:
                run.update_baseline()
        except KeyboardInterrupt:
            run.ended_early = "The run ended early: it was interrupted."
            (run.remarks.notes if is_open_ended else run.remarks.problems).append(run.ended_early)
            if is_open_ended:  # The exit status still counts, so every change must be rechecked first.
                source.save()
                run.gate.hurry()
                with suppress(KeyboardInterrupt, UsageError):
                    run.gate.finish()
        except Exception as caught:
            if isinstance(caught, MemoryError):
                cause = "shapesmith ran out of memory."
            elif isinstance(caught, UsageError | OSError):
                cause = str(caught)
            else:
                cause = traceback.format_exc()
            shown = without_data(cause) if source.has_weights else cause
            run.ended_early, error = f"The run ended early: {shown}", UsageError(cause)
            run.remarks.problems.append(run.ended_early)
        if run.ended_early and settings.update_baseline:
            run.remarks.notes.append(BaselineFile.UNCHANGED_NOTE)
        if run.ended_early:
            with suppress(KeyboardInterrupt):  # The reports are written even after a second Ctrl-C.
                run.gate.abandon()
        for bucket in run.triage.buckets:
            save(bucket)
        source.save()
        if sources := run.target.handshake.sources:
            run.remarks.notes.append(unreached.write(sources, run.reached, out))
        report = run.report()
        output.save_reports(report, saved.values(), out, run.seconds, settings.target_arguments())
    if error:
        raise error
    if table:
        terminal.show_table(report)
    terminal.show(report, saved.values(), out, settings.target_arguments())
    return typer.Exit(0 if report.passed else 1)


def _start_run(
    settings: Settings, oracle: Oracle | None, workers: int | None, scheduler: str | None, stack: ExitStack
) -> Run:
    """Check the settings, start the targets and the workers on `stack`, and return the run."""
    if scheduler and (workers or 1) > 1:
        raise UsageError("--workers cannot be combined with --scheduler: the cluster decides their number.")
    if settings.against and settings.baseline:
        raise UsageError("--against cannot be combined with --baseline, since it takes the place of one.")
    if settings.against_python and not settings.against:
        raise UsageError("--against-python needs --against.")
    target, old_target = start_targets(settings, stack)
    is_concurrent = all(one.handshake.concurrent for one in (target, old_target) if one)
    workers = workers or (usual_workers() if is_concurrent else 1)
    pool: Pool | None = None
    if scheduler:
        pool = DaskPool(scheduler, release)
    elif workers > 1:
        pool = LocalPool(workers)
    run = Run(settings, target, oracle, old_target, pool and stack.enter_context(closing(pool)))
    if settings.baseline and settings.update_baseline:
        settings.baseline.parent.mkdir(parents=True, exist_ok=True)
        if not os.access(settings.baseline.parent, os.W_OK):
            raise UsageError(f"Cannot write to {settings.baseline.parent}.")
    return run


def _record_cases(run: Run, source: CaseSource, save: Callable[[Bucket], None]) -> None:
    """Print the run's header, record each trial of `source`, and call `save` on each new bucket at once.

    If the run has a reason to stop, this sets `run.ended_early` and returns.
    """
    handshake, without = run.target.handshake, ", ".join(sorted(run.plan.scope.without))
    facts = [source.description]
    if run.strict:
        facts.append("strict")
    if without:
        facts.append(f"without {without}")
    facts += [f"{name}={value}" for name, value in handshake.options.items()]
    if old := run.old_target:
        facts.append(f"against {old.handshake.name} {old.handshake.version}")
    terminal.say(f"Testing {handshake.name} {handshake.version}: {', '.join(facts)}.", "bold")
    run.start(source)
    saved = len(run.triage.buckets)
    with terminal.progress() as update, closing(source.trials):
        for trial in source.trials:
            run.record(trial)
            for bucket in run.triage.buckets[saved:]:
                save(bucket)
            saved = len(run.triage.buckets)
            if reason := run.reason_to_stop():
                run.ended_early = f"The run ended early: {reason}"
                run.remarks.problems.append(run.ended_early)
                return
            done, remark = source.progress()
            counts = [counted(run.tally.cases, "case"), remark, counted(len(run.triage.buckets), "finding")]
            update(done, ", ".join(filter(None, counts)))
