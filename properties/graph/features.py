"""Finds the features of a case, such as `unknown-dim` or `nchw`. The table in traits.py defines them.

Features are read off the graph, so a stored or a reduced case has them too.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping
from math import prod
from typing import Literal

from shapesmith.properties.graph import graphdef, registry
from shapesmith.properties.graph.case import Case, remembered
from shapesmith.properties.graph.errors import UsageError
from shapesmith.properties.graph.expanded_functions import uses_shorthand
from shapesmith.properties.graph.graphdef import NodeDef, attr, producer
from shapesmith.properties.graph.ops import HANDLES, SOURCES, facts
from shapesmith.properties.graph.tensor import PartialShape, Tensor
from shapesmith.properties.graph.traits import FEATURES, HIDING

Role = Literal["index", "operand", "result", "result of a chosen dtype"]

SAVED_MODELS = "saved-models"
DYNAMIC = HIDING | {"data-dependent"}
AXIS_NAMES = {
    *("axis", "dim", "dimension", "concat_dim", "split_dim"),
    *("reduction_indices", "squeeze_dims", "batch_dims"),
}


def parse(names: Iterable[str]) -> frozenset[str]:
    """Return the set of features that a user has named. Raises UsageError for an unknown name.

    `dynamic` is replaced by the features that keep a shape from being known, such as `unknown-dim`.
    """
    names = {name.replace("_", "-") for name in names}
    known = [*FEATURES, "dynamic", "values", SAVED_MODELS]
    if unknown := sorted(names.difference(known)):
        raise UsageError(f"Unknown feature {unknown[0]!r}. Choose from {', '.join(known)}.")
    if "dynamic" in names:
        return frozenset((names - {"dynamic"}) | DYNAMIC)
    return frozenset(names)


def features_of(case: Case, tensors: Mapping[str, Tensor]) -> frozenset[str]:
    """Return all features of the case except `invalid`, which only TensorFlow can decide.

    `tensors` are the shapes and dtypes from an execution of the graph, as far as they are known.
    """
    static_features, computed = _features_without_execution(case)
    return static_features.union(
        *(_role_features(role, tensors[name]) for name, role in computed if name in tensors)
    )


def has_any(case: Case, tensors: Mapping[str, Tensor], wanted: frozenset[str]) -> bool:
    """True if the case has one of the `wanted` features. This is faster than finding all its features.

    `tensors` are the shapes and dtypes from an execution of the graph, as far as they are known.
    """
    if wanted & _ROLE_FEATURES:
        found, computed = _source_role_features(case)
        found.update(*(_role_features(role, tensors[name]) for name, role in computed if name in tensors))
        if wanted & found:
            return True
    return any(not wanted.isdisjoint(read(case)) for read, findable in _READERS.items() if wanted & findable)


@remembered
def _features_without_execution(case: Case) -> tuple[frozenset[str], list[tuple[str, Role]]]:
    """Return the features that the graph alone shows, and the tensors that may show more when executed.

    Those are results of ops, each given as its name and its Role, such as "index" or "operand".
    """
    found, computed = _source_role_features(case)
    return frozenset(found.union(*(read(case) for read in _READERS))), computed


def _source_role_features(case: Case) -> tuple[set[str], list[tuple[str, Role]]]:
    """Return the features that the Placeholders and Consts show as data or as indices, such as `scalar`.

    Also return the data and index tensors that other ops compute, each as its name and its Role.
    """
    roles = list(_data_roles(case))
    for node in case.graph_def.node:
        if not facts(node.op).declares_shape:
            roles += _index_roles(case, node)
    found, computed = set[str](), []
    for name, role in roles:
        if (op := case.nodes[producer(name)].op) in SOURCES:
            found.update(_role_features(role, tensor_of(case, name, {})))
            if op == "Const" and role == "operand":
                found.add("constant-data")
        else:
            computed.append((name, role))
    return found, computed


def _all_attr_features(case: Case) -> Iterator[str]:
    functions = {function.signature.name for function in case.graph_def.library.function}
    for node in graphdef.all_nodes(case.graph_def):
        if node.op in functions:
            yield "direct-call"
        else:
            yield from _attr_features(node)


def _all_source_features(case: Case) -> Iterator[str]:
    for node in case.graph_def.node:
        if facts(node.op).declares_shape:
            yield from _source_features(node)


def _all_parameter_features(case: Case) -> Iterator[str]:
    for node in case.graph_def.node:
        if not facts(node.op).declares_shape:
            yield from _parameter_features(case, node)


def features_at(
    case: Case, node: NodeDef, tensors: Mapping[str, Tensor], static: Mapping[str, Tensor]
) -> set[str]:
    """Return the features of one node of a larger graph, from its attributes, operands and first result.

    `tensors` and `static` hold the shapes and dtypes from an execution and from static inference, by tensor
    name.
    """
    if case.nodes.get(node.name) != node:  # Inside a function, no shape is known.
        return set(_attr_features(node))
    found = {*_attr_features(node), *_parameter_features(case, node), *_reference_features(node)}
    found.update(
        *(_role_features(role, tensor_of(case, name, tensors)) for name, role in _index_roles(case, node))
    )
    parameters = {name for arg, name in case.operands[node.name] if arg.is_parameter}
    for name in (name for name in graphdef.data_inputs(node) if producer(name) in case.nodes):
        source, tensor = case.nodes[producer(name)], tensor_of(case, name, tensors)
        if source.op in SOURCES:
            found.update(_source_features(source))
        if name not in parameters and tensor.dtype not in HANDLES:
            found.update(
                _shape_features(tensor.shape), _unknown_shape_features(static.get(name, Tensor(())).shape)
            )
            if tensor.dtype not in (None, "float32"):
                found.add("non-float32")
            if source.op == "Const":
                found.add("constant-data")
    return found.union(_shape_features(tensors.get(f"{node.name}:0", Tensor(None)).shape))


def values_of(case: Case, tensor: str) -> list[int | float] | None:
    """Return the elements of a small Const, or the `values` of a Placeholder's feed, or else None."""
    name = producer(tensor)
    if (feed := case.feeds.get(name)) and feed.values is not None:
        return list(feed.values)
    return graphdef.const_values(case.nodes[name]) if name in case.nodes else None


