"""The mutation that moves the whole graph into a function, a branch or a loop."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

from shapesmith.properties.graph import graphdef
from shapesmith.properties.graph.case import Case
from shapesmith.properties.graph.graphdef import NodeDef
from shapesmith.properties.graph.tensor import Value
from shapesmith.properties.strategies.bodies import define, distinct, trace
from shapesmith.properties.strategies.builder import Builder
from shapesmith.properties.strategies.choices import require
from shapesmith.properties.strategies.loops import Loop, as_dataflow, as_while
from shapesmith.properties.strategies.mutations.edit import Edit, Variants

# A function that copies the graph to a builder, and returns the graph's result.
Write = Callable[[Builder], Value]
OPS_OF_A_LOOP = 20


def nested(edit: Edit) -> Variants:
    """Move the whole graph into a loop, a branch or a function.

    An importer's rewrite may wrongly put its new nodes into the outer graph, or not look inside at all.
    """

    def inside(nest: Callable[[Builder, Write, Value], Value], result: Value) -> Case:
        edit.b.room += OPS_OF_A_LOOP + len(edit.case.nodes)  # Each source may need an Enter.
        output = nest(edit.b, partial(_copy_graph, edit, result), result)
        case = replace(edit.b.case(), outputs=(output.name,))
        case.graph_def.versions.producer = edit.case.graph_def.versions.producer
        return case.pruned()

    result = edit.value(edit.case.outputs[0])
    has_controls = any(name.startswith("^") for node in edit.case.graph_def.node for name in node.input)
    if result and edit.has_only_plain_nodes and edit.nodes and not has_controls:
        nests = [*[_in_a_while] * 3, _in_a_branch, _in_a_call]
        # Only a float32 result is added to a loop variable. Without that, the result would depend on no loop
        # variable, and its iterations would never stop.
        if result.dtype == "float32":
            nests.append(_in_a_dataflow_loop)
        yield from (partial(inside, nest, result) for nest in nests)


def _copy_graph(edit: Edit, result: Value, b: Builder) -> Value:
    """Copy the nodes and feeds of `edit.case` to the builder `b`, and return `result`, the graph's output."""
    for node in graphdef.in_order(edit.case.graph_def.node):
        require(value := edit.value(f"{node.name}:0"))
        assert value
        b.nodes.append(NodeDef(name=node.name, op=node.op, input=node.input, attr=node.attr))
        b.values.append(value)
    b.feeds |= edit.case.feeds
    return result


def _loop(b: Builder, write: Write, result: Value) -> Loop:
    """Return a Loop of two iterations, whose body is the graph that `write(builder)` adds.

    `result` is that graph's output. The loop sums it if it is float32, and otherwise keeps the last one.
    """

    def body(inner: Builder, total: Value, counter: Value) -> list[Value]:
        term = write(inner)
        return [inner.add("AddV2", [total, term], term.shape) if term.dtype == "float32" else term]

    return Loop([b.placeholder(result.shape, result.dtype)], 2, body, [result.shape])


def _in_a_while(b: Builder, write: Write, result: Value) -> Value:
    return as_while(b, _loop(b, write, result), b.pick(["StatelessWhile", "While"]))[0]


def _in_a_dataflow_loop(b: Builder, write: Write, result: Value) -> Value:
    return as_dataflow(b, _loop(b, write, result))[0]


def _in_a_branch(b: Builder, write: Write, result: Value) -> Value:
    other = b.placeholder(result.shape, result.dtype)
    branches = [
        trace(b, "then", lambda inner: [write(inner)]),
        trace(b, "else", lambda inner: [inner.add("Identity", [other], other.shape)]),
    ]
    operands = distinct(value for branch in branches for value in branch.captured)
    then_branch, else_branch = (define(b, branch, operands) for branch in branches)
    is_fed = "dynamic-operand" not in b.scope.without
    predicate = b.placeholder([], "bool", (True,)) if is_fed else b.const([], "bool", (True,))
    attrs = {"then_branch": then_branch, "else_branch": else_branch, "output_shapes": [result.shape]}
    return b.add(
        b.pick(["StatelessIf", "If"]), [predicate, *operands], result.shape, Tout=[result.dtype], **attrs
    )


def _in_a_call(b: Builder, write: Write, result: Value) -> Value:
    body = trace(b, "function", lambda inner: [write(inner)])
    op = b.pick(["PartitionedCall", "StatefulPartitionedCall"])
    return b.add(op, body.captured, result.shape, f=define(b, body, body.captured), Tout=[result.dtype])
