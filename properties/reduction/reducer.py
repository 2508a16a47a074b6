"""The schedule of a reduction: which passes run, toward which goal, and in which order."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from shapesmith.properties.graph.case import Case
from shapesmith.properties.graph.classes import traits
from shapesmith.properties.graph.traits import is_simpler
from shapesmith.properties.graph.weights import with_made_up_weights, without_learned_numbers
from shapesmith.properties.reduction import numbers, simplify
from shapesmith.properties.reduction.ablation import (
    NOTHING_REQUIRED,
    TRADING_TRAITS_FOR_DIMS,
    RequiredTraits,
    ablation,
)
from shapesmith.properties.reduction.engine import Engine, Goal, Pass
from shapesmith.properties.reduction.ordering import (
    SameFailure,
    Smallest,
    earlier_divergence,
)
from shapesmith.properties.reduction.passes import FINAL_PASSES, NODE_PASSES, OP_PASSES, SHRINKING_PASSES
from shapesmith.properties.verdicts.trial import Trial


@dataclass
class Reducer(Engine):
    """An engine that knows the phases of reducing one failure.

    Call `remove_nodes`, `find_required_traits` and `shrink`, in that order.

    - `helpers` are the only ops that a candidate may add.
    - `is_public` is true once the best graph has no weights of a user's model.
    - `required` is what ablation has found so far.
    """

    helpers: frozenset[str] = frozenset()
    is_public: bool = True
    required: RequiredTraits = NOTHING_REQUIRED

    def remove_nodes(self) -> Trial | None:
        """Remove the nodes that the failure does not need.

        If the failure turns out to follow from the wrong shape of an earlier tensor, return the trial of that
        tensor. Otherwise return None.
        """
        if self.best.is_second_run:
            # The failure may be due to the feeds of the second execution, and not to its coming second.
            self.judge.target.restart()
            first = self.judge.trial(numbers.as_a_first_execution(self.best))
            if first.verdict == self.best.verdict and not first.is_second_run:
                self.best = first
        self.best = numbers.pinned(self.best)
        self._make_up_weights(wholly=True)
        self._make_up_weights(wholly=False)
        self.run_passes(Smallest(self.helpers), NODE_PASSES)
        return earlier_divergence(self)

    def find_required_traits(self) -> RequiredTraits:
        """Find by ablation which traits the failure requires, and store and return the result.

        First the graph is rewritten in its simplest form, if it still fails then.
        """
        self._move_to_first(simplify.all_at_once(self.best), "all at once")
        self.required = ablation(self)
        return self.required

    def shrink(self) -> None:
        """Remove the traits that are not required, shrink ranks, dims and numbers, and rename the nodes."""
        goal = Smallest(self.helpers, self.required)
        if rotated := numbers.with_the_wrong_element_first(self.best):
            self._move_to_first([rotated], "culprit first")
        while True:
            self.run_passes(goal, OP_PASSES, once=True)
            self.run_passes(goal, SHRINKING_PASSES)
            # In a graph that has become simpler, more nodes may be removable.
            if not self._makes_progress(goal, NODE_PASSES, once=True):
                break
        if self.tries == 1:  # Ablation is unreliable for a flaky failure.
            self.required = ablation(self, self.required.restricted_to(traits(self.best.case)))
        if self.required.irrelevant and self._makes_progress(goal, [TRADING_TRAITS_FOR_DIMS]):
            self.run_passes(goal, SHRINKING_PASSES)
        if self._makes_progress(goal, FINAL_PASSES):
            self.run_passes(goal, NODE_PASSES)  # With other numbers, an earlier op may turn out to be wrong.
        self._make_up_weights(wholly=True)
        self._move_to_first([simplify.renamed(self.best.case)], "names")

    def _makes_progress(self, goal: Goal, passes: Sequence[Pass], *, once: bool = False) -> bool:
        """Run the passes, and return True if the best trial has changed. With `once`, no pass is repeated."""
        before = self.best
        return self.run_passes(goal, passes, once=once) is not before

    def _make_up_weights(self, wholly: bool) -> None:
        """Replace the weights of a user's model by made-up numbers, if the graph still fails with them.

        On success this sets `is_public`. A failure that needs even one learned number stays private. `wholly`
        also replaces floats that stand alone, and the weights that reduction has moved from a Const to the
        feed of a Placeholder.
        """
        if self.is_public:
            return
        case = without_learned_numbers(with_made_up_weights(self.best.case, wholly=wholly))
        is_unchanged = case.identity == self.best.case.identity
        self.is_public = is_unchanged or self.step(SameFailure(), case, "weights")

    def _move_to_first(self, cases: Iterable[Case], purpose: str) -> None:
        """Make the first case that adds no trait and fails in the same way the best trial, smaller or not.

        The requests to the target are counted under `purpose`.
        """
        for case in cases:
            is_no_worse = is_simpler(traits(case), traits(self.best.case))
            if is_no_worse and self.step(SameFailure(), case, purpose):
                return
