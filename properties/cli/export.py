"""`shapesmith export`: writes the recorded cases to files, for a test suite that has no Python."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from shapesmith.properties.graph.files import write_bytes
from shapesmith.properties.graph.text import names

if TYPE_CHECKING:
    from shapesmith.properties.oracle.truth import Truth
    from shapesmith.properties.verdicts.trial import Trial


def export(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="Where the files go.")],
    ops: Annotated[
        list[str] | None, typer.Option(metavar="A,B", help="Only the cases that have one of these ops.")
    ] = None,
) -> None:
    """Write each recorded case as NAME.pb, with TensorFlow's answers in NAME.json."""
    import hashlib

    from shapesmith.properties.findings import storage
    from shapesmith.properties.running import recorded

    trials, version = _selected(names(ops)), recorded.tensorflow_version()
    for trial in trials:
        case, truth = trial.case, trial.truth
        digest = hashlib.sha256(case.serialized + repr((case.outputs, case.feeds)).encode()).hexdigest()[:10]
        stem = folder / f"{trial.op.lower()}-{truth.status}-{digest}"
        answers = {
            "format": storage.FORMAT,
            "tensorflow": version,
            "valid": truth.status == "valid",
            "ops": sorted(set(case.ops)),
            "features": sorted(trial.features),
            "inputs": case.inputs,
            "outputs": case.outputs,
            "tensors": truth.static,
            "runs": [
                {name: run.shapes[name] for name in truth.static if name in run.shapes} for run in truth.runs
            ],
            "values": _values(truth),
            "error": truth.static_error or None,
        }
        write_bytes(stem.with_suffix(".pb"), case.serialized)
        storage.write(stem.with_suffix(".json"), answers)
    print(f"Wrote {len(trials)} cases to {folder}.")


def _selected(ops: list[str]) -> "list[Trial]":
    """Return the cases of the bundled corpus that contain any of `ops`, or all cases if `ops` is empty."""
    from shapesmith.properties.running import recorded
    from shapesmith.properties.running.plan import plan
    from shapesmith.properties.targets.protocol import Handshake

    return recorded.unasked(plan(Handshake("export", ""), ops) if ops else None)


def _values(truth: "Truth") -> dict[str, object] | None:
    """Return the feeds, results and tolerances of a case, or None if its values cannot be compared."""
    if not (numbers := truth.numbers) or not numbers.tolerances:
        return None
    fields = ("feeds", "results", "tolerances", "half_tolerances")
    return {field: getattr(numbers, field) for field in fields}
