"""Changes that must turn the gate red, and changes that must not, with a baseline and with --against."""

import json
import re
import shlex
import sys
import time
import venv
from pathlib import Path
from types import SimpleNamespace

import pytest

from shapesmith.properties.tests.fake_targets.builds import build

pytestmark = pytest.mark.slow

KNOWN = "--baseline known.json"
WRITE = f"{KNOWN} --update-baseline"
PADS = {"ops": ["Pad", "Relu"]}
NUMBERS = {"ops": ["Relu", "Sigmoid"], "runs": True, "without": ["invalid", "non-float32"]}


@pytest.fixture
def compare(shapesmith):
    """A function that checks a new build twice: with a baseline of the old build, and --against it."""

    def runs(old, new, flags="--examples 12"):
        assert shapesmith(f"check {old} {flags} {WRITE}").status == 0
        return [shapesmith(f"check {new} {flags} {how}") for how in (KNOWN, f"--against {old}")]

    return runs


def statuses(runs):
    return [run.status for run in runs]


def test_a_shape_that_is_no_longer_stated_is_worse_and_no_fix(compare):
    crash = "replies('Pad', lambda asked: rank(4)(asked) and last_dim(1, 2)(asked), error='no channels')"
    runs = compare(
        build("old", crash, **PADS),
        build("new", "vague('Pad', rank(4))", **PADS),
        "--examples 40 --without invalid",
    )
    assert statuses(runs) == [1, 1]
    for run in runs:
        assert 'went from "passed" to "vaguer: Pad"' in run.text
        assert 'went from "crash: no channels" to "vaguer: Pad"' in run.text
        assert "Fixed" not in run.text


def test_a_removed_check_for_invalid_graphs_is_worse(compare):
    runs = compare(build("old", **PADS), build("new", "accepts_invalid", **PADS))
    assert statuses(runs) == [1, 1]
    assert all('from "rejected" to "accepts-invalid' in run.text for run in runs)


@pytest.mark.parametrize(("factor", "status"), [("float('nan')", 1), ("1.5", 1), ("1.05", 0)])
def test_a_known_error_must_not_grow_tenfold_or_become_nan(compare, factor, status):
    old, new = (
        build(name, f"scaled('Sigmoid', {by})", **NUMBERS) for name, by in (("old", 1.02), ("new", factor))
    )
    assert statuses(compare(old, new)) == [status, status]


@pytest.mark.parametrize(
    ("known", "at_times", "status"),
    [
        ("scaled('Sigmoid', 1.02)", "scaled('Sigmoid', float('nan'))", 1),
        ("scaled('Sigmoid', 1.02)", "scaled('Sigmoid', 1e6)", 0),
        ("replies('Sigmoid', rank(1, 2), error='id is too low')", "aborts('Sigmoid', '', rank(1, 2))", 1),
        (
            "replies('Sigmoid', rank(1, 2), error='id is too low')",
            "replies('Sigmoid', rank(1, 2), error='id is beyond the last layer')",
            0,
        ),
    ],
    ids=["NaN", "garbage", "an abort", "another assertion"],
)
def test_a_case_that_never_passes_may_vary_but_not_fail_in_a_new_way(shapesmith, known, at_times, status):
    old, new = build("old", known, **NUMBERS), build("new", f"at_times({at_times})", known, **NUMBERS)
    shapesmith(f"check {old} --examples 4 {WRITE}")
    for how in (KNOWN, f"--against {old}"):
        for tries in Path().glob("*.tries"):  # The fault has to show on the first try.
            tries.unlink()
        run = shapesmith(f"check {new} --examples 4 {how}")
        assert run.status == status
        if status == 0:
            assert run.report["flaky"]


