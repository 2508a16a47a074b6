"""Diagnosis: finds the conditions of a failure, and for each a change with which the target passes.

Ablation knows only the traits that set a graph apart from the simplest one with its ops. Here a trait may be
anything that an importer could branch on, such as a rank, the sign of a number, or an attribute at its
default. The modules whose names begin with `of_` read those traits, and propose variants that lack them.
`experiments` tries the variants on the target.
"""

from collections.abc import Iterable
from itertools import chain

from shapesmith.properties.graph.classes import traits
from shapesmith.properties.graph.traits import Traits
from shapesmith.properties.reduction.diagnosis import (
    of_arguments,
    of_axes,
    of_nodes,
    of_numbers,
    of_ranges,
    of_shapes,
    of_windows,
)
from shapesmith.properties.reduction.diagnosis.conditions import Condition, condition
from shapesmith.properties.reduction.diagnosis.experiments import MOST_CANDIDATES, Experiments, passes
from shapesmith.properties.reduction.engine import Engine, Propose
from shapesmith.properties.reduction.passes import TRAIT_PASSES
from shapesmith.properties.reduction.readable import out_of_the_corners
from shapesmith.properties.verdicts.trial import Trial

OP_VARIANTS: list[Propose] = [
    *(each.propose for each in TRAIT_PASSES),
    out_of_the_corners,
    of_nodes.variants,
    of_arguments.variants,
    of_axes.variants,
    of_windows.variants,
]


def diagnosis(engine: Engine, smallest: Trial, ablated: Iterable[Traits]) -> list[Condition]:
    """Try variants of the engine's best failure on the target, and return the conditions that it needs.

    That failure is the readable example that was grown from the reduced graph `smallest`. `ablated` are the
    sets of traits that ablation found to be required. If no variant shows a required trait, the weaker kinds
    of evidence are consulted in turn.
    """
    experiments = Experiments(engine, smallest)
    # Many changes to the numbers avoid clipping by chance, so they are not tried once it has been seen.
    clipping = _clipping(engine)
    of_data = [of_shapes.variants] if clipping else [of_shapes.variants, of_numbers.variants]
    experiments.run(engine.best, [*OP_VARIANTS, *of_data])
    for larger in [*experiments.larger_failures.values()]:
        experiments.run(larger, OP_VARIANTS)
    return (
        sorted(experiments.conditions() + clipping)
        or _without_workarounds(experiments, ablated, engine)
        or _behind_a_milder_bug(engine, smallest)
        or _common_to_most_models(experiments, engine)
    )


def _clipping(engine: Engine) -> list[Condition]:
    """Return a condition for each operand that a target which computes in 8 bits has clipped."""
    judge, failure = engine.judge, engine.best
    clipped = of_ranges.clipped_operands(judge.oracle, failure) if judge.oracle and judge.is_int8 else ()
    return [condition(frozenset([trait]), failure) for trait in clipped]


def _behind_a_milder_bug(engine: Engine, smallest: Trial) -> list[Condition]:
    """Return the conditions without which the target is far less wrong, though it still fails.

    If an op has a second bug that strikes on every graph, no variant passes.
    """
    experiments = Experiments(engine, smallest, allows_milder=True)
    experiments.run(engine.best, OP_VARIANTS)
    return experiments.conditions()


def _common_to_most_models(experiments: Experiments, engine: Engine) -> list[Condition]:
    """Return conditions such as float data, which are worth naming only if the failure has no others.

    Under int8, integer data would pass merely because it is not quantised, so other ranges are tried instead.
    """
    experiments.run(
        engine.best, [of_ranges.variants if engine.judge.is_int8 else of_numbers.with_integer_data]
    )
    return experiments.conditions()


def _without_workarounds(
    experiments: Experiments, ablated: Iterable[Traits], engine: Engine
) -> list[Condition]:
    """Return the conditions that ablation has found, and those without which the target refuses the graph."""
    named = [group for group in ablated if group <= experiments.failure_traits]
    if not experiments.irrelevant.isdisjoint(chain(*named)) and not _triggers_several_bugs(engine):
        named = [group for group in named if group.isdisjoint(experiments.irrelevant)]
    named += [frozenset([trait]) for trait in experiments.needed_to_be_accepted().difference(*named)]
    return sorted(condition(group, engine.best) for group in named)


def _triggers_several_bugs(engine: Engine) -> bool:
    """True if the target passes on the engine's failure only once several of its traits are gone.

    With two bugs, the graph still fails without the trait of either, so that trait looks irrelevant.
    """
    trial: Trial | None = engine.best
    steps = 0
    while trial and not passes(trial, engine.best):
        proposed = (case for each in TRAIT_PASSES for case in each.propose(trial))
        own, ops = traits(trial.case), trial.case.ops
        simpler = [case for case in engine.within_limits(proposed) if case.ops == ops and traits(case) < own]
        closest = sorted(simpler, key=lambda case: -len(traits(case)))[:MOST_CANDIDATES]
        trial = next((one for case in closest for one in engine.trials(case, "diagnosis")), None)
        steps += 1
    return trial is not None and steps > 1
