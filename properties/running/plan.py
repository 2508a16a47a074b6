"""What a run will generate, given what the target declares and what the user asks for."""

from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, replace
from difflib import get_close_matches

from shapesmith.properties.graph import features
from shapesmith.properties.graph.errors import UsageError
from shapesmith.properties.graph.ops import SOURCES
from shapesmith.properties.strategies.draft import Scope
from shapesmith.properties.strategies.graphs import smallest_size
from shapesmith.properties.strategies.recipes import RECIPES
from shapesmith.properties.strategies.seeds import Slot
from shapesmith.properties.strategies.slots import of_a_check
from shapesmith.properties.strategies.slots.sampling import Sampling
from shapesmith.properties.targets.protocol import Handshake
from shapesmith.properties.verdicts.declines import OF_A_RUN
from shapesmith.properties.verdicts.tally import Tally
from shapesmith.properties.verdicts.trial import Trial

UNOBSERVABLE = "it has no output with a defined shape"


@dataclass(frozen=True)
class Plan:
    """Which ops a run generates, and which of them must earn evidence for the run to pass.

    An op earns evidence when the target gives the correct rank for that op's own output.

    - `scope` holds the ops and the features that graphs may have.
    - `ops` are the ops that cases are generated for.
    - `required` are the ops that must earn evidence.
    - `untested` maps each wanted op that cannot earn evidence to the reason.
    - `compared` are the ops that must earn evidence again if the history has some for them.
    """

    scope: Scope
    ops: tuple[str, ...]
    required: frozenset[str]
    untested: dict[str, str]
    compared: frozenset[str] = frozenset()

    def includes(self, trial: Trial, *, identity_matches_any_op: bool = False) -> bool:
        """True if a stored case has only ops and features that this plan might have generated.

        The case must have a selected op. With `identity_matches_any_op`, a graph of only Identity,
        Placeholder and Const nodes needs none, since a failure that reduced to such a graph may show with any
        op.
        """
        ops = set(trial.case.ops or [trial.op])
        is_wanted = bool(ops & self.scope.ops) or (identity_matches_any_op and ops <= {"Identity", *SOURCES})
        return ops <= self.scope.helpers and is_wanted and not self.scope.without & trial.features

    def undeclared(self, tally: Tally) -> list[str]:
        """Return the ops that shapesmith can generate, but left out because the target does not declare them.

        An undeclared op is not listed if it was compared anyway, as a part of a SavedModel.
        """
        return sorted(RECIPES.keys() - self.scope.helpers - tally.compared_ops())

    def left_untested(self, tally: Tally) -> dict[str, str]:
        """Return the ops that the run has not tested, each with the reason.

        An op that cannot earn evidence counts as tested once a graph with that op has been compared.
        """
        compared = tally.compared_ops()
        return {
            op: "no case of it was compared" if why == UNOBSERVABLE else why
            for op, why in self.untested.items()
            if op not in compared
        }

    def judged_indirectly(self, tally: Tally, expected: frozenset[str]) -> list[str]:
        """Return the ops that need no evidence of their own, and were judged through other ops' results.

        `expected` holds the ops that must earn evidence because the history has some for them. They are not
        listed.
        """
        passed = {op for op, counts in tally.ops.items() if counts.has_passed_a_case}
        found = {op for op in passed if op in RECIPES and not RECIPES[op].observable}
        if passed:
            found.update(tally.ops.keys() & SOURCES)
        return sorted(found - tally.evidence() - self.required - expected)

    def slots(self, seed: int, examples: int | None) -> list[Slot]:
        """Return the slots of a check with this plan. Each slot gives at most one case."""
        return of_a_check(Sampling(self.scope, seed, examples), self.ops)

    def is_evidence(self, ops: set[str]) -> bool:
        """True if evidence for `ops` would show that the target infers shapes, and does not only repeat them.

        Repeating the shape of a Placeholder or a Const shows nothing, unless only those ops are required.
        """
        only_sources_asked = self.required and self.required.issubset(SOURCES)
        return bool(ops if only_sources_asked else ops.difference(SOURCES))

    def lack_of_any_evidence(self, tally: Tally) -> str | None:
        """Return a message if the run has no evidence at all, for shapes or for values. Otherwise None."""
        if self.is_evidence(tally.evidence()):
            if tally.values_compared or not tally.never_run():
                return None
            reasons = (
                why for reasons in tally.declined.values() for why in reasons if why.startswith(OF_A_RUN)
            )
            example = next(reasons, "every run")
            return f"No evidence for any values: the target says that it runs graphs, and declined {example}"
        seen = ", ".join(f"{count} {verdict}" for verdict, count in tally.verdicts.items()) or "no cases"
        return f"No evidence at all: the target never gave a correct shape of known rank ({seen})."

    def missing_evidence(self, tally: Tally, expected: frozenset[str] = frozenset()) -> Iterator[str]:
        """Yield a message for each lack of evidence that fails the run: for shapes or for values.

        `expected` holds the ops that must earn evidence because the history has some for them.
        """
        if problem := self.lack_of_any_evidence(tally):
            yield problem
            return
        if missing := sorted(self.required - tally.evidence()):
            ops = ", ".join(missing)
            yield f"No evidence for {ops}: the target never gave a correct shape of known rank."
        if lost := sorted(expected - self.required - tally.evidence()):
            yield f"Lost evidence for {', '.join(lost)}: there was some before, and this run found none."
        if unrun := sorted(self.required & tally.never_run()):
            yield f"No evidence for the values of {', '.join(unrun)}: the target declined every run."