def test_an_error_that_varies_from_try_to_try_is_not_held_to_a_size(shapesmith):
    old = build("old", "reads_stray_memory('Sigmoid')", "scaled('Relu', 1.02)", **NUMBERS)
    shapesmith(f"check {old} --examples 4 --without dynamic {WRITE}")
    for op, status in (("Sigmoid", 0), ("Relu", 1)):
        faults = f"where_it_has('{op}', scaled('{op}', float('nan')))", "scaled('Relu', 1.02)"
        run = shapesmith(f"check {build(op, *faults, **NUMBERS)} --ops {op} {KNOWN}")
        has_grown = any(change["direction"] == "changed" for change in run.report["changes"])
        assert run.status == status
        assert has_grown == bool(status)


def test_a_baseline_knows_each_way_in_which_a_case_fails_at_times(shapesmith):
    crash = "replies('Tanh', rank(1, 2), error='no index')"
    refusal = "replies('Tanh', rank(1, 2), rejected='no merge')"
    line = "--examples 4 --without invalid"
    shapesmith(f"check {build('old', f'in_some_processes({crash})', refusal)} {line} {WRITE}")
    assert '"at_times": [' in Path("known.json").read_text()
    other = "replies('Tanh', rank(1, 2), rejected='a wholly different complaint')"
    for name, fault, status in (("crash", crash, 0), ("refusal", refusal, 0), ("other", other, 1)):
        assert shapesmith(f"check {build(name, fault)} {line} {KNOWN}").status == status


def test_a_crash_that_was_replaced_by_a_decline_must_not_come_back(shapesmith):
    crashing = build("crashing", "replies('Pad', is_invalid, error='no')", **PADS)
    declining = build("declining", "replies('Pad', is_invalid, unsupported='no')", **PADS)
    assert [shapesmith(f"check {one} --examples 8 {WRITE}").status for one in (crashing, declining)] == [0, 0]
    assert shapesmith(f"check {crashing} {KNOWN}").status == 1


@pytest.mark.parametrize(
    "narrow", ["--seed 1 --without invalid", "--seed 1 --time 0s", "--ops Relu --examples 9"]
)
def test_a_narrow_update_does_not_change_which_cases_later_runs_draw(shapesmith, narrow):
    line = f"check {build('one', **PADS)}"
    cases = shapesmith(f"{line} --examples 4 {WRITE}").report["ops"]
    assert "still default to seed 0 and examples 4" in shapesmith(f"{line} {narrow} {WRITE}").text
    assert shapesmith(f"{line} {KNOWN}").report["ops"] == cases


def test_only_an_update_of_every_op_accepts_a_handshake_that_promises_less(shapesmith):
    shapesmith(f"check {build('old', **NUMBERS)} --examples 2 {WRITE}")
    line = f"check {build('new', **NUMBERS | {'runs': False})}"
    assert "To accept" not in shapesmith(f"{line} --ops Relu {KNOWN}").text
    assert [shapesmith(f"{line} {flags}").status for flags in (f"--ops Relu {WRITE}", KNOWN)] == [1, 1]
    assert [shapesmith(f"{line} {flags}").status for flags in (WRITE, KNOWN)] == [0, 0]


def test_an_old_build_that_breaks_the_protocol_is_named(shapesmith):
    old = build("old", "replies('Tanh', nonsense=1)")
    run = shapesmith(f"check {build('new')} --examples 2 --against {old}")
    assert run.status == 2
    assert f"With --against {old}" in run.text


def test_no_case_is_skipped_for_resembling_a_known_hang(shapesmith):
    pools, hang = (
        {"ops": ["MaxPool"], "without": ["invalid", "dynamic", "nchw"]},
        "hangs('MaxPool', last_dim(1))",
    )
    line = "--examples 40 --timeout 0.5"
    cases = shapesmith(f"check {build('right', **pools)} {line}").report["cases"]
    written = shapesmith(f"check {build('old', hang, **pools)} {line} {WRITE}").report
    assert written["verdicts"]["timeout"] > 3
    assert written["cases"] == cases
    new = build("new", hang, "wrong('MaxPool', last_dim(3))", **pools)
    worse = shapesmith(f"check {new} {line} {KNOWN}")
    assert {(one["verdict"], one["before"]) for one in worse.report["findings"]} == {("wrong", "passed")}


