"""Defines which of two graphs is smaller, and the goals that a reducer works toward."""

from dataclasses import dataclass

from shapesmith.properties.graph import graphdef
from shapesmith.properties.graph.case import Case, remembered
from shapesmith.properties.graph.classes import traits
from shapesmith.properties.graph.features import values_of
from shapesmith.properties.graph.ops import SOURCES
from shapesmith.properties.graph.traits import DEGENERATE, is_simpler
from shapesmith.properties.reduction import numbers, remove_nodes
from shapesmith.properties.reduction.ablation import NOTHING_REQUIRED, RequiredTraits, fails_alike
from shapesmith.properties.reduction.engine import Engine
from shapesmith.properties.verdicts.error_messages import are_worded_alike
from shapesmith.properties.verdicts.symptom import wording_about
from shapesmith.properties.verdicts.trial import Trial

# For a verdict on the whole graph, the verdicts on an earlier tensor that can account for it.
CAUSES = {"rejects-valid": ("wrong",), "wrong-values": ("wrong",), "accepts-invalid": ("wrong", "vaguer")}


@dataclass(frozen=True)
class Smallest:
    """The goal of a smaller graph that fails in the same way.

    A candidate may add only the ops of `helpers`. If it has the same ops, it must keep the `required` traits.
    """

    helpers: frozenset[str]
    required: RequiredTraits = NOTHING_REQUIRED

    def is_improvement(self, case: Case, best: Trial) -> bool:
        old = best.case
        if case.identity == old.identity:
            return False
        if sorted(case.ops) == sorted(old.ops):
            # A new trait could bring in another bug. Only removing ops may add one, because a tensor that was
            # computed before then becomes a source, which has traits of its own.
            new_traits, old_traits = traits(case), traits(old)
            is_allowed = is_simpler(new_traits, old_traits) and self.required.are_kept(new_traits, old_traits)
        else:
            is_allowed = self.helpers.issuperset(set(case.ops) - set(old.ops))
        if not is_allowed or size(case) >= size(old):
            return False
        return best.truth.status != "invalid" or _uses_every_node(case)

    def is_interesting(self, trial: Trial, best: Trial) -> bool:
        has_same_ops = sorted(trial.case.ops) == sorted(best.case.ops)
        degenerates = has_same_ops and (trial.features - best.features) & DEGENERATE
        # With the same ops, a graph may gain a scalar or an empty tensor only if it loses a trait in return.
        if degenerates and not traits(trial.case) < traits(best.case):
            return False
        if not _tensorflow_errors_match(trial, best):
            return False
        # Removing ops may expose a wrong shape at its origin, where it can be wrong in another way.
        if best.verdict == "wrong" and not has_same_ops:
            return trial.verdict == "wrong"
        return fails_alike(trial, best, self.required.min_wrong_dims)


@remembered
def size(case: Case) -> tuple[int, ...]:
    """Return the key that says which of two cases is smaller: first by ops, then by traits, then by sizes.

    Reduction moves only to a smaller key, which is why it ends.
    """
    sources = [node for node in case.graph_def.node if node.op in SOURCES]
    shapes = [
        case.feeds[n.name].shape if n.name in case.feeds else graphdef.source_shape(n) or () for n in sources
    ]
    hidden = sum(t.shape.count(None) if t.shape is not None else 99 for t in case.inputs.values())
    integers = [value for node in sources for value in values_of(case, node.name) or () if type(value) is int]
    integers += [
        n for node in case.graph_def.node for value in node.attr.values() for n in (value.i, *value.list.i)
    ]
    return (
        # Each op or function is one more handler that a maintainer has to suspect.
        len(case.ops) + len(case.graph_def.library.function),
        # If an Identity fails in the place of an op, the op is not at fault.
        sum(op != "Identity" for op in case.ops),
        # Each trait looks like a cause. A trait with a milder form counts twice, so that the milder one wins.
        sum(1 + bool(trait.row.gives_way_to) for trait in traits(case)),
        # Fewer sources, edges and outputs are less to read.
        len(case.graph_def.node) + len(case.outputs) + sum(len(node.input) for node in case.graph_def.node),
        # A lower rank is easier to follow, even with larger dims.
        sum(map(len, shapes)),
        # With known dims and with constants, the right answer can be read off the graph.
        hidden + len(case.inputs),
        # Small dims give few elements. An empty tensor has bugs of its own, so 0 ranks behind 1 and 2.
        sum(3 if dim == 0 else dim or 0 for shape in shapes for dim in shape),
        # Parameters move toward zero, and a negative one ranks just behind its absolute value.
        sum(2 * abs(number) + (number < 0) for number in integers),
        # The numbers that are fed come last, since any change of shape replaces them.
        numbers.complexity(case),
    )


class SameFailure:
    """The goal of any other graph that fails in the same way, even if that graph is not smaller.

    It is meant for single steps, such as renaming the nodes. Passes might never end under this goal.
    """

    def is_improvement(self, case: Case, best: Trial) -> bool:
        return case.identity != best.case.identity

    def is_interesting(self, trial: Trial, best: Trial) -> bool:
        return fails_alike(trial, best, len(best.wrong_dims)) and _tensorflow_errors_match(trial, best)


def earlier_divergence(engine: Engine) -> Trial | None:
    """Return the trial of an earlier tensor whose shape accounts for the engine's failure, or else None.

    A wrong shape may make a later op look invalid, or valid, and then that shape is the bug. Wrong numbers
    never account for a later failure, or else a known inaccuracy would excuse a new refusal.
    """
    best, causes = engine.best, CAUSES.get(engine.best.verdict, ())
    if not causes:
        return None
    for case in remove_nodes.earlier_outputs(best):
        if 0 < len(case.ops) < len(best.case.ops):
            trial = engine.judge.variant(case, best if best.answer.ran else None)
            if trial and trial.verdict in causes:
                return trial
    return None


def _uses_every_node(case: Case) -> bool:
    """True if the outputs take data from every node. An importer may overlook a defect in an unused node."""
    return graphdef.ancestors(case.graph_def.node, case.outputs, control=False) >= case.nodes.keys()


def _tensorflow_errors_match(*trials: Trial) -> bool:
    """True if TensorFlow's static errors for two trials begin with the same words, or if neither has one."""
    errors = (one.truth.static_error and wording_about(one.case, one.truth.static_error) for one in trials)
    return are_worded_alike(*(" ".join(error.split()[:3]) for error in errors))
