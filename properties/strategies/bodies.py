"""The body of a function, a branch or a loop. The ordinary recipes make it, on a builder of its own."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import lru_cache

from tensorboard.compat.proto.function_pb2 import FunctionDef

from shapesmith.properties.graph import graphdef, registry
from shapesmith.properties.graph.graphdef import DTYPE_NUMBERS, NodeDef
from shapesmith.properties.graph.tensor import Value
from shapesmith.properties.strategies.builder import Builder
from shapesmith.properties.strategies.choices import Unfit, require
from shapesmith.properties.strategies.draft import Scope
from shapesmith.properties.strategies.recipe import RECIPES, follow, retry

# A body needs some ops, so it may use these even if they are only helpers. They also make most bodies easy to
# read.
BASIC_OPS = ("Relu", "Reshape", "AddV2", "ConcatV2", "Transpose")
CALLS_AND_READS = ("PartitionedCall", "ReadVariableOp")
# A body is executed as a whole, so the oracle cannot work around a kernel that the CPU lacks.
FEATURES_WITHOUT_CPU_KERNELS = {"nchw", "dilation", "high-rank"}
MAX_NESTING = 2
INPUTS = ("Placeholder", "VarHandleOp")


@dataclass(frozen=True)
class Body:
    """The nodes of a function, a branch or a loop, before they are put into a graph.

    The nodes consume `parameters`, which are stand-ins that no node produces, and `captured` tensors, which
    the outer graph produces.
    """

    name: str
    nodes: list[NodeDef]
    parameters: list[Value]
    captured: list[Value]
    results: list[Value]


def trace(
    b: Builder,
    stem: str,
    build: Callable[..., Sequence[Value]],
    arguments: Sequence[Value] = (),
    *,
    stateless: bool = False,
    outside: Sequence[str] = INPUTS,
) -> Body:
    """Call `build(inner, *parameters)` on a new builder, and return the nodes that it adds as a Body.

    The body's name is made from `stem`, and it has one parameter for each of `arguments`. Nodes whose op is
    in `outside` go to the outer builder `b`, and the body captures their results. A `stateless` body draws no
    stateful ops.
    """
    name, room = b.fresh_name(stem), b.room - b.op_count - 1
    require(room >= 0 and b.prefix.count("/") < MAX_NESTING)
    inner = Builder(
        b.below,
        _nested_scope(b.scope, stateless),
        b.features - FEATURES_WITHOUT_CPU_KERNELS,
        room,
        f"{name}/",
    )
    parameters = [value.but(name=f"{name}/{at}:0", values=None) for at, value in enumerate(arguments)]
    inner.values += b.values + parameters
    results = list(build(inner, *parameters))

    nodes = [node for node in inner.nodes if node.op not in outside]
    moved = {node.name: node for node in inner.nodes if node.op in outside}
    b.nodes += moved.values()
    b.values += [value for value in inner.values if graphdef.producer(value.name) in moved]
    b.feeds |= inner.feeds
    b.functions += inner.functions
    b.op_count += inner.op_count
    consumed = {name for node in nodes for name in graphdef.data_inputs(node)}
    consumed.update(value.name for value in results)
    captured = distinct(value for value in b.values if value.name in consumed)
    return Body(name, nodes, parameters, captured, results)


@lru_cache
def _nested_scope(scope: Scope, stateless: bool) -> Scope:
    """Return `scope` for the inside of a function, a branch or a loop: with only the ops allowed there.

    With `stateless`, stateful ops are left out too.
    """
    ops = scope.ops | scope.helpers.intersection(BASIC_OPS)
    nested = (op for op in ops if RECIPES[op].nestable and not (stateless and _is_stateful(op)))
    return replace(scope, ops=frozenset(nested))


def _is_stateful(op: str) -> bool:
    signature = registry.signature(op)
    return bool(signature and signature.op_def.is_stateful)


def distinct(values: Iterable[Value]) -> list[Value]:
    return list({value.name: value for value in values}.values())


def add_chain(b: Builder, x: Value, *, keeps_shape: bool) -> Value:
    """Add a short chain of ops that starts from `x`, and return its result, or `x` if no op fits.

    The result has the dtype of `x`, and with `keeps_shape` also its shape.
    """

    def add_op() -> None:
        before = b.results[-1]
        follow(b, sorted(b.scope.ops) if b.one_in(3) else [*BASIC_OPS, *BASIC_OPS, *CALLS_AND_READS])
        y = b.results[-1]
        require(y.known and y.dtype == x.dtype and (y.shape == x.shape or not keeps_shape))
        require(graphdef.producer(before.name) in graphdef.ancestors(b.nodes, [y.name], control=False))

    b.results.append(x)
    for _ in range(b.pick([1, 1, 2, 3])):
        with suppress(Unfit):
            retry(b, add_op, tries=3)
    return b.results[-1]


def define(b: Builder, body: Body, extras: Sequence[Value], *, returns_extras: bool = False) -> str:
    """Add `body` to the graph's library as a function, and return the function's name.

    The function takes the body's parameters and then `extras`, the outer tensors that are passed in. With
    `returns_extras` it also returns the extras, as the body of a While must.
    """
    function = FunctionDef(node_def=body.nodes)
    signature = function.signature
    signature.name = body.name.replace("/", "_")
    signature.is_stateful = any(_is_stateful(node.op) for node in body.nodes)
    local_names = {name: local for node in body.nodes for name, local in _function_tensor_names(node).items()}
    for position, value in enumerate([*body.parameters, *extras]):
        local_names[value.name] = signature.input_arg.add(
            name=f"x{position}", type=DTYPE_NUMBERS[value.dtype]
        ).name
    returned = [*body.results, *extras] if returns_extras else body.results
    for position, value in enumerate(returned):
        signature.output_arg.add(name=f"y{position}", type=DTYPE_NUMBERS[value.dtype])
        function.ret[f"y{position}"] = local_names[value.name]
    _rewire(function.node_def, local_names)
    b.functions.append(function)
    return str(signature.name)


def _function_tensor_names(node: NodeDef) -> dict[str, str]:
    """Map each output `node:port` of a node to its name inside a function, `node:output:index`."""
    if (signature := registry.signature(node.op)) is None:
        return {f"{node.name}:0": f"{node.name}:y0:0"}
    attrs = {name: registry.setting(node, name) for name in signature.kinds if name != "value"}
    outputs = [f"{arg.name}:{index}" for arg in signature.outputs for index in range(len(arg.dtypes(attrs)))]
    return {f"{node.name}:{port}": f"{node.name}:{output}" for port, output in enumerate(outputs)}


def inline(b: Builder, body: Body, substitutes: dict[str, Value], pivot: Value | None) -> list[Value]:
    """Add the body's nodes to the graph itself, and return the body's results.

    `substitutes` gives the tensors that replace the body's parameters and captured tensors, by name. The
    body's Consts get a control input from `pivot`, so that they execute only when the pivot does.
    """
    _rewire(body.nodes, {name: value.name.removesuffix(":0") for name, value in substitutes.items()})
    for node in body.nodes:
        if pivot and not node.input:
            node.input.append(f"^{graphdef.producer(pivot.name)}")
    b.nodes += body.nodes
    return [substitutes.get(value.name, value) for value in body.results]


def _rewire(nodes: Iterable[NodeDef], names: dict[str, str]) -> None:
    for node in nodes:
        node.input[:] = [names.get(graphdef.tensor_name(reference), reference) for reference in node.input]
