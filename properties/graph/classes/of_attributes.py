"""Classifies a node's op and its attributes."""

import re
from collections.abc import Iterator, Sequence
from functools import cache
from typing import Any

from shapesmith.properties.graph import graphdef, registry
from shapesmith.properties.graph.classes.view import (
    NodeClass,
    NodeView,
    Option,
    Usage,
    family,
    range_name,
    usage,
)
from shapesmith.properties.graph.features import AXIS_NAMES
from shapesmith.properties.graph.graphdef import NodeDef
from shapesmith.properties.graph.ops import HANDLES, facts
from shapesmith.properties.graph.registry import INDEX_DTYPES, is_index_type
from shapesmith.properties.graph.traits import Trait

# Only front ends write these ops, and no user calls them directly.
INTERNAL = re.compile(r"(Empty)?Tensor(List|Array).*|Ref[A-Z].*|BiasAddV1|Inv|Snapshot|PreventGradient")
# No public function writes these versions of ops. Old versions that are common in TensorFlow 1's models are
# not listed.
SUPERSEDED = re.compile(r"Matrix(Diag|DiagPart|SetDiag)(V2)?|NonMaxSuppression(V2)?|FusedBatchNormV2|Reverse")
# The caller of a public function chooses these attributes, so each of their values is ordinary.
CHOSEN_BY_CALLERS = """adj_x adj_y adjoint align align_corners binary_output clip_boxes data_format
    dynamic_size exclusive fill_mode half_pixel_centers include_batch_in_index incompatible_shape_error
    interpolation keep_dims magnitude_squared method mode narrow_range pad_per_class pad_to_max_output_size
    padding range_given reverse signed_input sorted transpose_a transpose_b use_peephole"""
# Callers compute with integers in these ops, even if no idiom does.
ON_INTEGERS = """Abs AddN ArgMax ArgMin Cast ClipByValue Cumsum Div FloorDiv FloorMod Max Maximum Min Minimum
    Mod Neg Prod Sub Sum TopK TruncateDiv TruncateMod Unique UniqueWithCounts Where"""
# These attributes have no default, but their simplest value is all ones.
WINDOW_ATTRS = {"strides", "ksize", "ksizes", "rates"}


def of_the_op(view: NodeView) -> Iterator[Usage]:
    """Yield a usage for the node's op, and one each if its version is obsolete or it has a control input."""
    yield usage("op", f"the op {family(view.op)}", not INTERNAL.fullmatch(family(view.op)))
    if SUPERSEDED.fullmatch(view.op):
        yield Usage("version", f"{view.op}, a version of an op that no public function writes")
    if any(name.startswith("^") for name in view.node.input):
        yield Usage("control", "a control input")


def of_dtypes(view: NodeView) -> Iterator[NodeClass]:
    """Yield an option for each dtype attribute, and a usage for each that sets the dtype of the op's data."""
    for name in (name for name, kind in view.signature.kinds.items() if kind == "type"):
        dtype = view.setting(name)
        yield Option(name, dtype if is_index_type(view.signature, name) else _dtype_class(dtype))
        if name in _data_types(view.op) and dtype not in (None, *HANDLES):
            yield dtype_usage(view.op, dtype)


def dtype_usage(op: str, dtype: str) -> Usage:
    """Return the usage of giving the op data of this dtype."""
    return usage("dtype", f"data of {dtype}", _is_usual_dtype(family(op), dtype))


def _is_usual_dtype(op: str, dtype: str) -> bool:
    """True if callers commonly give the op data of this dtype."""
    moves_or_compares = facts(op).takes == "nan" and facts(op).rounding == "none"
    if dtype in ("int32", "int64"):
        return moves_or_compares or op in ON_INTEGERS.split()
    if dtype == "uint8":  # Images come in as bytes.
        return op.startswith(("Cast", "Resize", "Reshape", "ExpandDims", "Placeholder"))
    return dtype in ("float32", "float16") or (dtype == "bool" and moves_or_compares) or op == "Where"


def _dtype_class(dtype: str) -> str:
    """Return "other-float" for float16 and float64, "integer" for an integer dtype, or else `dtype` itself.

    Importers treat the dtypes of each group alike, so a check need draw only one of them.
    """
    if dtype in ("float16", "float64"):
        return "other-float"
    return "integer" if dtype in INDEX_DTYPES else dtype


@cache
def _data_types(op: str) -> set[str]:
    """Return the attributes that give the dtype of the op's data, and that allow float32."""
    if (known := registry.signature(op)) is None:
        return set()
    args = (*known.inputs, *known.outputs) if facts(op).converts else known.inputs
    names = {arg.type_attr for arg in args if arg.type_attr and not arg.is_parameter}
    return {name for name in names if "float32" in known.allowed.get(name, ["float32"])}


def of_settings(view: NodeView) -> Iterator[NodeClass]:
    """Yield the options, usages and traits of all attributes but the dtypes."""
    for name, kind in view.signature.kinds.items():
        if kind in ("type", "list(type)") or (value := view.setting(name)) is None:
            continue
        default = view.signature.defaults.get(name)
        if kind == "bool" or (kind == "string" and name in view.signature.allowed):
            yield Option(name, str(value))
            chosen = usage(name, f"{name}={value}", name in CHOSEN_BY_CALLERS.split())
            is_presumed = chosen.ordinary != "always" and default in (None, value)
            yield chosen._replace(ordinary="unless contradicted") if is_presumed else chosen
        elif option := _class_of_numbers(name, kind, value, default):
            yield Option(name, option)
        if plain_value(view.node, name) not in (None, value):
            yield Trait("attribute", view.op, name, value if isinstance(value, str) else "")
        elif name == "N" and isinstance(value, int) and value > 2:
            yield Trait("above two", view.op, name)


def _class_of_numbers(name: str, kind: str, value: Any, default: Any) -> str | None:
    """Return the name of the group that a numeric attribute's value falls in, such as "to1" or "default".

    The group is what a check draws as an option. `kind` is the attribute's type, such as `list(int)`. The
    result is None if the attribute is not numeric, or is the size or the strides of a window, which form one
    option together.
    """
    match kind, value:  # In an invalid graph, the value may be of another kind.
        case "int", int() if name.endswith("_mask"):
            return range_name(value.bit_count(), 0, 1)
        case "int", int():
            return range_name(value, -1, 0 if name in AXIS_NAMES else 1)
        case "float", float():
            return "default" if value == default else "other"
        case "list(int)", list() if name not in ("ksize", "ksizes", "strides"):
            return class_of_axes(value) if name in AXIS_NAMES else range_name(max(value, default=0), 1)
    return None


def class_of_axes(axes: Sequence[Any]) -> str:
    """Return "negative" if any axis is negative, or else "to0", "to1" or "more" for 0, 1 or more axes."""
    return "negative" if min(axes, default=0) < 0 else range_name(len(axes), 0, 1)


def plain_value(node: NodeDef, name: str) -> Any:
    """Return an attribute's simplest value, which is usually its default, or None if no value is simplest."""
    known, value = registry.signature(node.op), graphdef.attr(node, name)
    if known is None or known.kinds.get(name, "type") in ("type", "list(type)"):
        return None
    if name in WINDOW_ATTRS and isinstance(value, list):
        return [1] * len(value)
    return "VALID" if name == "padding" else known.defaults.get(name)
