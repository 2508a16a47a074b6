"""`issue.md`: a finding as text for the importer's bug tracker."""

from shapesmith.properties.findings.finding import Finding
from shapesmith.properties.graph import notation
from shapesmith.properties.reports import answers, markdown, numbers, sentences
from shapesmith.properties.reports.regression import regression_test
from shapesmith.properties.reports.rendering import render
from shapesmith.properties.targets.specs import IMPORTERS

# GitHub limits an issue to 65,536 characters.
LONGEST_GRAPH, LONGEST_TEST, MOST_LINES = 24_000, 10_000, 60


def issue(finding: Finding, reproduction: str, shows_bug: str | None) -> str:
    """Return the Markdown of `issue.md`.

    `reproduction` is the source of `reproduce.py`, and `shows_bug` the source of `show_bug.py`, if there is
    one.
    """
    options = sentences.options(finding)
    if finding.private:
        headline = sentences.headline(finding)
        return render(
            "private.md.jinja", finding=finding, headline=headline.removesuffix("."), options=options
        )
    trial, graph = finding.example_trial(), "\n".join(finding.case.graph)
    reporting_component = markdown.code(sentences.reporting_component(finding.target, trial))
    header = ["Tensor", "TensorFlow, static", "TensorFlow, executed", reporting_component]
    elements = (
        [*map(markdown.code, (each.place, each.expected, each.got)), "wrong" if each.is_wrong else ""]
        for each in numbers.around_the_mismatch(trial)
    )
    return render(
        "issue.md.jinja",
        finding=finding,
        headline=sentences.headline(finding).removesuffix("."),
        options=options,
        needs=sentences.explanation(finding),
        listing=notation.ending(repr(trial.case), MOST_LINES),
        smallest=finding.telling and notation.ending(repr(finding.case.case()), MOST_LINES),
        answers=markdown.table(header, ([*map(markdown.code, row)] for row in answers.rows(trial))),
        feeds=answers.hidden_feeds(trial),
        mismatch=numbers.summary(trial),
        elements=markdown.table(["Element", "TensorFlow", header[-1], ""], elements),
        tensors=numbers.tensors(trial),
        messages=answers.messages(trial),
        outputs=finding.case.outputs,
        graph=graph if len(graph) <= LONGEST_GRAPH else None,
        reproduction=reproduction if len(reproduction) <= LONGEST_GRAPH // 2 else None,
        has_test=bool(test := regression_test(finding)),
        test=test if len(test or "") <= LONGEST_TEST else None,
        has_own_script=bool(shows_bug),
        # If the importer needs TensorFlow, the script only repeats the test, and is not pasted.
        is_script_the_test=bool(test) and "tensorflow" in IMPORTERS.get(finding.target_spec, ()),
        shows_bug=shows_bug if len(shows_bug or "") <= LONGEST_GRAPH else None,
    )
