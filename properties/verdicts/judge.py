"""Puts cases to TensorFlow and to the target. A judge keeps no state from one case to the next."""

import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future
from dataclasses import dataclass, replace
from itertools import islice
from math import prod

from msgspec import UNSET

from shapesmith.properties.graph.array import MOST_ELEMENTS, Array
from shapesmith.properties.graph.case import Case
from shapesmith.properties.graph.errors import UsageError
from shapesmith.properties.graph.features import SAVED_MODELS
from shapesmith.properties.graph.ops import facts
from shapesmith.properties.oracle.client import NoTruth, Oracle
from shapesmith.properties.oracle.questions import Effort, Question
from shapesmith.properties.oracle.truth import Numbers, Truth
from shapesmith.properties.targets import DEFAULT_TIMEOUT
from shapesmith.properties.targets.importer import Importer, Pace
from shapesmith.properties.targets.protocol import Answer, Context, Feeds
from shapesmith.properties.targets.requests import RequestContent
from shapesmith.properties.verdicts.trial import ALWAYS_FAILING, UNASKED, Trial

BATCH = 32
# A conversion can add state as well as lose it, so a whole model is called this many times in a row.
CALLS = 3
# Made-up feeds may leave a model's output all zeros or ill-conditioned, so up to this many sets are tried.
SETS_OF_FEEDS = 4
# TensorFlow works this many batches ahead of the target. Its time for a case varies widely, and neither side
# should wait for the other.
BATCHES_AHEAD = 4
# Executing a larger graph at all the sizes that a target might ever claim takes minutes.
MOST_OPS_TO_COMPLETE = 100
# Reduction may have made a loop endless. A candidate gets this much CPU time, and more for its graph's size.
LOOP_SECONDS, BYTES_A_SECOND = 0.5, 100_000
# A mutation may have made a loop endless too. No generated loop that ends takes a tenth of this CPU time.
MUTATED_LOOP_SECONDS = 3.0
# A graph is not repeated any further once this many of its repeats have timed out.
MOST_STALLS = 2


