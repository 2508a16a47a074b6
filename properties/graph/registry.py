"""The signatures of the generated ops, as recorded from TensorFlow's op registry."""

from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from typing import Any

from google.protobuf import text_format
from tensorboard.compat.proto.op_def_pb2 import OpDef

from shapesmith.properties.graph.graphdef import DTYPE_NAMES, NodeDef, attr, data_inputs, read_attr
from shapesmith.properties.graph.ops import facts

RECORDING = "op_registry.txt"
KERNELS = "kernel_dtypes.tsv"

INDEX_DTYPES = {"int8", "uint8", "int16", "uint16", "int32", "uint32", "int64", "uint64"}
# The names of operands that real models hold constant. Indices are not listed, as their dtypes identify them.
PARAMETERS = {
    *("filter", "bias", "scale", "offset", "mean", "variance", "min", "max"),
    *("shape", "start", "limit", "delta", "constant_values", "on_value", "off_value", "default_value"),
    *("clip_value_min", "clip_value_max", "iou_threshold", "score_threshold", "soft_nms_sigma"),
    *("pred", "cond", "input_min", "input_max", "requested_output_min", "requested_output_max"),
}


@dataclass(frozen=True)
class Arg:
    """An input or an output in an op's signature. With `number_attr` or `type_list_attr`, it is a list."""

    name: str
    dtype: str | None
    type_attr: str
    number_attr: str
    type_list_attr: str
    # True if the arg configures the op (an axis, a size, a weight), and is not data that flows through it.
    is_parameter: bool

    @property
    def is_list(self) -> bool:
        return bool(self.number_attr or self.type_list_attr)

    def dtypes(self, attrs: dict[str, Any]) -> list[str]:
        """Return the dtype of each tensor that fills this arg in a node with these attributes."""
        if self.type_list_attr:
            return list(attrs[self.type_list_attr])
        return [self.dtype or attrs[self.type_attr]] * (attrs[self.number_attr] if self.number_attr else 1)


@dataclass(frozen=True, eq=False)
class OpSignature:
    """An op's inputs, outputs and attributes.

    `kinds`, `defaults` and `allowed` give the type, the default and the allowed values of each attribute.
    """

    inputs: tuple[Arg, ...]
    outputs: tuple[Arg, ...]
    kinds: dict[str, str]
    defaults: dict[str, Any]
    allowed: dict[str, list[str]]
    op_def: OpDef

    @cache  # noqa: B019 (signatures live as long as the process)
    def args(self, count: int) -> list[Arg]:
        """Return the Arg of the signature that each operand belongs to, in a node with `count` operands.

        The list args get equal shares of the operands that the other args leave. The `host_args` of a fused
        convolution get none, since only a GPU takes any.
        """
        inputs = [arg for arg in self.inputs if arg.name != "host_args"]
        lists = [arg for arg in inputs if arg.is_list]
        if not lists:
            return inputs
        length = (count - len(inputs) + len(lists)) // len(lists)
        return [arg for arg in inputs for _ in range(length if arg in lists else 1)]


@cache
def signature(op: str) -> OpSignature | None:
    """Return the op's recorded signature, or None if the op was not recorded."""
    if op not in _recorded():
        return None
    op_def = text_format.Parse(_recorded()[op], OpDef())
    allowed = {a.name: read_attr(a.allowed_values) for a in op_def.attr if a.HasField("allowed_values")}

    def arg(proto: Any) -> Arg:
        dtype = DTYPE_NAMES[proto.type] if proto.type else None
        dtypes = [dtype] if dtype else allowed.get(proto.type_attr, [None])
        is_index = proto.type_attr != "T" and INDEX_DTYPES.issuperset(dtypes)
        is_parameter = is_index or proto.name in PARAMETERS or proto.name.startswith(("min_", "max_"))
        is_parameter = proto.name in facts(op).parameters or (
            is_parameter and proto.name not in facts(op).data
        )
        return Arg(proto.name, dtype, proto.type_attr, proto.number_attr, proto.type_list_attr, is_parameter)

    return OpSignature(
        inputs=tuple(map(arg, op_def.input_arg)),
        outputs=tuple(map(arg, op_def.output_arg)),
        kinds={a.name: a.type for a in op_def.attr},
        defaults={a.name: read_attr(a.default_value) for a in op_def.attr if a.HasField("default_value")},
        allowed=allowed,
        op_def=op_def,
    )


def operands(node: NodeDef) -> list[tuple[Arg, str]]:
    """Return a node's data inputs as pairs of the op's Arg and the tensor's name, or [] for an unknown op."""
    known, inputs = signature(node.op), data_inputs(node)
    return list(zip(known.args(len(inputs)), inputs, strict=False)) if known else []


def setting(node: NodeDef, name: str) -> Any:
    """Return the node's attribute `name`, or the op's default if the node lacks it."""
    known = signature(node.op)
    return attr(node, name, known.defaults.get(name) if known else None)


def is_index_type(known: OpSignature, name: str) -> bool:
    """True if the attribute `name` is not `T` and allows only integer dtypes, as `Tidx` does."""
    return name != "T" and INDEX_DTYPES.issuperset(known.allowed.get(name, [""]))


def index_types(op: str) -> list[str]:
    """Return the names of the op's attributes that choose the dtype of indices."""
    if (known := signature(op)) is None:
        return []
    return [name for name, kind in known.kinds.items() if kind == "type" and is_index_type(known, name)]


@cache
def _recorded() -> dict[str, str]:
    """Return each op's OpDef in text format. Each line of the file is one, and begins `name: "Abs"`."""
    lines = files("shapesmith.fixtures").joinpath(RECORDING).read_text().splitlines()
    return {line.split('"')[1]: line for line in lines}


def kernel_dtypes(op: str) -> list[str]:
    """Return the numeric dtypes that TensorFlow's CPU kernels accept as the op's data."""
    return _kernels().get(op, [])


@cache
def _kernels() -> dict[str, list[str]]:
    rows = map(str.split, files("shapesmith.fixtures").joinpath(KERNELS).read_text().splitlines())
    return {op: dtypes for op, *dtypes in rows}
