"""Finds the unsafe nodes, which are never executed: they could use files, or reach outside the process.

An op gets a path or an address as a string, and all other effects need state. An op that has strings or state
is executed only if it is known to be harmless, so an op that a later TensorFlow adds is kept out.
"""

import re
from functools import cache

from shapesmith.properties.graph import graphdef, registry
from shapesmith.properties.graph.graphdef import DTYPE_NUMBERS, GraphDef
from shapesmith.properties.oracle.internals import op_def

HARMLESS = re.compile(
    r"Random(Uniform|Gamma|Poisson|Shuffle$|Crop)|Multinomial|ParameterizedTruncatedNormal|SampleDistorted"
    r"|Stack|TensorArray|TensorScatter|ScatterNd|Resource(Gather|Scatter|StridedSlice)|VariableShape"
    r"|(Empty)?TensorList|Optional"
    r"|(Mutable(Dense)?)?HashTable|LookupTable|InitializeTable(V2)?$|Empty$|GuaranteeConst|CheckNumerics"
    r"|String|(Static)?Regex|Substr|AsString|ReduceJoin|Unicode|Parse|(De|En)code(?!Proto)"
    r"|DataFormat|ExtractGlimpse|ImageProjectiveTransform|ScaleAndTranslate|RaggedTensorToTensor"
    # A SavedModel also holds the functions that train it, and those for a GPU.
    r"|CudnnRNN|Resource(Sparse)?Apply|Rng(ReadAnd)?Skip|Stateful(Uniform|StandardNormal|TruncatedNormal)"
    r"|DestroyResourceOp|DisableCopyOnRead"
)


def unsafe_nodes(graph_def: GraphDef) -> set[str]:
    """Return the names of the top-level nodes that could use files or reach outside the process.

    A node also counts if it calls a function with such a node.
    """
    if all(is_safe(node.op) for node in graphdef.all_nodes(graph_def)):
        return set()
    found = set()
    for node in graph_def.node:
        called = graphdef.called_functions(graph_def, [node]).values()
        ops = {node.op, *(inner.op for function in called for inner in function.node_def)}
        if not all(map(is_safe, ops)):
            found.add(node.name)
    return found


@cache
def is_safe(op: str) -> bool:
    if registry.signature(op) or HARMLESS.match(op) or (definition := op_def(op)) is None:
        return True  # An op that is not registered is a function's name, or cannot be executed.
    opaque = {DTYPE_NUMBERS[dtype] for dtype in ("string", "resource", "variant")}
    return not (
        definition.is_stateful
        or any(arg.type in opaque for arg in definition.input_arg)
        or any("string" in attr.type and not attr.HasField("allowed_values") for attr in definition.attr)
    )
