"""Finds gaps in support: graphs that a target declines, although it converts their twins.

A twin is the same graph with another index type, or with a Placeholder in place of a constant operand.
"""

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

# A case may be declined for a second reason too, so this many cases of each suspect get a twin.
TWINS_OF_A_TRAIT = 4


class Gap(msgspec.Struct, frozen=True, order=True):
    """A gap in support: `op` was declined whenever it had `trait`, and converts with `twin` instead."""

    op: str
    trait: str
    twin: str

    def __str__(self) -> str:
        return f"{self.op} is declined with {self.trait}, and converts with {self.twin}."


class Suspect(NamedTuple):
    """An option of an op that may be a gap: the dtype of its indices, or an operand that is "constant"."""

    op: str
    option: str
    value: str

    @property
    def other_dtype(self) -> str:
        return "int64" if self.value == "int32" else "int32"

    def gap(self) -> Gap:
        """Return the Gap to report if the target converts a declined case once this option is changed."""
        if self.value == "constant":
            operand = self.option.removesuffix(":")
            return Gap(self.op, f"a Const as {operand}", f"a Placeholder as {operand}")
        return Gap(self.op, f"{self.option}={self.value}", f"{self.option}={self.other_dtype}")

    def twin(self, case: Case) -> Case:
        """Return a copy of the case with the other index type, or with a Placeholder for the constant."""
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
    """Collects the options with which no case of an op has converted.

    Iterating yields each such option with each of its simplest declined cases.
    """

    def __init__(self) -> None:
        self._converted = set[Suspect]()
        self._declined = defaultdict[Suspect, list[tuple[int, Case]]](list)

    def note(self, trial: Trial) -> None:
        """Record whether the target converted or declined a case, for each index type and constant operand.

        Only valid cases of a single op count.
        """
        case = trial.case
        if not case.built_for or len(case.ops) != 1 or trial.truth.status != "valid":
            return
        if trial.answer.kind == "tensors":
            self._converted.update(_suspects(trial))
        # A decline counts only if it is the importer's and not the adapter's, and if the graph has inputs,
        # as every model does.
        is_declined = trial.verdict == "unsupported" and trial.answer.is_quoted and case.inputs
        if not is_declined:
            return
        for suspect in _suspects(trial):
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
