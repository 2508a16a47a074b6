"""`issue.md`: a finding as text for the importer's bug tracker."""

from shapesmith.properties.findings.finding import Finding
from shapesmith.properties.judging.trial import Trial
from shapesmith.properties.model import notation
from shapesmith.properties.reports import answers, markdown
from shapesmith.properties.reports.rendering import render

# GitHub takes 65,536 characters in all.
LONGEST_GRAPH, MOST_LINES = 30_000, 60


def issue(finding: Finding, trial: Trial, script: str) -> str:
    header = ["Tensor", "TensorFlow, static", "TensorFlow, executed", markdown.code(finding.target)]
    graph = "\n".join(finding.case.graph)
    return render(
        "issue.md.jinja",
        finding=finding,
        charge=answers.CHARGES[finding.verdict],
        listing=notation.ending(repr(trial.case), MOST_LINES),
        answers=markdown.table(header, ([*map(markdown.code, row)] for row in answers.rows(trial))),
        feeds=answers.hidden_feeds(trial),
        messages=answers.messages(trial),
        outputs=trial.case.outputs,
        graph=graph if len(graph) <= LONGEST_GRAPH else None,
        script=script,
    )
