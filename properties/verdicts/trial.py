"""Decides the verdict on a target's answer, by comparing that answer with TensorFlow's."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, get_args

import numpy as np

from shapesmith.properties.graph import graphdef
from shapesmith.properties.graph.case import Case
from shapesmith.properties.graph.ops import HANDLES, SOURCES, is_control_flow
from shapesmith.properties.graph.tensor import PartialShape, Shape, Tensor
from shapesmith.properties.oracle.truth import Run, Truth
from shapesmith.properties.targets.protocol import Answer
from shapesmith.properties.verdicts.description import Description, described, features
from shapesmith.properties.verdicts.mismatch import Mismatch, is_near, mismatch, random_mismatch
from shapesmith.properties.verdicts.symptom import (
    AFTER_OTHERS,
    AS_SAVED_MODEL,
    LATER_CALL,
    SECOND_RUN,
    WRONG_DTYPE,
    Symptom,
    wording_about,
)

Verdict = Literal[
    "agree",
    "sharper",
    "unconfirmed",
    "vaguer",
    "accepts-invalid",
    "wrong",
    "wrong-values",
    "rejects-valid",
    "crash",
    "timeout",
    "unsupported",
    "disputed",
]
VERDICTS: tuple[Verdict, ...] = get_args(Verdict)
ALWAYS_FAILING = ("wrong", "wrong-values", "rejects-valid", "crash", "timeout")
STRICTLY_FAILING = ("vaguer", "accepts-invalid")
WORST_FIRST: tuple[Verdict, ...] = ("wrong", "wrong-values", "vaguer", "unconfirmed", "sharper", "agree")
# This stands in for the answer until the target has been asked.
UNASKED = Answer("unsupported")
# shapesmith's own message begins with one of these when the target's process has ended.
PROCESS_ENDED = ("killed by ", "exited with status ")
# These are names of ops, but a sentence that begins with one seldom means the op.
OPS_AS_PLAIN_WORDS = re.compile(
    r"(?m)(?:^|(?<=[.:\]] ))(?:Shape|Size|Rank|Range|All|Any|Where|Max|Min|Sum)(?= [a-z])"
)


def fails(verdict: Verdict, strict: bool) -> bool:
    """True if the verdict fails a run, with or without `--strict`."""
    return verdict in ALWAYS_FAILING or (strict and verdict in STRICTLY_FAILING)


@dataclass(frozen=True)
class Trial:
    """A case with TensorFlow's answers (`truth`) and the target's `answer`, from which the verdict follows.

    The target took `seconds` to answer. If a worker has also put the case to the target of `--against`,
    `comparison` is that trial.
    """

    case: Case
    truth: Truth
    answer: Answer
    seconds: float = 0
    comparison: "Trial | None" = None

    def __post_init__(self) -> None:
        if self.case.defect and self.truth.status == "valid":  # The defect left the graph valid.
            object.__setattr__(self, "case", replace(self.case, defect=None))

    @cached_property
    def verdict(self) -> Verdict:
        """The verdict on the case, or `disputed` if it might be due to the installed TensorFlow release."""
        verdict = self._verdict_ignoring_doubts()
        return "disputed" if verdict in self.truth.doubts else verdict

    def _verdict_ignoring_doubts(self) -> Verdict:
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
        """The verdict on each tensor that the target describes. It is empty unless the graph is valid."""
        if self.truth.status != "valid":
            return {}
        # Importers hold lists and variables in forms of their own.
        return {
            name: self._tensor_verdict(name)
            for name in self.answer.tensors
            if name in self.truth.static and self.truth.static[name].dtype not in HANDLES
        }

    def _tensor_verdict(self, name: str) -> Verdict:
        claim, static = self.claim(name), self.truth.static[name]
        if (
            self._has_wrong_dtype(name)
            or not claim.admits(self.right_shape(name))
            or any((size or 0) < 0 for size in claim.shape or ())
        ):
            return "wrong"
        if name in self._mismatches:
            return "wrong-values"
        if static.knows_more_than(claim):
            return "vaguer"
        if claim.knows_more_than(static):
            return "sharper" if name in self.truth.retried else "unconfirmed"
        return "agree"

    def claim(self, name: str) -> Tensor:
        """Return the shape and dtype that the target states for a tensor.

        If the target's execution gave the tensor a wrong shape, return that shape instead.
        """
        if name in self._wrongly_shaped:
            return Tensor(self.answer.results[name].shape)
        return self.answer.tensors[name]

    @cached_property
    def _wrongly_shaped(self) -> dict[str, Shape]:
        """The right shape of each result to which the target's execution gave another shape."""
        shapes, results = self.truth.numbers.shapes if self.truth.numbers else {}, self.answer.results
        return {
            name: shape for name, shape in shapes.items() if name in results and results[name].shape != shape
        }

    @cached_property
    def _mismatches(self) -> dict[str, Mismatch]:
        numbers, results = self.truth.numbers, self.answer.results
        found = {}
        for name in self.compared:
            assert numbers
            compared = name, numbers.results[name], results[name], numbers.tolerances[name]
            if spread := numbers.spreads.get(name):
                found[name] = random_mismatch(*compared, spread, self.answer.earlier_draws.get(name))
            else:
                found[name] = mismatch(*compared)
        return {name: one for name, one in found.items() if one}

    @property
    def mismatch(self) -> Mismatch | None:
        """The first wrong element of the blamed tensor if the verdict is `wrong-values`, or else None."""
        return self._mismatches[self.tensor] if self.verdict == "wrong-values" else None

    @property
    def largest_error(self) -> float | None:
        """The largest error among the wrong numbers, NaN if any error is NaN, or None if none is wrong.

        The results of random ops do not count.
        """
        errors = [one.largest_error for one in self._mismatches.values() if not one.flaw]
        return float(np.max(errors)) if errors else None

    @cached_property
    def compared(self) -> set[str]:
        """The names of the tensors whose numbers were compared with TensorFlow's, at any tolerance."""
        numbers, results = self.truth.numbers, self.answer.results
        if not (numbers and results):
            return set()
        return {
            name
            for name in numbers.tolerances.keys() - self._wrongly_shaped.keys()
            if results[name].is_complete
        }

    @cached_property
    def closely_compared(self) -> set[str]:
        """The tensors whose numbers were judged with a tight tolerance."""
        return self.compared - (self.truth.numbers.unsettled.keys() if self.truth.numbers else set())

    @cached_property
    def near(self) -> set[str]:
        """The names of the 8-bit results that have only a wide tolerance, but are close to TensorFlow's.

        Over many layers, the tolerance adds up to far more than a careful importer loses.
        """
        numbers, loose = self.truth.numbers, self.compared - self.closely_compared
        if not (numbers and numbers.calibration):
            return set()
        return {name for name in loose if is_near(numbers.results[name], self.answer.results[name])}

    def _has_wrong_dtype(self, name: str) -> bool:
        claimed = self.answer.tensors[name].dtype
        return claimed is not None and claimed.removesuffix("_ref") != self.truth.static[name].dtype

    def right_shape(self, name: str) -> PartialShape:
        """Return TensorFlow's shape for a tensor.

        The shape comes from an execution that refutes the target, or else from the first execution. If that
        execution has no shape for the tensor, the static shape is returned.
        """
        if name in self._wrongly_shaped:
            return self._wrongly_shaped[name]
        return (self.refuting_run(name) or self.truth.runs[0]).shapes.get(name, self.truth.static[name].shape)

    @cached_property
    def wrong_dims(self) -> list[tuple[int, int]]:
        """The claimed and the right size of each wrong dim of the blamed tensor. A wrong rank gives none."""
        if self.verdict != "wrong":
            return []
        claimed, right = self.claim(self.tensor).shape or (), self.right_shape(self.tensor) or ()
        if len(claimed) != len(right):
            return []
        return [
            (claimed_size, right_size)
            for claimed_size, right_size in zip(claimed, right, strict=True)
            if claimed_size is not None and right_size is not None and claimed_size != right_size
        ]

    @cached_property
    def symptom(self) -> Symptom:
        ways = {"dim too large" if claimed > right else "dim too small" for claimed, right in self.wrong_dims}
        if self.verdict == "wrong":
            claimed, right = self.claim(self.tensor).shape, self.right_shape(self.tensor)
            if claimed is not None and right is not None and len(claimed) != len(right):
                ways.add("rank too high" if len(claimed) > len(right) else "rank too low")
            if self._has_wrong_dtype(self.tensor):
                ways.add(WRONG_DTYPE)
        if self.is_second_run:
            ways.add(SECOND_RUN)
        if self.answer.after:
            ways.add(AFTER_OTHERS)
        if self.call > 1:
            ways.add(LATER_CALL)
        if self.case.saved_model:
            ways.add(AS_SAVED_MODEL)
        # If earlier requests have corrupted the process, its error message is arbitrary and is left out.
        if self.verdict not in ("crash", "rejects-valid") or self.answer.after:
            return Symptom(self.verdict, frozenset(ways))
        said = wording_about(self.case, self.answer.message, self.answer.varying)
        return Symptom(self.verdict, frozenset(ways), said, self.answer.file)

    @property
    def reporting_component(self) -> str:
        """The part of the importer that gave the judged answer, such as "ONNX Runtime", or "" if unnamed."""
        is_about_execution = (
            self.answer.kind != "tensors" or self.mismatch or self.tensor in self._wrongly_shaped
        )
        return self.answer.run_by if self.answer.ran and is_about_execution else self.answer.by

    @property
    def process_has_crashed(self) -> bool:
        """True if the target's process ended or hung. The message is then shapesmith's own, and says how."""
        has_ended = self.answer.message.startswith(PROCESS_ENDED)
        return self.answer.kind == "timeout" or (self.answer.kind == "crash" and has_ended)

    @property
    def is_second_run(self) -> bool:
        """True if the judged answer is from the second of two executions of the graph."""
        return bool(self.answer.ran and self.truth.numbers and self.truth.numbers.earlier_feeds is not None)

    @property
    def call(self) -> int:
        """The number of the judged call among consecutive calls of one loaded model, counted from 1."""
        return self.truth.numbers.call if self.truth.numbers and self.answer.was_asked_to_run else 1

    def refuting_run(self, name: str) -> Run | None:
        """Return TensorFlow's first execution that contradicts the target's shape for a tensor, or None."""
        claim = self.answer.tensors[name]
        return next((run for run in self.truth.runs if not claim.admits(run.shapes.get(name))), None)

    @cached_property
    def tensor(self) -> str:
        """The name of the blamed tensor: the first, in topological order, that has the case's verdict.

        If no tensor has that verdict, it is the last output that is not an input, or else the last output.
        """
        culprits = [name for name, verdict in self.tensor_verdicts.items() if verdict == self.verdict]
        if not culprits:
            computed = [name for name in self.case.outputs if name not in self.case.inputs]
            return (computed or self.case.outputs)[-1]
        places = {node.name: place for place, node in enumerate(graphdef.in_order(self.case.graph_def.node))}
        return min(culprits, key=lambda name: (places[graphdef.producer(name)], name))

    @property
    def op(self) -> str:
        """The op to blame, which is usually the op that produces the blamed tensor.

        If the importer's error message names just one of the graph's ops, that op is blamed. When the target
        gives no shapes, a Const is blamed only if the graph has no other op, and a Placeholder only if it has
        no Const either.
        """
        if self.case.saved_model:  # Nothing tells which of the model's ops is at fault.
            return "SavedModel"
        op = self._op_of(self.tensor)
        if self.answer.kind != "tensors" and self.answer.is_quoted:
            words = set(re.findall(r"\w+", OPS_AS_PLAIN_WORDS.sub("", self.answer.message)))
            named = {inner for inner in self.case.ops if inner in words and not is_control_flow(inner)}
            if len(named) == 1:
                return named.pop()
        if op not in SOURCES or self.answer.kind == "tensors":
            return op
        if self.case.ops:
            return self.case.ops[-1]
        return "Const" if any(node.op == "Const" for node in self.case.graph_def.node) else op

    @cached_property
    def features(self) -> frozenset[str]:
        return features(self.case, self.truth)

    @cached_property
    def description(self) -> Description:
        return described(self.case, self.truth)

    def adopt(self, description: Description) -> None:
        """Cache a description that was computed elsewhere, so that this trial need not compute its own.

        A changed copy of the trial does not inherit it.
        """
        vars(self).update(description=description, features=description.features)

    def evidence(self) -> Iterator[str]:
        """Yield the op of each tensor for which the target states a rank, and no wrong shape."""
        for name, verdict in self.tensor_verdicts.items():
            claim, static = self.answer.tensors[name], self.truth.static[name]
            if name in self.answer.results and self.truth.numbers and name in self.truth.numbers.shapes:
                claim = Tensor(self.answer.results[name].shape)
            is_checked = name in self.truth.runs[0].shapes or static.shape is not None
            if verdict != "wrong" and claim.shape is not None and is_checked and static.admits(claim.shape):
                yield self._op_of(name)

    def evidence_of_values(self) -> set[str]:
        """Return the ops that contribute to a result whose numbers were judged with a tight tolerance."""
        used = graphdef.ancestors(self.case.graph_def.node, self.closely_compared)
        nodes = [node for node in self.case.graph_def.node if node.name in used]
        functions = graphdef.called_functions(self.case.graph_def, nodes).values()
        return {node.op for node in (*nodes, *(node for function in functions for node in function.node_def))}

    def reason(self) -> str:
        """Return a short explanation of the verdict, for the user."""
        if self.verdict == "accepts-invalid":
            return f"It gives shapes, but TensorFlow refuses the graph: {self.truth.static_error}"
        if self.verdict == "disputed" and self.truth.status != "disputed":
            return f"TensorFlow's releases differ on {', '.join(sorted({*self.truth.doubts.values()}))}."
        if self.verdict == "disputed":
            return f"TensorFlow disagrees with itself: {self.truth.static_error or self.truth.run_error}"
        if self.answer.kind != "tensors":
            if self.answer.after:
                asked = f"In a process that has served {self.answer.after} requests, on"
            else:
                asked = "Asked to run" if self.answer.ran else "On"
            return (
                f"{asked} this {self.truth.status} graph it answers {self.answer.kind}: {self.answer.message}"
            )
        if self.mismatch:
            return str(self.mismatch)
        if self.tensor in self._wrongly_shaped:
            claimed, right = self.claim(self.tensor), Tensor(self.right_shape(self.tensor))
            return f"Its run gives {self.tensor} the shape {claimed}. TensorFlow gives {right}."
        claim, static = self.answer.tensors[self.tensor], self.truth.static[self.tensor]
        if self.verdict != "wrong":
            return f"It says that {self.tensor} is {claim}. TensorFlow infers {static}."
        run = self.refuting_run(self.tensor) or self.truth.runs[0]
        feeds = ", ".join(f"{name}={list(feed.values or feed.shape)}" for name, feed in run.feeds.items())
        executed = Tensor(self.right_shape(self.tensor), static.dtype)
        for_feeds = f" for {feeds}" if feeds else ""
        return f"It says that {self.tensor} is {claim}. TensorFlow gives {executed}{for_feeds}."

    def _op_of(self, tensor: str) -> str:
        node = self.case.nodes.get(graphdef.producer(tensor))
        return str(node.op) if node and node.op in (*SOURCES, *self.case.ops) else "function call"
