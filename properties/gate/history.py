"""The history: the outcomes that a run is compared with.

A baseline stores them, and `--against` gets them from an older build.
"""

from collections.abc import Sequence

from shapesmith.properties.gate.baseline import Baseline
from shapesmith.properties.gate.outcomes import (
    UNKNOWN,
    Outcomes,
    Signature,
    digest_in,
    failure_of,
    outcomes_of,
)
from shapesmith.properties.gate.promises import Promises
from shapesmith.properties.graph import features
from shapesmith.properties.graph.errors import UsageError
from shapesmith.properties.graph.ops import SOURCES
from shapesmith.properties.oracle.client import NoTruth
from shapesmith.properties.verdicts.judge import Judge
from shapesmith.properties.verdicts.retries import without_varying_words
from shapesmith.properties.verdicts.trial import Trial


class History:
    """The earlier outcomes of cases. This base class is empty, for a run without a baseline or --against.

    `when` names the history in a message, as in "passed when the baseline was written". `evidence` holds the
    ops that earned evidence. `hangs` holds the digests of the cases that timed out, and `fatal_crashes` the
    digests of the cases that ended the importer's process.
    """

    exists, when, promises = False, "", Promises()

    def __init__(self) -> None:
        self.evidence, self.hangs, self.fatal_crashes = set[str](), frozenset[str](), frozenset[str]()
        self._signatures, self._absent = set[Signature](), set[Signature]()

    def of_case(self, trial: Trial) -> Outcomes:
        """Return the earlier outcomes of one of the run's cases. With --against, they join the history."""
        return self.of_graph(trial)

    def of_graph(self, trial: Trial) -> Outcomes:
        """Return the earlier outcomes of any graph, such as a reduced one, without adding to the history."""
        return Outcomes()

    def ask_again(self, trials: Sequence[Trial], cold: bool) -> list[Outcomes]:
        """Rerun the cases on the older build in a new process, so that a flaky failure may show.

        Return their outcomes, or an empty list if there is no older build. A `cold` process is not forked.
        """
        return []

    def has(self, signature: Signature) -> bool:
        """True if some case in the history has a signature that matches this one."""
        if signature in self._signatures:
            return True
        if signature not in self._absent and any(map(signature.matches, self._signatures)):
            return True
        self._absent.add(signature)
        return False

    def _add(self, *signatures: Signature) -> None:
        if new := {signature for signature in signatures if signature.detail != UNKNOWN} - self._signatures:
            self._signatures |= new
            self._absent.clear()


class StoredHistory(History):
    """The history that a baseline file holds."""

    exists, when = True, "when the baseline was written"

    def __init__(self, baseline: Baseline) -> None:
        super().__init__()
        self.promises, self.evidence = baseline, set(baseline.evidence)
        self._outcomes = {digest_in(name): line.outcomes() for name, line in baseline.outcomes.items()}
        parts = [(digest, one) for digest, outcomes in self._outcomes.items() for one in outcomes if one]
        self.hangs = frozenset(digest for digest, outcome in parts if outcome.signature.verdict == "timeout")
        self.fatal_crashes = frozenset(
            digest for digest, outcome in parts if outcome.signature.is_fatal_crash
        )
        self._add(*(outcome.signature for _, outcome in parts))
        for line in baseline.outcomes.values():
            if line.at_times:
                self._add(*line.variation().other_failures)
        # A crash that needs earlier requests belongs to no case, so only its finding has the signature.
        for name, graphs in baseline.stored.items():
            entry = baseline.entries[name]
            if entry.intermittent and not entry.fixed and (signature := graphs.signature()):
                self._add(signature)

    def of_graph(self, trial: Trial) -> Outcomes:
        return self._outcomes.get(trial.case.short_digest, Outcomes())


class LiveHistory(History):
    """The history of `--against`. It asks the older build, through `judge`, about each case as it comes."""

    exists = True

    def __init__(self, judge: Judge) -> None:
        super().__init__()
        self._judge, self.when = judge, f"with {judge.target.spec}"
        self.promises = Promises.of(judge.target.handshake)

    def of_case(self, trial: Trial) -> Outcomes:
        old_trial = trial.comparison or comparison(self._judge, trial)
        if old_trial and old_trial.answer.after:
            self._record(old_trial)
            old_trial = self._judge.alone(old_trial)
        if not old_trial:
            return Outcomes()
        if old_trial.symptom.said and not self.has(failure_of(old_trial).signature):
            old_trial = without_varying_words(old_trial, self._judge.repeats(old_trial, 1))
        self.evidence.update(set(old_trial.evidence()).intersection([*SOURCES, *old_trial.case.ops]))
        return self._record(old_trial)

    def of_graph(self, trial: Trial) -> Outcomes:
        old_trial = comparison(self._judge, trial)
        return outcomes_of(old_trial) if old_trial else Outcomes()

    def ask_again(self, trials: Sequence[Trial], cold: bool) -> list[Outcomes]:
        if trials:
            self._judge.target.restart(cold=cold)
        answered = (comparison(self._judge, trial) for trial in trials)
        return [self._record(old_trial) if old_trial else Outcomes() for old_trial in answered]

    def _record(self, old_trial: Trial) -> Outcomes:
        """Add the signatures of the older build's trial to the history, and return its outcomes."""
        outcomes = outcomes_of(old_trial)
        self._add(*(outcome.signature for outcome in outcomes if outcome))
        return outcomes


def comparison(judge: Judge, trial: Trial) -> Trial | None:
    """Return the older build's trial of the same case.

    Return None if the case is disputed, or if the older build's handshake excludes it.
    """
    handshake = judge.target.handshake
    is_declared = handshake.ops is None or set(trial.case.ops) <= set(handshake.ops)
    if trial.case.saved_model and not handshake.saved_models:
        return None
    if not is_declared or features.parse(handshake.without) & trial.features or trial.verdict == "disputed":
        return None
    try:
        return judge.again(trial, pace="full")
    except NoTruth:
        raise
    except UsageError as error:
        raise UsageError(f"With --against {judge.target.spec}: {error}") from None
