"""A finding in `report.html` shows its graph, answers, message and command, and fits on a phone."""

import shlex
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from shapesmith.properties.graph.array import Array
from shapesmith.properties.graph.graphdef import const, placeholder
from shapesmith.properties.reports import output
from shapesmith.properties.targets.protocol import Answer
from shapesmith.properties.tests.reports.pages import anchor, fits_when_unfolded
from shapesmith.properties.tests.support.reported import (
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
from shapesmith.properties.verdicts.trial import Trial

pytestmark = pytest.mark.slow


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
