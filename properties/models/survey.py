"""Finds every obstacle that keeps a target from importing a model, and not only the first.

An *obstacle* is a part of the model that the target declines or fails on. `pieces` explains steps and pieces.
"""

import math
import re
import time
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

from shapesmith.properties.graph import graphdef
from shapesmith.properties.graph.graphdef import NodeDef, producer
from shapesmith.properties.graph.ops import SOURCES
from shapesmith.properties.models.narrowing import Narrowing
from shapesmith.properties.models.pieces import Pieces
from shapesmith.properties.reduction.ablation import fails_alike
from shapesmith.properties.reduction.engine import Engine
from shapesmith.properties.reduction.stages import as_a_graph
from shapesmith.properties.verdicts.declines import refusal
from shapesmith.properties.verdicts.judge import Judge
from shapesmith.properties.verdicts.trial import Trial, fails

# The number of steps in a piece whose every tensor is judged. Pieces overlap, to keep short chains of ops
# whole.
WINDOW, OVERLAP = 24, 8
# A failing model is divided into this many equal parts. Its error is measured after each, as well as at the
# steps that the bisection tries.
SAMPLES = 8
# A failure that has been seen is narrowed for this many seconds, even after the deadline.
GRACE_SECONDS = 15
WRONG_RESULTS = ("wrong", "wrong-values")


class Declined(NamedTuple):
    """A node that the target declines, and the trial that shows it."""

    node: NodeDef
    trial: Trial


