"""Freezes a user's model into a self-contained graph: no calls, no variables and no unsafe ops.

Freezing only edits the graph, and executes none of its ops. `tf.saved_model.load` is avoided, because it
would execute whatever the model asks it to.
"""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import tensorflow as tf

from shapesmith.properties.graph import editing, graphdef, inlining
from shapesmith.properties.graph.case import Case
from shapesmith.properties.graph.graphdef import DTYPE_NAMES, GraphDef, NodeDef, producer
from shapesmith.properties.graph.ops import SOURCES, facts
from shapesmith.properties.graph.tensor import PartialShape
from shapesmith.properties.oracle import checkpoints, internals, kernels, regions, state
from shapesmith.properties.oracle.feeding import input_tensor
from shapesmith.properties.oracle.internals import op_def
from shapesmith.properties.oracle.loading import loading
from shapesmith.properties.oracle.questions import Freezing, Frozen
from shapesmith.properties.oracle.static import Refused
from shapesmith.properties.oracle.unsafe_ops import is_safe, unsafe_nodes


def frozen(model: Case, freezing: Freezing) -> Frozen | str:
    """Return a user's model as a self-contained graph, or a string that says why that is not possible.

    `freezing` says which tensors to feed, where the checkpoint is, and whether to inline calls and turn
    variables into constants.
    """
    try:
        return _frozen(model, freezing)
    except (Refused, inlining.CannotInline) as error:
        return str(error)


def _frozen(model: Case, freezing: Freezing) -> Frozen:
    if len(model.nodes) < len(model.graph_def.node):
        raise Refused("two nodes have one name")
    unsafe_ops = _unsafe_ops(model, model.outputs or model.nodes)
    order: dict[str, list[str]] = {}
    nodes, moved = (
        inlining.inlined(model.graph_def, op_def, order=order)
        if freezing.is_exported
        else (model.graph_def.node, {})
    )
    case = replace(model.with_nodes(nodes), outputs=tuple(moved.get(name, name) for name in model.outputs))
    for name in {*map(producer, case.outputs)} - case.nodes.keys():
        raise Refused(f"there is no node {name}")
    for name in case.outputs:
        if case.nodes[producer(name)].op in state.ASSIGNMENTS:
            raise Refused(f"{name} is an assignment, which has no tensor")
    ends = (model.outputs or _default_outputs(case, set())) if freezing.is_exported else ()
    edges = [NodeDef(name=name, input=earlier) for name, earlier in order.items()]
    executed = graphdef.ancestors(edges, ends)
    case, updates, untraced = state.traced(case, edges, executed)
    written = {*updates, *untraced}
    fed = {}
    for name, shape in freezing.inputs.items():
        case, fed[name] = _with_placeholder_at(case, moved.get(name, name), shape)
    case = _without_side_effects(case)
    unsafe = unsafe_nodes(case.graph_def)
    excluded = graphdef.descendants(case.graph_def.node, unsafe)
    paths = {
        name
        for name in graphdef.ancestors(case.graph_def.node, unsafe)
        if graphdef.attr(case.nodes.get(name, NodeDef()), "dtype") == "string"
    }
    unsafe_ops |= _unsafe_ops(case, case.outputs)
    lost = [old for old, new in zip(model.outputs, case.outputs, strict=True) if producer(new) in excluded]
    case = case.with_nodes(node for node in case.graph_def.node if node.name not in excluded)
    outputs = [name for name in case.outputs if producer(name) not in excluded]
    if not model.outputs:
        outputs = _default_outputs(case, paths)
    updates = _observable_updates(outputs, updates, case)
    needed = graphdef.ancestors(case.graph_def.node, outputs)
    extras = [*updates.values(), *fed.values(), *_assertions(case, executed)] if freezing.folder else []
    case = replace(case, outputs=(*outputs, *extras)).pruned()
    variables = [node for node in case.graph_def.node if facts(node.op).kind == "variable"]
    names, arrays = [node.name for node in variables], {}
    if variables and freezing.checkpoint:
        arrays = checkpoints.read(freezing.checkpoint, nodes, names)
    unread = [node for node in variables if node.name not in arrays]
    if freezing.is_exported and variables:
        arrays |= {node.name: np.asarray(input_tensor(node, case, 0)) for node in unread}
        case = _with_constants(case, {name: array for name, array in arrays.items() if name not in untraced})
    return Frozen(
        replace(case, outputs=tuple(dict.fromkeys(outputs))),
        fed,
        {name: moved.get(name, name) for name in model.outputs},
        sorted(unsafe_ops),
        lost,
        [node.name for node in unread],
        updates,
        needed.intersection(names),
        written,
        loading(freezing.folder, freezing.tags) if freezing.folder else None,
    )


def _observable_updates(outputs: list[str], updates: dict[str, str], case: Case) -> dict[str, str]:
    """Return those `updates` that can change one of the `outputs` in a later call of the model.

    `updates` maps each variable to the tensor with its next value. A mere counter of calls is left out.
    """
    found: dict[str, str] = {}
    while True:
        needed = graphdef.ancestors(case.graph_def.node, [*outputs, *found.values()])
        more = (updates.keys() & needed) - found.keys()
        if not more:
            return found
        found |= {name: updates[name] for name in sorted(more)}