def test_a_run_that_can_no_longer_pass_stops_waiting_for_new_hangs(shapesmith):
    shapesmith(f"check {build('old')} --examples 30 {WRITE}")
    new = build("new", "hangs('Tanh')")
    worse = shapesmith(f"check {new} --timeout 0.3 {KNOWN}")
    assert worse.status == 1
    assert worse.report["verdicts"]["timeout"] == 5
    assert "it can no longer pass" in worse.text


def test_an_old_build_that_aborts_on_every_graph_is_no_history(shapesmith):
    run = shapesmith(f"check {build('new')} --examples 2 --against {build('old', 'aborts(None)')}")
    assert run.status == 1
    assert "nothing to compare with" in run.text


def test_partial_ops_excuse_no_lost_shapes(compare):
    assert statuses(compare(build("old"), build("new", "vague('Tanh')", partial_ops=["Tanh"]))) == [1, 1]


@pytest.mark.parametrize("python_path", ["", "."])
def test_the_old_build_is_not_taken_from_the_checkout(shapesmith, monkeypatch, python_path):
    venv.create("old", symlinks=True)
    (installed,) = Path("old").glob("lib/*/site-packages")
    for folder, extra_dims in ((installed / "mytool", []), (Path("mytool"), [1])):
        folder.mkdir()
        (folder / "__init__.py").write_text(
            f"def relu(shape): return shape + {extra_dims} * (len(shape) == 2)"
        )
    Path("handshake.py").write_text("HANDSHAKE = {'ops': ['Relu'], 'without': ['invalid', 'dynamic']}")
    Path("adapter.py").write_text(
        "import mytool\n"
        "from handshake import HANDSHAKE\n"
        "def answer(request):\n"
        "    if len(request['inputs']) != 1 or len(request['outputs']) != 1: return {'unsupported': 'no'}\n"
        "    (x,), (y,) = request['inputs'].values(), request['outputs']\n"
        "    return {'tensors': {y: {'shape': mytool.relu(x['shape'])}}}\n"
    )
    monkeypatch.setenv("PYTHONPATH", python_path)
    line = "check py:adapter:answer --examples 30 --against py:adapter:answer --against-python old/bin/python"
    assert shapesmith(line).status == 1
    (installed / "mytool").rename(installed / "gone")
    missing = shapesmith(line)
    assert missing.status == 2
    assert "No module named 'mytool'" in missing.text


def test_a_leak_that_ends_in_an_abort_is_a_finding_that_replays(shapesmith):
    leaky = build("leaky", "leaks_a_descriptor")
    run = shapesmith(f"check {leaky} --examples 300")
    assert [(one["verdict"], "after 1,000 earlier" in one["headline"]) for one in run.report["findings"]] == [
        ("crash", True)
    ]
    assert [shapesmith(f"replay {run.out} {one}").status for one in (leaky, build("right"))] == [1, 0]


def test_a_crash_that_nothing_repeats_is_flaky_and_can_be_known(shapesmith):
    line = f"check {build('unlucky', 'aborts_once')} --examples 6"
    for flags, status in ("", 1), (WRITE, 0), (KNOWN, 0):
        assert shapesmith(f"{line} {flags}").status == status
        Path("aborted").unlink()
    Path("aborted").touch()
    assert shapesmith(f"{line} {WRITE}").report["fixed"] == []


