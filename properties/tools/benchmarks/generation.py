"""The suite against NNSmith 0.1.0."""

import os
import time
from collections.abc import Callable, Iterator
from contextlib import closing, suppress
from importlib.util import find_spec
from itertools import count, islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated

import psutil
import typer

from shapesmith.properties.findings.baseline import EMPTY
from shapesmith.properties.judging.judge import Bench
from shapesmith.properties.judging.trial import Verdict
from shapesmith.properties.model.case import Case
from shapesmith.properties.oracle.client import Oracle
from shapesmith.properties.running.campaign import Campaign
from shapesmith.properties.running.jobs import Setup
from shapesmith.properties.running.plan import Plan, plan
from shapesmith.properties.running.pools import LocalPool
from shapesmith.properties.running.run import Ledger
from shapesmith.properties.strategies.graphs import Order
from shapesmith.properties.strategies.seeds import Generator, Ticket
from shapesmith.properties.targets.in_process import InProcessReference
from shapesmith.properties.targets.target import Target
from shapesmith.properties.tools.benchmarks.inference import Cost, import_tensorflow

OPS = 10
THEIR_GRAPHS_A_ROUND = 20
OUR_GRAPHS_A_ROUND = 320

# Makes so many more graphs, and returns when it is done with all of them.
Side = Callable[[int], object]


def _nnsmith_graphs() -> Iterator[bytes]:
    """With its default method and its plain list of ops, since `auto_opset` fails on this TensorFlow."""
    from nnsmith.graph_gen import model_gen
    from nnsmith.materialize.tensorflow import TFModelCPU

    for seed in count():
        generator = model_gen(TFModelCPU.operators(), "symbolic-cinit", OPS, seed)
        model, graph = TFModelCPU.from_gir(generator.make_concrete()), b""
        with suppress(Exception):  # A graph that it cannot trace counts as made, which favours it.
            graph = model.concrete_net().graph.as_graph_def().SerializeToString()
        yield graph


def _cases(default: Plan) -> Iterator[Case]:
    tickets = (Ticket(Order(size=OPS, room=OPS), str(seed)) for seed in count())
    return filter(None, map(Generator(default.scope).generate, tickets))


def _cpu_seconds() -> float:
    """Of this process and its children: TensorFlow's worker and the target."""
    ours = psutil.Process()
    return float(sum(sum(process.cpu_times()[:4]) for process in [ours, *ours.children(recursive=True)]))


def _cost_of_one(side: Side, graphs: int) -> Cost:
    wall, cpu = time.perf_counter(), _cpu_seconds()
    side(graphs)
    return Cost((time.perf_counter() - wall) / graphs, (_cpu_seconds() - cpu) / graphs)


def _against_nnsmith(bench: Bench, default: Plan, rounds: int) -> None:
    theirs, ours = _nnsmith_graphs(), _cases(default)

    def judge(graphs: int) -> list[Verdict]:
        return [trial.verdict for trial in bench.trials(islice(ours, graphs))]

    sides: dict[str, tuple[Side, int]] = {
        "NNSmith generates": (lambda n: list(islice(theirs, n)), THEIR_GRAPHS_A_ROUND),
        "shapesmith generates": (lambda n: [c.serialized for c in islice(ours, n)], OUR_GRAPHS_A_ROUND),
        "shapesmith generates, executes and judges": (judge, OUR_GRAPHS_A_ROUND),
    }
    # The sides take turns, so that a busy machine slows them alike. The first round only warms them up.
    _, *measured = [[_cost_of_one(*side) for side in sides.values()] for _ in range(rounds + 1)]
    totals = [Cost(*map(sum, zip(*costs, strict=True))) for costs in zip(*measured, strict=True)]
    for name, (wall, cpu, _) in zip(sides, totals, strict=True):
        print(
            f"{name} a graph of {OPS} ops in {wall / rounds * 1e3:.1f} ms ({totals[0].wall / wall:.1f}x),"
            f" or {cpu / rounds * 1e3:.1f} ms of CPU time ({totals[0].cpu / cpu:.1f}x)"
        )


def _fuzzing_rate(default: Plan, workers: int, seconds: float) -> float:
    """Cases a second, over the second half of a campaign, when every worker is up."""
    setup, ledger = (
        Setup("benchmark", "reference", 30, None, default, True),
        Ledger(default, EMPTY, frozenset()),
    )
    with TemporaryDirectory() as folder, closing(LocalPool(workers)) as pool:
        steps = Campaign(setup, ledger, Path(folder), InProcessReference(), seed=0).run(
            pool, seconds, lambda _: None
        )
        progress = [(time.monotonic(), ledger.tally.cases) for _ in steps]
    arrivals = {cases: moment for moment, cases in reversed(progress)}
    first, last = sorted(arrivals)[len(arrivals) // 2], max(arrivals)
    return (last - first) / (arrivals[last] - arrivals[first])


def main(
    rounds: Annotated[int, typer.Option(min=1)] = 5,
    workers: Annotated[
        bool, typer.Option("--workers", help="Measure a second `fuzz` worker instead.")
    ] = False,
    seconds: Annotated[float, typer.Option(min=30, help="For each campaign of --workers.")] = 90,
) -> None:
    with Target("reference") as target:
        default = plan(target.handshake)
        if workers:
            one, two = (_fuzzing_rate(default, number, seconds) for number in (1, 2))
            print(
                f"On {os.cpu_count()} cores: {one:.0f} cases a second, {two:.0f} with two; {two / one:.2f}x"
            )
        elif not find_spec("nnsmith"):
            raise typer.BadParameter("NNSmith is missing. In a checkout: pip install '.[benchmark]'")
        else:
            import_tensorflow()
            with Oracle() as oracle:
                _against_nnsmith(Bench(oracle, target), default, rounds)


if __name__ == "__main__":
    typer.run(main)
