"""`report.html` in a browser: what to fix comes first, and all of it works by keyboard and on a phone."""

import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from msgspec.structs import replace

from shapesmith.properties.graph.array import Array
from shapesmith.properties.graph.graphdef import const, placeholder
from shapesmith.properties.oracle.truth import Run, Truth
from shapesmith.properties.reports import output
from shapesmith.properties.strategies.recipes import RECIPES
from shapesmith.properties.targets.protocol import Answer
from shapesmith.properties.tests.reports.test_reports import (
    CHAIN,
    crash,
    finding,
    graph,
    guess,
    junit_results,
    miscomputed,
    node,
    report,
    save_hostile_run,
    saved,
)
from shapesmith.properties.tests.support.sketch import c, case_of, op, x
from shapesmith.properties.verdicts.tally import OpTally
from shapesmith.properties.verdicts.trial import Trial

pytestmark = pytest.mark.slow
PHONE, DESKTOP = {"width": 360, "height": 700}, {"width": 1920, "height": 1080}
NUMPY = "py:shapesmith.properties.tests.fake_targets.numpy_importer:"


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium")):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("There is no chromium on the PATH.")
    from playwright.sync_api import sync_playwright

    quiet = [
        "--disable-background-networking",
        "--disable-component-update",
        "--disable-quic",
        "--disable-sync",
    ]
    with sync_playwright() as playwright:
        # Chromium's sandbox does not start as root.
        yield playwright.chromium.launch(
            executable_path=chromium, args=quiet, chromium_sandbox=os.geteuid() != 0
        )


@pytest.fixture
def opened(browser, tmp_path):
    """Opens the page of these findings, or the one in `out`. It may raise no error and fetch nothing."""
    page, errors = browser.new_page(viewport=PHONE, offline=True), []
    page.set_default_timeout(20_000)
    page.on("pageerror", lambda error: errors.append(error))
    page.on("request", lambda request: request.url.startswith("file:") or errors.append(request.url))

    def open_page(new=(), known=(), out=None, anchor="", **fields):
        if out is None:
            output.save_reports(report(new, known, **fields), [*new, *known], tmp_path)
        page.goto("about:blank")
        page.goto(((out or tmp_path) / "report.html").as_uri() + anchor)
        return page

    yield open_page
    page.close()
    assert not errors


def three_findings():
    return [finding(guess("Tanh")), finding(guess()), finding(crash(graph(node("y", "Relu", "y"))))]


def anchor(found):
    return "#" + Path(found.path()).name


def fits_when_unfolded(page):
    page.evaluate("document.querySelectorAll('details').forEach(each => each.open = true)")
    return page.evaluate("document.documentElement.scrollWidth") == PHONE["width"]


def is_on_the_first_screen(element):
    box = element.bounding_box()
    return box["y"] >= 0 and box["y"] + box["height"] <= PHONE["height"]


def shown(page):
    return page.locator(".finding:not([hidden])").evaluate_all("all => all.map(one => '#' + one.id)")


def listed(found, **fields):
    return replace(report([found]).findings[0], **fields)


def write_model(name, term):
    Path(name).write_bytes(case_of(term).serialized)


def test_a_passing_run_says_so_and_what_it_left_out(opened):
    page = opened(undeclared=["Erf"], testable_ops=3, declined={"Abs": {"no complex numbers": 7}})
    assert "passed" in page.locator("h1").inner_text()
    assert page.locator(".group, .filter, .problem").count() == 0
    page.locator("#untested + details summary").click()
    assert "Erf" in page.locator("#untested + details").inner_text()
    assert page.locator(".declined td").all_inner_texts() == ["7", "no complex numbers", "Abs"]


def test_the_first_screen_has_the_outcome_the_problems_and_the_groups(opened):
    page = opened(three_findings(), problems=["No evidence for Abs."])
    assert "3 new findings in 3 groups" in page.locator("header").inner_text()
    assert "failed" in page.locator("h1").inner_text()
    for first in (page.locator(".problem"), page.get_by_text("gives [2,3] for Tanh").first):
        assert 0 < first.bounding_box()["y"] < PHONE["height"] - 100


