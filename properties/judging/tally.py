"""What a run has seen, in numbers."""

from collections.abc import Iterator, Mapping

import msgspec

from shapesmith.properties.judging.declines import count_decline
from shapesmith.properties.judging.trial import ALWAYS_FAILING, STRICTLY_FAILING, Trial
from shapesmith.properties.model import graphdef
from shapesmith.properties.model.features import features_at
from shapesmith.properties.model.ops import SOURCES

Counts = dict[str, int]
COMPARED = {"agree", "sharper", "unconfirmed", *ALWAYS_FAILING, *STRICTLY_FAILING}

# No node shows these, so they go to the op that the graph was built for, or that it ends in.
WHOLE_GRAPH = {
    *("dead-node", "shuffled-nodes", "shared-const", "huge", "invalid"),
    *("tensor-content", "function-shorthand", "function-attr", "direct-call", "metadata"),
}


class OpTally(msgspec.Struct):
    """`features` counts the compared cases. A fault in a graph of many ops counts only for the one blamed."""

    verdicts: Counts = {}
    features: Counts = {}
    evidence: int = 0

    @property
    def compared(self) -> int:
        return _compared(self.verdicts)


class Tally(msgspec.Struct):
    verdicts: Counts = {}
    ops: dict[str, OpTally] = {}
    passed_over: int = 0
    stray_deaths: int = 0
    declined: dict[str, Counts] = {}
    values_compared: int = 0
    values_left_out: Counts = {}

    @property
    def cases(self) -> int:
        return sum(self.verdicts.values())

    @property
    def compared(self) -> int:
        return _compared(self.verdicts)

    def evidence(self) -> set[str]:
        return {op for op, tally in self.ops.items() if tally.evidence}

    def caveats(self) -> Iterator[str]:
        if self.passed_over:
            yield f"{self.passed_over} cases were passed over, as they look like a known hang."
        if self.stray_deaths:
            yield f"The target died {self.stray_deaths} times on graphs that it then answered."

    def count(self, trial: Trial, blamed: tuple[str, ...] | None = None) -> None:
        _add(self.verdicts, {trial.verdict: 1})
        if trial.has_values_compared:
            self.values_compared += 1
        elif trial.answer.declined is not None:
            _add(self.values_left_out, {"declined by the target": 1})
        elif (numbers := trial.truth.numbers) and numbers.left_out and trial.answer.kind == "tensors":
            _add(self.values_left_out, {numbers.left_out: 1})
        is_fault = trial.verdict in (*ALWAYS_FAILING, *STRICTLY_FAILING)
        for op in set((blamed if is_fault else trial.case.ops) or [trial.op]):
            tally = self.ops.setdefault(op, OpTally())
            _add(tally.verdicts, {trial.verdict: 1})
            if trial.verdict in COMPARED:
                _add(tally.features, dict.fromkeys(own_features(trial, op), 1))
        if trial.verdict == "unsupported" and trial.truth.status == "valid":
            count_decline(trial, self.declined)
        for op in set(trial.evidence()).intersection([*SOURCES, *trial.case.ops]):
            self.ops.setdefault(op, OpTally()).evidence += 1


def own_features(trial: Trial, op: str) -> frozenset[str]:
    """In a graph of several ops, an op is not credited with the features of the others."""
    if len(set(trial.case.ops)) <= 1:
        return trial.features
    case, executed = trial.case, trial.truth.executed()
    nodes = (node for node in graphdef.all_nodes(case.graph_def) if node.op == op)
    found = {feature for node in nodes for feature in features_at(case, node, executed, trial.truth.static)}
    is_aim = trial.seed and trial.seed.spec.size <= 1 and op in trial.seed.spec.chain
    return trial.features & (found | WHOLE_GRAPH if is_aim or op == trial.op else found)


def _compared(verdicts: Counts) -> int:
    return sum(count for verdict, count in verdicts.items() if verdict in COMPARED)


def _add(counts: Counts, more: Mapping[str, int]) -> None:
    for name, count in more.items():
        counts[name] = counts.get(name, 0) + count
