"""Groups the findings that probably come from one place in the importer's code, and ranks them by urgency.

This only affects how findings are presented. It has no say in what is new, or in whether a run passes.
"""

import hashlib
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from itertools import product
from typing import NamedTuple

from shapesmith.properties.findings.finding import Finding
from shapesmith.properties.findings.triage import Bucket
from shapesmith.properties.graph import registry
from shapesmith.properties.graph.traits import Trait
from shapesmith.properties.strategies.recipes import RECIPES
from shapesmith.properties.verdicts.corners import corners
from shapesmith.properties.verdicts.error_messages import are_worded_alike
from shapesmith.properties.verdicts.trial import Trial

# Silent wrong answers come first, then loud failures, and then the verdicts that fail only with --strict.
MOST_SEVERE_FIRST = (
    "wrong",
    "wrong-values",
    "crash",
    "timeout",
    "rejects-valid",
    "accepts-invalid",
    "vaguer",
)
# An error message identifies one place in the code if it is this long, or comes from an assertion. A shorter
# one, such as "killed by SIGSEGV", may have many causes.
DISTINCTIVE_LENGTH, ASSERTION_WORDS = 40, ("Assertion `", "Assertion '", "Check failed", "Sanitizer")
SILENT = ("wrong", "wrong-values")


class Place(NamedTuple):
    """Where a finding stands in a report: the id of its group, and whether a real model could meet it."""

    group: str
    ordinary: bool


def corners_of(finding: Finding, example: Trial) -> frozenset[str]:
    """Return the corners of a finding's `example`, or an empty set if an ordinary case has failed too.

    A Const that holds an infinity, or that uses `float_val` or its like, counts as a corner only if diagnosis
    has shown that the failure requires this.
    """
    if finding.has_ordinary_case:
        return frozenset()
    required = (one for one in finding.known_conditions() if any(trait.row.is_corner for trait in one.traits))
    return corners(example) or frozenset(one.having for one in required)


def ranked(findings: Sequence[Bucket], regressions: Collection[Bucket] = ()) -> dict[Bucket, Place]:
    """Map each finding to its group's id and whether it is ordinary, in the order in which to fix them.

    The failure of a whole model comes first, then `regressions`, then ordinary findings before corners, and
    reduced before unreduced ones. After that, the more severe verdict and the group with more cases go first.
    """
    examples = {bucket: bucket.finding.example_trial() for bucket in findings}
    wordings = sorted({trial.symptom.said for trial in examples.values()})
    # Messages that are worded alike are all replaced by the first of them.
    said = {one: next(other for other in wordings if are_worded_alike(one, other)) for one in wordings}
    keys_by_bucket = {
        bucket: set(_group_keys(bucket, trial, said[trial.symptom.said]))
        for bucket, trial in examples.items()
    }
    groups = _group_ids(keys_by_bucket)
    cases = Counter[str]()
    for bucket, group in groups.items():
        cases[group] += bucket.cases
    places = {
        bucket: Place(groups[bucket], not corners_of(bucket.finding, examples[bucket])) for bucket in findings
    }

    def priority(bucket: Bucket) -> tuple[object, ...]:
        (group, ordinary), cause = places[bucket], bucket.causes[0]
        simplest = len(cause.ops), len(cause.traits), -bucket.cases, bucket.finding.path()
        severity = MOST_SEVERE_FIRST.index(bucket.finding.verdict)
        return (
            not bucket.is_foremost,
            bucket not in regressions,
            not ordinary,
            bucket.finding.is_left_unreduced,
            # In a corner a wrong number harms few, but any input that kills the process is a hazard.
            not ordinary and not (examples[bucket].process_has_crashed and bucket.finding.verdict == "crash"),
            severity,
            -cases[group],
            group,
            *simplest,
        )

    return {bucket: places[bucket] for bucket in sorted(places, key=priority)}


def _group_keys(bucket: Bucket, example: Trial, said: str) -> Iterator[str]:
    """Yield the keys by which a finding is grouped. Findings that share a key are put in one group.

    `said` is the example's normalised error message, or "". A group's id is a hash of one of its keys, so a
    change to their text changes the ids.
    """
    finding, cause, verdict = bucket.finding, bucket.causes[0], bucket.finding.verdict
    required = finding.required_traits() | {trait for trait in cause.required if trait.kind == "defect"}
    # A spelling is a way of writing a graph down. One piece of code reads it for all ops, and that code's
    # error message may quote any part of the graph.
    if said and (spellings := sorted(trait for trait in required if trait.row.is_spelling)):
        yield repr((verdict, spellings))
        return
    if len(said) >= DISTINCTIVE_LENGTH or any(words in said for words in ASSERTION_WORDS):
        yield repr((verdict, said, example.answer.file, example.answer.line))
        return
    condition = sorted({(trait.kind, trait.name if trait.op else "") for trait in required})
    if verdict in SILENT:
        # One bug may show in the shape of one graph and in the numbers of another.
        for op_key in _op_keys(finding.op) if condition else [finding.op]:
            yield repr((condition or verdict, op_key, sorted({*cause.ops} - {finding.op})))
    if verdict == "wrong-values":  # All wrong numbers look alike, so their symptom gives no further key.
        return
    # An importer may mishandle a required trait for all ops, so the key of such a failure leaves out the op.
    # Without such a trait, or if the failure takes several ops, the cause lies in what the op computes.
    broader = {Trait(trait.row.gives_way_to) for trait in required}
    is_general = (required | broader) & cause.traits and (
        len(cause.ops) <= 1 or example.case.defect or example.answer.kind == "rejected"
    )
    ways = [said] if said else {*cause.symptom.ways, *example.symptom.ways}
    corner = [] if said else sorted(corners(example))
    for way, op_key in product(ways or [""], [""] if is_general else _op_keys(finding.op)):
        yield repr((verdict, way, condition, corner, op_key, not is_general and len(cause.ops) > 1))


def _op_keys(op: str) -> list[str]:
    """Return keys that related ops share.

    Ops are related if one recipe builds them, or if they are of one family and take the same operands.
    """
    if op not in RECIPES or (signature := registry.signature(op)) is None:
        return [op]
    recipe = RECIPES[op]
    built_alike = (other.op for other in RECIPES.values() if other.build.__code__ is recipe.build.__code__)
    return [
        f"built as {min(built_alike)}",
        " ".join([recipe.family, *(arg.name for arg in signature.inputs)]),
    ]


def _group_ids(keys_by_bucket: dict[Bucket, set[str]]) -> dict[Bucket, str]:
    """Merge the findings that share a key, directly or through others, and return each finding's group id.

    An id is a hash of the group's least key, so it does not depend on the order of the findings.
    """
    groups: list[set[str]] = []
    for own in keys_by_bucket.values():
        groups = [*(g for g in groups if not g & own), own.union(*(g for g in groups if g & own))]
    named = {key: hashlib.sha256(min(g).encode()).hexdigest()[:8] for g in groups for key in g}
    return {bucket: named[min(own)] for bucket, own in keys_by_bucket.items()}