def test_known_and_fixed_findings_stand_apart(opened):
    page = opened(known=[finding(guess())], link="https://example.org/7", fixed=["Tanh wrong"])
    assert "passed" in page.locator("h1").inner_text()
    assert "1 finding known already" in page.locator(".lead").inner_text()
    assert "Tanh wrong" in page.locator(".fixed").inner_text()
    page.locator("h2:text('Known findings') + .group > summary").click()
    assert page.get_by_role("link", name="https://example.org/7").is_visible()
    assert page.locator(".finding .notice").inner_text().startswith("Known.")


def test_the_filter_narrows_by_verdict_and_op(opened):
    page = opened(three_findings())
    page.locator("[name=op]").select_option("Relu")
    assert page.locator(".group:visible").count() == 2
    page.locator("[name=verdict]").select_option("crash")
    assert page.locator(".group:visible").count() == 1
    assert page.locator("output").inner_text() == "1 of 3 findings"
    page.keyboard.press("Escape")
    assert page.locator(".group:visible").count() == 3


def test_the_keyboard_opens_and_closes_the_first_finding(opened):
    page = opened(found := three_findings())
    for key in ("Tab", "Tab", "Tab", "Enter"):
        page.keyboard.press(key)
    assert page.locator(f"{anchor(found[0])} .command").is_visible()
    page.keyboard.press("Escape")
    assert not page.locator(f"{anchor(found[0])} .command").is_visible()


def test_a_link_to_a_finding_survives_a_change_of_its_rank(opened):
    found = three_findings()
    for run in (found, found[1:]):
        page = opened(run, anchor=anchor(found[1]))
        assert page.locator(".blamed:visible text").first.text_content() == "Relu"
        assert 0 <= page.locator(".finding:target").bounding_box()["y"] < 200


def test_a_cell_of_the_heat_map_leads_to_its_findings(opened):
    page = opened(found := three_findings())
    page.get_by_label("Relu, all").click()
    assert found[1].path() in page.locator(".finding:target .command").inner_text()
    assert page.locator(".group:visible").count() == 2
    page.get_by_role("button", name="Show all").click()
    assert page.locator(".group:visible").count() == 3


def test_a_long_message_has_its_cause_first_and_a_large_graph_its_end(opened):
    trial = crash(graph(placeholder("n0", "float32", [2]), *CHAIN[:40]))
    message = "While converting a node of the graph:\n" * 300 + "x" * 500 + "\nThe channel count is zero."
    found = finding(Trial(trial.case, trial.truth, Answer("crash", message=message)))
    page = opened([found], anchor=anchor(found))
    assert page.locator(".cause code").inner_text() == "The channel count is zero."
    assert page.locator("pre:visible", has_text="While converting").count() == 0
    assert "11 more nodes" in page.locator("figcaption").inner_text()
    assert fits_when_unfolded(page)


def test_wrong_values_show_the_feeds_both_results_and_where_they_differ(opened):
    found = finding(miscomputed())
    page = opened([found], anchor=anchor(found), values_compared=30, values_left_out={"random": 2})
    assert page.locator(".elements .claim td").all_inner_texts() == ["[1,0]", "0.0", "0.3"]
    assert ["0.3" in text for text in page.locator(".numbers:visible").all_inner_texts()] == [
        True,
        False,
        True,
    ]
    assert page.get_by_text("compared in 30 cases. Left out: random (2).").is_visible()
    assert fits_when_unfolded(page)


def test_foreign_text_stays_text(opened, tmp_path):
    save_hostile_run(tmp_path, "javascript:alert(1)")
    page = opened(out=tmp_path)
    assert page.locator("img, [onerror], a:not([href^='#'], [href^='findings/'])").count() == 0
    assert page.locator("script").count() == 1
    for place in ("h1", ".problem", ".map", ".group b", ".finding pre", ".finding .notice", ".finding svg"):
        assert "<img src=x" in page.locator(place).first.text_content()
    assert fits_when_unfolded(page)


