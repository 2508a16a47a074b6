"""A baseline can be reviewed and merged, and one of an earlier format still guards its importer."""

import json
import shutil
import subprocess
from difflib import unified_diff
from importlib.resources import files
from pathlib import Path

import pytest

from shapesmith.properties.gate.baseline import Baseline
from shapesmith.properties.graph.errors import UsageError
from shapesmith.properties.tests.fake_targets.builds import (
    FIXED_BEFORE_IT_WAS_STORED,
    STORED_FAULTS,
    STORED_HANDSHAKE,
    build,
)

KNOWN = "--baseline known.json"
WRITE = f"{KNOWN} --update-baseline"
FORMAT_3 = files("shapesmith.fixtures") / "stored" / "format_3" / "baseline.json"
# The cases of these faults lie side by side in the baseline, which invites merge conflicts.
FAULTS = {
    "vectors": "wrong('Tanh', rank(1))",
    "matrices": "replies('Tanh', rank(2), error='no matrices')",
    "images": "replies('Tanh', rank(4), rejected='no images')",
}


@pytest.fixture
def updated(shapesmith):
    """A function that updates a baseline's text with a build that has these faults, and returns the text."""

    def update(text, *faults):
        Path("known.json").unlink(missing_ok=True)
        if text:
            Path("known.json").write_text(text)
        target = build("_".join(["with", *faults]), *(FAULTS[name] for name in faults))
        assert shapesmith(f"check {target} --examples 20 --without invalid {WRITE}").status == 0
        return Path("known.json").read_text()

    return update


def with_reasons(text):
    """Return the baseline's text with a reason on each finding that names its verdict."""
    for entry in json.loads(text)["failures"]:
        (line,) = (line for line in text.splitlines() if f'"id": "{entry["id"]}"' in line)
        text = text.replace(line, line.replace('"reason": ""', f'"reason": "why {entry["verdict"]}"'))
    return text


def merged(base, ours, theirs, *flags):
    for name, text in {"base": base, "ours": ours, "theirs": theirs}.items():
        Path(name).write_text(text)
    return subprocess.run(
        ["git", "merge-file", "-p", *flags, "ours", "base", "theirs"], capture_output=True, text=True
    )


@pytest.mark.slow
def test_a_fix_changes_only_the_lines_of_its_cases_and_of_its_finding(updated):
    before = updated("", "vectors", "matrices")
    assert updated(before, "vectors", "matrices") == before
    (finding,) = (entry["id"] for entry in json.loads(before)["failures"] if entry["verdict"] == "crash")
    diff = list(unified_diff(before.splitlines(), updated(before, "vectors").splitlines(), n=0))[2:]
    removed, added = ([line for line in diff if line.startswith(sign)] for sign in "-+")
    assert len(removed) == len(added) > 2
    assert [line for line in removed if finding not in line and line != "-"] == []  # Blank lines may move.
    assert "deadly" not in before


@pytest.mark.slow
def test_an_update_without_strict_keeps_the_lines_of_a_strict_one(shapesmith):
    vague = build("vague", "vague('Relu', rank(1, 2))")
    shapesmith(f"check {vague} --examples 6 --strict {WRITE}")
    written = Path("known.json").read_text()
    assert shapesmith(f"check {vague} {WRITE}").status == 0
    assert Path("known.json").read_text() == written


@pytest.mark.slow
def test_no_line_is_long_whatever_the_target_says(shapesmith):
    talkative = build(
        "talkative", "replies('Tanh', rank(1, 2), rejected=str(list(map(hex, range(9000)))) + ' so' * 900)"
    )
    assert shapesmith(f"check {talkative} --examples 6 {WRITE}").report["known"]
    assert max(map(len, Path("known.json").read_text().splitlines())) <= 2000


@pytest.mark.slow
def test_two_branches_that_each_fix_a_bug_merge_without_a_conflict(updated):
    base = with_reasons(updated("", *FAULTS))
    result = merged(base, updated(base, "vectors", "images"), updated(base, "matrices", "images"))
    assert result.returncode == 0
    assert result.stdout == updated(base, "images")


@pytest.mark.slow
def test_a_merge_that_keeps_both_sides_is_read_whole_or_refused(updated):
    base = updated("", "vectors")
    ours, theirs = (with_reasons(updated(base, "vectors", name)) for name in ("matrices", "images"))
    Path("merged.json").write_text(merged(base, ours, theirs, "--union").stdout)
    try:
        baseline = Baseline.read(Path("merged.json"))
    except UsageError as refusal:
        assert "merge" in str(refusal)  # noqa: PT017 (either end is right)
    else:
        reasons = {entry.reason: baseline.stored[entry.id].trial().verdict for entry in baseline.failures}
        assert reasons == {f"why {verdict}": verdict for verdict in ("wrong", "crash", "rejects-valid")}


