"""Gaps in support: an op is declined, although its twin with another index type or a fed operand converts."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import msgspec

from shapesmith.properties.graph import editing
from shapesmith.properties.graph.case import Case
from shapesmith.properties.graph.classes import node_of
from shapesmith.properties.graph.graphdef import producer
from shapesmith.properties.graph.registry import index_types
from shapesmith.properties.verdicts.trial import Trial

# A declined case may have a second cause, so several get a twin.
TWINS_OF_A_TRAIT = 4


class Gap(msgspec.Struct, frozen=True, order=True):
    """`op` was declined whenever it had the `trait`, and converts with the `twin` trait in its place."""

    op: str
    trait: str
    twin: str

    def __str__(self) -> str:
        return f"{self.op} is declined with {self.trait}, and converts with {self.twin}."


class Suspect(NamedTuple):
    """An option of an op: an index type, or an operand that is `constant`."""

    op: str
    option: str
    value: str

    @property
    def other_dtype(self) -> str:
        return "int64" if self.value == "int32" else "int32"

    def gap(self) -> Gap:
        if self.value == "constant":
            operand = self.option.removesuffix(":")
            return Gap(self.op, f"a Const as {operand}", f"a Placeholder as {operand}")
        return Gap(self.op, f"{self.option}={self.value}", f"{self.option}={self.other_dtype}")

    def twin(self, case: Case) -> Case:
        """The same graph but for this option."""
        node = node_of(case, self.op)
        assert node
        if self.value == "constant":
            operands = {
                producer(name) for arg, name in case.operands[node.name] if f"{arg.name}:" == self.option
            }
            fed = [source.but(is_const=False) for source in editing.sources(case) if source.name in operands]
            twin = editing.with_sources(case, fed)
        else:
            twin = editing.with_index_type(case, node.name, self.option, self.other_dtype)
        return replace(twin, is_tentative=True)


class Suspects:
    """The options with which no case of an op has converted, each with its plainest declined cases."""

    def __init__(self) -> None:
        self._converted = set[Suspect]()
        self._declined = defaultdict[Suspect, list[tuple[int, Case]]](list)

    def note(self, trial: Trial) -> None:
        case = trial.case
        if not case.built_for or len(case.ops) != 1 or trial.truth.status != "valid":
            return
        if trial.answer.kind == "tensors":
            self._converted.update(_suspects(trial))
        # What an adapter declines in its own words is no gap, and a graph without inputs is no model.
        is_declined = trial.verdict == "unsupported" and trial.answer.is_quoted and case.inputs
        for suspect in _suspects(trial) if is_declined else ():
            declined = self._declined[suspect]
            declined.append((len(trial.features), case))
            declined.sort(key=lambda pair: pair[0])
            del declined[TWINS_OF_A_TRAIT:]

    def __iter__(self) -> Iterator[tuple[Suspect, Case]]:
        for suspect in sorted(self._declined.keys() - self._converted):
            yield from ((suspect, case) for _, case in self._declined[suspect])


def _suspects(trial: Trial) -> Iterator[Suspect]:
    op = trial.case.built_for or ""
    for option, value in trial.description.options.items():
        if option in index_types(op) or value == "constant":
            yield Suspect(op, option, value)