def test_a_finding_in_a_branch_shows_the_body_and_its_command_replays_it(opened, tmp_path):
    case = graph(placeholder("x", "float32", [2]), node("y", "StatelessIf", "x", "x"))
    body = case.graph_def.library.function.add(node_def=[node("t", "Tanh", "arg")], ret={"out": "t:y:0"})
    body.signature.name = "then"
    found, out = finding(crash(case)), tmp_path / "a run's folder"
    target = ["py:shapesmith.properties.tests.fake_targets.simple:crashes_on_tanh_in_a_function"]
    folder = saved(found, out)
    output.save_reports(report([found]), [found], out, target=target)
    page = opened(out=out, anchor=anchor(found))
    card = page.locator(".finding:target")
    assert "Tanh" in card.locator("figure", has_text="The function then").first.text_content()
    assert card.locator(".issue").text_content() == (folder / "issue.md").read_text()
    links = card.locator(".files a[href^=findings]").all()
    assert {out / link.get_attribute("href") for link in links} == set(folder.iterdir())
    card.locator(".command + button").click()
    program, *words = shlex.split(page.evaluate("getSelection().toString()"))
    replayed = subprocess.run([Path(sys.executable).with_name(program), *words], capture_output=True, cwd="/")
    assert replayed.returncode == 1
    assert b"still fails" in replayed.stdout


def test_the_map_agrees_with_the_header_and_with_the_table_of_declines(opened):
    new, *known = three_findings()
    page = opened([new], known[:1], declined={"Abs": {"no complex numbers": 7}})
    assert page.locator(".map td:nth-of-type(3) a.new").all_inner_texts() == ["✗1"]
    assert page.locator(".map td:has([aria-label='Relu, all: 1 known'])").inner_text().split() == ["20", "△1"]
    assert list(filter(None, page.locator(".map td:first-of-type").all_inner_texts())) == ["7"]


def test_the_filter_has_every_op_of_a_finding(opened):
    added = op("BiasAdd", op("Relu", x([1, 2, 3, 4])), x([2]), data_format="NCHW")
    page = opened(
        [
            finding(guess("Tanh")),
            finding(Trial(case_of(added), Truth("valid", runs=[Run({})]), Answer("crash"))),
        ]
    )
    for name in ("Relu", "BiasAdd"):
        page.locator("[name=op]").select_option(name)
        assert page.locator("output").inner_text() == "1 of 2 findings"


def test_the_map_shows_whole_names_and_where_the_focus_is(opened):
    ops = {f"NonMaxSuppressionWithOverlapsV{number}": OpTally({"agree": 1}) for number in range(40)}
    page = opened([finding(guess(name)) for name in ops], ops=ops)
    assert page.evaluate(
        "[...document.querySelectorAll('.map tbody th')].every(th => th.scrollWidth <= th.clientWidth)"
    )
    page.locator(".map a").last.focus()
    for _ in range(60):
        page.keyboard.press("Shift+Tab")
        assert page.evaluate(
            """() => {
            const box = document.activeElement.getBoundingClientRect();
            const seen = document.elementFromPoint(box.x + box.width / 2, box.y + box.height / 2);
            return seen === document.activeElement;
            }"""
        )


def test_a_command_follows_a_folder_that_was_moved(opened, tmp_path):
    found = finding(guess())
    output.save_reports(report([found]), [found], tmp_path / "here")
    page = opened(out=(tmp_path / "here").rename(tmp_path / "CI's artifact"))
    assert shlex.split(page.locator(".command").text_content())[2] == str(
        tmp_path / "CI's artifact" / found.path()
    )


def test_every_wrong_element_is_marked(opened):
    trial = miscomputed()
    answer = trial.answer.but(results={"y:0": Array.of(np.full((2, 2), 9, "float32"))})
    assert opened([finding(Trial(trial.case, trial.truth, answer))]).locator(".elements .claim").count() == 4


def test_the_filter_survives_a_visit_to_a_file(opened, tmp_path):
    folder = saved((found := three_findings())[0], tmp_path)
    page = opened(found)
    page.locator("[name=op]").select_option("Tanh")
    page.goto((folder / "finding.json").as_uri())
    page.go_back()
    assert page.url.endswith("?op=Tanh")
    assert page.locator("[name=op]").input_value() == "Tanh"
    assert page.locator(".group:visible").count() == 1


