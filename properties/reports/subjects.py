"""What a headline is about: the blamed op, the ops around it, and what sets their graph apart."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from shapesmith.properties.graph import graphdef, notation, registry
from shapesmith.properties.graph.case import Case
from shapesmith.properties.graph.features import data_tensors, tensor_of, values_of
from shapesmith.properties.graph.ops import SOURCES, facts
from shapesmith.properties.graph.subscripts import subscripts_of
from shapesmith.properties.graph.tensor import Tensor
from shapesmith.properties.graph.traits import Trait, plain_value, traits
from shapesmith.properties.verdicts import loops
from shapesmith.properties.verdicts.mismatch import short
from shapesmith.properties.verdicts.trial import Trial

MOST_OPS, MOST_CONDITIONS, MOST_NUMBERS = 3, 3, 8
# Every pool has a window, and every batch norm of a model has is_training=False.
GO_WITHOUT_SAYING = {"ksize", "ksizes", "is_training"}


def subject(trial: Trial) -> str:
    """Reduction has taken away what it could, so what is left of the graph names the cause."""
    if trial.truth.status != "valid":
        return blamed_ops(trial)
    if any(facts(op).kind == "loop" for op in trial.case.ops):  # Its many traits say nothing.
        found = list(_of_loops(trial))
        return blamed_ops(trial) + f" with {listed(found[:MOST_CONDITIONS])}" * bool(found)
    found, shapes = list(dict.fromkeys([*_of_wiring(trial.case), *_of_traits(trial)])), _operands(trial)
    said = blamed_ops(trial)
    said += f" of {listed(shapes)}" * (len(shapes) == 2 or (len(shapes) == 1 and not found))
    found = found or list(_parameters(trial))
    said += f" with {listed(found[:MOST_CONDITIONS])}" * bool(found)
    return said.replace("Const with a Const", "Const")


def few_feeds(trial: Trial) -> str:
    """Where a run on a few numbers fails, those are the cause: a tie, a half, a sign."""
    feeds = trial.truth.numbers.feeds if trial.answer.ran and trial.truth.numbers else {}
    elements = {graphdef.producer(name): feed.numpy().ravel().tolist() for name, feed in feeds.items()}
    if not 0 < sum(map(len, elements.values())) <= MOST_NUMBERS:
        return ""
    return " and ".join(f"{name}={_numbers(values)}" for name, values in elements.items())


def _numbers(values: Sequence[Any]) -> str:
    return f"[{','.join(map(short, values))}]"


def listed(items: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(items[:-1]), *items[-1:]]))


def worded(words: str, trait: Trait, trial: Trial) -> str:
    """Words of the trait's row, filled in from the graph."""
    nodes = graphdef.all_nodes(trial.case.graph_def)
    for node in (node for node in nodes if node.op == trait.op and trait.name in node.attr):
        value, plain = graphdef.attr(node, trait.name), plain_value(node, trait.name)
        if trait.kind == "attribute" and value != plain and trait.value in ("", value):
            shown = dict(detail.split("=", 1) for detail in notation.details(node))
            is_ones = isinstance(plain, list) and set(plain) == {1}
            return words.format(
                name=trait.name, value=shown.get(trait.name), plain=" of 1" if is_ones else f"={plain}"
            )
    return words.format(
        name=trait.name,
        value=listed(sorted(_holders(trait, trial))) or "the operand",
        plain=" at its default",
    )


def _holders(trait: Trait, trial: Trial) -> set[str]:
    """The dtypes, the Consts or the parameters that give the graph a feature."""
    case = trial.case
    ops = {f"{name}:0": node.op for name, node in case.nodes.items()}
    if trait.kind == "non-float32":
        dtypes = {tensor_of(case, name, trial.truth.static).dtype for name in data_tensors(case)}
        others = {dtype for dtype in dtypes if dtype and dtype not in ("float32", "variant", "resource")}
        return others - {"bool"} or others
    if trait.kind == "constant-data":
        return {
            f"the Const {graphdef.producer(name)}" for name in data_tensors(case) if ops.get(name) == "Const"
        }
    return {
        arg.name
        for operands in case.operands.values()
        for arg, name in operands
        if arg.is_parameter and ops.get(name) != "Const"
        if (ops.get(name) == "Placeholder") == (trait.kind == "dynamic-operand")
    }


