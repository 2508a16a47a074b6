"""A model's weights and inputs are its owner's. What may be published gets made-up numbers in their place."""

from math import frexp, prod

import numpy as np

from shapesmith.properties.graph import graphdef, samples
from shapesmith.properties.graph.array import NUMPY_DTYPES
from shapesmith.properties.graph.case import Case
from shapesmith.properties.graph.graphdef import NodeDef

# So few integers are sizes, axes or positions, and so few floats are settings such as an epsilon.
MOST_INDICES, MOST_SETTINGS = 16, 1


def with_made_up_weights(case: Case, *, wholly: bool) -> Case:
    """Unless `wholly`, single floats and hidden constants stay. A search may turn weights into them."""
    most_floats = 0 if wholly else MOST_SETTINGS
    feeds = {
        name: feed.but(data=b"", values=None)
        for name, feed in case.feeds.items()
        if feed.data or (wholly and _is_learned(case.inputs[f"{name}:0"].dtype or "", feed.size, most_floats))
    }
    copy = case.with_nodes(case.graph_def.node, feeds)
    for salt, node in enumerate(graphdef.all_nodes(copy.graph_def)):
        if node.op == "Const" and "value" in node.attr:
            _make_up(node, salt, most_floats)
    return copy


def _is_learned(dtype: str, size: int, most_floats: int) -> bool:
    return size > (MOST_INDICES if dtype in ("int32", "int64", "bool") else most_floats)


def _make_up(node: NodeDef, salt: int, most_floats: int) -> None:
    """Only whether any is negative, and their rough size, carry over. A variance then stays one."""
    tensor, shape = node.attr["value"].tensor, tuple(size or 0 for size in graphdef.source_shape(node) or ())
    dtype = graphdef.DTYPE_NAMES.get(tensor.dtype, "")
    if not _is_learned(dtype, prod(shape), most_floats):
        return
    lists = [field.name for field, _ in tensor.ListFields() if field.name.endswith("_val")]
    content, was_listed = tensor.tensor_content, dtype in graphdef.VALUE_FIELDS and lists
    listed = list(getattr(tensor, lists[0])) if was_listed else []
    for field in (*lists, "tensor_content"):
        tensor.ClearField(field)
    if dtype not in NUMPY_DTYPES:
        tensor.tensor_content = (
            b"" if dtype == "string" else np.resize(np.arange(61, dtype="u1"), len(content)).tobytes()
        )
        return
    real = np.frombuffer(content, dtype) if content else np.array(listed or [-1]).astype(dtype)
    made = samples.data(shape, dtype, salt, "nonzero" if (real.real < 0).any() else "positive")
    if made.dtype.kind == "f":
        made = np.asarray(made * 2.0 ** (frexp(float(np.abs(real).max()))[1] - 3), dtype)
    if was_listed:
        getattr(tensor, lists[0]).extend(made.ravel().tolist())
    else:
        tensor.tensor_content = made.tobytes()
