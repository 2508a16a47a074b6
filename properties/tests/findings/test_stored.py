"""Every later release reads the files that an earlier release has stored, and loses nothing of them."""

import base64
import json
import textwrap
from importlib.resources import files

import msgspec
import pytest

from shapesmith.properties.findings import storage
from shapesmith.properties.findings.finding import Finding
from shapesmith.properties.gate.baseline import Baseline
from shapesmith.properties.reports.report import Report
from shapesmith.properties.running.fuzz import State

FORMAT_1 = files("shapesmith.fixtures") / "stored" / "format_1"
FORMAT_2, FORMAT_3 = FORMAT_1.parent / "format_2", FORMAT_1.parent / "format_3"


def contains(read, stored):
    """True if the JSON value `read` has all that `stored` has. Its objects may have further keys."""
    if isinstance(stored, dict):
        return all(key in read and contains(read[key], value) for key, value in stored.items())
    if isinstance(stored, list):
        return len(read) == len(stored) and all(map(contains, read, stored))
    return read == stored


def as_read(read, path):
    """Return a file as JSON twice: after `read` has parsed it, and as it is stored."""
    return json.loads(msgspec.json.encode(read(path))), json.loads(path.read_text())


@pytest.mark.parametrize("path", [folder / "finding.json" for folder in (FORMAT_1, FORMAT_2, FORMAT_3)])
def test_nothing_of_a_finding_is_lost(path):
    assert contains(*as_read(Finding.read, path))


@pytest.mark.parametrize("folder", [FORMAT_1, FORMAT_3])
def test_nothing_of_a_report_is_lost(folder):
    assert contains(*as_read(lambda path: storage.read(path, Report, "report"), folder / "report.json"))


def test_nothing_of_a_campaign_is_lost():
    read, stored = as_read(State.read, FORMAT_1 / "fuzz.json")
    assert read["seeds"] == stored.pop("tickets")
    del stored["coverage"], stored["seen"]  # These fields steered the draws, and are no longer used.
    assert contains(read, stored)
    read, stored = as_read(State.read, FORMAT_3 / "fuzz.json")
    del stored["coverage"], stored["seen"]
    del stored["tally"]["passed_over"]  # No case is passed over any more.
    assert contains(read, stored)


@pytest.mark.parametrize("folder", [FORMAT_1, FORMAT_1.parent / "format_1_planted", FORMAT_2, FORMAT_3])
def test_nothing_of_a_baseline_is_lost(folder, tmp_path):
    Baseline.read(folder / "baseline.json").write(tmp_path / "known.json")
    baseline, old = Baseline.read(tmp_path / "known.json"), json.loads((folder / "baseline.json").read_text())
    entries = [
        entry | {"fixed": name == "fixed"} for name in ("fixed", "failures") for entry in old.pop(name, ())
    ]
    digests = base64.b64decode(old.pop("passed", "")).hex()
    assert {name.split()[1] for name in baseline.outcomes} >= set(textwrap.wrap(digests, 10))
    assert baseline.outcomes.keys() >= old.pop("outcomes", {}).keys()
    for was, entry in zip(entries, baseline.failures, strict=True):
        assert {name: baseline.outcomes[name].finding for name in was.get("cases", ())} == dict.fromkeys(
            was.pop("cases", ()), entry.id
        )
        graphs = baseline.stored[entry.id]
        # These fields only saved an earlier release some work.
        for name in ("digests", "passed_before", "any_way"):
            was.pop(name, None)
        if not graphs.answer:  # The old answer was only a signal, which `observed` names.
            assert was.pop("answer", {}).get("message", "") in graphs.observed
        whole = msgspec.structs.asdict(entry) | msgspec.structs.asdict(graphs)
        assert contains(json.loads(msgspec.json.encode(whole)), was)
    # Each outcome now says whether it is `strict`, and no rule reads the other fields.
    for name in ("format", "strict", "tested", "support", "answered", "declined", "unnamed_passes"):
        old.pop(name, None)
    assert contains(json.loads(msgspec.json.encode(baseline)), old)


def test_stored_files_still_mean_the_same():
    verdicts = [Finding.read(folder).trial().verdict for folder in (FORMAT_1, FORMAT_2, FORMAT_3)]
    assert verdicts == ["wrong", "wrong-values", "crash"]
    for baseline in (Baseline.read(folder / "baseline.json") for folder in (FORMAT_2, FORMAT_3)):
        answered = {name: graphs.trial().verdict for name, graphs in baseline.stored.items() if graphs.answer}
        assert answered
        assert answered == {name: baseline.entries[name].verdict for name in answered}
