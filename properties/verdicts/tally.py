"""The counts of verdicts, features and evidence that a run has collected."""

import json
from collections.abc import Iterator, Mapping

import msgspec

from shapesmith.properties.graph.ops import SOURCES
from shapesmith.properties.oracle import releases
from shapesmith.properties.verdicts.declines import count_decline, declined_op, refusal
from shapesmith.properties.verdicts.trial import ALWAYS_FAILING, STRICTLY_FAILING, Trial

Counts = dict[str, int]
COMPARED = {"agree", "sharper", "unconfirmed", *ALWAYS_FAILING, *STRICTLY_FAILING}

# These verdicts may mean that a feature is not supported. A silent wrong result is a bug in any case.
NOT_CONVERTED = ("unsupported", "rejects-valid", "crash", "timeout")
ANY, FEWEST_FAILED_OR_DECLINED, LARGE_SHARE = "any", 10, 0.08

# These features belong to no single node, so they count for the op that the graph was built for, and for the
# blamed op.
WHOLE_GRAPH = {
    *("dead-node", "shuffled-nodes", "shared-const", "huge", "invalid"),
    *("tensor-content", "function-shorthand", "function-attr", "direct-call", "metadata"),
}


class OpTally(msgspec.Struct):
    """The counts of cases for one op. A failure in a graph of many ops counts only for the blamed ops.

    `features` counts the compared cases by feature. `evidence` counts the cases that give evidence for the
    op's shapes, and `values` those that give evidence for its numbers.
    """

    verdicts: Counts = {}
    features: Counts = {}
    evidence: int = 0
    values: int = 0
    runs_declined: int = 0

    @property
    def compared(self) -> int:
        return _compared(self.verdicts)

    @property
    def has_passed_a_case(self) -> bool:
        return bool(COMPARED.difference(ALWAYS_FAILING).intersection(self.verdicts))