def test_a_link_shows_the_headline_or_that_its_finding_is_gone(opened):
    gone, *others = three_findings()
    assert opened(others, anchor=anchor(gone)).locator(".gone").is_visible()
    page = opened(others, anchor=anchor(others[-1]))
    assert not page.locator(".gone").is_visible()
    assert 0 <= page.locator(".group:has(:target) > summary").bounding_box()["y"] < PHONE["height"]


def test_a_known_finding_keeps_its_explanation_and_each_graph_says_which_it_is(shapesmith, opened):
    line, texts = "check fake:one_slicing_bug --ops StridedSlice --examples 40 --baseline known.json", []
    for flag in ("--update-baseline", ""):
        out = shapesmith(f"{line} {flag}").out
        card, (issue,) = opened(out=out).locator(".finding"), out.glob("findings/*/issue.md")
        texts.append((card.locator("pre").first.text_content(), issue.read_text()))
        assert "It passes" in card.text_content()
        assert "graph.pb holds" in card.locator("figcaption").text_content()
    assert texts[0] == texts[1]


def test_a_recorded_run_does_not_claim_to_have_reduced_anything(shapesmith, opened):
    page = opened(out=shapesmith("check fake:one_slicing_bug --ops StridedSlice --recorded").out)
    assert "recorded" in page.locator("header").inner_text()
    assert "reduced by" not in page.locator(".issue").first.text_content()


# The filter and the map


def test_a_filter_that_hides_the_linked_finding_survives_reload_and_back(opened):
    tanh, relu, _ = found = three_findings()
    page = opened(found, anchor=anchor(relu))
    page.locator("[name=op]").select_option("Tanh")
    page.reload()
    assert shown(page) == [anchor(tanh)]
    page.goto("about:blank")
    page.go_back()
    assert shown(page) == [anchor(tanh)]


def test_going_back_from_a_mark_restores_the_filter(opened):
    tanh, _, crashed = found = three_findings()
    page = opened(found)
    page.locator("[name=verdict]").select_option("crash")
    page.get_by_label("Tanh, all").click()
    assert shown(page) == [anchor(tanh)]
    page.go_back()
    assert shown(page) == [anchor(crashed)]
    assert page.locator("[name=verdict]").input_value() == "crash"


def test_a_mark_shows_as_many_findings_as_it_counts(opened):
    _, guessed, crashed = found = three_findings()
    page = opened(found[:2], [crashed])
    for label, expected in [("Relu, unknown-dim: 1 new", guessed), ("Relu, all: 1 known", crashed)]:
        page.get_by_label(label).click()
        page.locator(f"{anchor(expected)} .command").wait_for()
        assert shown(page) == [anchor(expected)]
        assert is_on_the_first_screen(page.get_by_role("button", name="Show all"))
    page.reload()
    assert page.locator("output").inner_text() == "1 of 3 findings: Relu, all, known"


def test_a_filtered_group_summarises_only_its_visible_findings(opened):
    tanh, relu, _ = three_findings()
    group = [listed(tanh, group="g", cases=1000, before="passed"), listed(relu, group="g", cases=1)]
    page = opened([tanh, relu], findings=group)
    summary = page.locator(".group > summary")
    whole = summary.inner_text()
    assert "Tanh, Relu · 2 findings, 1,001 cases" in whole
    page.locator("[name=op]").select_option("Relu")
    assert not re.search("Tanh|regression", summary.inner_text())
    assert "for Relu" in summary.inner_text()
    assert "Relu · 1 finding, 1 case" in summary.inner_text()
    page.keyboard.press("Escape")
    assert summary.inner_text() == whole


