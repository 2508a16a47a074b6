"""Findings and reports that are made without a run, for the tests of what shapesmith writes."""

from xml.etree import ElementTree

import numpy as np

from shapesmith.properties.findings.finding import Finding
from shapesmith.properties.findings.storage import Record
from shapesmith.properties.graph import graphdef, registry
from shapesmith.properties.graph.array import Array
from shapesmith.properties.graph.case import Case
from shapesmith.properties.graph.graphdef import GraphDef, NodeDef, placeholder
from shapesmith.properties.graph.tensor import Tensor, Value
from shapesmith.properties.oracle.truth import Numbers, Run, Truth
from shapesmith.properties.reports import output
from shapesmith.properties.reports.report import Listing, Report
from shapesmith.properties.targets.protocol import Answer
from shapesmith.properties.verdicts.tally import OpTally
from shapesmith.properties.verdicts.trial import Trial

HOSTILE = "<img src=x onerror=alert(1)></pre></text>\"'\n```\n# a | b ]]> \x00\x1b[31m\uffff {{ 7 * 7 }} `"
ONES = [1, 1, 1, 1]


def node(name, op, *inputs, **attrs):
    made, known = NodeDef(name=name, op=op, input=inputs), registry.signature(op)
    for key, value in ({"T": "float32"} | attrs).items():
        if known and key in known.kinds:
            graphdef.write_attr(made.attr[key], known.kinds[key], value)
    return made


CHAIN = [node(f"n{at + 1}", "Relu", f"n{at}") for at in range(2000)]


def graph(*nodes, **feeds):
    return Case(GraphDef(node=nodes, versions={"producer": 2288}), feeds, (f"{nodes[-1].name}:0",))


def finding(trial, target="mytool"):
    return Finding(
        verdict=trial.verdict,
        op=trial.op,
        features=sorted(trial.features),
        reason=trial.reason(),
        target=target,
        target_spec=target,
        versions={"shapesmith": "0.1", "tensorflow": "2.22", "target": "7.7"},
        answer=trial.answer,
        case=Record.of(trial.case, trial.truth),
    )


def guess(op="Relu"):
    """Return a trial whose target takes an unknown dim for 2, which only the second execution refutes."""
    case = graph(placeholder("x", "float32", [None, 3]), node("y", op, "x"), x=Value((2, 3)))
    static = dict.fromkeys(["x:0", "y:0"], Tensor((None, 3), "float32"))
    runs = [Run(dict.fromkeys(static, (2, 3))), Run(dict.fromkeys(static, (5, 3)), {"x": Value((5, 3))})]
    return Trial(case, Truth("valid", static, runs), Answer("tensors", {"y:0": Tensor((2, 3))}))


def miscomputed():
    """Return a trial whose target computes Abs in place of Relu."""
    case = graph(placeholder("x", "float32", [2, 2]), node("y", "Relu", "x"), x=Value((2, 2)))
    static, fed = {"y:0": Tensor((2, 2), "float32")}, np.float32([[1, 2.5], [-0.3, 4]])
    right = {"y:0": Array.of(fed.clip(0))}
    numbers = Numbers({"x:0": Array.of(fed)}, {"y:0": (2, 2)}, right, {"y:0": Array.of(np.float32(1e-6))})
    answer = Answer("tensors", static, results={"y:0": Array.of(abs(fed))}, ran=True)
    return Trial(case, Truth("valid", static, [Run({"y:0": (2, 2)})], numbers=numbers), answer)


def hostile():
    """Return a finding whose names and messages are full of markup and control characters."""
    name = HOSTILE.replace(":", "")
    case = graph(placeholder(name, "float32", [None]), node(f"{name}y", name, name), **{name: Value((2,))})
    static = dict.fromkeys([f"{name}:0", *case.outputs], Tensor((None,), "float32"))
    truth = Truth("valid", static, [Run(dict.fromkeys(static, (2,)))])
    return finding(Trial(case, truth, Answer("crash", message=HOSTILE, chatter=HOSTILE)), HOSTILE)


def crash(case):
    return Trial(case, Truth("invalid", static_error="no", run_error="no"), Answer("crash"))


def report(new=(), known=(), link="", **fields):
    def listing(found, *remarks):
        return Listing(found.verdict, found.op, found.features, found.path(), found.reason, 3, *remarks)

    plain = {
        "target": "mytool",
        "versions": {"shapesmith": "0.1", "tensorflow": "2.22", "target": "7.7"},
        "seed": 0,
        "strict": False,
        "cases": 40,
        "verdicts": {"agree": 40},
        "findings": [listing(found) for found in new],
        "known": [listing(found, HOSTILE, link) for found in known],
        "fixed": [],
        "problems": [],
        "notes": [],
        "untested": {},
        "ops": {op: OpTally({"agree": 20}, {"unknown-dim": 12}, evidence=20) for op in ("Abs", "Relu")},
    }
    return Report(**plain | fields)


def save_hostile_run(out, link=""):
    found, known = hostile(), finding(guess())
    texts = dict.fromkeys(["problems", "notes", "fixed"], (HOSTILE,))
    outcome = report([found], [known], link, target=HOSTILE, untested={HOSTILE: HOSTILE}, **texts)
    output.save_reports(outcome, [found, known], out)


def saved(found, out):
    output.save_finding(found, out)
    return out / found.path()


def junit_results(out):
    cases = ElementTree.parse(out / "junit.xml").iter("testcase")
    return {case.get("name"): [part.tag for part in case if part.tag != "system-out"] for case in cases}
