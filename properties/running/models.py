"""The source of `--model`: a user's own models, made into cases."""

from collections.abc import Generator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from shapesmith import reference
from shapesmith.properties.judging.trial import Trial
from shapesmith.properties.model import graphdef
from shapesmith.properties.model.case import Case
from shapesmith.properties.model.errors import UsageError
from shapesmith.properties.model.graphdef import GraphDef, NodeDef
from shapesmith.properties.model.ops import SOURCES, facts
from shapesmith.properties.model.tensor import Tensor, Value
from shapesmith.properties.running.run import Run, Source
from shapesmith.properties.strategies.draft import PRODUCER

REDUCTION_SECONDS = 600
# What an unknown dim is run with, unless the user says.
BATCH, OTHER_DIM = 1, 32
# Up to this producer, a Placeholder's empty shape means an unknown rank.
LAST_PRODUCER_WITHOUT_SCALARS = 21


def models(run: Run, paths: list[Path], sizes: Mapping[str, Sequence[int]]) -> Source:
    cases = [case for path in paths for case in _cases_of(path, sizes, run)]
    for name in sizes.keys() - {name for case in cases for name in case.feeds}:
        raise UsageError(f"--input names {name}, which is no Placeholder that the model's results need.")
    run.plan = replace(run.plan, required=frozenset(), untested={}, expected=frozenset())
    run.triage.seconds = REDUCTION_SECONDS
    declared = run.target.handshake.ops
    if declared and (others := sorted({op for case in cases for op in case.ops}.difference(declared))):
        run.notes.append(f"The target does not declare {', '.join(others)}.")

    def trials() -> Generator[Trial]:
        for trial in map(run.judge.trial, cases):
            if trial.verdict == "unsupported":
                run.notes.append(f"The target declines: {trial.answer.message}")
            yield trial

    return Source(", ".join(map(str, paths)), trials(), lambda: (run.tally.cases / len(cases), ""))


def _cases_of(path: Path, sizes: Mapping[str, Sequence[int]], run: Run) -> list[Case]:
    """One that asks for the model's results, and one that asks for every tensor on the way."""
    oracle = run.judge.oracle
    assert oracle
    case = _needed(Case(_read(path), {}, ()), run)
    inputs = [node for node in case.graph_def.node if node.op == "Placeholder"]
    case = replace(case, feeds={node.name: _feed(node, sizes.get(node.name)) for node in inputs})
    case = case.revealed() if run.plan.scope.without & {"unknown-dim", "unknown-rank"} else case
    truth = oracle.examine(case, {})
    if truth.status != "valid":
        raise UsageError(
            f"TensorFlow cannot run {path}, so there is no truth to judge by. It must be frozen, "
            f"and --input gives the sizes to run it with. {truth.static_error or truth.run_error}"
        )
    taken = {name for node in case.graph_def.node for name in graphdef.data_inputs(node)}
    computed = [
        name
        for name in truth.static
        if name in truth.runs[0].shapes and case.nodes[graphdef.producer(name)].op not in SOURCES
        if name in taken or name.endswith(":0")
    ]
    if not computed:
        raise UsageError(f"{path} computes no tensor that could be judged.")
    results = [name for name in computed if name not in taken] or computed
    return [replace(case, outputs=outputs) for outputs in dict.fromkeys([tuple(results), tuple(computed)])]


def _read(path: Path) -> GraphDef:
    try:
        graph_def = GraphDef.FromString(reference.load(path).SerializeToString())
    except reference.GraphError as error:
        raise UsageError(str(error)) from None
    for node in graphdef.all_nodes(graph_def):
        node.device = ""
        for name in [name for name in node.attr if name.startswith("_")]:
            del node.attr[name]  # `_output_shapes` would give the answers away.
    if graph_def.versions.producer <= LAST_PRODUCER_WITHOUT_SCALARS:
        graph_def.versions.producer = PRODUCER
        for node in graph_def.node:
            if node.op == "Placeholder" and graphdef.source_shape(node) == ():
                graphdef.write_shape(node.attr["shape"].shape, None)
    return graph_def


def _needed(model: Case, run: Run) -> Case:
    """What the model's results need, without all that could touch a file or reach outside the process."""
    assert run.judge.oracle
    nodes, unsafe = model.graph_def.node, run.judge.oracle.unsafe_nodes(model)
    barred = graphdef.descendants(nodes, unsafe)
    if unsafe:
        ops = ", ".join(sorted({model.nodes[name].op for name in unsafe}))
        run.notes.append(
            f"Left out, as they could reach outside the process: {ops}, and all that follows them."
        )
    kept = [node for node in nodes if node.name not in barred]
    # Savers, initialisers and the like do not depend on an input.
    fed = graphdef.descendants(kept, [node.name for node in kept if facts(node.op).kind == "input"])
    results = [node.name for node in kept if node.name in fed and node.op != "NoOp"] or [
        node.name for node in kept
    ]
    computed = [name for name in results if model.nodes[name].op not in SOURCES]
    return replace(model.with_nodes(kept), outputs=tuple(computed)).pruned()


def _feed(node: NodeDef, given: Sequence[int] | None) -> Value:
    declared = graphdef.source_shape(node)
    if given is None:
        guessed = [
            (OTHER_DIM if axis else BATCH) if size is None else size
            for axis, size in enumerate(declared or ())
        ]
        return Value(tuple(guessed))
    if not Tensor(declared).admits(tuple(given)):
        raise UsageError(f"--input gives {node.name} the shape {list(given)}, but it is {Tensor(declared)}.")
    return Value(tuple(given))
