"""Replaces a model's weights and inputs by made-up numbers, so that a graph cut from it can be published.

The real numbers are private to the model's owner.
"""

from dataclasses import replace
from math import copysign, frexp, prod

import numpy as np

from shapesmith.properties.graph import graphdef, samples
from shapesmith.properties.graph.array import NUMPY_DTYPES, Elements
from shapesmith.properties.graph.case import Case
from shapesmith.properties.graph.conventions import MOST_INDICES, Uses, is_conventional
from shapesmith.properties.graph.graphdef import NodeDef
from shapesmith.properties.graph.tensor import Shape

# A Const with at most this many floats is taken for a setting, such as an epsilon.
MOST_SETTINGS = 1


def with_made_up_weights(case: Case, *, wholly: bool) -> Case:
    """Return a copy with made-up numbers in each Const that is large enough to be a weight.

    The feeds lose their data too. Only if `wholly` is true are Consts of a single float replaced, and the
    `values` of feeds dropped, other than short lists of int32, int64 or bool. That is needed because
    reduction may shrink a weight into either.
    """
    most_floats = 0 if wholly else MOST_SETTINGS
    feeds = {
        name: feed.but(data=b"", values=None)
        for name, feed in case.feeds.items()
        if feed.data or (wholly and _is_learned(case.inputs[f"{name}:0"].dtype or "", feed.size, most_floats))
    }
    copy = case.with_nodes(case.graph_def.node, feeds)
    for salt, node in enumerate(graphdef.all_nodes(copy.graph_def)):
        if _is_const(node) and _is_learned(_dtype(node), prod(_shape(node)), most_floats):
            _replace_values(node, salt)
    return copy


def without_learned_numbers(model: Case) -> Case:
    """Return a copy with made-up numbers for all constants that do not look hand-written, as an axis does.

    That covers Consts in functions and float attributes too. This is for graphs that are published as they
    are, with no reduction to show which numbers matter.
    """
    copy = model.with_nodes(model.graph_def.node)
    for nodes in copy.graph_def.node, *(function.node_def for function in copy.graph_def.library.function):
        uses = Uses.of(nodes)
        for salt, node in enumerate(nodes):
            if _is_const(node) and not _is_setting(node, uses):
                _replace_values(node, salt)
            # A fake quantisation may hold its learned range in attributes.
            for value in node.attr.values():
                if value.f and not is_conventional(value.f):
                    value.f = copysign(2.0 ** (frexp(value.f)[1] - 1), value.f)
    return copy


def without_computed_numbers(piece: Case) -> Case:
    """Return a copy of a subgraph of a model with made-up `values` in its feeds.

    Its Placeholders stand for tensors that the model computed from its weights, which are private. Sizes and
    single bools keep their values.
    """
    uses, feeds = Uses.of(piece.graph_def.node), dict(piece.feeds)
    for salt, (name, feed) in enumerate(piece.feeds.items()):
        dtype = piece.inputs[f"{name}:0"].dtype or ""
        is_predicate = dtype == "bool" and feed.size == 1
        is_size = dtype in ("int32", "int64") and name in uses.sizes
        if feed.values and not (is_predicate or is_size):
            made = _similar_numbers(
                np.array(feed.values), feed.shape, dtype if dtype in NUMPY_DTYPES else "float32", salt
            )
            feeds[name] = feed.but(values=tuple(made.ravel().tolist()))
    return replace(piece, feeds=feeds)


def _is_const(node: NodeDef) -> bool:
    return node.op == "Const" and "value" in node.attr


def _dtype(const: NodeDef) -> str:
    return graphdef.DTYPE_NAMES.get(const.attr["value"].tensor.dtype, "")


def _shape(const: NodeDef) -> Shape:
    return tuple(size or 0 for size in graphdef.source_shape(const) or ())


def _is_learned(dtype: str, size: int, most_floats: int) -> bool:
    """True if a tensor of `size` elements is too large to be hand-written, like an axis or an epsilon.

    `most_floats` is the limit for all dtypes but int32, int64 and bool, whose limit is fixed.
    """
    return size > (MOST_INDICES if dtype in ("int32", "int64", "bool") else most_floats)


def _is_setting(const: NodeDef, uses: Uses) -> bool:
    """True if the Const is empty, a single string, or a hand-written setting such as an axis."""
    dtype, size = _dtype(const), prod(_shape(const))
    if size == 0 or (dtype == "string" and size == 1):
        return True
    values = graphdef.const_values(const)
    return values is not None and uses.is_setting(const.name, dtype, values)


def _replace_values(node: NodeDef, salt: int) -> None:
    """Replace, in place, the elements of a Const by made-up ones. `salt` seeds their order."""
    tensor, dtype = node.attr["value"].tensor, _dtype(node)
    lists = [field.name for field, _ in tensor.ListFields() if field.name.endswith("_val")]
    content, was_listed = tensor.tensor_content, dtype in graphdef.VALUE_FIELDS and lists
    listed = list(getattr(tensor, lists[0])) if was_listed else []
    for field in (*lists, "tensor_content"):
        tensor.ClearField(field)
    if dtype not in NUMPY_DTYPES:
        if dtype != "string":
            tensor.tensor_content = np.resize(np.arange(61, dtype="u1"), len(content)).tobytes()
        return
    original = np.frombuffer(content, dtype) if content else np.array(listed or [-1, 1]).astype(dtype)
    made = _similar_numbers(original, _shape(node), dtype, salt)
    if was_listed:
        getattr(tensor, lists[0]).extend(made.ravel().tolist())
    else:
        tensor.tensor_content = made.tobytes()


def _similar_numbers(original: Elements, shape: Shape, dtype: str, salt: int) -> Elements:
    """Return made-up numbers that share only the signs that occur, and the rough size, with `original`.

    A variance then stays positive, the lower end of a range stays negative, and an index stays in its table.
    """
    has_negatives, has_positives = (original.real < 0).any(), (original.real > 0).any()
    made = samples.data(shape, dtype, salt, "nonzero" if has_negatives and has_positives else "positive")
    if has_negatives and not has_positives:
        made = -made
    if made.dtype.kind == "f":
        made = made * 2.0 ** (frexp(float(np.abs(original).max()))[1] - 3)
    elif made.dtype.kind in "iu" and not has_negatives:
        made = np.minimum(made, original.max())
        if (original[:-1] <= original[1:]).all():  # Segment ids must be sorted.
            made = np.sort(made, axis=None).reshape(shape)
    return np.asarray(made, dtype)