def blamed_ops(trial: Trial) -> str:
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
    blamed = case.nodes.get(graphdef.producer(trial.tensor))
    before = graphdef.ancestors(case.graph_def.node, blamed.input if blamed else ())
    is_after = {case.nodes[name].op for name in before if name in case.nodes}.issuperset(others)
    if len(others) > MOST_OPS:
        others = [*others[1 - MOST_OPS :], f"{len(others) + 1 - MOST_OPS} other ops"]
    return f"{trial.op} {'after' if is_after else 'beside'} {listed(others)}"


def _of_traits(trial: Trial) -> Iterator[str]:
    if any(registry.setting(node, "is_training") for node in graphdef.all_nodes(trial.case.graph_def)):
        yield "is_training=True"
    own = traits(trial.case)
    own -= {Trait("constant-data")} if Trait("compact-const") in own else set()
    silent = GO_WITHOUT_SAYING.union(*(trait.row.restated_by for trait in own))
    for node in trial.case.graph_def.node:
        if sliced := subscripts_of(trial.case, node, trial.truth.executed()):
            yield f"the subscript [{','.join(map(str, sliced[0]))}]"
            yield from ["a negative stride"] * any(one.stride < 0 for one in sliced[0] if one.is_plain)
            own = frozenset(trait for trait in own if trait.op != node.op)
    for trait in sorted(own, key=lambda trait: (trait.kind == "attribute", trait)):
        if trait.row.having and trait.name not in silent:
            yield worded(trait.row.having, trait, trial)


def _of_wiring(case: Case) -> Iterator[str]:
    """Importers fuse an op with the next, and forget that its result has another use."""
    uses = Counter(name for node in case.graph_def.node for name in dict.fromkeys(graphdef.data_inputs(node)))
    for name, count in uses.items() if "Switch" not in case.ops else ():
        if (op := case.nodes[graphdef.producer(name)].op) not in SOURCES:
            if name in case.outputs:
                yield f"the result of {op} also as an output"
            elif count > 1:
                yield f"a second consumer of {op}"


def _operands(trial: Trial) -> list[str]:
    """The shapes of a single op's data. They tell of broadcasting, or of a rank."""
    case = trial.case
    operands = case.operands[graphdef.producer(trial.tensor)] if len(case.ops) == 1 else []
    return [str(Tensor(tensor_of(case, name, {}).shape)) for arg, name in operands if not arg.is_parameter]


def _parameters(trial: Trial) -> Iterator[str]:
    """Where no trait sets a single op apart, its constants are all that is left to name."""
    case = trial.case
    for arg, name in case.operands[graphdef.producer(trial.tensor)] if len(case.ops) == 1 else ():
        values, shape = values_of(case, name), tensor_of(case, name, {}).shape
        if not arg.is_parameter or shape is None:
            continue
        is_index = bool(values and isinstance(values[0], int))
        if values and not shape:
            yield f"{arg.name}={short(values[0])}"
        elif values and is_index and len(values) <= MOST_NUMBERS and (len(shape) == 1 or "pad" in arg.name):
            yield f"{arg.name}={_numbers(values)}"
        elif is_index or arg.name == "filter":
            rows = np.reshape(values, (-1, shape[-1] or 1)) if values and "Scatter" in trial.op else ()
            yield f"{'repeated ' * (len(set(map(tuple, rows))) < len(rows))}{arg.name} of {Tensor(shape)}"


def _of_loops(trial: Trial) -> Iterator[str]:
    if loops.changes_a_shape(trial.case, trial.truth.executed()):
        yield "a variable that changes its shape"
    if loops.count(trial.case) > 1:
        yield "a second loop"
    if work := loops.work(trial.case):
        yield f"{'/'.join(work[-MOST_OPS:])} inside"
