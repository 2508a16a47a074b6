"""Decides whether two failures are one finding, by their symptoms, their ops and their traits."""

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
    """The identity of a failure, by which it is matched with other failures.

    `ops` and `traits` are all those of the failing graph. `required` are the traits that have not been shown
    to be irrelevant.
    """

    symptom: Symptom
    ops: tuple[str, ...]
    traits: Traits
    required: Traits

    @classmethod
    def of(cls, case: Case, symptom: Symptom, irrelevant: Traits = frozenset()) -> "Cause":
        """Return the cause of a failure on `case`, given the traits that are known to be `irrelevant`.

        Two kinds of failure have nothing to do with the graph's ops, so their causes list none: a defect of
        wiring, such as a cycle, and a failure in a process that earlier requests have corrupted.
        """
        if AFTER_OTHERS in symptom.ways:
            return cls(symptom, (), frozenset(), frozenset())
        own = traits(case)
        defect = frozenset(trait for trait in own if trait.kind == "defect")
        if case.defect in WIRING_DEFECTS:
            return cls(symptom, (), defect, defect)
        return cls(symptom, tuple(sorted(case.ops)), own, own - irrelevant | defect)

    def explains(self, other: "Cause") -> bool:
        """True if `other` has this cause's symptom, all of its ops and all of its required traits.

        A cause that reduced to Identity matches any op, if it also has a required trait or a message.
        """
        return self._is_met_by(other.ops, other.traits) and self.symptom.is_part_of(other.symptom)

    def may_show_in(self, case: Case) -> bool:
        """True if the case has this cause's ops and required traits, so that it may fail in the same way.

        A cause with no required trait and no op but Identity would match any graph, so it matches none.
        """
        matches_anything = not self.required and self.ops in ((), ("Identity",))
        return not matches_anything and self._is_met_by(case.ops, traits(case))

    def _is_met_by(self, ops: Sequence[str], present: Traits) -> bool:
        """True if a graph with these `ops` and `present` traits has this cause's ops and required traits."""
        if not self.required <= present:
            return False
        is_any_op = self.ops == ("Identity",) and bool(self.required or self.symptom.said)
        return is_any_op or all(self.ops.count(op) <= ops.count(op) for op in self.ops)

    def covers(self, failure: Trial) -> bool:
        """True if the failure has this cause's symptom, ops and required traits, and no other op is to blame.

        Another op is to blame if the first wrong or vague shape belongs to an op that is not in this cause,
        and the target has stated the shapes of all computed inputs of that op.
        """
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
        """True if the causes are one finding: each has the other's symptom, ops and required traits."""
        return self.explains(other) and other.explains(self)

    def digest(self, *more: object) -> str:
        """Return a short hash of the symptom, the ops, the required traits and `more`, for a finding's id."""
        verdict, ways, said, file = self.symptom
        parts = verdict, sorted(ways), said + file, self.ops, sorted(self.required), more
        return hashlib.sha256(repr(parts).encode()).hexdigest()[:8]