def data_tensors(case: Case) -> set[str]:
    """Return the names of the tensors that carry data, and do not only feed parameters such as axes."""
    return _data_and_consumed(case)[0]


def _data_and_consumed(case: Case) -> tuple[set[str], set[str]]:
    """Return two sets of tensor names: those that carry data, and all that some node has as an input.

    A tensor that only feeds parameters, such as axes, carries no data.
    """
    inputs, consumed, pending = dict[str, list[str]](), set[str](), list(case.outputs)
    for node in case.graph_def.node:
        inputs[node.name] = names = graphdef.data_inputs(node)
        consumed.update(names)
        if facts(node.op).kind == "shape":
            pending += names
    pending += [f"{name}:0" for name in inputs.keys() - map(producer, consumed)]
    found = set()
    while pending:
        if (tensor := pending.pop()) not in found:
            found.add(tensor)
            if node_inputs := inputs.get(node_name := producer(tensor)):
                not_data = {
                    name
                    for arg, name in case.operands[node_name]
                    if arg.is_parameter or arg.name == "flow_in"
                }
                pending += set(node_inputs) - not_data
    return found, consumed


def _structure_features(case: Case) -> Iterator[str]:
    """Yield the features that come from the order of the nodes and from how they are connected."""
    earlier: set[str] = set()
    for node in case.graph_def.node:
        for reference in node.input:
            source = case.nodes.get(producer(reference))
            if source and source.name not in earlier and facts(source.op).flow != "next":
                yield "shuffled-nodes"
        yield from _reference_features(node)
        earlier.add(node.name)
    if any(not name.endswith(":0") for name in case.outputs):
        yield "multi-output"
    # In a SavedModel, a node that no output needs is an update or an assertion, and is not dead.
    if not case.saved_model and earlier - graphdef.ancestors(case.graph_def.node, case.outputs):
        yield "dead-node"
    parameters = [
        name
        for node in case.graph_def.node
        for name in {producer(name) for arg, name in case.operands[node.name] if arg.is_parameter}
        if name in case.nodes and case.nodes[name].op == "Const"
    ]
    if len(set(parameters)) < len(parameters):
        yield "shared-const"


def _spelling_features(case: Case) -> Iterator[str]:
    """Yield the features that come from how functions, Consts and metadata are written down."""
    graph_def = case.graph_def
    for function in graph_def.library.function:
        if uses_shorthand(function):
            yield "function-shorthand"
        if function.signature.attr:
            yield "function-attr"
    if graph_def.versions.min_consumer:
        yield "metadata"
    for node in graphdef.all_nodes(graph_def):
        if node.op == "Const" and "value" in node.attr and node.attr["value"].tensor.tensor_content:
            yield "tensor-content"
        if node.device or any(name[:1] == "_" for name in node.attr):
            yield "metadata"


def _reference_features(node: NodeDef) -> Iterator[str]:
    for reference in node.input:
        if reference.startswith("^"):
            yield "control-input"
        elif ":" in reference:
            yield "written-port" if reference.endswith(":0") else "multi-output"


def _shape_features(shape: PartialShape) -> Iterator[str]:
    if shape is not None:
        if 0 in shape:
            yield "zero-size"
        if not shape:
            yield "scalar"
        if len(shape) > 5:
            yield "high-rank"


def _unknown_shape_features(shape: PartialShape) -> list[str]:
    if shape is None:
        return ["unknown-rank"]
    return ["unknown-dim"] if None in shape else []


def _data_roles(case: Case) -> Iterator[tuple[str, Role]]:
    """Yield the name of each tensor that carries data, with its Role.

    That is "operand" if some node consumes the tensor, "result of a chosen dtype" if it comes from a
    Placeholder, a Const or a Cast, and otherwise "result".
    """
    data, consumed = _data_and_consumed(case)
    for name in data:
        if node := case.nodes.get(producer(name)):
            if name in consumed:
                yield name, "operand"
            elif node.op in SOURCES or facts(node.op).converts:
                yield name, "result of a chosen dtype"
            else:
                yield name, "result"


