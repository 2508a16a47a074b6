"""The file that `--baseline` names: how a run reads it, and how `--update-baseline` writes the run to it."""

from collections.abc import Iterator, Set
from pathlib import Path
from typing import Any, NamedTuple

from msgspec.structs import asdict, replace

from shapesmith.properties.findings.finding import versions
from shapesmith.properties.gate.baseline import EMPTY, Baseline, Cases
from shapesmith.properties.gate.gate import Gate, Judged
from shapesmith.properties.gate.outcomes import Grade, label, outcomes_of
from shapesmith.properties.gate.promises import Promises
from shapesmith.properties.gate.unstable_messages import Variation, variations
from shapesmith.properties.gate.updating import Seen, updated
from shapesmith.properties.graph import features
from shapesmith.properties.graph.errors import UsageError
from shapesmith.properties.graph.files import locked
from shapesmith.properties.graph.ops import SOURCES
from shapesmith.properties.running.settings import Settings
from shapesmith.properties.verdicts.trial import Trial


class Sampling(NamedTuple):
    """How a check has drawn its cases. `is_complete` is False if --time has cut the check short."""

    seed: int
    examples: int | None
    is_complete: bool


class BaselineFile:
    """Reads a run's baseline, collects the outcomes of the run's cases, and writes the updated baseline.

    `baseline` is empty, and `exists` is False, if no file is named or if an update is about to create the
    file. `cases` says whether the run's cases are generated or recorded, which must match the file.
    """

    UNCHANGED_NOTE = "The baseline is left as it was."

    def __init__(self, settings: Settings, cases: Cases) -> None:
        if settings.update_baseline and not settings.baseline:
            raise UsageError("--update-baseline needs --baseline FILE.")
        self._settings, self._cases, self._seen = settings, cases, dict[str, Seen]()
        self._failures = dict[str, Trial]()
        self.baseline = self._read(settings.baseline) if settings.baseline else EMPTY
        self.exists = self.baseline is not EMPTY

    def _read(self, path: Path) -> Baseline:
        baseline = EMPTY if self._settings.update_baseline and not path.exists() else Baseline.read(path)
        if baseline.cases not in (None, self._cases):
            how = "with" if baseline.cases == "recorded" else "without"
            raise UsageError(
                f"{path} is a baseline of {baseline.cases} cases, and can only match a run {how} --recorded."
            )
        return baseline

    def option_warnings(self, in_force: dict[str, str]) -> Iterator[str]:
        """Yield a warning for each --option whose value now, in `in_force`, differs from the baseline's."""
        for name, then in self.baseline.options.items():
            if (now := in_force.get(name, then)) != then:
                yield f"The baseline was written with --option {name}={then}, and this run has {name}={now}."

    def note(self, judged: Judged) -> None:
        """Remember the outcome of a case, if this run is to update the baseline."""
        if self._settings.update_baseline:
            name, outcomes = label(judged.trial.case), outcomes_of(judged.trial)
            self._seen[name] = Seen(outcomes, judged.bucket)
            if outcomes.grade == Grade.FAIL:
                self._failures[name] = judged.trial

    def covers_all(self, evidence: Set[str], expected: Set[str]) -> bool:
        """True if the run has judged every op for which the baseline has evidence.

        Only such a run may accept a change that concerns all ops, such as a lower precision. An op counts as
        judged if it has `evidence` in this run, or was `expected` to.
        """
        return set(self.baseline.evidence) <= {*evidence, *expected, *SOURCES}

    def update(
        self, gate: Gate, evidence: Set[str], expected: Set[str], sampling: Sampling | None
    ) -> Baseline:
        """Merge the run into the baseline file, and return the new baseline.

        `evidence` holds the ops that earned evidence in this run. Another op loses its recorded evidence only
        if it is in `expected`, the ops that had to earn some again. If `sampling` is None, the recorded seed
        and --examples stay.
        """
        path, target = self._settings.baseline, gate.triage.judge.target
        assert path
        # The target's version would change with every branch, and make each merge a conflict.
        recorded_versions = versions(target, gate.triage.tensorflow)
        del recorded_versions["target"]
        covers_all = self.covers_all(evidence, expected)
        varying = self._variations(gate)
        with locked(path.parent):
            old = self._read(path)
            new = updated(
                old,
                gate,
                self._seen,
                varying,
                cases=self._cases,
                versions=recorded_versions,
                options=target.handshake.options,
                evidence=sorted(evidence | (set(old.evidence) - expected)),
                **asdict(self._promises(old, Promises.of(target.handshake), expected, covers_all)),
                **(self._defaults(old, sampling, covers_all) if sampling else {}),
            )
            new.write(path)
        return new

    def _variations(self, gate: Gate) -> dict[str, Variation]:
        """Ask the target again about each failure, and return how its outcome varies, by the case's label.

        This covers the failing cases, and the graphs that the findings were reduced to.
        """
        failures, buckets = dict(self._failures), {name: seen.bucket for name, seen in self._seen.items()}
        for bucket in gate.triage.buckets:
            for trial in (bucket.finding.trial(), bucket.finding.example_trial()):
                if not bucket.finding.private and outcomes_of(trial).grade == Grade.FAIL:
                    failures.setdefault(name := label(trial.case), trial)
                    buckets.setdefault(name, bucket)
        flaky = {name for name, bucket in buckets.items() if bucket and bucket.finding.intermittent}
        return variations(gate.triage.jobs, failures, flaky)

    def _promises(self, old: Baseline, now: Promises, judged: Set[str], covers_all: bool) -> Promises:
        """Return what the baseline is to record of the target's handshake: its ops, features and precision.

        The result follows the present handshake, `now`, as far as the run has tested it, and otherwise keeps
        what `old` has. `judged` holds the ops that had to earn evidence again. `covers_all` says that the run
        has judged every op for which the baseline has evidence.
        """
        left_out = features.parse(self._settings.without)
        if not covers_all:
            kept = set(old.ops) - judged - set(self._settings.ops)
            partial = (op for op in now.partial_ops if op not in kept or op in old.partial_ops)
            now = replace(now, ops=sorted(kept.union(now.ops)), partial_ops=sorted(partial))
        if "values" in left_out or (old.runs and not covers_all):
            now = replace(now, runs=old.runs, precision=old.precision, state=old.state)
        if features.SAVED_MODELS in left_out or (old.saved_models and not covers_all):
            now = replace(now, saved_models=old.saved_models)
        if old.without is not None:
            accepted = set(now.without or ()) - left_out if covers_all else set()
            now = replace(now, without=sorted(accepted.union(old.without).intersection(now.without or ())))
        return now

    def _defaults(self, old: Baseline, sampling: Sampling, covers_all: bool) -> dict[str, Any]:
        """Return the seed and --examples to record as the defaults of later runs, or {} to keep the old ones.

        Later runs must judge no less than before, and must have a history for what they judge. So once
        defaults are recorded, only a complete run with another seed or more examples replaces them.

        `covers_all` says that the run has judged every op for which the `old` baseline has evidence.
        """
        seed, examples, is_complete = sampling
        is_whole = covers_all and is_complete and not self._settings.without
        is_first = old.examples is None and old.seed in (None, seed)
        is_more = isinstance(old.examples, int) and (examples or 0) > old.examples
        if is_first or (is_whole and (old.seed != seed or is_more)):
            return {"seed": seed, "examples": examples or "default"}
        return {}
