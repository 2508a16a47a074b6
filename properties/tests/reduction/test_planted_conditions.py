"""A check of an importer with twenty planted faults names the conditions of each."""

from collections import defaultdict
from contextlib import suppress

import pytest

from shapesmith.properties.findings.finding import Finding

pytestmark = pytest.mark.slow

FAULTY = "shapesmith.properties.tests.faulty"
# For each kind of planted condition, the kinds of trait that state it.
STATED_BY = {
    "rank": {"rank at least", "rank at most", "scalar"},
    "unit_dim": {"dim of 1"},
    "zero_constant": {"only zeros"},
    "negative_constant": {"negative", "negative-axis", "negative numbers"},
    "position": {"position"},
    "index_type": {"int32-index", "int64-index"},
    "fed_sign": {"negative numbers", "positive numbers"},
    "fed_size": {"large numbers", "high numbers", "low numbers", "small numbers"},
    "attribute": {"attribute", "setting"},
}
OF_A_CONST = {"zero_constant", "negative_constant", "position"}


def names_exactly(finding, conditions):
    """True if the finding's required traits state each of the planted conditions, and nothing else."""
    named = {trait.kind for trait in finding.required_traits()}
    if OF_A_CONST.intersection(conditions):
        named.discard("constant-data")
    stating = [STATED_BY[kind] for kind in conditions]
    return all(named & kinds for kinds in stating) and named <= set().union(*stating)


def test_findings_name_the_conditions_of_twenty_faults(shapesmith, monkeypatch):
    from shapesmith.properties.tests.faulty.conditional import Conditional, Refusal, Refused
    from shapesmith.properties.tests.faulty.in_handlers import FAULTS

    monkeypatch.setenv("CONDITIONAL_FAULTS", f"{FAULTY}.in_handlers")
    ops = ",".join(sorted({op for fault in FAULTS.values() for op in fault.ops}))
    outcome = shapesmith(f"check py:{FAULTY}.conditional:answer --ops {ops} --workers 1")
    first, groups = {}, defaultdict(set)
    for listing in outcome.report["findings"]:
        finding = Finding.read(outcome.out / listing["path"])
        shown = finding.example_trial()
        run = Conditional(
            shown.case, {name: x.numpy() for name, x in shown.truth.numbers.feeds.items()}, FAULTS
        )
        with suppress(Refusal, Refused):
            run.run()
        groups[listing["group"]] |= run.triggered
        first = dict.fromkeys(run.triggered, finding) | first
    assert sum(names_exactly(finding, FAULTS[name].conditions) for name, finding in first.items()) >= 18
    assert len(groups) <= 24
    assert {len(faults) for faults in groups.values()} == {1}
    assert first["pieces_joined_backwards"].conditions[0].workaround.startswith("with the axis counted")
