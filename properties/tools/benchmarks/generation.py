"""The suite against NNSmith 0.1.0."""

import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from importlib.util import find_spec
from itertools import count, islice
from typing import Annotated

import psutil
import typer

from shapesmith.properties.graph.case import Case
from shapesmith.properties.oracle.client import Oracle
from shapesmith.properties.running.plan import Plan, plan
from shapesmith.properties.strategies.graphs import CaseSpec
from shapesmith.properties.strategies.seeds import CaseSeed
from shapesmith.properties.targets.target import Target
from shapesmith.properties.tools.benchmarks.inference import Cost, import_tensorflow
from shapesmith.properties.verdicts.judge import Judge
from shapesmith.properties.verdicts.trial import Verdict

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
    spec = CaseSpec(size=OPS, room=OPS)
    return filter(None, (CaseSeed(default.scope, spec, str(seed)).case() for seed in count()))


def _cpu_seconds() -> float:
    """Of this process and its children: TensorFlow's worker and the target."""
    ours = psutil.Process()
    return float(sum(sum(process.cpu_times()[:4]) for process in [ours, *ours.children(recursive=True)]))


def _cost_of_one(side: Side, graphs: int) -> Cost:
    wall, cpu = time.perf_counter(), _cpu_seconds()
    side(graphs)
    return Cost((time.perf_counter() - wall) / graphs, (_cpu_seconds() - cpu) / graphs)


def _against_nnsmith(judge: Judge, default: Plan, rounds: int) -> None:
    theirs, ours = _nnsmith_graphs(), _cases(default)

    def verdicts(graphs: int) -> list[Verdict]:
        return [trial.verdict for trial in judge.trials(islice(ours, graphs))]

    sides: dict[str, tuple[Side, int]] = {
        "NNSmith generates": (lambda n: list(islice(theirs, n)), THEIR_GRAPHS_A_ROUND),
        "shapesmith generates": (lambda n: [c.serialized for c in islice(ours, n)], OUR_GRAPHS_A_ROUND),
        "shapesmith generates, executes and judges": (verdicts, OUR_GRAPHS_A_ROUND),
    }
    # The sides take turns, so that a busy machine slows them alike. The first round only warms them up.
    _, *measured = [[_cost_of_one(*side) for side in sides.values()] for _ in range(rounds + 1)]
    totals = [Cost(*map(sum, zip(*costs, strict=True))) for costs in zip(*measured, strict=True)]
    for name, (wall, cpu, _) in zip(sides, totals, strict=True):
        print(
            f"{name} a graph of {OPS} ops in {wall / rounds * 1e3:.1f} ms ({totals[0].wall / wall:.1f}x),"
            f" or {cpu / rounds * 1e3:.1f} ms of CPU time ({totals[0].cpu / cpu:.1f}x)"
        )


def main(rounds: Annotated[int, typer.Option(min=1)] = 5) -> None:
    if not find_spec("nnsmith"):
        raise typer.BadParameter("NNSmith is missing. In a checkout: pip install '.[benchmark]'")
    import_tensorflow()
    with Target("reference") as target, Oracle() as oracle:
        _against_nnsmith(Judge(target, oracle), plan(target.handshake), rounds)


if __name__ == "__main__":
    typer.run(main)
