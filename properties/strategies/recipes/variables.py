"""Variables. Like those of a checkpoint, they hold a value before the graph runs."""

from shapesmith.properties.model.tensor import Shape, Value
from shapesmith.properties.strategies.builder import NUMBERS, Builder, ranks_from
from shapesmith.properties.strategies.choices import require
from shapesmith.properties.strategies.defects import Site, defect, wrong_attr, wrong_dim, wrong_rank
from shapesmith.properties.strategies.recipe import recipe
from shapesmith.properties.strategies.recipes.indexing import gathering


def variable(b: Builder, shape: Shape, dtype: str, op: str = "VariableV2") -> Value:
    """A reference, which is never fetched."""
    with b.aside(takes_defects=True):
        return b.add(op, [], shape, shape=shape, dtype=dtype)


def _handle(b: Builder, declared: Shape | list[int | None] | None, dtype: str) -> Value:
    with b.aside(takes_defects=True):
        return b.add(
            "VarHandleOp", [], None, shape=declared, dtype=dtype, shared_name=b.fresh_name("variable")
        )


@recipe("Variable VariableV2", weight=1, observable=False, nestable=False)
def read_reference(b: Builder, op: str) -> None:
    reference = variable(b, b.dims(), b.dtype(), op)
    b.add("Identity", [reference], reference.shape)


@defect
def value_does_not_fit(site: Site) -> None:
    require(site.attr("validate_shape") is not False)
    site.b.pick([wrong_dim("value"), wrong_rank("value")]).apply(site)


@defect
def frozen_variable(site: Site) -> None:
    """What a careless freezing leaves behind."""
    site.set_operand("ref", site.b.filled(site["ref"].shape, site["ref"].dtype))


@recipe("Assign AssignAdd AssignSub", weight=2, defects=[value_does_not_fit, frozen_variable], nestable=False)
def assign(b: Builder, op: str) -> None:
    x = b.operand(NUMBERS)
    if op == "Assign" and b.one_in(3):
        b.add(op, [variable(b, b.dims(), x.dtype), x], x.shape, validate_shape=False)
    else:
        b.add(op, [variable(b, x.shape, x.dtype), x], x.shape)


@defect
def read_as_another_dtype(site: Site) -> None:
    site.set_attr("dtype", "int32" if site.attr("dtype") == "float32" else "float32")


@recipe("VarHandleOp", weight=1, observable=False, nestable=False)
@recipe("ReadVariableOp", defects=[read_as_another_dtype])
def read_variable(b: Builder, op: str) -> None:
    if b.must_follow:
        x = b.operand(NUMBERS)
        weights = b.add("ReadVariableOp", [_handle(b, x.shape[-1:], x.dtype)], x.shape[-1:], dtype=x.dtype)
        b.add("AddV2", [x, weights], x.shape)
    else:
        shape, dtype = list(b.dims()), b.dtype()
        declared = b.declared(shape)
        b.add(
            "ReadVariableOp", [_handle(b, declared, dtype)], shape if declared == shape else None, dtype=dtype
        )


@recipe(
    "AssignAddVariableOp AssignSubVariableOp AssignVariableOp", weight=1, observable=False, nestable=False
)
def assign_variable(b: Builder, op: str) -> None:
    x = b.operand(NUMBERS)
    handle = _handle(b, b.declared(x.shape) if op == "AssignVariableOp" else x.shape, x.dtype)
    with b.aside():
        b.add_many(op, [handle, x], [])
    b.add("ReadVariableOp", [handle], x.shape, dtype=x.dtype)
    b.nodes[-1].input.append(f"^{b.nodes[-2].name}")


@recipe("VarIsInitializedOp", weight=1, nestable=False)
def is_initialized(b: Builder, op: str) -> None:
    b.add(op, [_handle(b, b.dims(), b.dtype())], [])


@recipe("ResourceGather", defects=[wrong_attr("batch_dims", "negative", -1)], nestable=False)
def resource_gather(b: Builder, op: str) -> None:
    table, dtype = b.dims(ranks_from(1, 4)), b.dtype()
    batch_dims = b.below(len(table)) if all(table) and b.one_in(3) else 0
    indices, shape = gathering(b, table, batch_dims, batch_dims)
    b.add(op, [_handle(b, table, dtype), indices], shape, dtype=dtype, batch_dims=batch_dims)
