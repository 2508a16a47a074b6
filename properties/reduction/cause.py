"""What makes two failures one finding: how a target fails, on which ops, and with which traits."""

import hashlib
from collections.abc import Sequence
from typing import NamedTuple

from shapesmith.properties.graph import graphdef
from shapesmith.properties.graph.case import Case
from shapesmith.properties.graph.classes import traits
from shapesmith.properties.graph.ops import SOURCES
from shapesmith.properties.graph.traits import Traits
from shapesmith.properties.strategies.malformed import WIRING
from shapesmith.properties.verdicts.symptom import AFTER_OTHERS, Symptom
from shapesmith.properties.verdicts.trial import Trial

WIRING_DEFECTS = {defect.label for defect in WIRING}


class Cause(NamedTuple):
    """`traits` are all that its graph has, and `required` those that were not seen to be spare."""

    symptom: Symptom
    ops: tuple[str, ...]
    traits: Traits
    required: Traits

    @classmethod
    def of(cls, case: Case, symptom: Symptom, irrelevant: Traits = frozenset()) -> "Cause":
        """Neither a defect of wiring nor a damaged process has to do with the ops."""
        if AFTER_OTHERS in symptom.ways:
            return cls(symptom, (), frozenset(), frozenset())
        own = traits(case)
        defect = frozenset(trait for trait in own if trait.kind == "defect")
        if case.defect in WIRING_DEFECTS:
            return cls(symptom, (), defect, defect)
        return cls(symptom, tuple(sorted(case.ops)), own, own - irrelevant | defect)

    def explains(self, other: "Cause") -> bool:
        """Whether the other has all that this one needs.

        A cause that reduced to Identity matches any op, if it also has a required trait or a message.
        """
        return self._is_met_by(other.ops, other.traits) and self.symptom.is_part_of(other.symptom)

    def may_show_in(self, case: Case) -> bool:
        """Whether a graph has all that this cause requires. One that requires nothing says nothing."""
        matches_anything = not self.required and self.ops in ((), ("Identity",))
        return not matches_anything and self._is_met_by(case.ops, traits(case))

    def _is_met_by(self, ops: Sequence[str], present: Traits) -> bool:
        if not self.required <= present:
            return False
        is_any_op = self.ops == ("Identity",) and bool(self.required or self.symptom.said)
        return is_any_op or all(self.ops.count(op) <= ops.count(op) for op in self.ops)

    def covers(self, failure: Trial) -> bool:
        """Whether a failure looks like this cause, unless the target's own shapes blame another op."""
        if not self.explains(Cause.of(failure.case, failure.symptom)):
            return False
        if (
            failure.verdict not in ("wrong", "vaguer")
            or {*self.ops} <= {"Identity"}
            or failure.op in self.ops
        ):
            return True
        nodes = failure.case.nodes
        inputs = graphdef.data_inputs(nodes[graphdef.producer(failure.tensor)])
        return any(
            name not in failure.answer.tensors and nodes[graphdef.producer(name)].op not in SOURCES
            for name in inputs
        )

    def is_same(self, other: "Cause") -> bool:
        return self.explains(other) and other.explains(self)

    def digest(self, *more: object) -> str:
        verdict, ways, said, file = self.symptom
        parts = verdict, sorted(ways), said + file, self.ops, sorted(self.required), more
        return hashlib.sha256(repr(parts).encode()).hexdigest()[:8]
