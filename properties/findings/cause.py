"""The one notion of sameness: how a target fails, on which ops, and what the graph must have for that."""

import hashlib
from collections import Counter
from typing import NamedTuple

from shapesmith.properties.graph.case import Case
from shapesmith.properties.graph.traits import Traits, traits
from shapesmith.properties.strategies.malformed import WIRING
from shapesmith.properties.verdicts.symptom import AFTER_OTHERS, Symptom

WIRING_DEFECTS = {defect.label for defect in WIRING}


class Cause(NamedTuple):
    """`traits` are all that its graph has, and `needs` those that were not seen to be spare."""

    symptom: Symptom
    ops: tuple[str, ...]
    traits: Traits
    needs: Traits

    @classmethod
    def of(cls, case: Case, symptom: Symptom, spare: Traits = frozenset()) -> "Cause":
        """Neither a defect of wiring nor a damaged process has to do with the ops."""
        if AFTER_OTHERS in (symptom.ways or ()):
            return cls(symptom, (), frozenset(), frozenset())
        own = traits(case)
        defect = frozenset(trait for trait in own if trait.kind == "defect")
        if case.defect in WIRING_DEFECTS:
            return cls(symptom, (), defect, defect)
        return cls(symptom, tuple(sorted(case.ops)), own, own - spare | defect)

    def explains(self, other: "Cause") -> bool:
        """Whether the other has all that this one needs. Given another sign, an Identity is any op."""
        if not (self.needs <= other.traits and self.symptom.is_part_of(other.symptom)):
            return False
        is_any_op = self.ops == ("Identity",) and bool(self.needs or self.symptom.said)
        return is_any_op or Counter(self.ops) <= Counter(other.ops)

    def is_same(self, other: "Cause") -> bool:
        return self.explains(other) and other.explains(self)

    def digest(self, *more: object) -> str:
        verdict, ways, said = self.symptom
        parts = verdict, sorted(ways or ()), said, self.ops, sorted(self.needs), more
        return hashlib.sha256(repr(parts).encode()).hexdigest()[:8]
