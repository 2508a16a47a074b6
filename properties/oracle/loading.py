"""Finds the unsafe ops that an importer might execute if it loaded a SavedModel. The files are only read."""

from collections.abc import Collection, Iterable, Iterator
from pathlib import Path
from typing import Any

from shapesmith.properties.graph import graphdef
from shapesmith.properties.graph.graphdef import GraphDef, NodeDef
from shapesmith.properties.oracle import internals
from shapesmith.properties.oracle.questions import Loading
from shapesmith.properties.oracle.static import Refused
from shapesmith.properties.oracle.unsafe_ops import is_safe

RESTORING = {"RestoreV2", "RestoreSlice", "Restore"}
SAVING = {"SaveV2", "Save", "SaveSlices", "MergeV2Checkpoints", "ShardedFilename"}


def loading(folder: Path, tags: Collection[str] | None) -> Loading:
    """Return the tags of the SavedModel's MetaGraph that an importer would load, and its unsafe ops.

    An op is unsafe if it could use files or reach outside the process. If the SavedModel in `folder` has
    several MetaGraphs, `tags` chooses, and defaults to "serve". Raises Refused if it cannot be read.
    """
    try:
        graphs = internals.meta_graphs(folder)
    except OSError as error:
        raise Refused(error) from None
    chosen_tags = graphs[0].meta_info_def.tags if len(graphs) == 1 else tags or ["serve"]
    chosen = (graph for graph in graphs if set(graph.meta_info_def.tags) == set(chosen_tags))
    return Loading(tuple(chosen_tags), sorted({op for graph in chosen for op in _unsafe_ops(graph)}))


def _unsafe_ops(meta_graph: Any) -> Iterator[str]:
    """Yield a MetaGraph's ops that could reach outside the process, except those of its Savers.

    Every SavedModel has a Saver. Loading executes the nodes that restore variables, and never those that save
    them. An importer may execute anything else: another signature, an initialiser, or a function of a saved
    object.
    """
    graph_def, saver = GraphDef.FromString(meta_graph.graph_def.SerializeToString()), meta_graph.saver_def
    nodes = {node.name: node for node in graph_def.node}
    saving, restoring = (
        graphdef.ancestors(nodes.values(), [name]) & nodes.keys()
        for name in (saver.save_tensor_name, saver.restore_op_name)
    )
    reachable = graphdef.ancestors(nodes.values(), _entry_points(meta_graph))
    for name, node in nodes.items():
        if name in reachable:
            excused = set[str]()
        elif name in restoring:
            excused = RESTORING
        else:  # This includes the further savers of a TensorFlow 1 model, which nothing executes.
            excused = RESTORING | SAVING
        yield from _unsafe_in(graph_def, [node]) - excused
    saver_functions = graphdef.called_functions(graph_def, (nodes[name] for name in saving | restoring))
    objects = meta_graph.object_graph_def.SerializeToString()
    for name in (function.signature.name for function in graph_def.library.function):
        if name not in saver_functions or name.encode() in objects:
            yield from _unsafe_in(graph_def, [NodeDef(op=name)])


def _entry_points(meta_graph: Any) -> Iterator[str]:
    """Yield the outputs of all signatures, and the nodes of collections such as the initialisers."""
    for signature in meta_graph.signature_def.values():
        pending = list(signature.outputs.values())
        for info in pending:
            pending += info.composite_tensor.components
            yield from (info.name, *(name for _, name in info.coo_sparse.ListFields()))
    for collection in meta_graph.collection_def.values():
        yield from collection.node_list.value


def _unsafe_in(graph_def: GraphDef, nodes: Iterable[NodeDef]) -> set[str]:
    nodes = list(nodes)
    called = graphdef.called_functions(graph_def, nodes).values()
    inner = (node for function in called for node in function.node_def)
    return {node.op for node in (*nodes, *inner) if not is_safe(node.op)}
