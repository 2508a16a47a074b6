"""The filter, the links and the heat map's marks in `report.html` work by mouse and by keyboard."""

import re

import pytest

from shapesmith.properties.oracle.truth import Run, Truth
from shapesmith.properties.targets.protocol import Answer
from shapesmith.properties.tests.reports.pages import (
    DESKTOP,
    PHONE,
    anchor,
    is_on_the_first_screen,
    listed,
    three_findings,
)
from shapesmith.properties.tests.support.reported import finding, guess, saved
from shapesmith.properties.tests.support.sketch import case_of, op, x
from shapesmith.properties.verdicts.tally import OpTally
from shapesmith.properties.verdicts.trial import Trial

pytestmark = pytest.mark.slow


def shown(page):
    """Return the anchors of the findings that the filter leaves visible."""
    return page.locator(".finding:not([hidden])").evaluate_all("all => all.map(one => '#' + one.id)")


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


def test_the_map_says_which_way_it_scrolls(opened):
    page = opened(ops={f"Op{number}": OpTally({"agree": 1}) for number in range(60)})
    assert page.locator(".sideways:visible, .down:visible").count() == 2
    page.set_viewport_size(DESKTOP)
    page.locator(".sideways").wait_for(state="hidden")
    assert page.locator(".down").is_visible()
    assert not opened().locator(".down").is_visible()
