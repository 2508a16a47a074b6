"""The files of a finding that shows only on a SavedModel, and not on its frozen graph."""

from io import BytesIO
from pathlib import Path

import numpy as np

from shapesmith.properties.findings.finding import Finding
from shapesmith.properties.graph.files import write_bytes
from shapesmith.properties.graph.saved_model import SavedModel
from shapesmith.properties.reports import answers, numbers, sentences
from shapesmith.properties.reports.rendering import render
from shapesmith.properties.targets.protocol import Feeds
from shapesmith.properties.verdicts.trial import Trial

FOLDER, FEEDS = "saved_model", "feeds.npz"


def texts(finding: Finding, model: SavedModel) -> dict[str, str]:
    """Return the content of `issue.md` and `reproduce.py`, by file name."""
    trial = finding.trial()
    script = render("saved_model.py.jinja", model=model, folder=FOLDER, feeds=FEEDS, calls=len(_calls(trial)))
    issue = render(
        "saved_model.md.jinja",
        finding=finding,
        headline=sentences.headline(finding).removesuffix("."),
        options=sentences.options(finding),
        model=model,
        folder=FOLDER,
        feeds=FEEDS,
        mismatch="" if finding.private else numbers.summary(trial),
        messages={} if finding.private else answers.messages(trial),
        script=script,
    )
    return {"issue.md": issue, "reproduce.py": script}


def write_files(trial: Trial, model: SavedModel, folder: Path) -> None:
    """Write the SavedModel and the feeds of each call into `folder`. A user's own model is not copied."""
    model.write(folder / FOLDER)
    arrays = {
        f"{call}/{key}": feeds[tensor].numpy()
        for call, feeds in enumerate(_calls(trial))
        for key, tensor in model.inputs.items()
    }
    np.savez(packed := BytesIO(), allow_pickle=False, **arrays)
    write_bytes(folder / FEEDS, packed.getvalue())


def _calls(trial: Trial) -> list[Feeds]:
    """Return the feeds of each call of the model, in order, up to the call that is judged."""
    found = trial.truth.numbers
    return [*found.earlier_calls, found.feeds] if found and found.shapes else []
