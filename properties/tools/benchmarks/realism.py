"""Prints the share of the chains of three ops in real graphs that a default `check` draws."""

import random
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Annotated

import typer
from google.protobuf.message import DecodeError

from shapesmith.properties.graph import graphdef
from shapesmith.properties.graph.graphdef import GraphDef, producer
from shapesmith.properties.graph.ops import SOURCES, facts
from shapesmith.properties.running.plan import plan
from shapesmith.properties.strategies.idioms.recording import OpChain
from shapesmith.properties.targets.protocol import Handshake
from shapesmith.properties.tools.benchmarks.inference import import_tensorflow

# No idiom was written from one of these models, so they show how well the idioms generalise.
HELD_OUT = ("NASNetMobile", "InceptionResNetV2", "EfficientNetV2B0", "MobileNetV3Small", "VGG16")


def chains_in(graph_def: GraphDef) -> set[OpChain]:
    """Return the graph's chains of three ops, in which each op takes the one before as an input.

    Placeholders and Consts do not count. Chains inside functions do.
    """
    found: set[OpChain] = set()
    for nodes in (graph_def.node, *(function.node_def for function in graph_def.library.function)):
        ops = {node.name: node.op for node in nodes if node.op not in SOURCES}
        feeders = {node.name: ops.keys() & map(producer, graphdef.data_inputs(node)) for node in nodes}
        found |= {(ops[a], ops[b], ops[c]) for c in ops for b in feeders[c] for a in feeders[b]}
    return found


def graphs_of_a_check(seed: int) -> Iterator[GraphDef]:
    """Yield the graphs without a defect that a default check draws for a target that declares every op."""
    cases = (each.case() for each in plan(Handshake("everything", "")).slots(seed, None))
    return (case.graph_def for case in cases if case and not case.defect)


def keras_layers() -> Iterator[GraphDef]:
    """Yield a graph of each Keras 3 entry of the catalogue, with other arguments and sizes than recorded."""
    from shapesmith.properties.tools.idioms.catalogue import CATALOGUE, Trace, retried

    def traced(trace: Trace) -> GraphDef:
        return trace.case(trace.shape).graph_def

    for name in CATALOGUE:
        if name.startswith("keras."):
            yield retried(traced, name, random.Random(name).randrange(100, 200))


def applications() -> Iterator[GraphDef]:
    """Yield the frozen graphs of the Keras applications in `HELD_OUT`."""
    from shapesmith.properties.tools.idioms.tracing import frozen

    tf = import_tensorflow()
    for name in HELD_OUT:
        model = getattr(tf.keras.applications, name)(weights=None, input_shape=(96, 96, 3))
        yield frozen(model, [tf.TensorSpec(model.input_shape)])[0]


def frozen_graphs(folder: Path) -> Iterator[GraphDef]:
    """Yield the binary GraphDefs under `folder` that have no variables."""
    for path in sorted(folder.rglob("*.pb")):
        try:
            graph_def = GraphDef.FromString(path.read_bytes())
        except DecodeError:
            continue
        if graph_def.node and not any(facts(node.op).kind == "variable" for node in graph_def.node):
            yield graph_def


def _all_chains(graphs: Iterable[GraphDef]) -> set[OpChain]:
    return {chain for graph_def in graphs for chain in chains_in(graph_def)}


def main(
    folders: Annotated[
        list[Path] | None, typer.Argument(exists=True, help="Folders of frozen graphs to measure too.")
    ] = None,
    seed: Annotated[list[int] | None, typer.Option(help="The check's seed. It may be repeated.")] = None,
    missed: Annotated[bool, typer.Option(help="List the chains that the first seed does not draw.")] = False,
) -> None:
    seen = [_all_chains(graphs_of_a_check(each)) for each in seed or [0]]
    groups = {"Keras's layers": keras_layers(), "Held-out applications": applications()}
    for name, graphs in (groups | {str(folder): frozen_graphs(folder) for folder in folders or ()}).items():
        real = _all_chains(graphs)
        shares = ", ".join(f"{len(real & ours) / (len(real) or 1):.1%}" for ours in seen)
        print(f"{name}: of {len(real)} chains of three ops, a default check draws {shares}")
        if missed:
            for chain in sorted(real - seen[0]):
                print(f"    {' '.join(chain)}")


if __name__ == "__main__":
    typer.run(main)