def _assertions(case: Case, executed: set[str]) -> list[str]:
    """Return the names of the `executed` nodes that are Asserts, or call a function that has an Assert.

    A SavedModel checks its assertions in every call, so an input that breaks one has no right result.
    """
    nodes = (node for node in case.graph_def.node if node.name in executed)
    return [node.name for node in nodes if "Assert" in state.ops_within(case, node)]


def _unsafe_ops(case: Case, ends: Iterable[str]) -> set[str]:
    """Return the ops that could reach outside the process, among those that the names in `ends` depend on."""
    needed = graphdef.ancestors(case.graph_def.node, ends)
    part = case.with_nodes(node for node in case.graph_def.node if node.name in needed)
    return {op for op in part.ops if not is_safe(op)}


def _with_placeholder_at(case: Case, tensor: str, shape: PartialShape) -> tuple[Case, str]:
    """Return the case with a Placeholder in place of `tensor`, and that Placeholder's name."""
    name, _, port = tensor.partition(":")
    if (node := case.nodes.get(name)) is None:
        raise Refused(f"there is no node {name}")
    if node.op == "Placeholder" and port == "0":
        return case, name
    dtypes = _output_dtypes(node)
    if not port.isdecimal() or int(port) >= len(dtypes):
        raise Refused(f"there is no tensor {tensor} of a known dtype")
    source = graphdef.placeholder(
        name if len(dtypes) == 1 else f"{name}/fed_{port}", dtypes[int(port)], shape
    )
    case = case.with_nodes([source, *(node for node in case.graph_def.node if node.name != source.name)])
    return editing.rewired(case, {tensor: f"{source.name}:0"}), source.name


def _output_dtypes(node: NodeDef) -> list[str]:
    if (definition := op_def(node.op)) is None:
        return []
    return [DTYPE_NAMES[dtype] for dtype in kernels.dtypes(definition.output_arg, kernels.attrs_of(node))]


def _without_side_effects(case: Case) -> Case:
    """Return a copy without control dependencies on nodes that could reach outside, as `tf.print` does.

    Inside a function such nodes are removed too, unless a result is computed from them.
    """
    case = case.with_nodes(case.graph_def.node)
    for function in case.graph_def.library.function:
        unsafe = {node.name for node in function.node_def if not is_safe(node.op)}
        needed = graphdef.ancestors(function.node_def, function.ret.values(), control=False)
        effects = _data_descendants(function.node_def, unsafe) - needed
        operands = graphdef.ancestors(function.node_def, effects, control=False)
        _remove_nodes(function, effects)
        ends = [*function.ret.values(), *function.control_ret.values()]
        kept = graphdef.ancestors(function.node_def, ends)
        _remove_nodes(function, _data_descendants(function.node_def, operands - kept))
    nodes = case.graph_def.node
    _drop_control_inputs(nodes, _data_descendants(nodes, unsafe_nodes(case.graph_def)))
    return case


def _data_descendants(nodes: Sequence[NodeDef], names: set[str]) -> set[str]:
    """Return `names`, and the names of the nodes that depend on them through data inputs."""
    edges = (NodeDef(name=node.name, input=graphdef.data_inputs(node)) for node in nodes)
    return graphdef.descendants(edges, names)


def _drop_control_inputs(nodes: Iterable[NodeDef], awaited: set[str]) -> None:
    for node in nodes:
        node.input[:] = [name for name in node.input if not (name[:1] == "^" and name[1:] in awaited)]


def _remove_nodes(function: Any, names: set[str]) -> None:
    for index in reversed(range(len(function.node_def))):
        if function.node_def[index].name in names:
            del function.node_def[index]
    _drop_control_inputs(function.node_def, names)
    for output in [output for output, name in function.control_ret.items() if name in names]:
        del function.control_ret[output]
    function.signature.control_output[:] = [
        output for output in function.signature.control_output if output in function.control_ret
    ]


def _default_outputs(case: Case, paths: set[str]) -> list[str]:
    """Return the names of the last nodes that compute from a model's inputs, for a model without outputs.

    The Placeholders in `paths` hold file names, and do not count as inputs.
    """
    nodes = case.graph_def.node
    inputs = {node.name for node in nodes if facts(node.op).kind == "input"}
    # Savers, initialisers and the like depend on no input but a path.
    fed = _data_descendants(nodes, inputs - paths) - inputs if inputs else case.nodes.keys()
    hidden = regions.needing_a_session(graphdef.in_order(nodes)).unfetchable
    computed = [
        node
        for node in nodes
        if node.name in fed and node.name not in hidden and node.op not in SOURCES
        if (definition := op_def(node.op)) is None or definition.output_arg
    ]
    inner = graphdef.ancestors(nodes, (name for node in computed for name in node.input))
    return [node.name for node in computed if node.name not in inner]


def _with_constants(case: Case, arrays: dict[str, Any]) -> Case:
    """Return the case with its variables replaced by the `arrays`, as TensorFlow's own freezer does it.

    A variable without an array stays a variable.
    """
    variables = {
        node.name: (arrays[node.name], node.attr["dtype"].type)
        for node in case.graph_def.node
        if facts(node.op).kind == "variable" and node.name in arrays
    }
    try:
        converted = internals.with_constants(tf.compat.v1.GraphDef.FromString(case.serialized), variables)
    except ValueError as error:
        raise Refused(error) from None
    return replace(case, graph_def=GraphDef.FromString(converted.SerializeToString())).pruned()