def test_an_op_whose_graphs_were_compared_is_neither_untested_nor_without_evidence(shapesmith, opened):
    Path("mine.py").write_text(
        "from shapesmith.properties.tests.fake_targets.simple import faithful, nodes\n"
        "HANDSHAKE = {'ops': ['Switch', 'Merge', 'Identity', 'Relu', 'NoOp']}\n"
        "def answer(request):\n"
        "    return {'unsupported': 'no'} if nodes(request, 'NoOp') else faithful(request)\n"
    )
    outcome = shapesmith("check py:mine:answer --examples 1 --without invalid")
    page = opened(out=outcome.out)
    rows = dict(text.partition(" ")[::2] for text in page.locator(".map tbody th").all_text_contents())
    assert rows["Switch"] == "judged indirectly"
    assert rows["NoOp"] == "untested"
    assert rows["Relu"] == ""
    assert "no evidence" not in rows.values()
    untested = "Untested, as no case of it was compared: NoOp"
    assert page.locator("#untested ~ p.notice").all_inner_texts() == [untested]
    assert "Switch" not in outcome.text
    assert [junit_results(outcome.out)[name] for name in ("Switch", "NoOp")] == [[], ["skipped"]]
    assert f"{len(RECIPES) - 7} of {len(RECIPES)} ops are untested" in page.inner_text("header")
    assert "Features left out: invalid." in page.inner_text("header")


def test_the_tile_the_map_and_the_table_count_the_same_declines(opened):
    declined = {"Abs": {"no complex numbers": 50, "the run: no device": 2}, "several ops": {"no": 7}}
    page = opened(verdicts={"agree": 40, "unsupported": 64}, declined=declined)
    tiles = page.locator(".verdicts li", has_text="unsupported").all_text_contents()
    assert tiles == ["57 unsupported declines a valid graph", "7 unsupported declines an invalid graph"]
    columns = (page.locator(f".map td:nth-of-type({place})").all_inner_texts() for place in (1, 2))
    assert [sum(int(text or 0) for text in column) for column in columns] == [57, 2]
    assert page.get_by_text("declined 57 valid graphs and 2 runs").is_visible()


def test_a_cell_with_a_finding_does_not_read_as_never_tested(opened):
    page = opened([finding(guess("Tanh"))])
    assert page.locator(".map td:has([aria-label^='Tanh, unknown-dim'])").inner_text() == "✗1"


def test_the_header_says_what_has_narrowed_the_run(opened):
    page = opened(three_findings(), share_judged=0.031, selected=["Relu", "Tanh"])
    limits = page.locator("header .limits")
    assert "3% of the run" in limits.inner_text()
    assert "only Relu, Tanh" in limits.inner_text()
    assert is_on_the_first_screen(limits)
    assert opened(values_compared=40).locator(".limits").count() == 0


def test_the_map_says_which_way_it_scrolls(opened):
    page = opened(ops={f"Op{number}": OpTally({"agree": 1}) for number in range(60)})
    assert page.locator(".sideways:visible, .down:visible").count() == 2
    page.set_viewport_size(DESKTOP)
    page.locator(".sideways").wait_for(state="hidden")
    assert page.locator(".down").is_visible()
    assert not opened().locator(".down").is_visible()


def test_no_number_breaks_across_lines(opened):
    trial = miscomputed()
    answer = trial.answer.but(results={"y:0": Array.of(np.full((2, 2), -2.3812345e20, "float32"))})
    many = const("n", "int64", [6], [-(10**9) - 7] * 6)
    long = crash(graph(many, node("y", "Abs", "n")))
    page = opened([finding(Trial(trial.case, trial.truth, answer)), finding(long)])
    assert fits_when_unfolded(page)
    broken = page.evaluate(
        r"""() => {
        const texts = document.createTreeWalker(document.querySelector("main"), NodeFilter.SHOW_TEXT);
        const broken = [];
        while (texts.nextNode()) {
          if (texts.currentNode.parentElement.closest(".copyable")) continue;
          for (const { 0: number, index } of texts.currentNode.data.matchAll(/\d[\d.]*(e[-+]\d+)?/g)) {
            const range = new Range();
            range.setStart(texts.currentNode, index);
            range.setEnd(texts.currentNode, index + number.length);
            if (new Set([...range.getClientRects()].map(box => box.y)).size > 1) broken.push(number);
          }
        }
        return broken;
        }"""
    )
    assert broken == []


