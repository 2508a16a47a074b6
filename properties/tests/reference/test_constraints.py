"""No constraint of the reference goes untested: some generated graph with a defect breaks each."""

import random
from contextlib import suppress

import pytest

from shapesmith.properties.strategies.choices import Unfit
from shapesmith.properties.strategies.draft import Scope
from shapesmith.properties.strategies.finishing import defects_of
from shapesmith.properties.strategies.graphs import CaseSpec, build
from shapesmith.properties.strategies.recipes import RECIPES
from shapesmith.properties.tools.manual.page import PAGE
from shapesmith.properties.tools.manual.refusals import id_within_op
from shapesmith.reference import GraphError, import_graph, infer
from shapesmith.reference.constraints import CONSTRAINTS
from shapesmith.reference.ops import RULES

# These are about files, signatures and sizes, which no defect touches.
NOT_ABOUT_NODES = ("file.", "signature.", "limit.")
EVERY_OP = Scope(frozenset(RECIPES), frozenset(RECIPES))


@pytest.fixture(scope="module")
def broken():
    """Return the reference's errors for each op's own defects, and for the general defects on a Conv2D."""
    specs = [CaseSpec((op,), defect=k) for op, recipe in RECIPES.items() for k in range(len(recipe.defects))]
    specs += [CaseSpec(("Conv2D",), defect=k) for k in range(len(defects_of("Conv2D")))]
    found = []
    for seed, spec in enumerate(specs * 2):
        with suppress(Unfit):
            case = build(random.Random(seed).randrange, EVERY_OP, spec)
            try:
                infer(import_graph(case.serialized))
            except GraphError as error:
                found.append(error)
    return found


@pytest.mark.parametrize("constraint", [name for name in CONSTRAINTS if not name.startswith(NOT_ABOUT_NODES)])
def test_some_defect_breaks_the_constraint(broken, constraint):
    assert constraint in {error.constraint for error in broken}


@pytest.mark.skipif(not PAGE.exists(), reason="an installed copy has no docs")
def test_the_requirement_that_a_defect_breaks_can_be_looked_up(broken):
    imports, *entries = PAGE.read_text(encoding="utf-8").split("\n### ")
    of_op = {op: entry for entry in entries for op in entry.partition("\n")[0].split(", ")}
    missing = (
        error.requirement
        for error in broken
        if f"| `{error.requirement}` |" not in imports + of_op.get(error.op, "")
        if f"| `*.{id_within_op(error)}` |" not in of_op.get(error.op, "")
    )
    assert set(missing) == set()


def test_every_rule_has_a_recipe_and_every_recipe_a_rule():
    assert set(RECIPES) == set(RULES)
