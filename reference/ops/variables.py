"""Variables"""

from shapesmith.reference.domain.labels import must
from shapesmith.reference.domain.shapes import SCALAR, Dims, Pattern, Shape, instance, merge, min_rank, splice
from shapesmith.reference.domain.tensor import Contents, Tensor
from shapesmith.reference.ops.rule import rule


@rule("Variable", "shape=[2, 3]")
def variable(*, shape: Pattern) -> Shape:
    """The `shape` attribute. A shape without dims means an unknown rank."""
    return instance(shape or None)


@rule("VariableV2", "shape=[2, 3]")
def variable_v2(*, shape: Pattern) -> Shape:
    """The `shape` attribute."""
    return instance(shape)


@rule("Assign AssignAdd AssignSub", "VariableV2(shape=[2, 3]), x[2, 3]")
def assign(target: Tensor, value: Tensor, *, validate_shape: bool = True) -> Shape:
    """`value.shape`, which must be the variable's shape unless `validate_shape` is false."""
    return merge(value.shape, target.shape) if validate_shape else value.shape


@rule("VarHandleOp", "shape=[2, 3]")
def variable_handle(*, dtype: str, shape: Pattern) -> Tensor:
    """`[]`: a handle, which carries `dtype` and `shape` to the ops that read the variable."""
    return Tensor("resource", SCALAR, contents=Contents(dtype, shape))


@rule("ReadVariableOp", "VarHandleOp(shape=[2, 3])")
def read_variable(handle: Tensor, *, dtype: str) -> Shape:
    """The shape that the handle carries."""
    return instance(contents_of(handle, dtype).declared)


@rule("AssignVariableOp AssignAddVariableOp AssignSubVariableOp", "VarHandleOp(shape=[2, 3]), x[2, 3]")
def assign_variable(handle: Tensor, value: Tensor, *, dtype: str) -> list[Shape]:
    """No outputs. The value must fit the variable's shape."""
    merge(read_variable(handle, dtype=dtype), value.shape)
    return []


@rule("VarIsInitializedOp", "VarHandleOp(shape=[2, 3])")
def is_initialized(handle: Tensor) -> Shape:
    """`[]`"""
    return SCALAR


@rule("ResourceGather", "VarHandleOp(shape=[5, 3]), [0, 4]")
def resource_gather(handle: Tensor, indices: Tensor, *, dtype: str, batch_dims: int) -> Dims:
    """`[*batch, n, *a], [*batch, *picks] -> [*batch, *picks, *a]`. The first shape is the variable's."""
    must(batch_dims >= 0, "axis.in-range", batch_dims, "not be negative")
    table = min_rank(read_variable(handle, dtype=dtype), batch_dims + 1)
    picks = min_rank(indices.shape, batch_dims).dims[batch_dims:]
    return splice(table.dims, batch_dims, *picks)


def contents_of(handle: Tensor, dtype: str) -> Contents:
    """Return what a handle is known to hold, and require that to be of this dtype."""
    contents = handle.contents or Contents(dtype, None)
    must(contents.dtype == dtype, "node.input-dtype", contents.dtype, "equal {}", dtype)
    return contents
