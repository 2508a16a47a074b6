"""How a graph uses its ops, and whether a front end uses them so.

The evidence is the recorded idioms, which Keras and `tf.*` wrote. The tables here add what a plain call of a
public function writes, such as `tf.matmul(a, b, transpose_b=True)`.
"""

import re
from collections.abc import Iterator, Sequence
from functools import cache
from typing import Literal, NamedTuple

from shapesmith.properties.graph import graphdef, registry
from shapesmith.properties.graph.case import Case
from shapesmith.properties.graph.features import tensor_of
from shapesmith.properties.graph.ops import SOURCES, facts
from shapesmith.properties.graph.registry import Arg, OpSignature
from shapesmith.properties.graph.tensor import Shape, Tensor
from shapesmith.properties.strategies.idioms.recording import Edge, Node, idioms

# What a tensor's elements follow from. One with several origins has the last of them in this list.
ORIGINS = CONSTANT, FOLDED, SIZES, FED = "a Const", "an op on Consts", "a size of a tensor", "an input"

# The attributes that the caller of a public function chooses for inference.
ARGUMENTS = """adj_x adj_y adjoint align_corners binary_output clip_boxes data_format dynamic_size exclusive
    fill_mode half_pixel_centers include_batch_in_index incompatible_shape_error interpolation keep_dims
    magnitude_squared method mode narrow_range pad_per_class pad_to_max_output_size padding range_given
    reverse signed_input sorted transpose_a transpose_b use_peephole"""
# The parameters that models compute from their data, and those that they compute from sizes.
FED_PARAMETERS = """box_ind branch_index cond indices labels pred segment_ids seq_lengths sparse_indices
    targets transforms"""
SIZE_PARAMETERS = "begin crop_size depth dims end k limit multiples num_segments output_shape shape size"
# These are written by front ends alone, and so are ordinary only if an idiom has them.
INTERNAL = re.compile(r"(Empty)?Tensor(List|Array).*|Ref[A-Z].*|BiasAddV1|Inv|Snapshot|PreventGradient")
# No public function writes these versions. Those that TensorFlow 1's models are full of are not among them.
SUPERSEDED = re.compile(r"Matrix(Diag|DiagPart|SetDiag)(V2)?|NonMaxSuppression(V2)?|FusedBatchNormV2|Reverse")
# The ops that compute with integers, beyond those that the idioms do it with.
ON_INTEGERS = """Abs AddN ArgMax ArgMin Cast ClipByValue Cumsum Div FloorDiv FloorMod Max Maximum Min Minimum
    Mod Neg Prod Sub Sum TopK TruncateDiv TruncateMod Unique UniqueWithCounts Where"""
FLOATS, INTEGERS = {"float32", "float16"}, {"int32", "int64"}


class Usage(NamedTuple):
    """One fact about a node. `of` is an op without its version."""

    kind: Literal["op", "version", "setting", "dtype", "scalars", "control", "output", "flow", "origin"]
    of: str
    name: str = ""
    value: object = None

    def __str__(self) -> str:
        return {
            "op": f"the op {self.of}",
            "version": f"{self.of}, a version of an op that no public function writes",
            "setting": f"{self.name}={self.value}",
            "dtype": f"data of {self.value}",
            "scalars": "a scalar as data",
            "control": "a control input",
            "output": f"a use of the output {self.name}",
            "flow": f"{self.of} directly after {self.name}",
            "origin": f"{self.name} taken from {self.value}",
        }[self.kind]


def unusual(case: Case, executed: dict[str, Tensor]) -> set[Usage]:
    """Those of a valid graph that neither a plain call nor an idiom has."""
    nodes, outputs = _as_idiom(case, executed)
    return {usage for usage in _usages(nodes, outputs) if not _is_plain(usage) and not _is_recorded(usage)}


def _is_plain(usage: Usage) -> bool:
    match usage.kind:
        case "op":
            return not INTERNAL.fullmatch(usage.of)
        case "setting":
            return usage.name in ARGUMENTS.split()
        case "origin":
            is_size = usage.value == SIZES and usage.name in SIZE_PARAMETERS.split()
            return usage.value == CONSTANT or is_size or usage.name in FED_PARAMETERS.split()
        case "dtype":
            moves_or_compares = facts(usage.of).takes == "nan" and facts(usage.of).rounding == "none"
            if usage.value in INTEGERS:
                return moves_or_compares or usage.of in ON_INTEGERS.split()
            if usage.value == "uint8":  # It is how images come in.
                return usage.of.startswith(("Cast", "Resize", "Reshape", "ExpandDims", "Placeholder"))
            return (
                usage.value in FLOATS or (usage.value == "bool" and moves_or_compares) or usage.of == "Where"
            )
    return False


def _is_recorded(usage: Usage) -> bool:
    """Where the idioms say nothing of an op or of its attribute, any output and the default will do."""
    if usage in _recorded():
        return True
    if usage.kind == "setting" and not any(usage[:3] == other[:3] for other in _recorded()):
        known = registry.signature(usage.of)
        return not known or known.defaults.get(usage.name, usage.value) == usage.value
    is_a_result = usage.kind == "output" and usage.name != "backprop"
    return is_a_result and Usage("op", usage.of) not in _recorded()


@cache
def _recorded() -> frozenset[Usage]:
    """Importers are given graphs for inference."""
    models = [idiom for idiom in idioms() if "training" not in idiom.name]
    found = {Usage("op", _family(op)) for idiom in models for op in idiom.ops}
    return frozenset(found.union(*(_usages(idiom.nodes, idiom.outputs) for idiom in models)))


