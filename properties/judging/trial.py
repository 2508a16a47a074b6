"""The verdict on what a target said about a case."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, get_args

from shapesmith.properties.model import graphdef
from shapesmith.properties.model.case import Case
from shapesmith.properties.model.features import features_of
from shapesmith.properties.model.graphdef import SOURCES
from shapesmith.properties.model.tensor import Tensor
from shapesmith.properties.oracle.truth import Run, Truth
from shapesmith.properties.targets.protocol import Answer

Verdict = Literal[
    "agree",
    "sharper",
    "vaguer",
    "accepts-invalid",
    "wrong",
    "rejects-valid",
    "crash",
    "timeout",
    "unsupported",
    "disputed",
]
VERDICTS: tuple[Verdict, ...] = get_args(Verdict)
ALWAYS_FAILING = ("wrong", "rejects-valid", "crash", "timeout")
STRICTLY_FAILING = ("vaguer", "accepts-invalid")
WORST_FIRST: tuple[Verdict, ...] = ("wrong", "vaguer", "sharper", "agree")


def fails(verdict: Verdict, strict: bool) -> bool:
    return verdict in ALWAYS_FAILING or (strict and verdict in STRICTLY_FAILING)


@dataclass(frozen=True)
class Trial:
    """A case, TensorFlow's answers and the target's."""

    case: Case
    truth: Truth
    answer: Answer

    def __post_init__(self) -> None:
        if self.case.defect and self.truth.status == "valid":  # The defect did not take.
            object.__setattr__(self, "case", replace(self.case, defect=None))

    @cached_property
    def verdict(self) -> Verdict:
        is_valid = self.truth.status == "valid"
        if self.truth.status == "disputed":
            return "disputed"
        if self.answer.kind == "rejected":
            return "rejects-valid" if is_valid else "agree"
        if self.answer.kind != "tensors":
            return self.answer.kind
        if not is_valid:
            return "accepts-invalid"
        return min(self.tensor_verdicts.values(), key=WORST_FIRST.index, default="agree")

    @cached_property
    def tensor_verdicts(self) -> dict[str, Verdict]:
        if self.truth.status != "valid":
            return {}
        return {name: self._judge(name) for name in self.answer.tensors if name in self.truth.static}

    def _judge(self, name: str) -> Verdict:
        claim, static = self.answer.tensors[name], self.truth.static[name]
        was_executed = name in self.truth.runs[0].shapes
        if was_executed and (claim.dtype not in (None, static.dtype) or self.refuting_run(name)):
            return "wrong"
        if static.knows_more_than(claim):
            return "vaguer"
        return "sharper" if was_executed and claim.knows_more_than(static) else "agree"

    def refuting_run(self, name: str) -> Run | None:
        claim = self.answer.tensors[name]
        return next((run for run in self.truth.runs if not claim.admits(run.shapes.get(name))), None)

    @cached_property
    def tensor(self) -> str:
        """The first tensor that diverges, or the last output where the verdict is on the whole graph."""
        culprits = [name for name, verdict in self.tensor_verdicts.items() if verdict == self.verdict]
        if not culprits:
            return self.case.outputs[-1]
        places = {node.name: place for place, node in enumerate(graphdef.in_order(self.case.graph_def.node))}
        return min(culprits, key=lambda name: (places[graphdef.producer(name)], name))

    @property
    def op(self) -> str:
        return self._op_of(self.tensor)

    @cached_property
    def features(self) -> frozenset[str]:
        found = features_of(self.case, self.truth.executed())
        return found | {"invalid"} if self.truth.status == "invalid" else found

    def evidence(self) -> Iterator[str]:
        """The ops for whose own output the target rightly states a rank."""
        for name, verdict in self.tensor_verdicts.items():
            claim, static = self.answer.tensors[name], self.truth.static[name]
            is_checked = name in self.truth.runs[0].shapes or static.shape is not None
            if verdict != "wrong" and claim.shape is not None and is_checked and static.admits(claim.shape):
                yield self._op_of(name)

    def reason(self) -> str:
        """One sentence on why the verdict is what it is."""
        if self.verdict == "accepts-invalid":
            return f"It gives shapes, but TensorFlow refuses the graph: {self.truth.static_error}"
        if self.verdict == "disputed":
            return f"TensorFlow disagrees with itself: {self.truth.static_error or self.truth.run_error}"
        if self.answer.kind != "tensors":
            return f"On this {self.truth.status} graph it answers {self.answer.kind}: {self.answer.message}"
        claim, static = self.answer.tensors[self.tensor], self.truth.static[self.tensor]
        if self.verdict != "wrong":
            return f"It says that {self.tensor} is {claim}. TensorFlow infers {static}."
        run = self.refuting_run(self.tensor) or self.truth.runs[0]
        feeds = ", ".join(f"{name}={list(feed.values or feed.shape)}" for name, feed in run.feeds.items())
        executed = Tensor(run.shapes[self.tensor], static.dtype)
        return (
            f"It says that {self.tensor} is {claim}. TensorFlow gives {executed}{feeds and ' for '}{feeds}."
        )

    def _op_of(self, tensor: str) -> str:
        node = self.case.nodes.get(graphdef.producer(tensor))
        return str(node.op) if node and node.op in (*SOURCES, *self.case.ops) else "function call"