def plan(handshake: Handshake, selected: Iterable[str] = (), without: Collection[str] = ()) -> Plan:
    """Return the plan for a target's handshake, and for the user's --ops (`selected`) and --without.

    Raises UsageError if a selected op cannot be tested, or if no op is left.
    """
    named, declared = set(selected), {*(RECIPES if handshake.ops is None else handshake.ops), *SOURCES}
    for op in sorted(named - declared):
        if op in RECIPES:
            raise UsageError(f"Cannot test {op}: {handshake.name} does not declare it.")
        similar = similar_ops(op)
        hint = f" Did you mean {' or '.join(similar)}?" if similar else ""
        raise UsageError(f"Cannot test {op}: there is no strategy for it.{hint}")
    wanted = named or declared
    known = frozenset(RECIPES)
    scope = Scope(known & wanted, known & declared, features.parse([*without, *handshake.without]))
    if handshake.precision == "int8":  # No range of 8 bits is meant to hold extreme numbers.
        scope = replace(scope, has_extreme_numbers=False)
    untested = {op: reason for op in sorted(wanted) if (reason := _why_untestable(op, scope))}
    for op in sorted(named & set(untested)):
        raise UsageError(f"Cannot test {op}: {untested[op]}.")
    ops = tuple(op for op in sorted(scope.ops) if smallest_size(op, scope) is not None)
    if not ops:
        raise UsageError("No op can be generated with the declared ops and the features that are left.")
    required = named or set(handshake.ops or ()).difference(handshake.partial_ops)
    # An op is excused if the user has narrowed the run, but not if the target has stopped declaring it.
    compared = named or known
    if without:
        compared = compared.difference(untested)
    return Plan(scope, ops, frozenset(required).difference(untested), untested, frozenset(compared))


def similar_ops(name: str) -> list[str]:
    """Return up to three ops that a misspelled name may mean.

    Case and underscores are ignored, and the name may lack a version or another suffix.
    """
    plain = name.rpartition(".")[2].replace("_", "").lower()
    ops = {op.lower(): op for op in sorted(RECIPES, key=lambda op: (len(op), op))}
    if plain in ops:
        return [ops[plain]]
    longer = [op for op in ops if len(plain) > 3 and plain in op]
    longer.sort(key=lambda op: not op.startswith(plain))
    return [ops[op] for op in longer[:3] or get_close_matches(plain, ops, 1, cutoff=0.7)]


def _why_untestable(op: str, scope: Scope) -> str | None:
    """Return why an op cannot earn evidence within the scope, or None if it can."""
    if op not in RECIPES:
        return "there is no strategy for it"
    if smallest_size(op, scope) is not None:
        return None if RECIPES[op].observable else UNOBSERVABLE
    if smallest_size(op, Scope(scope.ops, scope.helpers)) is None:
        return "it needs helper ops that the target does not declare"
    return "it needs a feature that is left out"