def _index_roles(case: Case, node: NodeDef) -> Iterator[tuple[str, Role]]:
    """Yield (name, "index") for each index or size operand of the node whose dtype an attribute chooses."""
    for arg, name in case.operands[node.name]:
        is_index = arg.is_parameter and arg.dtype is None and (arg.type_attr != "T" or arg.name == "shape")
        if is_index and producer(name) in case.nodes:
            yield name, "index"


def _role_features(role: Role, tensor: Tensor) -> list[str]:
    """Return the features that a tensor's shape and dtype show, such as `zero-size` or `int64-index`.

    `role` says whether the graph uses the tensor as an index, as a data operand or as a result.
    """
    if role == "index":
        return ["int64-index"] if tensor.dtype == "int64" else []
    found = list(_shape_features(tensor.shape))
    if role != "result" and tensor.dtype not in (None, "float32", *HANDLES):
        found.append("non-float32")
    return found


def tensor_of(case: Case, name: str, tensors: Mapping[str, Tensor]) -> Tensor:
    """Return the concrete shape and dtype of a tensor, as far as they are known.

    For a Placeholder or a Const they come from the case, so they are known even if the graph cannot be
    executed. Any other tensor is looked up in `tensors`.
    """
    node = case.nodes.get(producer(name))
    if node is None or node.op not in SOURCES:
        return tensors.get(name, Tensor(None))
    feed, declared = case.feeds.get(node.name), graphdef.declared(node)
    return Tensor(feed.shape, declared.dtype) if feed else declared


def _source_features(node: NodeDef) -> list[str]:
    if node.op == "Const":
        return ["compact-const"] if is_compact(node) else []
    return _unknown_shape_features(graphdef.source_shape(node))


def is_compact(node: NodeDef) -> bool:
    """True if the node is a Const that lists fewer values than it has elements.

    A Const also counts if it lists integers that have to be truncated to fit its dtype.
    """
    if node.op != "Const" or "value" not in node.attr or (shape := graphdef.source_shape(node)) is None:
        return False
    tensor = node.attr["value"].tensor
    listed = sum(len(items) for field, items in tensor.ListFields() if field.name.endswith("_val"))
    if not tensor.tensor_content and listed < prod(size or 0 for size in shape):
        return True
    return bool(tensor.int_val and (values := graphdef.const_values(node)) and values != list(tensor.int_val))


def _attr_features(node: NodeDef) -> Iterator[str]:
    if facts(node.op).data_dependent:
        yield "data-dependent"
    if (signature := registry.signature(node.op)) and any(
        name not in node.attr for name in signature.defaults
    ):
        yield "default-attrs"
    for name in node.attr:
        if name == "data_format" and node.attr[name].s.startswith(b"NC"):
            yield "nchw"
        elif name == "padding" and node.attr[name].s == b"EXPLICIT":
            yield "explicit-padding"
        elif name in ("dilations", "rates") and any(step > 1 for step in node.attr[name].list.i):
            yield "dilation"
        elif name in AXIS_NAMES and min([node.attr[name].i, *node.attr[name].list.i]) < 0:
            if not signature or attr(node, name) != signature.defaults.get(name):
                yield "negative-axis"
        elif name == "output_shapes" and any(shape is None or None in shape for shape in attr(node, name)):
            yield "data-dependent"
        elif name == "out_type" and attr(node, name) == "int64":
            yield "int64-index"


def _parameter_features(case: Case, node: NodeDef) -> Iterator[str]:
    for arg, name in case.operands[node.name]:
        if not arg.is_parameter or (source := case.nodes.get(producer(name))) is None:
            continue
        if source.op != "Const" and facts(source.op).flow != "condition":
            yield "dynamic-operand" if source.op == "Placeholder" else "computed-operand"
        if arg.name in AXIS_NAMES and min(values_of(case, name) or [0]) < 0:
            yield "negative-axis"
    if any(case.feeds[name].values is not None for name in map(producer, node.input) if name in case.feeds):
        yield "dynamic-operand"


# Each function that reads features off a case, with all the features that it can find.
# `has_any` skips the functions that can find none of the wanted features.
_READERS: dict[Callable[[Case], Iterable[str]], set[str]] = {
    _all_parameter_features: {"dynamic-operand", "computed-operand", "negative-axis"},
    _all_attr_features: {
        *("direct-call", "data-dependent", "default-attrs", "nchw", "explicit-padding", "dilation"),
        *("negative-axis", "int64-index"),
    },
    _all_source_features: {"compact-const", "unknown-rank", "unknown-dim"},
    _structure_features: {
        "shuffled-nodes",
        "control-input",
        "written-port",
        "multi-output",
        "dead-node",
        "shared-const",
    },
    _spelling_features: {"function-shorthand", "function-attr", "metadata", "tensor-content"},
    lambda case: ["huge"] if case.is_huge else []: {"huge"},
}
# The features that depend on the role of a tensor.
_ROLE_FEATURES = {"int64-index", "non-float32", "constant-data", "zero-size", "scalar", "high-rank"}
