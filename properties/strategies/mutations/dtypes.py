"""Mutations that give another dtype to an index, or to every float32 tensor."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

from shapesmith.properties.graph import editing, graphdef, registry
from shapesmith.properties.graph.case import Case
from shapesmith.properties.graph.graphdef import DTYPE_NUMBERS, NodeDef
from shapesmith.properties.graph.ops import SOURCES
from shapesmith.properties.graph.registry import index_types
from shapesmith.properties.graph.tensor import Value
from shapesmith.properties.strategies.mutations.edit import Edit, Variants
from shapesmith.properties.strategies.recipes.elementwise import labels

COMPARED_WORDS = 3


def wider_index(edit: Edit) -> Variants:
    """Change one index type of one op from int32 to int64."""
    if "int64-index" in edit.b.scope.without:
        return
    for node in edit.nodes:
        names = (name for name in index_types(node.op) if registry.setting(node, name) == "int32")
        yield from (partial(editing.with_index_type, edit.case, node.name, name, "int64") for name in names)


def other_dtype(edit: Edit) -> Variants:
    """Change every float32 tensor to float16, float64 or int32."""
    if edit.has_only_plain_nodes:
        yield from (partial(_retyped, edit, dtype) for dtype in ("float16", "float64", "int32"))


def on_strings(edit: Edit) -> Variants:
    """Change every float32 tensor to strings.

    Only numbers can be fed and compared. So in most variants fed ids look the strings up, and Equal compares
    the results with a few words. In the last variant the inputs and outputs are strings themselves, and the
    graph is judged on its shapes.
    """

    def looked_up(source: Value) -> Value:
        if edit.is_constant(source.name):
            return edit.b.filled(source.shape, "string")
        return labels(edit.b, source.shape)

    def compared(result: Value) -> list[Value]:
        equalities = []
        for word in graphdef.WORDS[:COMPARED_WORDS]:
            constant = edit.b.filled([], "string")
            edit.b.nodes[-1].attr["value"].tensor.string_val[:] = [word]
            equalities.append(edit.b.add("Equal", [result, constant], result.shape))
        return equalities

    if _can_retype(edit, "string"):
        yield from [partial(_with_conversions, edit, "string", looked_up, compared)] * 3
        yield partial(_retyped, edit, "string")


def on_complex_numbers(edit: Edit) -> Variants:
    """Change every float32 tensor to complex64.

    Few importers exchange complex numbers, so the graph makes them from real inputs, and splits its results
    into their real and imaginary parts.
    """

    def joined(real: Value) -> Value:
        imaginary = edit.b.filled if edit.is_constant(real.name) else edit.b.placeholder
        return edit.b.add("Complex", [real, imaginary(real.shape, "float32")], real.shape)

    def cast(real: Value) -> Value:
        return edit.b.add("Cast", [real], real.shape, DstT="complex64")

    def parts(result: Value) -> list[Value]:
        return [edit.b.add(op, [result], result.shape) for op in ("Real", "Imag")]

    if _can_retype(edit, "complex64"):
        yield from (
            partial(_with_conversions, edit, "complex64", make, parts) for make in (joined, joined, cast)
        )


def takes(op: str, dtype: str) -> bool:
    """True if the signature of `op` allows `dtype` for its data. A kernel may still be missing."""
    signature = registry.signature(op)
    if not signature:
        return False
    data = [arg for arg in signature.inputs if not arg.is_parameter]
    if not data:
        return False
    name = data[-1].type_attr or data[-1].type_list_attr
    return bool(name) and dtype in signature.allowed.get(name, [dtype])


def _can_retype(edit: Edit, dtype: str) -> bool:
    """True if every op of the graph may be mutated, some take float32 data, and all those allow `dtype`."""
    nodes = [node for node in edit.nodes if any(value.dtype == "float32" for value in edit.data_of(node))]
    return edit.has_only_plain_nodes and bool(nodes) and all(takes(node.op, dtype) for node in nodes)


def _retyped(edit: Edit, dtype: str) -> Case:
    """Return the case with `dtype` in place of float32, in its Placeholders, Consts and ops alike."""
    sources = [source.retyped(dtype) for source in edit.sources if source.dtype == "float32"]
    return editing.edited(editing.with_sources(edit.case, sources), partial(_retype, dtype))


def _retype(dtype: str, node: NodeDef) -> None:
    """Replace float32 with `dtype` in the attributes of `node`, in place. Skip a Placeholder or a Const."""
    if node.op in SOURCES:
        return
    old, new = DTYPE_NUMBERS["float32"], DTYPE_NUMBERS[dtype]
    for value in node.attr.values():
        if value.type == old:
            value.type = new
        elif old in value.list.type:
            value.list.type[:] = [new if number == old else number for number in value.list.type]


def _with_conversions(
    edit: Edit, dtype: str, convert: Callable[[Value], Value], read: Callable[[Value], list[Value]]
) -> Case:
    """Return the case with its ops computing in `dtype` instead of float32.

    `convert` gives a tensor of `dtype` for each float32 source. `read` turns each former float32 output into
    the new outputs.
    """
    floats = (edit.value(f"{source.name}:0") for source in edit.sources if source.dtype == "float32")
    converted = {value.name: convert(value).name for value in floats if value}
    case = editing.rewired(editing.edited(edit.case, partial(_retype, dtype)), converted)
    outputs = []
    for old, name in zip(edit.case.outputs, case.outputs, strict=True):
        result = edit.value(old)
        if result and result.dtype == "float32":
            outputs += [value.name for value in read(result.but(name=name, dtype=dtype))]
        else:
            outputs.append(name)
    return edit.with_new_nodes(replace(case, outputs=tuple(outputs)))
