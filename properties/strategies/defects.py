"""Defects: labelled changes to one node of a valid graph. TensorFlow decides if the result is invalid."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from math import prod
from typing import Any

from shapesmith.properties.graph import graphdef, registry
from shapesmith.properties.graph.tensor import Value
from shapesmith.properties.strategies.builder import Builder
from shapesmith.properties.strategies.choices import require
from shapesmith.properties.strategies.draft import AddedNode


@dataclass(frozen=True)
class Site:
    """The node that gets a defect, with methods to change it.

    Operands are named as in the op registry, as in `site["filter"]`. The name of a list means its last item.
    """

    b: Builder
    added: AddedNode

    @property
    def node(self) -> graphdef.NodeDef:
        return self.added.node

    @property
    def operands(self) -> tuple[Value, ...]:
        """The operands that the node had before the defect."""
        return self.added.operands

    @property
    def signature(self) -> registry.OpSignature:
        signature = registry.signature(self.node.op)
        assert signature
        return signature

    @property
    def data(self) -> Value:
        """The first operand that is not a parameter."""
        args = self.signature.args(len(self.operands))
        return next(v for arg, v in zip(args, self.operands, strict=True) if not arg.is_parameter)

    def __getitem__(self, arg: str) -> Value:
        return self.operands[self._position(arg)]

    def attr(self, name: str) -> Any:
        return registry.setting(self.node, name)

    def set_attr(self, name: str, value: Any) -> None:
        graphdef.write_attr(self.node.attr[name], self.signature.kinds[name], value)

    def set_operand(self, arg: str, value: Value) -> None:
        self.node.input[self._position(arg)] = value.name.removesuffix(":0")

    def reshape(self, arg: str, shape: Sequence[int]) -> None:
        """Replace the operand named `arg` with a new one of `shape`. Known values are repeated to fill it."""
        old = self[arg]
        if old.values is not None:
            values = (old.values or (1,)) * prod(shape)
            self.set_operand(arg, self.b.const(shape, old.dtype, values[: prod(shape)]))
        elif self.signature.args(len(self.operands))[self._position(arg)].is_parameter:
            self.set_operand(arg, self.b.filled(shape, old.dtype))
        else:
            self.set_operand(arg, self.b.placeholder(shape, old.dtype))

    def _position(self, name: str) -> int:
        positions = [at for at, arg in enumerate(self.signature.args(len(self.operands))) if arg.name == name]
        require(positions)
        return positions[-1]


@dataclass(frozen=True)
class Defect:
    """A change that should make a node invalid. `apply` raises Unfit if the change does not suit the node."""

    label: str
    apply: Callable[[Site], None]


def defect(label: str) -> Callable[[Callable[[Site], None]], Defect]:
    """Return a decorator that turns a function into a `Defect`.

    Findings and baselines store the label, so it must not change.
    """
    return partial(Defect, label)


def wrong_dim(arg: str, axis: int | Callable[[Site], int] | None = None) -> Defect:
    """Return a defect that enlarges one dim of the operand `arg`: that at `axis`, or else a random one.

    The dim never becomes 1, which might broadcast.
    """

    def apply(site: Site) -> None:
        shape = list(site[arg].shape)
        require(shape)
        position = axis(site) if callable(axis) else axis
        if position is None:
            position = site.b.below(len(shape))
        require(-len(shape) <= position < len(shape))
        shape[position] = max(shape[position], 1) + site.b.between(1, 2)
        site.reshape(arg, shape)

    return Defect(f"{arg}-dim", apply)


def wrong_rank(arg: str, *ranks: int) -> Defect:
    """Return a defect that gives the operand `arg` one of `ranks`, or by default one axis more or fewer."""

    def apply(site: Site) -> None:
        shape = site[arg].shape
        neighbours = [len(shape) + 1, len(shape) - 1] if shape else [1]
        rank = site.b.pick(ranks or neighbours)
        if site.b.one_in(2):  # Axes are added or dropped at the front, or else at the back.
            site.reshape(arg, ((1,) * rank + shape)[len(shape) :])
        else:
            site.reshape(arg, (shape + (1,) * rank)[:rank])

    return Defect(f"{arg}-rank", apply)


def extra_axis(arg: str) -> Defect:
    """Return a defect that appends a dim of 1 to the operand `arg`.

    An importer that reads only the dims that it needs misses this defect.
    """
    return Defect(f"{arg}-extra-axis", lambda site: site.reshape(arg, (*site[arg].shape, 1)))


def wrong_value(arg: str, label: str, value: int | Callable[[Site], int]) -> Defect:
    """Return a defect that sets one element of the operand `arg` to `value`, or to `value(site)`.

    The defect's label is `arg`, a hyphen and `label`.
    """

    def apply(site: Site) -> None:
        old = site[arg]
        values = list(old.values or ())
        values[site.b.below(len(values))] = value(site) if callable(value) else value
        site.set_operand(arg, site.b.const(old.shape, old.dtype, tuple(values)))

    return Defect(f"{arg}-{label}", apply)


def wrong_attr(name: str, label: str, value: Any) -> Defect:
    """Return a defect that sets the attribute `name` to `value`, or to `value(site)`.

    The defect's label is `name`, a hyphen and `label`.
    """
    return Defect(
        f"{name}-{label}", lambda site: site.set_attr(name, value(site) if callable(value) else value)
    )


def wrong_axis(name: str, extra: int = 0) -> Defect:
    """Return a defect that puts the axis `name`, an operand or an attribute, just out of range.

    The valid range is that of the data's rank plus `extra`.
    """

    def outside(site: Site) -> int:
        rank = site.data.rank + extra
        return -rank - 1 if site.b.use_feature("negative-axis") else rank

    def apply(site: Site) -> None:
        if name not in site.signature.kinds:
            wrong_value(name, "", outside).apply(site)
        else:
            site.set_attr(name, outside(site) if site.signature.kinds[name] == "int" else [outside(site)])

    return Defect(f"{name}-out-of-range", apply)
