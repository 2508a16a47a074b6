"""A user's own model, made into cases."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from shapesmith import reference
from shapesmith.properties.model import graphdef
from shapesmith.properties.model.case import Case, Feed
from shapesmith.properties.model.errors import UsageError
from shapesmith.properties.model.graphdef import SOURCES, GraphDef, NodeDef
from shapesmith.properties.model.tensor import Tensor
from shapesmith.properties.oracle.client import Oracle
from shapesmith.properties.strategies.draft import PRODUCER

# What an unknown dim is run with, unless the user says.
BATCH, OTHER_DIM = 1, 32
# Up to this producer, a Placeholder's empty shape means an unknown rank.
LAST_PRODUCER_WITHOUT_SCALARS = 21


def cases_of(
    path: Path, sizes: Mapping[str, Sequence[int]], oracle: Oracle, without: frozenset[str]
) -> list[Case]:
    """One that asks for the model's results, and one that asks for every tensor on the way."""
    try:
        graph_def = GraphDef.FromString(reference.load(path).SerializeToString())
    except reference.GraphError as error:
        raise UsageError(str(error)) from None
    for node in graphdef.all_nodes(graph_def):
        for name in [name for name in node.attr if name.startswith("_")]:
            del node.attr[name]  # `_output_shapes` would give the answers away.
    inputs = [node for node in graph_def.node if node.op == "Placeholder"]
    if graph_def.versions.producer <= LAST_PRODUCER_WITHOUT_SCALARS:
        graph_def.versions.producer = PRODUCER
        for node in (node for node in inputs if graphdef.source_shape(node) == ()):
            graphdef.write_shape(node.attr["shape"].shape, None)
    case = Case(graph_def, {node.name: _feed(node, sizes.get(node.name)) for node in inputs}, ())
    case = case.revealed() if without & {"unknown-dim", "unknown-rank"} else case
    truth = oracle.examine(case, {})
    if truth.status != "valid":
        raise UsageError(
            f"TensorFlow cannot run {path}, so there is no truth to judge by. It must be frozen, "
            f"and --input gives the sizes to run it with. {truth.static_error or truth.run_error}"
        )
    taken = {name for node in graph_def.node for name in graphdef.data_inputs(node)}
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


def _feed(node: NodeDef, given: Sequence[int] | None) -> Feed:
    declared = graphdef.source_shape(node)
    if given is None:
        guessed = [
            (OTHER_DIM if axis else BATCH) if size is None else size
            for axis, size in enumerate(declared or ())
        ]
        return Feed(tuple(guessed))
    if not Tensor(declared).admits(tuple(given)):
        raise UsageError(f"--input gives {node.name} the shape {list(given)}, but it is {Tensor(declared)}.")
    return Feed(tuple(given))
