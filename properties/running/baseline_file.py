"""The file that `--baseline` names: reading it for a run, and writing the run back to it."""

from collections.abc import Iterator, Set
from pathlib import Path
from typing import Any

from msgspec.structs import asdict, replace

from shapesmith.properties.findings.finding import versions
from shapesmith.properties.gate.baseline import EMPTY, Baseline, Cases
from shapesmith.properties.gate.gate import Gate, Judged
from shapesmith.properties.gate.outcomes import label, outcomes_of
from shapesmith.properties.gate.promises import Promises
from shapesmith.properties.gate.updating import Seen, updated
from shapesmith.properties.graph import features
from shapesmith.properties.graph.errors import UsageError
from shapesmith.properties.graph.files import locked
from shapesmith.properties.running.settings import Settings

# The seed of a check, and its --examples.
Sampling = tuple[int, int | None]


class BaselineFile:
    """Its `baseline` is empty if none is named, or if an update is to write the first."""

    KEPT = "The baseline is left as it was."

    def __init__(self, settings: Settings, cases: Cases) -> None:
        if settings.update_baseline and not settings.baseline:
            raise UsageError("--update-baseline needs --baseline FILE.")
        self._settings, self._cases, self._seen = settings, cases, dict[str, Seen]()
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

    def other_options(self, in_force: dict[str, str]) -> Iterator[str]:
        for name, then in self.baseline.options.items():
            if (now := in_force.get(name, then)) != then:
                yield f"The baseline was written with --option {name}={then}, and this run has {name}={now}."

    def note(self, judged: Judged) -> None:
        if self._settings.update_baseline:
            self._seen[label(judged.trial.case)] = Seen(outcomes_of(judged.trial), judged.bucket)

    def update(
        self, gate: Gate, evidence: Set[str], expected: Set[str], sampling: Sampling | None
    ) -> list[str]:
        """Returns notes for the user. An op loses its `evidence` only if the run `expected` some."""
        path, target = self._settings.baseline, gate.triage.judge.target
        assert path
        # The target's version would change with every branch, and make each merge a conflict.
        ours = {
            name: one for name, one in versions(target, gate.triage.tensorflow).items() if name != "target"
        }
        with locked(path.parent):
            old = self._read(path)
            new = updated(
                old,
                gate,
                self._seen,
                cases=self._cases,
                versions=ours,
                options=target.handshake.options,
                evidence=sorted(evidence | (set(old.evidence) - expected)),
                **self._promises(old, Promises.of(target.handshake)),
                **(self._defaults(old, *sampling) if sampling else {}),
            )
            new.write(path)
        notes = [f"Wrote the baseline {path}."]
        if sampling and self._settings.examples not in (None, new.examples):
            notes.insert(0, f'Later runs still default to the baseline\'s "examples": {new.examples}.')
        return notes

    def _promises(self, old: Baseline, now: Promises) -> dict[str, Any]:
        """What the user has left out of the run was not judged, and keeps its promises."""
        selected, left_out = self._settings.ops, features.parse(self._settings.without)
        if selected and old.ops:
            kept = {op for op in old.ops if op not in selected}
            partial = {op for op in now.partial_ops if op not in kept or op in old.partial_ops}
            now = replace(now, ops=sorted(kept.union(now.ops)), partial_ops=sorted(partial))
        if "values" in left_out:
            now = replace(now, runs=old.runs, precision=old.precision)
        if old.without is not None:
            now = replace(
                now, without=[one for one in now.without or () if one in old.without or one not in left_out]
            )
        return asdict(now)

    def _defaults(self, old: Baseline, seed: int, examples: int | None) -> dict[str, Any]:
        """A narrower update must not make later runs judge less, so it leaves these as they are."""
        if self._settings.ops and old.seed not in (None, seed):
            return {}
        is_more = isinstance(old.examples, int) and (examples or 0) > old.examples
        if old.examples is None or old.seed != seed or is_more:
            return {"seed": seed, "examples": examples or "default"}
        return {}
