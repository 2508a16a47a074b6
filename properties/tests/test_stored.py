"""What a release has stored opens, whole, in every later one."""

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


def contains(read, stored):
    if isinstance(stored, dict):
        return all(key in read and contains(read[key], value) for key, value in stored.items())
    if isinstance(stored, list):
        return len(read) == len(stored) and all(map(contains, read, stored))
    return read == stored


@pytest.mark.parametrize(
    ("name", "schema"), [("baseline", Baseline), ("finding", Finding), ("report", Report), ("fuzz", State)]
)
def test_nothing_in_a_stored_file_is_lost(name, schema):
    path = FORMAT_1 / f"{name}.json"
    read = json.loads(msgspec.json.encode(storage.read(path, schema, name)))
    assert contains(read, json.loads(path.read_text()))


def test_stored_files_still_mean_the_same():
    assert Finding.read(FORMAT_1).trial().verdict == "wrong"
    failures = Baseline.read(FORMAT_1 / "baseline.json").failures
    assert len({entry.identity() for entry in failures}) == len(failures) > 1
    state = storage.read(FORMAT_1 / "fuzz.json", State, "fuzzing state")
    assert "Conv2D+nchw" in Coverage(state.seen)


@pytest.mark.parametrize(("name", "read"), [("baseline", Baseline.read), ("finding", Finding.read)])
def test_nothing_is_lost_of_a_file_with_numbers(name, read):
    path = FORMAT_1.parent / "format_2" / f"{name}.json"
    assert contains(json.loads(msgspec.json.encode(read(path))), json.loads(path.read_text()))


def test_stored_numbers_still_mean_the_same():
    assert Finding.read(FORMAT_1.parent / "format_2").trial().verdict == "wrong-values"
    for entry in Baseline.read(FORMAT_1.parent / "format_2" / "baseline.json").failures:
        assert entry.case.trial(entry.answer).verdict == entry.verdict
