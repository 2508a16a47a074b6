"""`report.html` sums up a run: its outcome, what has changed, what was tested, and each model's results."""

import re
from pathlib import Path

import pytest

from shapesmith.properties.strategies.recipes import RECIPES
from shapesmith.properties.tests.reports.pages import (
    PHONE,
    fits_when_unfolded,
    is_on_the_first_screen,
    listed,
    three_findings,
)
from shapesmith.properties.tests.support.reported import finding, guess, junit_results
from shapesmith.properties.tests.support.sketch import c, case_of, op, x

pytestmark = pytest.mark.slow
NUMPY = "py:shapesmith.properties.tests.fake_targets.numpy_importer:"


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


def test_the_map_agrees_with_the_header_and_with_the_table_of_declines(opened):
    new, *known = three_findings()
    page = opened([new], known[:1], declined={"Abs": {"no complex numbers": 7}})
    assert page.locator(".map td:nth-of-type(3) a.new").all_inner_texts() == ["✗1"]
    assert page.locator(".map td:has([aria-label='Relu, all: 1 known'])").inner_text().split() == ["20", "△1"]
    assert list(filter(None, page.locator(".map td:first-of-type").all_inner_texts())) == ["7"]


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
