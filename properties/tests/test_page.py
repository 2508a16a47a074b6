"""`report.html` in a browser: what to fix comes first, and all of it works by keyboard and on a phone."""

import os
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from shapesmith.properties.graph.graphdef import placeholder
from shapesmith.properties.judging.trial import Trial
from shapesmith.properties.reports import output
from shapesmith.properties.targets.protocol import Answer
from shapesmith.properties.tests.test_reports import (
    CHAIN,
    crash,
    finding,
    graph,
    guess,
    miscomputed,
    node,
    report,
    save_hostile_run,
    saved,
)

pytestmark = pytest.mark.slow
PHONE = {"width": 360, "height": 700}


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
    page, mishaps = browser.new_page(viewport=PHONE, offline=True), []
    page.set_default_timeout(20_000)
    page.on("pageerror", lambda error: mishaps.append(error))
    page.on("request", lambda request: request.url.startswith("file:") or mishaps.append(request.url))

    def open_page(new=(), known=(), out=None, anchor="", **fields):
        if out is None:
            output.save_reports(report(new, known, **fields), [*new, *known], tmp_path)
        page.goto("about:blank")
        page.goto(((out or tmp_path) / "report.html").as_uri() + anchor)
        return page

    yield open_page
    page.close()
    assert not mishaps


def three():
    return [finding(guess("Tanh")), finding(guess()), finding(crash(graph(node("y", "Relu", "y"))))]


def anchor(found):
    return "#" + Path(found.path()).name


def fits_when_unfolded(page):
    page.evaluate("document.querySelectorAll('details').forEach(each => each.open = true)")
    return page.evaluate("document.documentElement.scrollWidth") == PHONE["width"]


def test_a_passing_run_says_so_and_what_it_left_out(opened):
    page = opened(undeclared=["Erf"], declined={"Abs": {"no complex numbers": 7}})
    assert "passed" in page.locator("h1").inner_text()
    assert page.locator(".group, .filter, .problem").count() == 0
    assert "Erf" in page.get_by_text("does not declare it").locator("..").inner_text()
    assert page.locator(".declined td").all_inner_texts() == ["7", "no complex numbers", "Abs"]


def test_the_first_screen_has_the_outcome_the_problems_and_the_groups(opened):
    page = opened(three(), problems=["No evidence for Abs."])
    assert "3 new findings in 3 groups" in page.locator("header").inner_text()
    assert "failed" in page.locator("h1").inner_text()
    for first in (page.locator(".problem"), page.get_by_text("gives [2,3] for Tanh").first):
        assert 0 < first.bounding_box()["y"] < PHONE["height"] - 100


def test_known_and_fixed_findings_stand_apart(opened):
    page = opened(known=[finding(guess())], link="https://example.org/7", fixed=["Tanh wrong"])
    assert "passed" in page.locator("h1").inner_text()
    assert "Tanh wrong" in page.locator(".fixed").inner_text()
    page.locator("h2:text('Known findings') + .group > summary").click()
    assert page.get_by_role("link", name="https://example.org/7").is_visible()


def test_the_filter_narrows_by_verdict_and_op(opened):
    page = opened(three())
    page.locator("[name=op]").select_option("Relu")
    assert page.locator(".group:visible").count() == 2
    page.locator("[name=verdict]").select_option("crash")
    assert (page.locator(".group:visible").count(), page.locator("output").inner_text()) == (
        1,
        "1 of 3 findings",
    )
    page.keyboard.press("Escape")
    assert page.locator(".group:visible").count() == 3


def test_the_keyboard_opens_and_closes_the_first_finding(opened):
    page = opened(found := three())
    for key in ("Tab", "Tab", "Tab", "Enter"):
        page.keyboard.press(key)
    assert page.locator(f"{anchor(found[0])} .command").is_visible()
    page.keyboard.press("Escape")
    assert not page.locator(f"{anchor(found[0])} .command").is_visible()


def test_a_link_to_a_finding_outlasts_its_place_in_the_run(opened):
    found = three()
    for run in (found, found[1:]):
        page = opened(run, anchor=anchor(found[1]))
        assert page.locator(".blamed:visible text").first.text_content() == "Relu"
        assert 0 <= page.locator(".finding:target").bounding_box()["y"] < 200


def test_a_cell_of_the_heat_map_leads_to_its_findings(opened):
    page = opened(found := three())
    page.get_by_title("Relu, all").click()
    assert found[1].path() in page.locator(".finding:target .command").inner_text()
    assert page.locator(".group:visible").count() == 2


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
    target = ["py:shapesmith.properties.tests.targets:crashes_on_tanh_in_a_function"]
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
    assert (replayed.returncode, b"still fails" in replayed.stdout) == (1, True)
