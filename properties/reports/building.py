"""Writes a graph as Python: calls of `tf.raw_ops` if they build the very same nodes, or else text format."""

import keyword
import re
from collections import Counter
from collections.abc import Iterator
from math import prod

import numpy as np
from google.protobuf import text_format
from google.protobuf.message import Message

from shapesmith.properties.graph import expanded_functions, graphdef, registry
from shapesmith.properties.graph.array import NUMPY_DTYPES, Elements
from shapesmith.properties.graph.graphdef import AttrValue, GraphDef, NodeDef
from shapesmith.properties.graph.ops import facts
from shapesmith.properties.reports.literals import MOST_LISTED, array, literal, nested

# The ops write the current producer version, and a graph with an earlier one may be read by older rules.
EARLIEST_PRODUCER = 1000
# The arguments whose names in Python differ from their names in the op registry.
PYTHON_NAMES = {
    **dict.fromkeys(["reduction_indices", "split_dim", "squeeze_dims", "ExpandDims.dim"], "axis"),
    "Select.t": "x",
    "Select.e": "y",
    "Where.input": "condition",
}
# The generated test uses these names, so no node's variable may shadow them.
RESERVED_NAMES = {"float", "bytearray", "graph", "listed", "np", "tf"}


class Inexpressible(Exception):
    """Raised for a node that no call of `tf.raw_ops` would write exactly as it is."""


def calls(graph_def: GraphDef) -> list[str] | None:
    """Return Python statements that build a valid graph, or None if TensorFlow's ops cannot build it exactly.

    The statements may call `listed`, a helper that the template of the test defines.
    """
    nodes, versions = list(graph_def.node), graph_def.versions
    is_current = versions.producer >= EARLIEST_PRODUCER and len(versions.ListFields()) == 1
    # TensorFlow renames the second of two nodes whose names differ only in case.
    if graph_def.library.function or not is_current or len({n.name.lower() for n in nodes}) < len(nodes):
        return None
    used = {graphdef.producer(reference) for node in nodes for reference in node.input}
    tensors, lines = dict[str, str](), []
    try:
        for node, variable in zip(nodes, _variables(nodes), strict=True):
            call = _call(node, tensors)
            lines.append(f"{variable} = {call}" if node.name in used else call)
            tensors |= _outputs(node, variable)
    except Inexpressible:
        return None
    return lines


def text(graph_def: GraphDef) -> list[str]:
    """Return the lines of the graph in text format, one for each node.

    The lines are ASCII and escape their quotes, so a raw string can hold them.
    """
    rest = GraphDef()
    rest.CopyFrom(graph_def)
    del rest.node[:]
    whole = text_format.MessageToString(rest, as_utf8=False, use_short_repeated_primitives=True)
    # Each field of a function gets a line too.
    functions = re.sub(r"\n {6,}|\n {4}(?=})", " ", whole).splitlines()
    return [*(_one_line(GraphDef(node=[node])) for node in graph_def.node), *functions]


def _one_line(message: Message) -> str:
    return str(
        text_format.MessageToString(
            message, as_utf8=False, as_one_line=True, use_short_repeated_primitives=True
        )
    )


def _variables(nodes: list[NodeDef]) -> Iterator[str]:
    """Yield a distinct Python variable name for each node."""
    seen = Counter[str]()
    for node in nodes:
        word = re.sub(r"^[^a-z]+|_+\d*$", "", re.sub("[^a-z0-9]+", "_", node.name.lower())) or "node"
        if keyword.iskeyword(word) or word in RESERVED_NAMES:
            word += "_op"
        seen[word] += 1
        yield word if seen[word] == 1 else f"{word}_{seen[word] - 1}"


def _outputs(node: NodeDef, variable: str) -> dict[str, str]:
    """Map the name of each output of a node, as other nodes' inputs spell it, to a Python expression."""
    signature, lengths = registry.signature(node.op), expanded_functions.output_lengths(node)
    assert signature
    tensors = []
    for place, arg in enumerate(signature.outputs):
        part = f"{variable}[{place}]" if len(signature.outputs) > 1 else variable
        is_list = arg.number_attr or arg.type_list_attr
        tensors += [f"{part}[{index}]" for index in range(lengths[arg.name])] if is_list else [part]
    return {f"{node.name}:{port}" if port else node.name: tensor for port, tensor in enumerate(tensors)}


