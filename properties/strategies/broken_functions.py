"""Defects inside functions: those of any node, which is moved into a function, and those of a FunctionDef."""

from collections.abc import Callable
from functools import partial
from typing import Any

from tensorboard.compat.proto.function_pb2 import FunctionDef

from shapesmith.properties.graph import graphdef, registry
from shapesmith.properties.graph.expanded_functions import output_lengths
from shapesmith.properties.graph.graphdef import DTYPE_NUMBERS, NodeDef
from shapesmith.properties.graph.ops import facts
from shapesmith.properties.strategies.builder import Builder
from shapesmith.properties.strategies.choices import require
from shapesmith.properties.strategies.defects import Defect, Site
from shapesmith.properties.strategies.recipe import RECIPES

CALL = "StatefulPartitionedCall"
Corruption = Callable[[Builder, Any], None]


def can_be_moved(b: Builder, node: NodeDef) -> bool:
    """True if `node` can be moved into a function of its own."""
    is_plain = node.op in RECIPES and RECIPES[node.op].nestable and not facts(node.op).flow
    return is_plain and b.has(CALL) and any(value.name == f"{node.name}:0" for value in b.values)


def tensors_of(node: NodeDef) -> list[str]:
    """Return the names that the outputs of `node` have inside a function: `node:output:index`."""
    lengths = output_lengths(node)
    return [f"{node.name}:{output}:{index}" for output in lengths for index in range(lengths[output])]


def move_into_a_function(b: Builder, node: NodeDef, tensors: list[str]) -> None:
    """Replace `node` with a call of a new function that contains the node and its Consts.

    `tensors` names the node's outputs as `node:output:index`, as they were before the node got its defect.
    Faulty inputs stay faulty.
    """
    dtypes = {value.name: value.dtype for value in b.values}
    consts = {each.name: each for each in b.nodes if each.op == "Const" and not each.input}
    function = FunctionDef(signature={"name": f"{node.name}_function", "is_stateful": True})
    arguments: list[str] = []
    inputs = []
    for reference in node.input:
        source, tensor = graphdef.producer(reference), graphdef.tensor_name(reference)
        if tensor not in dtypes:
            inputs.append(reference)
        elif source == node.name:
            inputs.append(tensors[0])
        elif source in consts:
            if all(source != each.name for each in function.node_def):
                function.node_def.append(consts[source])
            inputs.append(f"{source}:output:0")
        else:
            parameter = f"x{len(arguments)}"
            function.signature.input_arg.add(name=parameter, type=DTYPE_NUMBERS[dtypes[tensor]])
            arguments.append(reference)
            inputs.append(parameter)
    copies = sum(each is node for each in b.nodes)  # The defect duplicate-name lists the node twice.
    function.node_def.extend([NodeDef(name=node.name, op=node.op, input=inputs, attr=node.attr)] * copies)
    results = [dtypes[name] for port in range(len(tensors)) if (name := f"{node.name}:{port}") in dtypes]
    for port, dtype in enumerate(results):
        function.signature.output_arg.add(name=f"y{port}", type=DTYPE_NUMBERS[dtype])
        function.ret[f"y{port}"] = tensors[port]
    call = NodeDef(name=node.name, op=CALL, input=arguments)
    graphdef.write_attr(call.attr["f"], "func", function.signature.name)
    graphdef.write_attr(call.attr["Tin"], "list(type)", [dtypes[graphdef.tensor_name(a)] for a in arguments])
    graphdef.write_attr(call.attr["Tout"], "list(type)", results)
    b.nodes[:] = [*(each for each in b.nodes if each is not node), call]
    b.functions.append(function)


def _function_defect(label: str) -> Callable[[Corruption], Defect]:
    """Return a decorator that turns a change to a FunctionDef into a defect of the node that calls it."""

    def apply(corrupt: Corruption, site: Site) -> None:
        name = site.attr("f")
        corrupt(site.b, next(function for function in site.b.functions if function.signature.name == name))

    return lambda corrupt: Defect(label, partial(apply, corrupt))


def _first_result_parts(function: Any) -> list[str]:
    """Split the reference to the function's first result into node, output and index, or raise Unfit."""
    parts: list[str] = function.ret["y0"].split(":")
    require(len(parts) == 3)
    return parts


@_function_defect("missing-result")
def missing_result(b: Builder, function: Any) -> None:
    del function.ret["y0"]


@_function_defect("result-dtype")
def result_dtype(b: Builder, function: Any) -> None:
    output = function.signature.output_arg[0]
    output.type = DTYPE_NUMBERS["int32" if output.type == DTYPE_NUMBERS["float32"] else "float32"]


@_function_defect("result-without-output-name")
def result_without_output_name(b: Builder, function: Any) -> None:
    """Refer to a result as a GraphDef would, by `node` or `node:0`, which a function must not do."""
    function.ret["y0"] = _first_result_parts(function)[0] + b.pick(["", ":0"])


@_function_defect("result-of-no-output")
def result_of_no_output(b: Builder, function: Any) -> None:
    name, output, index = _first_result_parts(function)
    function.ret["y0"] = b.pick([f"{name}:missing:{index}", f"{name}:{output}:9"])


@_function_defect("unbound-attr")
def unbound_attr(b: Builder, function: Any) -> None:
    name = _first_result_parts(function)[0]
    (node,) = (node for node in function.node_def if node.name == name)
    require(registry.signature(node.op))
    node.attr[b.pick(sorted(node.attr))].placeholder = "unbound"


@_function_defect("duplicate-parameter")
def duplicate_parameter(b: Builder, function: Any) -> None:
    """Add a node that has the name of one of the function's parameters."""
    name = function.signature.input_arg[0].name
    function.node_def.append(graphdef.const(name, "float32", [], [1]))


FUNCTION_DEFECTS = (
    *(missing_result, result_dtype, result_without_output_name, result_of_no_output),
    *(unbound_attr, duplicate_parameter),
)