@dataclass
class Survey:
    """Tests a target on the pieces of one model, and records what it finds.

    After the whole model, the survey tries piece after piece, and then the whole model without its obstacles.
    Each failure is narrowed to the few steps that show it, because reduction is slow on a large graph.
    """

    pieces: Pieces
    judge: Judge
    strict: bool
    # A time of day, as an Engine takes it.
    deadline: float = math.inf
    # Whether another signature has the same graph, so that its pieces need not be tried again.
    is_duplicate_graph: bool = False
    declined: list[Declined] = field(default_factory=list)
    # The failures and refusals that occur only when the model is split, and so do not count.
    apart: list[tuple[NodeDef, Trial]] = field(default_factory=list)
    # If the model's results are wrong, the first step whose result is wrong.
    first_wrong_step: str = ""
    # If the model fails with results, the trials of its prefixes, from its inputs up to some of its steps.
    prefix_trials: list[Trial] = field(default_factory=list)
    # Whether the target declines the model's graph as a whole, or fails on it.
    is_obstructed: bool = False
    # The share of the pieces that was tried before the deadline.
    done: float = 0
    # The steps whose numbers could not be judged in any piece.
    unjudged_steps: list[str] = field(default_factory=list)
    # Whether TensorFlow crashed while it computed the numbers of a piece.
    has_aborted: bool = False
    # Whether no piece can add to the verdict: the results are right, or only the SavedModel is an obstacle.
    _is_decided: bool = False
    _judged: set[str] = field(default_factory=set)
    _passed: set[str] = field(default_factory=set)
    # The steps that are obstacles, which later pieces leave out.
    _removed: set[str] = field(default_factory=set)
    # The declined nodes that compute a weight or a size, which later pieces replace by constants.
    _folded: set[str] = field(default_factory=set)

    def trials(self, whole: Trial) -> Iterator[Trial]:
        """Test the target on subgraphs of the model, and yield the trials. `whole` is the whole model's.

        The first is the trial of the whole model or, if that fails, of the subgraph that shows why. What is
        found is also recorded in this Survey's fields.
        """
        steps, self.is_obstructed = self.pieces.steps, self._is_obstacle(whole)
        self._is_decided = not self.is_obstructed and whole.closely_compared >= set(whole.case.outputs)
        if self.is_obstructed and whole.case.saved_model:
            frozen = self._as_a_graph(whole)
            whole = frozen or whole
            self.is_obstructed, self._is_decided = bool(frozen), not frozen
        yield self._narrowed_failure(whole) if self.is_obstructed and self._fails(whole) else whole
        if self.is_duplicate_graph:
            self.done = 1
            return
        for start in range(0, max(len(steps) - OVERLAP, 1), WINDOW - OVERLAP):
            yield from self._try_around_obstacles(steps[start : start + WINDOW], every=True)
            if not self.is_late:
                self.done = min((start + WINDOW) / len(steps), 1)
        if self.judge.asks_for_runs:
            yield from self._try_unjudged_nodes()
        if self.is_obstructed:
            yield from self._try_around_obstacles(steps, every=False)
        if self.is_obstructed and not self._fails(whole):
            words = re.findall(r"\w+", refusal(whole))
            self.declined.sort(key=lambda one: one.node.op not in words)
            if not self.declined and (node := self._named_inner_node(whole)):
                self.declined.append(Declined(node, whole))

    def _as_a_graph(self, whole: Trial) -> Trial | None:
        """Return the trial of a SavedModel's frozen graph if the target treats that alike, or else None.

        `whole` is the trial of the SavedModel. Alike means that the target fails on both in the same way, or
        declines both.
        """
        if self._fails(whole):
            return as_a_graph(self.judge, whole)
        frozen = self.judge.trial(self.pieces.model)
        return frozen if refusal(frozen) else None

    @property
    def is_late(self) -> bool:
        return time.time() > self.deadline

    def _is_obstacle(self, trial: Trial) -> bool:
        return trial.truth.status == "valid" and (self._fails(trial) or bool(refusal(trial)))

    def _fails(self, trial: Trial) -> bool:
        return fails(trial.verdict, self.strict)

    def _was_not_executed(self, trial: Trial) -> bool:
        """True if the trial's subgraph is not valid, or TensorFlow was asked for its numbers and gave none.

        The subgraph may be too large to execute, or its made-up inputs may be outside an op's domain.
        """
        numbers = trial.truth.numbers
        return trial.truth.status != "valid" or bool(numbers and not numbers.shapes)

    def _trial(self, steps: Sequence[str], every: bool = False) -> Trial:
        return self.judge.trial(self.pieces.piece(steps, self._folded, every=every))

    def _narrowed_failure(self, whole: Trial) -> Trial:
        """Return the trial of a small subgraph that fails as the `whole` model does, and record where it is.

        The bisection first tries prefixes of the model, from its inputs up to some node, so that made-up
        inputs cannot be the cause of what it finds. The subgraph's last node is left out of later subgraphs.
        """

        def is_alike(trial: Trial) -> bool:
            return (
                trial.verdict in WRONG_RESULTS
                if whole.verdict in WRONG_RESULTS
                else fails_alike(trial, whole)
            )

        steps = self.pieces.steps
        engine = Engine(self.judge, whole, max(self.deadline, time.time() + GRACE_SECONDS))
        narrowing = Narrowing(steps, engine, is_alike, self.pieces.piece)
        narrowing.cut_the_end()
        if whole.verdict in WRONG_RESULTS:
            self.first_wrong_step = narrowing.steps[-1]
        if whole.answer.results:
            ends = {len(steps) * part // SAMPLES or 1 for part in range(1, SAMPLES)}
            samples = (
                self.judge.variant(self.pieces.piece(steps[:end]), whole) for end in ends if not self.is_late
            )
            self.prefix_trials = [whole, *narrowing.seen, *filter(None, samples)]
        narrowing.cut_the_start()
        self._removed.add(narrowing.steps[-1])
        return engine.best

    def _try_around_obstacles(self, steps: Sequence[str], every: bool) -> Iterator[Trial]:
        """Test the nodes in `steps` as one subgraph, and yield the trials.

        Each node that the target declines or fails on is found and left out, until the rest passes or time is
        up. With `every`, the result of every node in `steps` is judged, and a subgraph that cannot be
        executed is tried in halves.
        """
        while not self.is_late and (steps := [step for step in steps if self._remains(step)]):
            trial = self._trial(steps, every)
            if not self._is_obstacle(trial):
                if every and len(steps) > 1 and self._was_not_executed(trial):
                    for half in steps[: len(steps) // 2], steps[len(steps) // 2 :]:
                        if not self._passed.issuperset(half):
                            yield from self._try_around_obstacles(half, every)
                elif trial.truth.status == "valid":
                    self._passed.update(steps)
                    self._count_as_judged(trial)
                    yield trial
                return
            piece = partial(self.pieces.piece, folded=self._folded, every=every)
            engine = Engine(self.judge, trial, self.deadline + GRACE_SECONDS)
            few, trial = Narrowing(steps, engine, self._is_obstacle, piece).narrowed()
            yield from self._remove(few, trial)
            if len(few) == 1 and few[0] in self._removed and trial.verdict != "wrong-values":
                yield from self._try_same_op(few[0])

    def _count_as_judged(self, passed: Trial) -> None:
        """Record as judged the nodes closely compared in the trial `passed`, and their weights and sizes."""
        self._judged |= self.pieces.members({*map(producer, passed.closely_compared)}, self._folded)
        self.has_aborted |= bool(
            passed.truth.numbers and passed.truth.numbers.left_out == "TensorFlow aborted"
        )

    def _try_unjudged_nodes(self) -> Iterator[Trial]:
        """Test alone each node whose numbers no subgraph has judged, and yield the trials.

        An earlier node may have left its operands unspecified. If the node cannot be judged alone either, it
        is tried with Consts in place of its computed weights and sizes.
        """
        operands = self.pieces.tensors.keys() - self.pieces.steps
        for step in reversed(self.pieces.tensors):
            if step in self._judged or not self._remains(step):
                continue
            if self.is_late:
                return
            foldings = [] if step in self._folded else [self._folded, operands - {step}]
            for folded in foldings:
                trial = self.judge.trial(self.pieces.piece([step], folded))
                if self._is_obstacle(trial):
                    yield from self._remove([step], trial)
                    break
                if trial.closely_compared:
                    self._judged |= self.pieces.members([step], folded)
                    yield trial
                    break
            else:
                if step not in operands:
                    self.unjudged_steps.insert(0, step)

    def _try_same_op(self, obstacle: str) -> Iterator[Trial]:
        """Test alone each other node with the op of the node `obstacle`, and yield the trials that go wrong.

        The target has declined `obstacle` or failed on it, so it probably does the same with those nodes.
        Testing each alone is cheaper than a bisection.
        """
        nodes = self.pieces.model.nodes
        for step in self.pieces.steps:
            has_same_op = nodes[step].op == nodes[obstacle].op and not self.is_late
            if has_same_op and self._remains(step) and self._is_obstacle(trial := self._trial([step])):
                yield from self._remove([step], trial)

    def _remains(self, step: str) -> bool:
        """True if the node `step` is still to be tested.

        It is not if it, or a node behind its weights and sizes, was left out as failing or declined.
        """
        return self._removed.isdisjoint(self.pieces.members([step]))

    def _is_caused_by_cut(self, step: str, obstacle: Trial) -> bool:
        """True if the node `step` is declined or fails only in a subgraph, and not within the model.

        `obstacle` is the trial of that subgraph. Wrong numbers count wherever they show, so they give False.
        """
        if obstacle.verdict == "wrong-values":
            return False
        if self._is_decided or not (self.is_obstructed or obstacle.verdict in (*WRONG_RESULTS, "vaguer")):
            return True
        if refusal(obstacle) and not obstacle.case.inputs:  # The cuts have left only constants.
            return True
        before = [other for other in self.pieces.leading_to(step) if other != step and self._remains(other)]
        uncut = self._trial([*before, step])
        return uncut.truth.status == "valid" and not self._is_obstacle(uncut)

    def _remove(self, steps: Sequence[str], obstacle: Trial) -> Iterator[Trial]:
        """Record that the target declines or fails on the nodes in `steps`, and yield that trial, `obstacle`.

        Later subgraphs leave out the last of the nodes, or have a Const for a declined weight or size.
        Nothing is yielded if the problem occurs only when the model is split.
        """
        nodes = self.pieces.model.nodes
        if self._is_caused_by_cut(steps[-1], obstacle):
            self.apart.append((self._named_inner_node(obstacle) or nodes[steps[-1]], obstacle))
            self._removed.add(steps[-1])
            return
        if self._fails(obstacle):
            self._removed.add(steps[-1])
        elif operand := self._declined_operand(steps, obstacle):
            self.declined.append(Declined(self._named_inner_node(obstacle) or nodes[operand], obstacle))
            others = self.pieces.tensors.keys() - self.pieces.steps
            self._folded.update(name for name in others if nodes[name].op == nodes[operand].op)
        else:
            self.declined.append(Declined(self._named_inner_node(obstacle) or nodes[steps[-1]], obstacle))
            self._removed.add(steps[-1])
        yield obstacle

    def _declined_operand(self, steps: Sequence[str], obstacle: Trial) -> str | None:
        """Return the name of the node behind a weight or a size that makes the target decline, or else None.

        `obstacle` is the trial in which the target declined the nodes in `steps`. A node is to blame if the
        refusal changes or ends once a Const replaces it.
        """
        members = self.pieces.members(steps, self._folded) - {*self.pieces.steps}
        operands = [name for name in self.pieces.tensors if name in members and name not in self._folded]

        def avoids_the_refusal(last: int) -> bool:
            trial = self.judge.trial(self.pieces.piece(steps, self._folded.union(operands[: last + 1])))
            return trial.truth.status == "valid" and refusal(trial) != refusal(obstacle)

        if not operands or not avoids_the_refusal(len(operands) - 1):
            return None
        return operands[bisect_left(range(len(operands) - 1), True, key=avoids_the_refusal)]

    def _named_inner_node(self, declined: Trial) -> NodeDef | None:
        """Return the node to blame among those at which the model cannot be cut, such as the nodes of a loop.

        It is a node whose op the target's refusal names, or else a node whose op the target does not declare.
        The result is None if there is neither.
        """
        nodes = [
            node
            for node in graphdef.all_nodes(declined.case.graph_def)
            if node.op in declined.case.ops and node.name not in self.pieces.tensors
        ]
        words, declared = set(re.findall(r"\w+", refusal(declined))), self.judge.target.handshake.ops
        named = [node for node in nodes if node.op in words]
        return next(iter(named or [node for node in nodes if declared and node.op not in declared]), None)


def blamed_node(piece: Trial, reduced: Trial) -> str:
    """Return the model's name for the node that a finding blames, or "the signature <key>" for a SavedModel.

    `piece` is the trial of the failing subgraph, and `reduced` is its trial after reduction, which renames
    nodes but keeps ops.
    """
    if saved_model := reduced.case.saved_model:
        return f"the signature {saved_model.signature}"
    nodes = [node for node in piece.case.graph_def.node if node.op not in SOURCES]
    inner = [node for function in piece.case.graph_def.library.function for node in function.node_def]
    first = piece.case.nodes[producer(piece.tensor)]
    return str(next((n for n in (first, *nodes[::-1], *inner) if n.op == reduced.op), first).name)