def _call(node: NodeDef, tensors: dict[str, str]) -> str:
    """Return the Python source of the call that builds a node, or raise Inexpressible.

    `tensors` has the Python expression of each tensor that is already built.
    """
    signature = registry.signature(node.op)
    if (
        signature is None
        or node.op.startswith("_")  # Python has no function for it.
        or facts(node.op).flow
        or node.device
        or any(arg.is_ref for arg in signature.op_def.input_arg)  # The ops would add `_class`.
        or not re.fullmatch(r"[A-Za-z0-9.]([\w./-]*[\w.-])?", node.name, re.ASCII)
        or set(node.attr) != set(signature.kinds)  # The ops write every default out, and nothing else.
        # An input is defined later, is written `name:0`, or is a control input (the ops would mark its node).
        or not all(reference in tensors for reference in node.input)
    ):
        raise Inexpressible
    if node.op == "Const" and (constant := _constant(node)):
        return constant
    operands = [tensors[reference] for reference in node.input]
    arguments, inferred = {}, set[str]()
    for arg in signature.inputs:
        inferred |= {arg.type_attr, arg.number_attr, arg.type_list_attr}
        count = len(arg.dtypes(graphdef.attrs(node)))
        taken, operands = ", ".join(operands[:count]), operands[count:]
        arguments[arg.name] = f"[{taken}]" if arg.number_attr or arg.type_list_attr else taken
    for name, kind in signature.kinds.items():
        is_default = name in signature.defaults and signature.defaults[name] == graphdef.attr(node, name)
        if name not in inferred and not is_default:
            arguments[name] = _attr(node.attr[name], kind)
    written = [f"{_python_name(node.op, name)}={source}" for name, source in arguments.items()]
    written.append(f"name={literal(node.name)}")
    return f"tf.raw_ops.{node.op}({', '.join(written)})"


def _python_name(op: str, argument: str) -> str:
    return PYTHON_NAMES.get(f"{op}.{argument}", PYTHON_NAMES.get(argument, argument))


def _attr(value: AttrValue, kind: str) -> str:
    """Return an attribute's value as Python source, or raise Inexpressible.

    `kind` is the attribute's type in the op registry, such as "list(int)".
    """
    item = kind.removeprefix("list(").removesuffix(")")
    is_list = item != kind
    if kind == "tensor":
        return literal(_one_line(value.tensor))
    if item in ("func", "tensor") or not graphdef.has_kind(value, kind):
        raise Inexpressible
    read = graphdef.read_attr(value)
    values = read if is_list else [read]
    if item == "type":
        items = [f"tf.{each}" for each in values]
    elif item == "float":
        items = [literal(np.float32(each)) for each in values]
    else:
        items = [literal(each) for each in values]
    if any("\\ufffd" in each for each in items):  # A string that is not UTF-8.
        raise Inexpressible
    return f"[{', '.join(items)}]" if is_list else items[0]


def _constant(node: NodeDef) -> str | None:
    """Return the source of a call that encodes a Const as this node does, or None if no call can.

    The call is of `tf.constant`, or of the generated test's helper `listed`. `tf.constant` puts bools and a
    single number into fields such as `float_val`, and all else into `tensor_content`. The encoding matters,
    since an importer may fail differently on each.
    """
    tensor, dtype = node.attr["value"].tensor, graphdef.attr(node, "dtype")
    shape, name = [dim.size for dim in tensor.tensor_shape.dim], f"name={literal(node.name)}"
    if dtype not in NUMPY_DTYPES or dtype.startswith("complex"):
        return None
    is_packed = prod(shape) > 1 and dtype != "bool"
    if tensor.tensor_content:
        elements = np.frombuffer(tensor.tensor_content, dtype).reshape(shape)
        return f"tf.constant({_constant_arguments(elements)}, {name})" if is_packed else None
    if dtype == "float16":
        stored = np.array(tensor.half_val, "uint16").view(dtype)
    else:
        field = {"uint32": "uint32_val", "uint64": "uint64_val"}.get(dtype)
        stored = np.array(getattr(tensor, field or graphdef.VALUE_FIELDS.get(dtype, "int_val")))
    elements = stored.astype(dtype)
    if elements.size > prod(shape) or not np.array_equal(elements, stored, equal_nan=True):
        return None
    if elements.size == prod(shape) and not is_packed:
        return f"tf.constant({_constant_arguments(elements.reshape(shape))}, {name})"
    return f"listed({nested(elements)}, tf.{dtype}, {shape}, {name})" if elements.size else None


def _constant_arguments(elements: Elements) -> str:
    """Return the arguments of `tf.constant` for an array, as Python source."""
    if elements.size > MOST_LISTED:
        return array(elements)
    if elements.ndim > 2 or (elements.ndim == 2 and not 0 < elements.size <= 16):
        return f"{nested(elements.ravel())}, tf.{elements.dtype.name}, {list(elements.shape)}"
    return f"{nested(elements)}, tf.{elements.dtype.name}"
