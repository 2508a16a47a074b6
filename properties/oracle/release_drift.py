"""Detects where the installed TensorFlow answers differently from the recorded release.

Before another release is trusted on an op, it is asked about the recorded graphs of that op. Suppose that it
would give a failing verdict to an importer that gives the recorded answers. Then that verdict is in doubt on
every graph that has the op with the same kind of dtype, and counts against no importer. Release 2.18, for
example, rounds every integer to 0.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from importlib.resources import files

import msgspec
from google.protobuf import text_format

from shapesmith.properties.graph import graphdef
from shapesmith.properties.graph.array import is_within
from shapesmith.properties.graph.case import Case
from shapesmith.properties.graph.graphdef import GraphDef, NodeDef
from shapesmith.properties.graph.ops import SOURCES
from shapesmith.properties.graph.tensor import Value
from shapesmith.properties.oracle.questions import Question
from shapesmith.properties.oracle.truth import Doubt, Numbers, Truth


class Recording(msgspec.Struct, frozen=True):
    """The fields of a recorded case that are needed to ask about it again."""

    graph: list[str]
    outputs: tuple[str, ...]
    truth: Truth
    feeds: dict[str, Value] = {}

    def question(self) -> Question:
        case = Case(text_format.Parse("\n".join(self.graph), GraphDef()), self.feeds, self.outputs)
        has_numbers = self.truth.numbers and self.truth.numbers.tolerances
        return Question(case, claims={}, numbers="quick" if has_numbers else None, twice=False)


class _Contradiction(msgspec.Struct):
    case: Recording


class Drift:
    """Compares the installed TensorFlow with the recordings, through `ask`.

    Each op is compared once, when it first occurs in a graph.
    """

    def __init__(self, ask: Callable[[Sequence[Question]], list[Truth]]) -> None:
        self._ask = ask
        self._doubts = dict[str, dict[str, set[Doubt]]]()

    def doubted(self, case: Case, truth: Truth) -> Truth:
        """Return the truth with `doubts`: the verdicts that may be due only to the installed TensorFlow.

        A verdict is in doubt if that release differs from the recorded one on an op of the case. The expected
        numbers are dropped if shapes or values are in doubt.
        """
        if truth.status == "disputed":
            return truth
        doubts = {
            doubt: node.op
            for node in graphdef.all_nodes(case.graph_def)
            for doubt in sorted(self._doubts_of(node.op).get(_kind_of_dtype(node), ()))
        }
        if not doubts:
            return truth
        if truth.numbers and doubts.keys() & {"wrong", "wrong-values"}:
            truth = truth.with_numbers(Numbers(left_out="releases differ"))
        return msgspec.structs.replace(truth, doubts=doubts)

    def _doubts_of(self, op: str) -> dict[str, set[Doubt]]:
        """Return the verdicts that the installed TensorFlow would give to the recorded answers for an op.

        They are keyed by the family of the op's dtype, such as "int" or "float". Only failing verdicts count.
        """
        if op not in self._doubts:
            recorded, found = recordings().get(op, []), defaultdict[str, set[Doubt]](set)
            questions = [recording.question() for recording in recorded]
            for recording, question, now in zip(recorded, questions, self._ask(questions), strict=True):
                for node in (node for node in question.case.graph_def.node if node.op == op):
                    found[_kind_of_dtype(node)].update(_false_verdicts(recording.truth, now))
            self._doubts[op] = found
        return self._doubts[op]


def _kind_of_dtype(node: NodeDef) -> str:
    """Return the family of the node's `T`, such as "int" or "float".

    Dtypes that differ only in width or sign tend to share a kernel, and few of them are recorded.
    """
    dtype = graphdef.DTYPE_NAMES.get(node.attr["T"].type, "") if "T" in node.attr else ""
    if "int" in dtype:
        return "int"
    if "float" in dtype:
        return "float"
    return dtype.rstrip("0123456789")


def _false_verdicts(then: Truth, now: Truth) -> Iterator[Doubt]:
    """Yield the failing verdicts that an importer would get by the truth `now` for answering as `then` does.

    `then` is a case's recorded truth, and `now` is the installed TensorFlow's.
    """
    if now.status == "invalid" and then.status != "invalid":
        yield "accepts-invalid"
    if now.status != "valid":
        return
    if then.status != "valid":
        yield "rejects-valid"
    executed = now.runs[0].shapes
    if then.runs and then.runs[0].shapes != executed:
        yield "wrong"
    for name in then.static.keys() & now.static:
        old, new = then.static[name], now.static[name]
        if old.dtype != new.dtype or not old.admits(executed.get(name)):
            yield "wrong"
        if new.knows_more_than(old):
            yield "vaguer"
    if then.numbers and now.numbers and _differ(then.numbers, now.numbers):
        yield "wrong-values"


def _differ(then: Numbers, now: Numbers) -> bool:
    """True if the feeds are equal, and a result in `now` is outside the recorded tolerances in `then`."""
    return then.feeds == now.feeds and not all(
        is_within(now.results[name].numpy(), then.results[name].numpy(), allowed.numpy())
        for name, allowed in then.tolerances.items()
        if name in now.results and name not in then.spreads
    )


@cache
def recordings() -> dict[str, list[Recording]]:
    """Return the recorded graphs that have only one kind of op, grouped by that op.

    They come from `fixtures/corpus` and `fixtures/contradictions`. A graph of several ops is left out,
    because it cannot show which op has changed.
    """
    fixtures = files("shapesmith.fixtures")
    found = [
        msgspec.json.decode(line, type=Recording)
        for part in fixtures.joinpath("corpus").iterdir()
        for line in part.read_bytes().splitlines()[1:]
    ]
    for file in fixtures.joinpath("contradictions").iterdir():
        found.append(msgspec.json.decode(file.read_bytes(), type=_Contradiction).case)
    by_op = defaultdict[str, list[Recording]](list)
    for recording in found:
        # Parsing text format is slow, so the ops are read from the text.
        ops = set(re.findall(r' op: "(\w+)"', " ".join(recording.graph))).difference(SOURCES)
        if len(ops) == 1:
            by_op[ops.pop()].append(recording)
    return dict(by_op)
