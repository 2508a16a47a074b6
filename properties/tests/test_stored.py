"""What a release has stored opens, whole, in every later one."""

import base64
import json
from importlib.resources import files

import msgspec
import pytest

from shapesmith.properties.findings import storage
from shapesmith.properties.findings.baseline import Baseline
from shapesmith.properties.findings.finding import Finding
from shapesmith.properties.reports.report import Report
from shapesmith.properties.running.coverage import Coverage
from shapesmith.properties.running.steered import State

FORMAT_1 = files("shapesmith.fixtures") / "stored" / "format_1"
FORMAT_2 = FORMAT_1.parent / "format_2"


def contains(read, stored):
    if isinstance(stored, dict):
        return all(key in read and contains(read[key], value) for key, value in stored.items())
    if isinstance(stored, list):
        return len(read) == len(stored) and all(map(contains, read, stored))
    return read == stored


def as_read(read, path):
    return json.loads(msgspec.json.encode(read(path))), json.loads(path.read_text())


@pytest.mark.parametrize("path", [FORMAT_1 / "finding.json", FORMAT_2 / "finding.json"])
def test_nothing_of_a_finding_is_lost(path):
    assert contains(*as_read(Finding.read, path))


def test_nothing_of_a_report_is_lost():
    assert contains(*as_read(lambda path: storage.read(path, Report, "report"), FORMAT_1 / "report.json"))


def test_nothing_of_a_campaign_is_lost():
    read, stored = as_read(State.read, FORMAT_1 / "fuzz.json")
    assert read["seeds"] == stored.pop("tickets")
    assert contains(read, stored)
    assert "Conv2D+nchw" in Coverage(State.read(FORMAT_1 / "fuzz.json").seen)


@pytest.mark.parametrize("folder", [FORMAT_1, FORMAT_1.parent / "format_1_planted", FORMAT_2])
def test_nothing_of_a_baseline_is_lost(folder):
    read, stored = as_read(Baseline.read, folder / "baseline.json")
    assert bytes.fromhex("".join(read["unnamed_passes"])) == base64.b64decode(stored.pop("passed", ""))
    for op, forms in stored.pop("support", {}).items():
        assert forms == {
            form: [count, read["declined"][op].get(form, 0)] for form, count in read["answered"][op].items()
        }
    for entry in stored["failures"]:  # These only spared the release that wrote them some work.
        entry.pop("digests", None)
        entry.pop("passed_before", None)
    assert contains(read, stored | {"format": 3})


def test_stored_files_still_mean_the_same():
    assert [Finding.read(folder).trial().verdict for folder in (FORMAT_1, FORMAT_2)] == [
        "wrong",
        "wrong-values",
    ]
    failures = Baseline.read(FORMAT_1 / "baseline.json").failures
    assert len({entry.cause() for entry in failures}) == len(failures) > 1
    for entry in Baseline.read(FORMAT_2 / "baseline.json").failures:
        assert entry.trial().verdict == entry.verdict
