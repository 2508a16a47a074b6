"""Which findings probably have one cause, and in what order to fix them.

This is presentation. What is new, and whether a run passes, goes by `Identity` alone.
"""

import hashlib
from collections import Counter
from collections.abc import Iterator, Mapping
from itertools import product
from typing import NamedTuple

from shapesmith.properties.findings.finding import Finding
from shapesmith.properties.findings.identity import Identity
from shapesmith.properties.judging.complaints import wording
from shapesmith.properties.judging.corners import corners
from shapesmith.properties.judging.trial import VALUE_WORDS, Trial
from shapesmith.properties.model import graphdef, registry
from shapesmith.properties.model.features import FEATURES, SPELLINGS
from shapesmith.properties.strategies.recipes import RECIPES

# Silent wrong answers, then loud failures, then what only --strict minds.
GRAVEST_FIRST = ("wrong", "wrong-values", "crash", "timeout", "rejects-valid", "accepts-invalid", "vaguer")
# A shorter complaint, such as "killed by SIGSEGV", may come of many causes.
TELLING_LENGTH = 40
# The traits that only restate a feature, in the terms of one op.
RESTATEMENTS = {
    "nchw": ("data_format=NCHW", "data_format=NCDHW"),
    "dilation": ("dilations", "rates"),
    "explicit-padding": ("padding=EXPLICIT", "explicit_paddings"),
    "negative-axis": ("axis", "squeeze_dims", "negative"),
}
# A convolution has the size of its window in its filter, where it is no trait.
NO_CONDITIONS = ("ksize", "ksizes")


class Place(NamedTuple):
    group: str
    ordinary: bool


def ranked(findings: Mapping[Identity, Finding], hits: Mapping[Identity, int]) -> dict[Identity, Place]:
    """In the order in which to fix them. `hits` are their numbers of cases."""
    shown = {key: finding.telling_trial() for key, finding in findings.items()}
    names = {*RECIPES, *VALUE_WORDS, *graphdef.DTYPE_NUMBERS}
    names.update(name for trial in shown.values() for name in _names_in(trial.case.graph_def))
    groups = _linked({key: set(_signs(key, findings[key], shown[key], names)) for key in findings})
    cases = Counter[str]()
    for key, group in groups.items():
        cases[group] += hits[key]
    places = {key: Place(groups[key], not corners(shown[key])) for key in findings}

    def urgency(key: Identity) -> tuple[bool, int, int, str, int, int, int, str]:
        group, ordinary = places[key]
        simplest = len(key.ops), len(key.traits), -hits[key], findings[key].path()
        return not ordinary, GRAVEST_FIRST.index(key.verdict), -cases[group], group, *simplest

    return {key: places[key] for key in sorted(places, key=urgency)}


def _names_in(graph_def: graphdef.GraphDef) -> Iterator[str]:
    yield from (node.name for node in graphdef.all_nodes(graph_def))
    for function in graph_def.library.function:
        yield from (arg.name for arg in (*function.signature.input_arg, *function.signature.output_arg))


def _signs(key: Identity, finding: Finding, shown: Trial, names: set[str]) -> Iterator[str]:
    """Findings that share one of these are put down to one cause."""
    has_message = shown.answer.kind in ("rejected", "crash")
    ways = [wording(shown.answer.message, names)] if has_message else key.discrepancy | shown.discrepancy
    if has_message and len(min(ways)) >= TELLING_LENGTH:
        yield repr((key.verdict, ways))
        return
    # One piece of code reads a spelling for all ops, so there a short complaint tells enough.
    if has_message and (spellings := sorted(key.traits & SPELLINGS)) and not shown.case.defect:
        yield repr((key.verdict, ways, spellings))
        return
    condition = _condition(key, finding)
    if key.verdict == "wrong-values":
        # All wrong numbers look alike, so only a setting that akin ops share can tell of one cause.
        shares_a_setting = any(trait not in FEATURES or trait in RESTATEMENTS for trait in condition)
        for kin in _kin(finding.op) if shares_a_setting else [finding.op]:
            yield repr((key.verdict, condition, kin, sorted({*key.ops} - {finding.op})))
        return
    # Where nothing sets the graph apart, or it takes several ops, the cause lies in what its op computes.
    is_general = condition and (len(key.ops) <= 1 or shown.case.defect or shown.answer.kind == "rejected")
    corner = [] if has_message else sorted(corners(shown))
    for way, kin in product(ways or [""], [""] if is_general else _kin(finding.op)):
        yield repr((key.verdict, way, condition, corner, kin, not is_general and len(key.ops) > 1))


def _condition(key: Identity, finding: Finding) -> list[str]:
    """What the failure needs, without the names of its ops."""
    if defects := [trait for trait in key.traits if trait.startswith("defect ")]:
        return defects
    needed = {trait for cure in finding.cures for trait in cure if not trait.endswith(NO_CONDITIONS)}
    needed = needed or set(key.traits)
    restated = tuple(ending for feature in needed for ending in RESTATEMENTS.get(feature, ()))
    kept = (trait for trait in needed if trait in FEATURES or not trait.endswith(restated + NO_CONDITIONS))
    return sorted({trait.split(" ", 1)[-1] for trait in kept})


def _kin(op: str) -> list[str]:
    """Ops are akin if one recipe builds them, or if they are of one family and take the same operands."""
    if op not in RECIPES or (signature := registry.signature(op)) is None:
        return [op]
    build = RECIPES[op].build
    return [build.__qualname__, " ".join([build.__module__, *(arg.name for arg in signature.inputs)])]


def _linked(signs: dict[Identity, set[str]]) -> dict[Identity, str]:
    """The name of each finding's group, which comes from its signs and not from its place in the run."""
    groups: list[set[str]] = []
    for own in signs.values():
        groups = [*(g for g in groups if not g & own), own.union(*(g for g in groups if g & own))]
    named = {sign: hashlib.sha256(min(g).encode()).hexdigest()[:8] for g in groups for sign in g}
    return {key: named[min(own)] for key, own in signs.items()}
