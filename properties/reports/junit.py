"""`junit.xml`: a test case for each op and for each problem, so that it fails exactly when the run does."""

import re
from collections.abc import Mapping
from io import BytesIO

from junitparser import Failure, JUnitXml, Skipped, TestCase, TestSuite

from shapesmith.properties.graph.text import printable
from shapesmith.properties.reports.report import Listing, Report
from shapesmith.properties.verdicts.tally import OpTally

# XML cannot represent these characters. `printable` deals with the control characters.
NOT_XML = re.compile("[\ud800-\udfff\ufffe\uffff]")


def junit(report: Report, seconds: Mapping[str, float]) -> bytes:
    """Return the content of `junit.xml`. `seconds` has the time that the target took for each op."""
    suite = TestSuite(_xml_safe(f"shapesmith {report.target}"))
    for name, value in (report.versions | {"seed": str(report.seed), "strict": str(report.strict)}).items():
        suite.add_property(name, _xml_safe(value))
    ops = {*report.ops, *report.untested, *(listing.op for listing in (*report.findings, *report.known))}
    cases = [_test_case_for(report, op) for op in sorted(ops)]
    for number, problem in enumerate(filter(None, [*report.problems, report.unjudged_sentence()]), 1):
        cases.append(TestCase(f"problem {number}", _xml_safe(f"{report.target}.run")))
        cases[-1].result = [Failure(_xml_safe(problem), "problem")]
    if report.ended_early and report.passed:
        cases.append(TestCase("ended early", _xml_safe(f"{report.target}.run")))
        cases[-1].result = [Skipped(_xml_safe(report.ended_early))]
    for case in cases:
        case.time = round(float(seconds.get(case.name, 0)), 3)
    suite.add_testcases(cases)
    document, file = JUnitXml("shapesmith"), BytesIO()
    document.add_testsuite(suite)
    # `update_statistics` would add `skipped` too, which Jenkins's schema does not allow on `testsuites`.
    document.tests, document.failures, document.errors = suite.tests, suite.failures, suite.errors
    document.time = suite.time
    document.write(file)
    return file.getvalue()


def _test_case_for(report: Report, op: str) -> TestCase:
    """Return the JUnit test case that stands for one op.

    The case fails if the op has a new finding. It is skipped if the op has only known findings, or was not
    fully tested.
    """
    case, tally = TestCase(_xml_safe(op), _xml_safe(f"{report.target}.ops")), report.ops.get(op, OpTally())
    if new := [listing for listing in report.findings if listing.op == op]:
        case.result = [_with_findings(Failure(type_=new[0].verdict), "new", new)]
    elif known := [listing for listing in report.known if listing.op == op]:
        case.result = [_with_findings(Skipped(), "known", known)]
    elif op in report.untested:
        case.result = [Skipped(_xml_safe(f"Untested, as {report.untested[op]}."))]
    elif report.evidence_label(op) == "no evidence":
        case.result = [Skipped("No evidence: the target never gave a correct shape of known rank.")]
    elif (report.values_compared or report.values_left_out) and not tally.values:
        case.result = [Skipped("Its graphs passed, but none of its numbers were compared.")]
    if tally.verdicts:
        case.system_out = ", ".join(f"{count} {verdict}" for verdict, count in sorted(tally.verdicts.items()))
    return case


def _with_findings(result: Failure | Skipped, adjective: str, listings: list[Listing]) -> Failure | Skipped:
    """Fill in a JUnit `result` with all findings of an op, in place, and return it.

    `adjective` is "new" or "known". One result holds them all, since most viewers show only the first.
    """
    result.message = (
        f"{len(listings)} {adjective}: {', '.join(sorted({listing.verdict for listing in listings}))}"
    )
    result.text = _xml_safe("\n\n".join(map(_details, listings)))
    return result


def _details(listing: Listing) -> str:
    origin = f"In {listing.origin.model}, this is {listing.origin.node}." if listing.origin else ""
    lines = [
        listing.headline,
        listing.history,
        listing.needs,
        origin,
        listing.observed,
        listing.reason,
        listing.link,
    ]
    return "\n".join(filter(None, [f"{listing.verdict}: {listing.path}", *lines]))


def _xml_safe(text: str) -> str:
    return NOT_XML.sub("\ufffd", printable(text))