@cache
def _family(op: str) -> str:
    return re.sub(r"^Stateless(?=While)|V[2-9]$", "", op)


def _is_scaffolding(op: str) -> bool:
    """Front ends build their loops and branches of these, and wire them in a few ways only."""
    return bool(facts(op).flow or facts(op).kind == "loop" or op.startswith(("TensorList", "TensorArray")))


def _as_idiom(case: Case, executed: dict[str, Tensor]) -> tuple[list[Node], list[Edge]]:
    """The nodes of functions come last, without their wiring."""
    ordered = graphdef.in_order(case.graph_def.node)
    places = {node.name: place for place, node in enumerate(ordered)}

    def edge(tensor: str) -> Edge:
        return places[graphdef.producer(tensor)], int(tensor.partition(":")[2] or 0)

    def shape_of(name: str) -> Shape | None:
        shape = tensor_of(case, f"{name}:0", executed).shape
        return None if shape is None else tuple(size or 0 for size in shape)

    nodes = [
        Node(
            node.op,
            (shape_of(node.name),),
            tuple(map(edge, graphdef.data_inputs(node))),
            tuple(places[name[1:]] for name in node.input if name.startswith("^")),
            {} if node.op in SOURCES else graphdef.attrs(node),
            dtype=graphdef.attr(node, "dtype", ""),
        )
        for node in ordered
    ]
    inner = (node for function in case.graph_def.library.function for node in function.node_def)
    nodes += [Node(node.op, (), attrs=graphdef.attrs(node)) for node in inner if node.op not in SOURCES]
    return nodes, [*map(edge, case.outputs)]


def _usages(nodes: Sequence[Node], outputs: Sequence[Edge]) -> Iterator[Usage]:
    """Each node stands after its inputs, but for the back edges of loops."""
    origins: dict[int, str] = {}
    dtypes: dict[int, dict[str, str]] = {}

    def dtype_of(edge: Edge) -> str | None:
        arg = _output(nodes[edge[0]].op, edge[1])
        return (arg.dtype or dtypes.get(edge[0], {}).get(arg.type_attr)) if arg else None

    for place, node in enumerate(nodes):
        origins[place] = _origin(node, [origins[source] for source, _ in node.inputs if source in origins])
        if node.op in SOURCES:
            dtypes[place] = {"dtype": node.dtype}
            yield from [Usage("dtype", node.op, value=node.dtype)] * (len(nodes) == 1)
        elif known := registry.signature(node.op):
            operands = list(zip(known.args(len(node.inputs)), node.inputs, strict=False))
            given = {arg.type_attr: dtype for arg, edge in operands if (dtype := dtype_of(edge))}
            dtypes[place] = known.defaults | given | node.attrs
            yield from _of_node(node, known, dtypes[place])
            yield from _of_operands(node, operands, nodes, origins)
    for source, port in (*outputs, *(edge for node in nodes for edge in node.inputs)):
        if port and (arg := _output(nodes[source].op, port)) and arg is not _output(nodes[source].op, 0):
            yield Usage("output", _family(nodes[source].op), arg.name)


def _output(op: str, port: int) -> Arg | None:
    known = registry.signature(op)
    return known.outputs[min(port, len(known.outputs) - 1)] if known and known.outputs else None


def _origin(node: Node, of_inputs: list[str]) -> str:
    if node.op in SOURCES:
        return CONSTANT if node.op == "Const" else FED
    if facts(node.op).kind == "shape":
        return SIZES
    passes_on = facts(node.op).kind in ("read", "variable") or facts(node.op).flow
    return max([CONSTANT if passes_on else FOLDED, *of_inputs], key=ORIGINS.index)


def _of_node(node: Node, known: OpSignature, attrs: dict[str, str]) -> Iterator[Usage]:
    family = _family(node.op)
    yield Usage("op", family)
    if SUPERSEDED.fullmatch(node.op):
        yield Usage("version", node.op)
    if node.controls:
        yield Usage("control", family)
    for name, kind in known.kinds.items():
        if name in attrs and (kind == "bool" or (kind == "string" and name in known.allowed)):
            yield Usage("setting", family, name, attrs[name])
    for name in _data_types(node.op):
        if attrs.get(name) not in (None, "variant", "resource"):
            yield Usage("dtype", family, value=attrs[name])


@cache
def _data_types(op: str) -> set[str]:
    """The attributes that give the dtype of an op's data, where it could be float32."""
    known = registry.signature(op)
    args = (*known.inputs, *known.outputs * facts(op).converts) if known else ()
    names = {arg.type_attr for arg in args if arg.type_attr and not arg.is_parameter}
    return {name for name in names if known and "float32" in known.allowed.get(name, ["float32"])}


def _of_operands(
    node: Node, operands: list[tuple[Arg, Edge]], nodes: Sequence[Node], origins: dict[int, str]
) -> Iterator[Usage]:
    data = []
    for arg, (source, port) in operands:
        if not arg.is_parameter:
            data.append(nodes[source].shapes[port] if port < len(nodes[source].shapes) else None)
        elif source in origins:
            yield Usage("origin", _family(node.op), arg.name, origins[source])
        if _is_scaffolding(node.op):
            while nodes[source].op == "Identity":
                source = nodes[source].inputs[0][0]
            if _is_scaffolding(before := nodes[source].op) or (before in SOURCES and node.op == "Merge"):
                yield Usage("flow", _family(node.op), _family(before))
    if set(data) == {()} and len(data) < len(operands):
        yield Usage("scalars", _family(node.op))
