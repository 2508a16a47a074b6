"""The registry of recipes. A recipe adds one valid node of its op, and lists the op's defects."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import TypeVar

from shapesmith.properties.graph import features
from shapesmith.properties.strategies.builder import Builder
from shapesmith.properties.strategies.choices import Unfit, require
from shapesmith.properties.strategies.defects import Defect

# Adding nodes does not settle whether a graph has these features, so only the finished graph is checked.
CHECKED_WHEN_FINISHED = {"dead-node", "huge"}

Build = TypeVar("Build", bound=Callable[[Builder, str], object])


@dataclass(frozen=True)
class Recipe:
    """How to generate one op: `build(builder, op)` adds its node.

    `family` names a set of related ops. `RecipeFamily.__call__` describes the other fields.
    """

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
    """A decorator that registers the recipes of related ops, such as all poolings, under one family name."""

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

        - `defects` are the op's own ways to be invalid. Those of `malformed.py` apply to every op.
        - `weight` is the op's share of the cases: 1 if it only copies a shape, up to 60 if it is common and
          has many attributes.
        - `scalable` says that the node stays valid when all dims of one size are multiplied by the same
          factor.
        - `observable` is false if none of the op's own outputs is a data tensor with a defined shape.
        - `nestable` says that the op may appear inside a function, a branch or a loop.
        - `needs_scaffolding` says that the op's numbers can be judged only with other ops around it. The
          recipe adds those ops if `Draft.wants_scaffolding` is true.
        """

        def register(build: Build) -> Build:
            flags = scalable, observable, nestable, needs_scaffolding
            for op in ops.split():
                assert op not in RECIPES, f"{op} has two recipes"
                RECIPES[op] = Recipe(op, self.name, build, tuple(defects), weight, *flags)
            return build

        return register


def follow(b: Builder, ops: list[str]) -> None:
    """Add a node of one of `ops`, by its recipe. It consumes the graph's newest result, if there is one.

    Raises Unfit if none of `ops` is in scope, or if the drawn op does not fit that result.
    """
    op = b.pick([op for op in ops if op in b.scope.ops])
    b.must_follow = bool(b.results)
    try:
        RECIPES[op].build(b, op)
    finally:
        b.must_follow = False


def retry(b: Builder, add_nodes: Callable[[], None], tries: int) -> None:
    """Call `add_nodes` until it succeeds and adds no feature that the scope leaves out.

    Each failed call is undone. Raises Unfit after `tries` failures.
    """
    for _ in range(tries):
        with suppress(Unfit), b.attempt():
            add_nodes()
            if barred := b.scope.without - CHECKED_WHEN_FINISHED:
                require(not features.has_any(b.case(), b.tensors(), barred))
            return
    raise Unfit
