"""The subject of a headline: the blamed op, the ops around it, and the conditions of the failure."""

from collections import Counter
from collections.abc import Iterator, Sequence

from shapesmith.properties.graph import graphdef
from shapesmith.properties.graph.case import Case
from shapesmith.properties.graph.ops import SOURCES, facts
from shapesmith.properties.reduction.diagnosis.conditions import Condition, listed, phrases
from shapesmith.properties.verdicts import loops
from shapesmith.properties.verdicts.trial import Trial

MOST_OPS = 3


def subject(trial: Trial, conditions: Sequence[Condition]) -> str:
    """Return what a headline says the target fails on, such as "BiasAdd after Conv2D with a rank of 5".

    The phrase names the blamed op and the `conditions`. Reduction has tried to remove each op and each edge,
    so the phrase names the remaining ones as required too.
    """
    found = phrases(conditions)
    if trial.truth.status == "valid":
        has_a_loop = any(facts(op).kind == "loop" for op in trial.case.ops)
        found = [*dict.fromkeys(_loop_phrases(trial) if has_a_loop else _wiring_phrases(trial.case)), *found]
    phrase = f"{blamed_ops(trial)} with {listed(found)}" if found else blamed_ops(trial)
    return phrase.replace("Const with a Const", "Const")


def blamed_ops(trial: Trial) -> str:
    """Return the blamed op with its place among the graph's other ops, as in "Tanh before Relu"."""
    case = trial.case
    if facts(trial.op).flow:
        return "TF1 while loop" if "LoopCond" in case.ops else f"{trial.op} in a conditional"
    outer = {node.op for node in case.graph_def.node}
    others = list(
        dict.fromkeys(op for op in case.ops if op != trial.op and op in outer and not facts(op).flow)
    )
    if "LoopCond" in case.ops:
        return f"{trial.op} beside a TF1 while loop"
    if not others:
        return trial.op
    nodes = case.graph_def.node
    blamed = [node for node in nodes if node.op == trial.op]
    around = {
        "after": graphdef.ancestors(nodes, (name for node in blamed for name in node.input)),
        "before": graphdef.descendants(nodes, [node.name for node in blamed]),
    }
    ops = {word: {node.op for node in nodes if node.name in names} for word, names in around.items()}
    relation = next((word for word in ops if ops[word].issuperset(others)), "beside")
    if len(others) > MOST_OPS:
        others = [*others[1 - MOST_OPS :], f"{len(others) + 1 - MOST_OPS} other ops"]
    return f"{trial.op} {relation} {listed(others)}"


def _wiring_phrases(case: Case) -> Iterator[str]:
    """Yield a phrase for each intermediate result that has a second consumer, or is also an output.

    An importer may fuse an op with the next one, and forget that the result has another use.
    """
    if "Switch" in case.ops:
        return
    uses = Counter(name for node in case.graph_def.node for name in dict.fromkeys(graphdef.data_inputs(node)))
    for name, count in uses.items():
        if (op := case.nodes[graphdef.producer(name)].op) not in SOURCES:
            if name in case.outputs:
                yield f"the result of {op} also as an output"
            elif count > 1:
                yield f"a second consumer of {op}"


def _loop_phrases(trial: Trial) -> Iterator[str]:
    """Yield phrases on the graph's loops: a changing shape, a second loop, and the ops inside."""
    if loops.changes_a_shape(trial.case, trial.truth.executed()):
        yield "a variable that changes its shape"
    if loops.count(trial.case) > 1:
        yield "a second loop"
    if work := loops.work(trial.case):
        yield f"{'/'.join(work[-MOST_OPS:])} inside"
