"""A recipe adds one valid node of its op to a graph, and lists the defects that the op can have."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import TypeVar

from shapesmith.properties.graph import features
from shapesmith.properties.strategies.builder import Builder
from shapesmith.properties.strategies.choices import Unfit, require
from shapesmith.properties.strategies.defects import Defect

# No step brings these in for good. They are looked for once the graph is finished.
CHECKED_WHEN_FINISHED = {"dead-node", "huge"}

Build = TypeVar("Build", bound=Callable[[Builder, str], object])


@dataclass(frozen=True)
class Recipe:
    """`build(builder, op)` adds the node. The `family` names a set of related ops."""

    op: str
    family: str
    build: Callable[[Builder, str], object]
    defects: tuple[Defect, ...]
    weight: int
    scalable: bool
    observable: bool
    nestable: bool
    needs_scaffolding: bool


RECIPES: dict[str, Recipe] = {}


@dataclass(frozen=True)
class RecipeFamily:
    """The decorator for the recipes of related ops, such as all poolings."""

    name: str

    def __call__(
        self,
        ops: str,
        *,
        defects: Sequence[Defect] = (),
        weight: int = 3,
        scalable: bool = False,
        observable: bool = True,
        nestable: bool = True,
        needs_scaffolding: bool = False,
    ) -> Callable[[Build], Build]:
        """Register `build(builder, op)` for each of `ops`, which are separated by spaces.

        `weight` is an op's share of the cases: 1 if it only copies a shape, up to 40 if it is common and has
        many attributes. `scalable` says that the node stays valid when all dims of one size are multiplied
        alike. An op is not `observable` if none of its own outputs is a data tensor with a defined shape.
        It is `nestable` if it may stand in a function, a branch or a loop. It `needs_company` if its numbers
        can be judged only with other ops around it, which its recipe adds where `Draft.wants_company`.
        """

        def register(build: Build) -> Build:
            flags = scalable, observable, nestable, needs_scaffolding
            for op in ops.split():
                assert op not in RECIPES, f"{op} has two recipes"
                RECIPES[op] = Recipe(op, self.name, build, tuple(defects), weight, *flags)
            return build

        return register


def follow(b: Builder, ops: list[str]) -> None:
    """Add one of `ops` that takes the newest result."""
    op = b.pick([op for op in ops if op in b.scope.ops])
    b.must_follow = bool(b.results)
    try:
        RECIPES[op].build(b, op)
    finally:
        b.must_follow = False


def retry(b: Builder, add_nodes: Callable[[], None], tries: int) -> None:
    """Until the step fits, and brings in no feature that is to be left out."""
    for _ in range(tries):
        with suppress(Unfit), b.attempt():
            add_nodes()
            if barred := b.scope.without - CHECKED_WHEN_FINISHED:
                require(not features.has_any(b.case(), b.tensors(), barred))
            return
    raise Unfit