def doubled(marker, old, new):
    """Return a function that duplicates the first line with `marker`, with `old` replaced in the copy."""

    def damage(lines):
        line = next(line for line in lines if marker in line and line.endswith(","))
        return [*lines[: lines.index(line)], line.replace(old, new), *lines[lines.index(line) :]]

    return damage


def lacking(marker):
    """Return a function that removes the lines with `marker`."""
    return lambda lines: [line for line in lines if marker not in line]


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (doubled('"shapes": "answered"', "answered", "declined"), "two different values"),
        (doubled("See ticket 1.", "ticket 1", "ticket 9"), "two different lines for the finding"),
        (lacking("See ticket 1."), "not among its `failures`"),
        (lacking('"fcfe724c 0000'), "lacks the lines in `graphs`"),
        (lambda lines: [line.replace('000000": "eN', '000000": "eNAAAA') for line in lines], "are damaged"),
        (lambda lines: [line.replace('"answered"', '"fine"') for line in lines], "'fine' is not an outcome"),
    ],
)
def test_a_damaged_baseline_is_refused(tmp_path, damage, cause):
    Baseline.read(FORMAT_3).write(path := tmp_path / "known.json")
    assert Baseline.read(path) == Baseline.read(FORMAT_3)
    path.write_text("\n".join(damage(path.read_text().splitlines())))
    with pytest.raises(UsageError, match=cause):
        Baseline.read(path)


def test_an_old_baseline_with_two_lists_of_fixed_findings_is_refused(tmp_path):
    (path := tmp_path / "known.json").write_text(
        FORMAT_3.read_text().replace('"outcomes"', '"fixed": [], "outcomes"')
    )
    with pytest.raises(UsageError, match='two different values for "fixed"'):
        Baseline.read(path)


@pytest.mark.slow
def test_one_reason_covers_a_group(shapesmith):
    words = "the allocator has no room for a tensor of this rank"
    faults = (f"replies('{op}', rank(2), error='{words}')" for op in ("Relu", "Tanh"))
    line = f"check {build('one', *faults)} --examples 12 --without invalid"
    shapesmith(f"{line} {WRITE}")
    path = Path("known.json")
    path.write_text(path.read_text().replace('"reason": ""', '"reason": "ticket 5"', 1))
    assert [known["reason"] for known in shapesmith(f"{line} {KNOWN}").report["known"]] == ["ticket 5"] * 2


@pytest.mark.slow
@pytest.mark.parametrize(
    ("faults", "status"),
    [
        (STORED_FAULTS, 0),
        ([fault.replace("old/src", "new/src") for fault in STORED_FAULTS], 0),
        ([FIXED_BEFORE_IT_WAS_STORED, *STORED_FAULTS], 1),
        ([fault.replace("no kernel", "no layout") for fault in STORED_FAULTS], 1),
        ([fault.replace("1.02", "1.9") for fault in STORED_FAULTS], 1),
        (["replies('Tanh', rank(1), unsupported='no')", *STORED_FAULTS], 1),
    ],
    ids=["the same", "moved", "a fix is undone", "another message", "a larger error", "lost support"],
)
def test_a_baseline_of_format_3_guards_what_it_did(shapesmith, faults, status):
    shutil.copy(FORMAT_3, "known.json")
    run = shapesmith(f"check {build('now', *faults, **STORED_HANDSHAKE)} --examples 12 {KNOWN}")
    assert run.status == status
    assert bool(run.report["changes"]) == bool(status)


@pytest.mark.slow
def test_an_update_of_format_3_keeps_the_reasons_and_learns_the_weaker_outcomes(shapesmith):
    shutil.copy(FORMAT_3, "known.json")
    assert (
        shapesmith(f"check {build('now', *STORED_FAULTS, **STORED_HANDSHAKE)} --examples 12 {WRITE}").status
        == 0
    )
    reasons = {entry["reason"] for entry in json.loads(Path("known.json").read_text())["failures"]}
    assert reasons == {f"See ticket {number}." for number in range(1, 5)}
    vaguer = build("vaguer", "vague('Sigmoid', rank(2))", *STORED_FAULTS, **STORED_HANDSHAKE)
    assert shapesmith(f"check {vaguer} {KNOWN}").status == 1
