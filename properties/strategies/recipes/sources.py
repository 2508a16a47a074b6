"""Ops that take no data."""

from shapesmith.properties import graphdef
from shapesmith.properties.strategies.builder import Builder
from shapesmith.properties.strategies.choices import require
from shapesmith.properties.strategies.defects import Site, defect
from shapesmith.properties.strategies.draft import Step
from shapesmith.properties.strategies.recipe import recipe


@defect
def negative_dim(site: Site) -> None:
    site.node.attr["value"].tensor.tensor_shape.dim.add(size=-2)


@recipe("Placeholder", weight=10, scalable=True)
def placeholder(b: Builder, op: str) -> None:
    b.results.append(b.placeholder(b.dims(), b.dtype()))
    b.steps.append(Step(b.nodes[-1], ()))


@recipe("Const", weight=20, defects=[negative_dim])
def const(b: Builder, op: str) -> None:
    b.results.append(b.filled(b.dims([7]) if b.corner("high-rank", 8) else b.dims(), b.dtype()))
    b.steps.append(Step(b.nodes[-1], ()))


@recipe("NoOp", observable=False)
def no_op(b: Builder, op: str) -> None:
    """Something waits for it, and it may wait for something."""
    require("control-input" not in b.scope.without)
    awaited = b.subset(b.results[-2:])
    with b.aside():
        b.add_many(op, [], [])
    node = b.nodes[-1]
    node.input.extend(f"^{graphdef.producer(value.name)}" for value in awaited)
    b.results.append(b.source(b.dims(), b.dtype()))
    b.nodes[-1].input.append(f"^{node.name}")