@pytest.mark.parametrize(
    "fault",
    [
        "replies('Tanh', rank(1, 2), rejected='{}/src/tanh.cc:12: the rank is not known')",
        "replies('Tanh', rank(1, 2), error='cannot open /builds/{}/kernels for reading')",
        "replies('Tanh', rank(1, 2), error='no kernel in dir:/ci/{0}/ or `/ci/{0}` or /ci/{0}.')",
        "aborts('Tanh', 'terminate called after throwing an instance of ../{}/src/tanh.cc', rank(1, 2))",
    ],
)
def test_the_folder_of_a_build_is_no_part_of_a_signature(compare, fault):
    assert statuses(compare(*(build(name, fault.format(name)) for name in ("old", "new")))) == [0, 0]


def test_the_source_file_of_a_crash_is_part_of_its_signature(compare):
    crash = "aborts('Tanh', \"tool: src/{}.cc:7: int f(): Assertion `n > 0' failed.\", rank(1, 2))"
    runs = compare(
        build("old", crash.format("tanh")),
        build("new", crash.format("graph")),
        "--examples 8 --without invalid",
    )
    assert statuses(runs) == [1, 1]


@pytest.mark.parametrize("of_the_process", [False, True])
def test_the_name_of_a_temporary_file_is_no_part_of_a_signature(shapesmith, compare, of_the_process):
    target = build("one", f"names_a_temporary_file('Tanh', rank(1, 2), {of_the_process})")
    assert statuses(compare(target, target)) == [0, 0]
    written = Path("known.json").read_text()
    assert len(json.loads(written)["failures"]) == 1
    assert shapesmith(f"check {target} {KNOWN} --seed 3").status == 0
    shapesmith(f"check {target} {WRITE}")
    assert Path("known.json").read_text() == written


def test_to_decline_what_was_silently_wrong_is_progress_and_no_fix(compare):
    runs = compare(
        build("old", "wrong('Tanh', rank(2))"), build("new", "replies('Tanh', rank(2), unsupported='no')")
    )
    assert statuses(runs) == [0, 0]
    for run in runs:
        assert re.search('Better: .* from "wrong: Tanh" to "declined: no"', run.text)
        assert "Fixed" not in run.text


def test_a_fix_is_listed_with_the_outcomes_before_and_after(compare):
    for run in compare(build("old", "wrong('Tanh', rank(2))"), build("new")):
        assert run.status == 0
        assert re.search(r'Fixed: \d+ cases? of Tanh went from "wrong: Tanh" to "passed"', run.text)


def test_a_fix_brings_a_reminder_until_the_baseline_records_it(shapesmith):
    old, new = build("old", "wrong('Tanh', rank(2))"), build("new")
    shapesmith(f"check {old} --examples 3 {WRITE}")
    assert "record the fixes" in shapesmith(f"check {new} {KNOWN}").text
    assert "record the fixes" not in shapesmith(f"check {new} {WRITE}").text
    assert "record the fixes" not in shapesmith(f"check {new} {KNOWN}").text


def test_a_first_run_never_suggests_leaving_out_a_feature_that_gives_wrong_shapes(shapesmith):
    has_an_unknown_dim = "lambda asked: any(None in shape for shape in asked.shapes)"
    refusing = build("refusing", f"replies('Tanh', {has_an_unknown_dim}, rejected='no')", ops=["Tanh"])
    mistaken = build("mistaken", f"wrong('Tanh', {has_an_unknown_dim})", ops=["Tanh"])
    assert '"without": ["unknown-dim"]' in shapesmith(f"check {refusing} --examples 60").text
    outcome = shapesmith(f"check {mistaken} --examples 60")
    assert outcome.status == 1
    assert '"without"' not in outcome.text


def test_examples_default_to_the_baselines_and_a_narrower_update_keeps_them(shapesmith):
    # Only the longer list of a default check has such a graph.
    target = build("one", "wrong('Tanh', rank(6))")
    written = shapesmith(f"check {target} --examples 3 {WRITE}").report
    assert written["known"] == []
    shapesmith(f"check {target} --examples 1 {WRITE}")
    later = shapesmith(f"check {target} {KNOWN}")
    assert later.status == 0
    assert later.report["cases"] == written["cases"]


