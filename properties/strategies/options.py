"""Drawing the options that recipes seldom or never draw: any allowed dtype, and constant or fed operands."""

from dataclasses import replace
from math import inf

from shapesmith.properties.graph import editing, graphdef, registry, samples
from shapesmith.properties.graph.array import NUMPY_DTYPES
from shapesmith.properties.graph.case import Case
from shapesmith.properties.graph.classes import node_of
from shapesmith.properties.graph.editing import Source
from shapesmith.properties.graph.graphdef import NodeDef, producer
from shapesmith.properties.graph.ops import facts
from shapesmith.properties.graph.registry import Arg, OpSignature, is_index_type
from shapesmith.properties.strategies.builder import WIDE_FLOATS, Builder

# Each of these features is enabled in half of the graphs, so that a recipe draws all of its attributes.
FEATURES = ("real-size", "nchw", "dilation", "explicit-padding", "negative-axis", "non-float32")
DTYPE_CLASSES = (
    ("float32",),
    ("float16", "float64"),
    ("int32", "int64", "int32", "int64", "uint8", "int8", "int16"),
    ("bool",),
    ("string",),
)
# The ops that importers support on strings, because text models use them that way.
ON_STRINGS = (
    "ConcatV2 Equal ExpandDims GatherV2 Identity NotEqual Pack Reshape SelectV2 Shape Squeeze StridedSlice"
)


def with_any_options(b: Builder, case: Case, op: str) -> Case:
    """Return a single-op case with its dtypes redrawn, and with each operand made constant or fed at random.

    An option that the scope leaves out is still drawn, but not applied, so that the other draws stay the
    same.
    """
    node, signature, without = node_of(case, op), registry.signature(op), b.scope.without
    if node is None or signature is None or len(case.ops) > 1:
        return case
    sources = {source.name: source for source in editing.sources(case)}
    operands = [(arg, producer(name)) for arg, name in case.operands[node.name] if producer(name) in sources]
    attrs = {}
    for name in (name for name, kind in signature.kinds.items() if kind == "type"):
        dtype = b.pick(_candidate_dtypes(b, node, signature, name))
        feature = "int64-index" if is_index_type(signature, name) else "non-float32"
        if feature not in without:
            attrs[name] = dtype
            retyped = (sources[source] for arg, source in operands if arg.type_attr == name)
            sources |= {source.name: source.retyped(dtype) for source in retyped if source.dtype != dtype}
    data = [name for arg, name in operands if not arg.is_parameter]
    fed = b.pick(data) if data else None
    for arg, name in operands:
        if name == fed:
            sources[name] = _with_hidden_dims(b, sources[name])
        else:
            sources[name] = _with_any_form(b, op, arg, sources[name])
    case = editing.with_attrs(editing.with_sources(case, sources.values()), node.name, attrs)
    return replace(case, is_tentative=True)


def _candidate_dtypes(b: Builder, node: NodeDef, signature: OpSignature, name: str) -> list[str]:
    """Return dtypes to choose from for the node's type attribute `name`.

    For an index type these are all that it allows. Otherwise one supported dtype is drawn from each group in
    `DTYPE_CLASSES`.
    """
    own, allowed = registry.setting(node, name), signature.allowed.get(name)
    if allowed and is_index_type(signature, name):
        return allowed
    if not any(own in dtypes for dtypes in DTYPE_CLASSES):
        return [own]
    # These are the dtypes of the first data operand, whose attribute may not be T.
    of_kernels = registry.kernel_dtypes(node.op)
    numbers = of_kernels if name == "T" and own in of_kernels else allowed or NUMPY_DTYPES
    supported = set(numbers)
    if node.op in ON_STRINGS.split():
        supported.add("string")
    if allowed is None:
        supported.add("bool")
    classes = ([dtype for dtype in dtypes if dtype in supported] for dtypes in DTYPE_CLASSES)
    return [b.pick(dtypes) for dtypes in classes if dtypes] or [own]


def _with_hidden_dims(b: Builder, source: Source) -> Source:
    """Return a Placeholder with none, the first or all of its dims declared unknown. A Const is unchanged."""
    count = b.pick([0, 0, 1, source.rank])
    if source.is_const or "unknown-dim" in b.scope.without:
        return source
    return source.but(
        declared=tuple(None if axis < count else size for axis, size in enumerate(source.shape))
    )


def _with_any_form(b: Builder, op: str, arg: Arg, source: Source) -> Source:
    """Return the operand `source` in a random form: fed, constant, or constant with infinities."""
    may_be_infinite = source.dtype in WIDE_FLOATS and facts(op).takes != "finite"
    may_be_infinite &= source.size <= graphdef.LONGEST_READ_CONSTANT
    forms = ["constant", "fed", "infinite"] if may_be_infinite else ["constant", "fed"]
    form, sign = b.pick(forms), b.pick([-1, 1])
    if form == "fed":
        is_barred = arg.is_parameter and "dynamic-operand" in b.scope.without
        return source if is_barred else source.but(is_const=False)
    if not arg.is_parameter and "constant-data" in b.scope.without:
        return source
    if not source.is_const and source.values is None and source.dtype in NUMPY_DTYPES:
        source = source.but(data=samples.weights(source.shape, source.dtype, len(source.name)).tobytes())
    if form == "infinite":  # Every other element is infinite, as in a mask.
        finite = source.elements().tolist()
        source = source.holding(number if at % 2 else sign * inf for at, number in enumerate(finite))
    return source.but(is_const=True)
