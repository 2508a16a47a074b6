"""Tells a broken installation of TensorFlow from a working one that disputes a case now and then."""

from collections import Counter

from shapesmith.properties.oracle.client import broken_setup
from shapesmith.properties.oracle.releases import OF_ONE_RELEASE
from shapesmith.properties.oracle.truth import ABORTED
from shapesmith.properties.verdicts.trial import Trial

# Each limit is a number of failures and a share of the cases. TensorFlow counts as broken once it reaches
# both. A working installation disputes under 1% of the cases.
ABORTS, FAILURES, FAILURES_OF_ONE_OP = (5, 0.02), (20, 0.5), (6, 1.0)


class OracleHealth:
    """Counts how often TensorFlow fails on generated cases without a defect, which are meant to be valid."""

    def __init__(self) -> None:
        self._cases, self._failures = Counter[str](), Counter[str]()

    def check(self, trial: Trial) -> None:
        """Count the trial, and raise UsageError once TensorFlow has failed far more often than it should."""
        if (op := trial.case.built_for) is None or trial.case.defect:
            return
        truth = trial.truth
        if truth.static_error.startswith(OF_ONE_RELEASE):
            return
        groups = {f" of {op}": FAILURES_OF_ONE_OP, "": FAILURES} if op else {"": FAILURES}
        self._cases.update(groups.keys())
        if truth.status != "valid":
            for group, (fewest, share) in groups.items():
                self._count_failure(group, group, fewest, share, truth.run_error or truth.static_error)
        if truth.run_error.startswith(ABORTED):
            self._count_failure(ABORTED, "", *ABORTS, truth.run_error)
        elif truth.numbers and truth.numbers.left_out == "TensorFlow aborted":
            self._count_failure(ABORTED, "", *ABORTS, "an abort while it computed the numbers")

    def _count_failure(self, kind: str, group: str, fewest: int, share: float, cause: str) -> None:
        self._failures[kind] += 1
        failures, cases = self._failures[kind], self._cases[group]
        if failures >= max(fewest, share * cases):
            graphs = f"{failures} of {cases} graphs{group} that should be valid"
            raise broken_setup(f"failed on {graphs}, most recently with: {cause}")