# Runs against a baseline


def test_a_finding_is_a_regression_then_just_recorded_and_at_last_fixed(shapesmith, opened):
    line = "--ops Relu,Tanh --examples 1 --without invalid --baseline known.json"

    def page_of(target, flag=""):
        return opened(out=shapesmith(f"check fake:{target} {line} {flag}").out)

    shapesmith(f"check fake:faithful {line} --update-baseline")
    page = page_of("wrong_on_tanh")
    assert "1 regression among them" in page.locator(".lead").inner_text()
    assert is_on_the_first_screen(page.locator(".badge", has_text="regression"))
    assert "this case passed when the baseline was written" in page.locator(".finding").text_content()

    page = page_of("wrong_on_tanh", "--update-baseline")
    assert page.locator(".lead").inner_text() == "No new finding. 1 finding just recorded in the baseline."
    (notice,) = page.locator(".finding .notice").all_text_contents()
    assert notice.startswith("Just recorded")

    page = page_of("faithful")
    assert "passed" in page.locator("h1").inner_text()
    page.get_by_role("link", name="1 finding fixed").click()
    assert "Tanh" in page.locator(".fixed:target").inner_text()
    assert page.locator(".group").count() == 0


def test_a_flaky_finding_and_flaky_cases_are_called_so(opened):
    found = finding(guess())
    page = opened([found], findings=[listed(found, intermittent=True)], flaky=2)
    assert is_on_the_first_screen(page.locator(".badge", has_text="flaky"))
    assert page.get_by_text("Flaky: 2 cases").is_visible()


# Models


def test_a_layer_with_a_wrong_shape_is_named_on_top_and_shows_both_shapes(shapesmith, opened):
    write_model("model.pb", op("Tanh", op("Relu", x([2, 3]))))
    page = opened(out=shapesmith(f"check {NUMPY}flattens --model model.pb").out)
    assert is_on_the_first_screen(page.get_by_text("first layer of model.pb that diverges is y2 (Relu)"))
    layers = page.locator("#layers ~ .errors .claim td")
    assert layers.all_inner_texts() == ["[6], where TensorFlow gives float32[2,3]"] * 2
    assert page.locator(".bar").count() == 0
    assert fits_when_unfolded(page)


def test_a_model_that_passes_shows_its_errors_and_nothing_red(shapesmith, opened):
    write_model("model.pb", op("Relu", x([2, 3])))
    page = opened(out=shapesmith(f"check {NUMPY}right --model model.pb").out)
    assert "passed" in page.locator("h1").inner_text()
    assert "numbers agree" in page.locator(".whole").inner_text()
    assert page.locator(".errors td").all_inner_texts()[::2] == ["0", "100%"]
    assert page.locator(".claim, .problem, .divergence, .lacking, .limits, .group").count() == 0


def test_each_of_several_models_has_its_verdict_and_a_private_finding_hides_its_weights(shapesmith, opened):
    write_model("good.pb", op("Relu", x([2, 3])))
    write_model("bad.pb", op("Mul", op("Relu", x([2, 3])), c([1, 1234.5, 3], "float32")))
    page = opened(out=shapesmith(f"check {NUMPY}chokes_on_one_weight --model good.pb --model bad.pb").out)
    good, bad = page.locator(".whole").all_inner_texts()
    assert re.match("good.pb.*numbers agree", good)
    assert re.match("bad.pb.*wrong numbers", bad)
    outputs = page.locator("#outputs + .errors")
    assert outputs.locator("tr:not(.claim) [scope=row]").inner_text().startswith("good.pb: ")
    assert outputs.locator(".claim [scope=row]").inner_text().startswith("bad.pb: ")
    assert page.locator(".badge", has_text="private").is_visible()
    assert fits_when_unfolded(page)
    assert "In bad.pb" in page.locator(".finding").inner_text()
    assert page.locator(".finding :is(figure, .answers, .numbers)").count() == 0
    assert "1234" not in page.locator("main").text_content()
