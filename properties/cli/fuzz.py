"""`shapesmith fuzz`: a campaign that runs until its time is up."""

from __future__ import annotations

import re
import secrets
import signal
import time
from contextlib import closing
from typing import TYPE_CHECKING, Annotated

import typer

from shapesmith.properties.cli import options
from shapesmith.properties.model.errors import UsageError

if TYPE_CHECKING:
    from shapesmith.properties.cli.session import Session
    from shapesmith.properties.running.campaign import Campaign
    from shapesmith.properties.running.pools import Pool

SECONDS_IN = {"": 1, "s": 1, "m": 60, "h": 3600, "d": 86400}


def fuzz(
    duration: Annotated[str, typer.Option("--time", metavar="10m", help="How long to run: 90s, 10m, 1h30m.")],
    target: options.Target = "reference",
    workers: Annotated[int, typer.Option(min=1, help="Local processes, each with its own TensorFlow.")] = 1,
    scheduler: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="Run on this Dask cluster.")
    ] = None,
    ops: options.Ops = None,
    without: options.Without = None,
    examples: Annotated[
        int | None, typer.Option(min=1, help="Stop early at this many cases times the number of ops.")
    ] = None,
    seed: Annotated[int | None, typer.Option(help="Random unless given.")] = None,
    strict: options.Strict = False,
    timeout: options.Timeout = options.DEFAULT_TIMEOUT,
    baseline: options.Baseline = None,
    update_baseline: options.UpdateBaseline = False,
    out: options.Out = options.DEFAULT_OUT,
    python: options.Python = None,
) -> None:
    """Search toward what is unseen until the time is up. A rerun in the same folder goes on from there."""
    from importlib.metadata import version

    from shapesmith.properties.cli.session import Session
    from shapesmith.properties.running.campaign import Campaign
    from shapesmith.properties.running.jobs import Setup
    from shapesmith.properties.running.pools import DaskPool, LocalPool
    from shapesmith.properties.targets.target import Target

    seconds, seed = _seconds(duration), secrets.randbelow(1 << 32) if seed is None else seed
    if scheduler and workers > 1:
        raise UsageError("--workers does not go with --scheduler: the cluster decides how many there are.")
    # Either ends a campaign in good order, also in the background, where a shell has SIGINT ignored.
    for stop in (signal.SIGINT, signal.SIGTERM):
        signal.signal(stop, signal.default_int_handler)
    with Target(target, timeout=timeout, python=python) as importer:
        selection = options.names(ops), options.names(without)
        session = Session(importer, *selection, seed, strict, baseline, update_baseline, out)
        setup = Setup(secrets.token_hex(), target, timeout, python, session.plan, session.strict)
        campaign = Campaign(setup, session.ledger, out, importer, seed)
        session.announce(f"{len(session.plan.ops)} ops for {duration}, seed {seed}")
        interrupted = False
        with closing(DaskPool(scheduler, setup.campaign) if scheduler else LocalPool(workers)) as pool:
            try:
                _follow(session, campaign, pool, seconds, examples and examples * len(session.plan.ops))
            except KeyboardInterrupt:
                interrupted = True
        raise session.finish(version("tensorflow"), interrupted=interrupted)


def _seconds(duration: str) -> float:
    part = r"(\d+(?:\.\d+)?)([smhd]|$)"
    if not re.fullmatch(f"({part})+", duration):
        raise UsageError(f"Expected --time such as 90s, 10m or 1h30m, not {duration!r}.")
    return sum(float(amount) * SECONDS_IN[unit] for amount, unit in re.findall(part, duration))


def _follow(session: Session, campaign: Campaign, pool: Pool, seconds: float, most_cases: int | None) -> None:
    from shapesmith.properties.reports import terminal

    began = time.monotonic()
    tally, earlier = session.ledger.tally, session.ledger.tally.cases
    status = "starting"
    with terminal.progress(seconds) as update, closing(campaign.run(pool, seconds, session.record)) as steps:
        for _ in steps:
            now = time.monotonic()
            seen = "".join(f", {count} {kind}" for kind, count in sorted(campaign.state.coverage.items()))
            rate = (tally.cases - earlier) / (now - began)
            status = (
                f"{tally.cases} cases, {rate:.0f} a second{seen}, {len(session.ledger.findings)} findings"
            )
            update(now - began, status)
            if most_cases and tally.cases - earlier >= most_cases:
                campaign.wind_up()
    terminal.say(status)