def test_a_failure_that_every_unused_process_shows_may_still_be_flaky(shapesmith):
    lucky = build("lucky", "wrong('Tanh', rank(1))")
    unlucky = build("unlucky", "is_right_by_luck('Tanh', rank(2, 3))", "wrong('Tanh', rank(1))")
    shapesmith(f"check {lucky} --examples 12 {WRITE}")
    run = shapesmith(f"check {unlucky} {KNOWN}")
    assert run.status == 0
    assert run.report["flaky"] > 0


@pytest.fixture
def slow_replies(monkeypatch):
    """A function that makes each later reply take 5 s by the clock that reduction reads."""
    from shapesmith.properties.targets.target import Target

    waited, ask = [0], Target.ask

    def slowly(*arguments, **keywords):
        waited[0] += 5
        return ask(*arguments, **keywords)

    def slow_down():
        monkeypatch.setattr(Target, "ask", slowly)
        clock = SimpleNamespace(
            monotonic=lambda: time.monotonic() + waited[0], time=lambda: time.time() + waited[0]
        )
        for name, module in list(sys.modules.items()):
            if name.startswith("shapesmith") and name.endswith(
                (".engine", ".stages", ".triage", ".backlog", ".running.check")
            ):
                monkeypatch.setattr(module, "time", clock)

    return slow_down


def test_slow_replies_change_no_finding_and_time_says_what_it_has_cut_short(shapesmith, slow_replies):
    target = "py:shapesmith.properties.tests.fake_targets.planted:answer"
    line = f"check {target} --ops MaxPool --examples 12 --without invalid"
    quick = shapesmith(line).report
    slow_replies()
    assert shapesmith(line).report == quick
    cut = shapesmith(f"{line} --time 60s")
    assert "cut short by --time" in cut.report["findings"][0]["needs"]


def test_the_last_line_says_what_share_was_judged_in_time(shapesmith):
    run = shapesmith(f"check {build('one')} --examples 2000 --time 0s")
    assert run.text.splitlines()[-1].endswith("The time was up when 0% of the run had been judged.")


@pytest.mark.parametrize("how", ["", KNOWN, "--against py:old:answer"])
@pytest.mark.parametrize("fault", ["wrong('Tanh', rank(1, 2, 3))", "vague('Tanh', rank(1, 2, 3))"])
def test_every_piece_of_advice_works(shapesmith, how, fault):
    shapesmith(f"check {build('old')} --examples 6 {WRITE}")
    line = f"check {build('new', fault)} --examples 6 {'' if how else '--strict'}"
    run = shapesmith(f"{line} {how}")
    assert run.status == 1
    for command in re.findall("After a fix: shapesmith (.*)", run.text):
        assert shapesmith(" ".join(shlex.split(command))).status == 1
    verb, flags = re.search(r"To accept .* for now, (add|replace .* with) (.*)\.", run.text).groups()
    accepted = f"{line} {how if verb == 'add' else ''} {flags}"
    assert shapesmith(accepted).status == 0
    assert shapesmith(accepted.removesuffix("--update-baseline")).status == 0


@pytest.mark.parametrize(("is_flaky", "status"), [(True, 0), (False, 1)])
def test_a_change_with_a_known_signature_is_reduced_only_if_the_recheck_confirms_it(
    shapesmith, is_flaky, status
):
    known, new = "wrong('Tanh', rank(1))", "wrong('Tanh', rank(2))"
    shapesmith(f"check {build('old', known)} --examples 12 {WRITE}")
    run = shapesmith(f"check {build('new', f'at_times({new})' if is_flaky else new, known)} {KNOWN}")
    was_reduced = set(run.report["requests"]) != {"cases"}
    assert run.status == status
    assert bool(run.report["flaky"]) == is_flaky
    assert was_reduced == (not is_flaky)