@dataclass(frozen=True)
class Judge:
    """Turns cases into trials, by asking TensorFlow (the `oracle`) and the `target` about each.

    - Without an oracle, a judge can only recheck stored trials.
    - `without` are the features that the run leaves out.
    - `model_outputs` are the outputs of the user's model, if the cases are cut from one.
    - `judges_whole_models` is true if each case is a whole model, and not a piece of one.
    - `pace_of` chooses between the short and the full timeout for a case.
    """

    target: Importer
    oracle: Oracle | None = None
    without: frozenset[str] = frozenset()
    half_precision: bool = False
    timeout: float = DEFAULT_TIMEOUT
    model_outputs: frozenset[str] | None = None
    judges_whole_models: bool = False
    pace_of: Callable[[Case], Pace] = lambda case: "short"

    @property
    def asks_for_runs(self) -> bool:
        """True if the target is asked to execute graphs, as well as for their shapes."""
        return self.target.handshake.runs and "values" not in self.without

    @property
    def hands_over_saved_models(self) -> bool:
        return self.target.handshake.saved_models and SAVED_MODELS not in self.without

    @property
    def is_half(self) -> bool:
        return not self.is_int8 and (self.half_precision or self.target.handshake.precision == "half")

    @property
    def is_int8(self) -> bool:
        return self.target.handshake.precision == "int8"

    def trial(self, case: Case) -> Trial:
        """Return the trial of one case. The target is asked even if the case `is_tentative` and invalid."""
        (trial,) = self.trials([replace(case, is_tentative=False)])
        return trial

    def trials(self, cases: Iterable[Case]) -> Iterator[Trial]:
        """Yield the trial of each case, in order. A case that `is_tentative` is skipped unless it is valid.

        While the target is asked, TensorFlow works on the next cases and on follow-up questions.
        """
        assert self.oracle
        waiting, protocol_error = deque[tuple[Trial, Future[list[Truth]] | None]](), None

        def ready(most_waiting: int) -> Iterator[Trial]:
            """Yield finished trials from the queue's front, and wait until at most `most_waiting` remain."""
            while waiting and (len(waiting) > most_waiting or not waiting[0][1] or waiting[0][1].done()):
                trial, follow_up = waiting.popleft()
                yield self._with_follow_up(trial, follow_up.result()[0]) if follow_up else trial

        try:
            for case, truth in self._with_truths(iter(cases)):
                trial = self._with_answer(Trial(case, truth, UNASKED), self.pace_of(case))
                question = self._follow_up_question(trial, self._question(case))
                waiting.append((trial, question and self.oracle.submit([question])))
                # A timeout is yielded at once, so that the caller can stop before another one.
                yield from ready(0 if trial.verdict == "timeout" else 2 * BATCH)
        except UsageError as error:
            protocol_error = error  # What the target said before it broke the protocol still counts.
        yield from ready(0)
        if protocol_error:
            raise protocol_error

    def again(self, trial: Trial, *, pace: Pace | None = None) -> Trial:
        """Ask the target about the case again, and return a trial that judges the answer by the same truth.

        `pace` chooses the timeout, by default as for any other request about the case. If the target had
        crashed only after a sequence of other requests, that sequence is sent first.
        """
        pace = pace or self.pace_of(trial.case)
        if trial.is_second_run or trial.answer.deadly:
            self.target.restart()
        for case, feeds, context in map(RequestContent.of, trial.answer.deadly):
            answer = self.target.ask(case, feeds, context=context, pace=pace)
            if answer.after or answer.is_second_try:
                return trial
        asked = self._with_answer(
            Trial(trial.case, self._adapted_to_target(trial.truth), UNASKED), pace, trial
        )
        if not self.oracle:
            return asked
        question = self._follow_up_question(asked, self._question(trial.case, asked))
        return self._with_follow_up(asked, self.oracle.remembered(question)) if question else asked

    def alone(self, trial: Trial) -> Trial:
        """Restart the target and ask about the case again, so that no earlier graph can affect the answer."""
        self.target.restart()
        return self.again(replace(trial, answer=UNASKED))

    def repeats(self, trial: Trial, times: int) -> Iterator[Trial]:
        """Ask the target about the case up to `times` more times, and yield the new trials.

        A new timeout, or a new failure that earlier requests caused, says nothing about this graph and is
        left out.
        """
        stalls = 0
        for _ in range(times):
            again = self.again(trial, pace="full" if trial.verdict == "timeout" else "short")
            if again.verdict == "timeout" and trial.verdict != "timeout":
                if (stalls := stalls + 1) == MOST_STALLS:
                    return
            elif trial.answer.after or not again.answer.after:
                yield again

    def variant(self, case: Case, like: Trial | None = None, *, execute: bool = False) -> Trial | None:
        """Return the trial of a candidate for reduction, where `like` is the failure that is being reduced.

        The target is asked to execute the candidate only if it was asked to execute `like`, or if `execute`
        is true. Without `like`, the candidate must be valid.

        Return None if the candidate cannot be compared with `like`: it differs in validity, an output has no
        defined shape, or TensorFlow cannot supply the results that are needed.
        """
        assert self.oracle
        ran = like if like and like.answer.was_asked_to_run else None
        status = like.truth.status if like else "valid"
        question = self._question(case, ran)._replace(
            twice=bool(ran and ran.is_second_run), only_valid=status == "valid"
        )
        if not (ran or execute or self.is_int8):
            question = question._replace(numbers=None)
        if any(facts(op).kind == "loop" for op in case.ops):
            question = question._replace(loop_seconds=LOOP_SECONDS + len(case.serialized) / BYTES_A_SECOND)
        try:
            truth = self._adapted_to_target(self.oracle.remembered(question))
            # A target is asked only for data tensors with a defined shape.
            is_defined = not truth.runs or (truth.runs[0].shapes.keys() & truth.static).issuperset(
                case.outputs
            )
            if truth.status != status or not is_defined:
                return None
            numbers = truth.numbers or Numbers()
            if ran and not (numbers.tolerances if ran.mismatch else numbers.shapes):
                return None
            if not (ran or execute):
                truth = truth.with_numbers(truth.numbers and Numbers(calibration=numbers.calibration))
            trial = self._with_answer(Trial(case, truth, UNASKED), "reducing", like)
            follow_up = self._follow_up_question(trial, question)
            return self._with_follow_up(trial, self.oracle.remembered(follow_up)) if follow_up else trial
        except NoTruth:  # A candidate can be any garbage, and no verdict depends on it.
            return None

    def completed(self, trial: Trial, *, is_reduced: bool = True) -> Trial:
        """Return the trial with a truth that is complete enough to judge any later answer without TensorFlow.

        For a large or unreduced graph, only the shapes that the target claims now are tried. The old truth is
        kept if the complete one would change the feeds or the verdict.
        """
        trial = replace(trial, answer=trial.answer.but(coverage=UNSET))
        if self.oracle is None:
            return trial
        is_small = is_reduced and len(trial.case.ops) <= MOST_OPS_TO_COMPLETE
        claims = None if is_small else trial.answer.tensors
        question = self._question(trial.case, trial)._replace(
            claims=claims,
            in_half=not self.is_int8,
            twice=trial.is_second_run,
            numbers="thorough" if trial.answer.ran else None,
        )
        truth, original = self.oracle.remembered(question), trial.truth.numbers or Numbers()
        numbers = truth.numbers and truth.numbers.counterpart(original)
        if not trial.answer.ran and original.calibration:
            numbers = Numbers(calibration=original.calibration)
        complete = replace(trial, truth=self._adapted_to_target(truth.with_numbers(numbers)))
        has_same_feeds = not numbers or not trial.answer.ran or numbers.feeds == original.feeds
        return complete if has_same_feeds and complete.verdict == trial.verdict else trial

    def _with_truths(self, cases: Iterator[Case]) -> Iterator[tuple[Case, Truth]]:
        """Yield each case with its truth. A case that `is_tentative` is skipped unless it is valid."""
        assert self.oracle
        batches = deque[tuple[list[Case], Future[list[Truth]]]]()
        while True:
            while len(batches) < BATCHES_AHEAD and (batch := list(islice(cases, BATCH))):
                batches.append((batch, self.oracle.submit(map(self._question, batch))))
            if not batches:
                return
            batch, truths = batches.popleft()
            for case, truth in zip(batch, map(self._adapted_to_target, truths.result()), strict=True):
                if not case.is_tentative:
                    yield case, truth
                elif truth.status == "valid":
                    yield replace(case, is_tentative=False), truth

    def _with_answer(self, unasked: Trial, pace: Pace, like: Trial | None = None) -> Trial:
        """Ask the target about the case of `unasked`, and return that trial with the answer.

        The target is asked for shapes, and then for results if they are to be judged. `pace` chooses the
        timeout. The words that vary in the error message of the earlier trial `like` are taken to vary in the
        new message too.
        """
        began, numbers = time.monotonic(), unasked.truth.numbers
        trial = replace(unasked, answer=self._ask(unasked.case, numbers or Numbers(), None, pace))
        wants_results = self.asks_for_runs and numbers and numbers.shapes
        if wants_results and trial.answer.kind == "tensors" and trial.verdict != "wrong":
            trial = self._execute(trial, pace)
        answer = trial.answer.but(varying=like.answer.varying if like else ())
        return self._with_warning_as_crash(replace(trial, answer=answer, seconds=time.monotonic() - began))

    def _ask(self, case: Case, numbers: Numbers, feeds: Feeds | None, pace: Pace) -> Answer:
        """Send the target one request: for shapes, or for an execution if `feeds` are given.

        A stored case may need more than this target's handshake offers, and then counts as declined.
        """
        handshake = self.target.handshake
        earlier = [] if feeds is None else numbers.earlier_calls
        if case.saved_model and not handshake.saved_models:
            return UNASKED.but(message="it takes no SavedModels", is_quoted=False)
        if earlier and not handshake.state:
            return UNASKED.but(message="it does not call one model several times", is_quoted=False)
        is_large = any(prod(shape) > MOST_ELEMENTS for shape in numbers.shapes.values())
        answer = self.target.ask(
            case, feeds, context=Context(earlier, numbers.calibration, is_large), pace=pace
        )
        return answer.but(results=_without_huge_data(answer.results, numbers)) if answer.results else answer

    def _with_warning_as_crash(self, trial: Trial) -> Trial:
        """Return the trial as a crash if the target warned of an internal failure and nothing else failed.

        A user's model is exempt, as it is judged by its results.
        """
        warning = trial.answer.warning
        if not warning or trial.verdict in ALWAYS_FAILING or self.model_outputs is not None:
            return trial
        crash = Answer("crash", message=warning, chatter=trial.answer.chatter, by=trial.answer.by)
        return replace(trial, answer=crash.but(varying=trial.answer.varying))

    def _execute(self, loaded: Trial, pace: Pace) -> Trial:
        """Have the target execute the graph on each set of feeds, and return the trial that decides.

        `loaded` is the trial with the target's shapes. The first execution that fails or is declined decides.
        The one on the feeds of `numbers.second` may be declined without deciding anything, unless the case is
        a whole model.

        If nothing fails, the first execution decides. The exception is for 8-bit results with only a wide
        tolerance: if one was close to TensorFlow's there, and one of a later call is not, that call decides.
        """
        case, numbers = loaded.case, loaded.truth.numbers
        assert numbers

        def execute_once(numbers: Numbers, earlier: Feeds) -> Trial:
            draws = {name: earlier[name] for name in numbers.spreads if name in earlier}
            answer = self._ask(case, numbers, numbers.feeds, pace).but(earlier_draws=draws)
            return Trial(case, loaded.truth.with_numbers(numbers), loaded.answer.then(answer))

        if numbers.earlier_feeds is not None:
            return execute_once(numbers, self._ask(case, numbers, numbers.earlier_feeds, pace).results)
        first = execute_once(numbers, {})
        if not first.answer.ran or first.verdict in ALWAYS_FAILING:
            return first
        for call in numbers.later:
            trial = execute_once(call, {})
            if not trial.answer.ran or trial.verdict in ALWAYS_FAILING:
                return trial
            if trial.compared - trial.closely_compared - trial.near and first.near:
                first = trial
        if not (numbers.second and numbers.second.shapes):
            return first
        second = execute_once(numbers.second, first.answer.results)
        is_declined = self.judges_whole_models and not second.answer.ran
        return second if is_declined or second.verdict in ALWAYS_FAILING else first

    def _follow_up_question(self, trial: Trial, question: Question) -> Question | None:
        """Return a further question that TensorFlow must answer before the verdict stands, or None.

        It is a changed copy of the first `question`. A failed execution is confirmed with tolerances that
        TensorFlow works out more thoroughly. Shapes that claim more than static inference are tested by
        executions with other feeds.
        """
        numbers = trial.truth.numbers
        needs_confirming = (
            trial.answer.ran and trial.verdict in ALWAYS_FAILING and numbers and not numbers.is_thorough
        )
        if needs_confirming:
            return question._replace(
                claims=trial.answer.tensors, numbers="thorough", twice=trial.is_second_run
            )
        static = trial.truth.static
        if any(trial.answer.tensors[name].knows_more_than(static[name]) for name in trial.tensor_verdicts):
            return question._replace(claims=trial.answer.tensors, numbers=None)
        return None

    def _with_follow_up(self, trial: Trial, follow_up: Truth) -> Trial:
        """Return the trial with the truth from a follow-up question, if that finds the graph valid."""
        numbers, answer = trial.truth.numbers, trial.answer
        if follow_up.status != "valid":
            return trial
        if follow_up.numbers and numbers:
            thorough = follow_up.numbers.counterpart(numbers)
            if not thorough.shapes:  # Rounding decides even whether the graph can be executed.
                numbers, answer = thorough, Answer("tensors", answer.tensors, warning=answer.warning)
            elif thorough.feeds == numbers.feeds:
                numbers = thorough
        truth = self._adapted_to_target(follow_up.with_numbers(numbers))
        return self._with_warning_as_crash(replace(trial, truth=truth, answer=answer))

    def _question(self, case: Case, like: Trial | None = None) -> Question:
        """Return the question to ask TensorFlow about a case.

        It asks for several calls in a row if the target keeps state, and either the case is a whole model or
        the earlier trial `like` is about a call after the first.
        """
        is_whole = self.judges_whole_models or case.saved_model is not None
        is_called_again = is_whole or (like is not None and like.call > 1)
        # A whole model is executed several times, and a follow-up would come too late for all but the first.
        effort: Effort = "thorough" if is_whole else "quick"
        # A generated loop is short, and the user's limit is meant for the target.
        generated_loop_seconds = MUTATED_LOOP_SECONDS if case.is_tentative else DEFAULT_TIMEOUT
        return Question(
            case,
            claims={},
            loop_seconds=self.timeout if case.built_for is None else generated_loop_seconds,
            numbers=effort if self.asks_for_runs or self.is_int8 else None,
            in_half=self.is_half,
            in_int8=self.is_int8,
            twice=True if is_whole and case.has_unknown_dims else None,
            calls=CALLS if is_called_again and self.target.handshake.state else 1,
            sets_of_feeds=SETS_OF_FEEDS if self.judges_whole_models else 1,
            model_outputs=self.model_outputs,
            only_valid=case.is_tentative,
        )

    def _adapted_to_target(self, truth: Truth) -> Truth:
        """Return the truth with tolerances for the target's precision.

        Executions with empty feeds are dropped if the run leaves out `zero-size`.
        """
        if truth.numbers and self.is_half:
            truth = truth.with_numbers(truth.numbers.in_half_precision())
        elif truth.numbers and self.is_int8:
            truth = truth.with_numbers(truth.numbers.in_int8())
        return truth.without_empty_feeds() if "zero-size" in self.without else truth


def _without_huge_data(results: Feeds, numbers: Numbers) -> Feeds:
    """Return the target's results, with the elements dropped from any that is huge and has a wrong shape."""
    return {
        name: Array(result.dtype, result.shape, b"")
        if prod(result.shape) > MOST_ELEMENTS and result.shape != numbers.shapes.get(name)
        else result
        for name, result in results.items()
    }