class Tally(msgspec.Struct):
    """The counts of cases for a whole run.

    `stray_deaths` counts the requests on which the target stalled or was killed, and which a new process
    then answered. `declined` counts by op and by reason. `values_left_out` counts, by reason, the cases whose
    numbers were not compared.
    """

    verdicts: Counts = {}
    ops: dict[str, OpTally] = {}
    stray_deaths: int = 0
    declined: dict[str, Counts] = {}
    values_compared: int = 0
    values_left_out: Counts = {}
    # By feature: `featured` counts the valid cases, and `foiled` those of them that were not converted.
    # The key `ANY` counts cases whatever their features.
    featured: Counts = {}
    foiled: Counts = {}
    # By op: the cases that were not judged in full, because TensorFlow's releases differ on that op.
    doubted: Counts = {}

    @property
    def cases(self) -> int:
        return sum(self.verdicts.values())

    @property
    def compared(self) -> int:
        return _compared(self.verdicts)

    def evidence(self) -> set[str]:
        """Return the ops that have evidence for their shapes."""
        return {op for op, tally in self.ops.items() if tally.evidence}

    def compared_ops(self) -> set[str]:
        """Return the ops that have evidence, or a case that was compared."""
        return {op for op, tally in self.ops.items() if tally.compared or tally.evidence}

    def never_run(self) -> set[str]:
        """Return the ops that the target declined to execute, and whose numbers were never compared."""
        return {op for op, tally in self.ops.items() if tally.runs_declined and not tally.values}

    def caveats(self, is_first_run: bool) -> Iterator[str]:
        """Yield notes for the report on what limited the run: TensorFlow's release, or a target that stalled.

        If `is_first_run`, a note also names the features that the importer probably does not support.
        """
        if is_first_run and (limitations := self._likely_limitations()):
            yield (
                f"Most graphs with {' or '.join(limitations)} fail or are declined. If the importer does not "
                f"support such graphs, add this to its handshake to leave them out: "
                f'"without": {json.dumps(limitations)}'
            )
        if self.doubted:
            ops = ", ".join(f"{op} ({count})" for op, count in sorted(self.doubted.items()))
            yield (
                f"The installed TensorFlow gives other answers than release {releases.RECORDED}, "
                f"so cases of these ops were not judged in full: {ops}."
            )
        if self.stray_deaths:
            yield (
                f"The target stalled or was killed {self.stray_deaths} times. "
                "Each time, a new process answered the same request."
            )

    def _likely_limitations(self) -> list[str]:
        """Return the features that the importer probably does not support.

        With such a feature, most cases fail or are declined, at more than twice the rate of the other cases,
        and those failures and declines make up a large share of the run.
        """
        all_cases, all_failures = self.featured.get(ANY, 0), self.foiled.get(ANY, 0)
        found = []
        for feature, failures in self.foiled.items():
            cases = self.featured[feature]
            other_cases, other_failures = all_cases - cases, all_failures - failures
            is_common = failures >= max(FEWEST_FAILED_OR_DECLINED, LARGE_SHARE * all_cases)
            is_far_worse = other_cases > 0 and failures / cases > 2 * other_failures / other_cases
            if is_common and failures > cases / 2 and is_far_worse:
                found.append(feature)
        return sorted(found)

    def count(self, trial: Trial) -> None:
        """Add a trial to all counts except the verdicts and features of each op."""
        _add(self.verdicts, {trial.verdict: 1})
        if trial.answer.is_second_try:
            self.stray_deaths += 1
        numbers = trial.truth.numbers
        if trial.verdict == "disputed" or (numbers and numbers.left_out == "releases differ"):
            _add(self.doubted, dict.fromkeys(trial.truth.doubts.values(), 1))
        if trial.compared:
            self.values_compared += 1
        elif trial.answer.declined is not None:
            _add(self.values_left_out, {"declined by the target": 1})
            if (op := declined_op(trial)) in trial.case.ops:
                self.ops.setdefault(op, OpTally()).runs_declined += 1
        elif numbers and numbers.left_out and trial.answer.kind == "tensors":
            _add(self.values_left_out, {numbers.left_out: 1})
        if trial.truth.status == "valid":
            once_each = dict.fromkeys([ANY, *sorted(trial.features)], 1)
            _add(self.featured, once_each)
            if trial.verdict in NOT_CONVERTED:
                _add(self.foiled, once_each)
        if refusal(trial) and trial.truth.status == "valid":
            count_decline(trial, self.declined)
        for op in set(trial.evidence()).intersection([*SOURCES, *trial.case.ops]):
            self.ops.setdefault(op, OpTally()).evidence += 1
        if trial.compared:
            for op in trial.evidence_of_values().intersection([*SOURCES, *trial.case.ops]):
                self.ops.setdefault(op, OpTally()).values += 1

    def count_for_its_ops(self, trial: Trial, blamed: tuple[str, ...] | None = None) -> None:
        """Add a trial's verdict and features to each of its ops, or for a failure to the `blamed` ops.

        For a failure this is called later than `count`, once reduction has shown which ops to blame.
        """
        is_fault = trial.verdict in (*ALWAYS_FAILING, *STRICTLY_FAILING)
        for op in set((blamed if is_fault else trial.case.ops) or [trial.op]):
            tally = self.ops.setdefault(op, OpTally())
            _add(tally.verdicts, {trial.verdict: 1})
            if trial.verdict in COMPARED:
                _add(tally.features, dict.fromkeys(sorted(own_features(trial, op)), 1))


def own_features(trial: Trial, op: str) -> frozenset[str]:
    """Return the features of a trial that count for `op`, without those that only its other ops have."""
    if len(set(trial.case.ops)) <= 1:
        return trial.features
    found = trial.description.features_by_op.get(op, set())
    gets_whole_graph = trial.features & WHOLE_GRAPH and op in (trial.case.built_for, trial.op)
    return trial.features & (found | WHOLE_GRAPH if gets_whole_graph else found)


def _compared(verdicts: Counts) -> int:
    return sum(count for verdict, count in verdicts.items() if verdict in COMPARED)


def _add(counts: Counts, more: Mapping[str, int]) -> None:
    for name, count in more.items():
        counts[name] = counts.get(name, 0) + count
