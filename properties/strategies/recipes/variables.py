"""Variables. Like those restored from a checkpoint, they hold a value before the graph is executed."""

from collections.abc import Sequence

from shapesmith.properties.graph.tensor import Shape, Value
from shapesmith.properties.strategies.builder import NUMBERS, Builder, ranks_from
from shapesmith.properties.strategies.choices import require
from shapesmith.properties.strategies.defects import Site, defect, wrong_attr, wrong_dim, wrong_rank
from shapesmith.properties.strategies.recipe import RecipeFamily
from shapesmith.properties.strategies.recipes.indexing import gathering

recipe = RecipeFamily("variables")


def variable(b: Builder, shape: Shape, dtype: str, op: str = "VariableV2") -> Value:
    """Add a reference variable, and return its reference, which never becomes an output.

    If `b.wants_scaffolding`, an Assign initializes the variable, and its result is returned.
    """
    with b.auxiliary(takes_defects=True):
        reference = b.add(op, [], shape, shape=shape, dtype=dtype)
        if b.wants_scaffolding:
            return b.add("Assign", [reference, b.source(shape, dtype)], shape)
        return reference


def _handle(
    b: Builder, declared: Sequence[int | None] | None, shape: Sequence[int] | None, dtype: str
) -> Value:
    """Add a resource variable with the `declared` shape, and return its handle.

    If `b.wants_scaffolding`, the variable is first assigned a value of `shape`, unless that is None.
    """
    with b.auxiliary(takes_defects=True):
        name = b.fresh_name("variable")
        handle = b.add("VarHandleOp", [], None, shape=declared, dtype=dtype, shared_name=name)
        if b.wants_scaffolding and shape is not None:
            b.add_many("AssignVariableOp", [handle, b.source(shape, dtype)], [])
            handle = b.add("Identity", [handle], None)
            b.nodes[-1].input.append(f"^{b.nodes[-2].name}")
        return handle


@recipe("Variable VariableV2", needs_scaffolding=True, weight=1, observable=False, nestable=False)
def read_reference(b: Builder, op: str) -> None:
    reference = variable(b, b.dims(), b.dtype(), op)
    b.add("Identity", [reference], reference.shape)


@defect("value-does-not-fit")
def value_does_not_fit(site: Site) -> None:
    require(site.attr("validate_shape") is not False)
    site.b.pick([wrong_dim("value"), wrong_rank("value")]).apply(site)


@defect("frozen-variable")
def frozen_variable(site: Site) -> None:
    """Replace the variable that an op assigns to with a Const, as careless freezing does."""
    site.set_operand("ref", site.b.filled(site["ref"].shape, site["ref"].dtype))


@recipe(
    "Assign AssignAdd AssignSub",
    needs_scaffolding=True,
    weight=2,
    defects=[value_does_not_fit, frozen_variable],
    nestable=False,
)
def assign(b: Builder, op: str) -> None:
    x = b.operand(NUMBERS)
    if op == "Assign" and b.one_in(3):
        b.add(op, [variable(b, b.dims(), x.dtype), x], x.shape, validate_shape=False)
    else:
        b.add(op, [variable(b, x.shape, x.dtype), x], x.shape)


@defect("read-as-another-dtype")
def read_as_another_dtype(site: Site) -> None:
    site.set_attr("dtype", "int32" if site.attr("dtype") == "float32" else "float32")


@recipe("VarHandleOp", needs_scaffolding=True, weight=1, observable=False, nestable=False)
@recipe("ReadVariableOp", needs_scaffolding=True, defects=[read_as_another_dtype])
def read_variable(b: Builder, op: str) -> None:
    if b.must_follow:
        x = b.operand(NUMBERS)
        weights = b.add(
            "ReadVariableOp", [_handle(b, x.shape[-1:], x.shape[-1:], x.dtype)], x.shape[-1:], dtype=x.dtype
        )
        b.add("AddV2", [x, weights], x.shape)
    else:
        shape, dtype = list(b.dims()), b.dtype()
        declared = b.declared(shape)
        b.add(
            "ReadVariableOp",
            [_handle(b, declared, shape, dtype)],
            shape if declared == shape else None,
            dtype=dtype,
        )


@recipe(
    "AssignAddVariableOp AssignSubVariableOp AssignVariableOp",
    needs_scaffolding=True,
    weight=1,
    observable=False,
    nestable=False,
)
def assign_variable(b: Builder, op: str) -> None:
    x = b.operand(NUMBERS)
    replaces = op == "AssignVariableOp"
    handle = _handle(b, b.declared(x.shape) if replaces else x.shape, None if replaces else x.shape, x.dtype)
    with b.auxiliary():
        b.add_many(op, [handle, x], [])
    b.add("ReadVariableOp", [handle], x.shape, dtype=x.dtype)
    b.nodes[-1].input.append(f"^{b.nodes[-2].name}")


@recipe("VarIsInitializedOp", needs_scaffolding=True, weight=1, nestable=False)
def is_initialized(b: Builder, op: str) -> None:
    shape = b.dims()
    b.add(op, [_handle(b, shape, shape, b.dtype())], [])


@recipe(
    "ResourceGather",
    needs_scaffolding=True,
    defects=[wrong_attr("batch_dims", "negative", -1)],
    nestable=False,
)
def resource_gather(b: Builder, op: str) -> None:
    table, dtype = b.dims(ranks_from(1, 4)), b.dtype()
    batch_dims = b.below(len(table)) if all(table) and b.one_in(3) else 0
    indices, shape = gathering(b, table, batch_dims, batch_dims)
    b.add(op, [_handle(b, table, table, dtype), indices], shape, dtype=dtype, batch_dims=batch_dims)
