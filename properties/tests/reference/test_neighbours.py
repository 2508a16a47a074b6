"""The reference draws each line between valid and invalid where TensorFlow does: `pytest -m exhaustive`.

A neighbour is a case that is one small change away from a valid, generated case. TensorFlow decides which
neighbours are valid. Importers are not held to this test, because some valid neighbours are mere quirks,
such as an AvgPool stride of -1.
"""

import pytest

from shapesmith.properties.graph import editing, registry
from shapesmith.properties.graph.ops import SOURCES, facts
from shapesmith.properties.strategies.graphs import CaseSpec
from shapesmith.properties.strategies.recipes import RECIPES
from shapesmith.properties.strategies.seeds import CaseSeed
from shapesmith.properties.targets.in_process import InProcessReference
from shapesmith.properties.tools.manual import changes
from shapesmith.properties.verdicts.judge import Judge
from shapesmith.properties.verdicts.trial import fails


def cases_around(op, scope):
    """Yield the neighbours of a few generated cases of an op. A recipe of more weight gives more cases."""
    weight = RECIPES[op].weight
    count = 1 + weight // 3
    if weight > 1:
        count += 1
    for number in range(count):
        if case := CaseSeed(scope, CaseSpec((op,), plain=number % 2 == 0), f"{op} {number}").case():
            yield from {other.serialized: other for other in neighbours(case)}.values()


def neighbours(case):
    """Yield copies of a case in which one Placeholder, Const or attribute is changed."""
    if any(facts(op).kind == "loop" for op in case.ops):
        return  # With another bound or step, a loop may never end.
    if not case.is_huge:
        for source in editing.sources(case):
            for other in changed_sources(source):
                yield editing.with_sources(case, [other])
    for node in case.graph_def.node:
        if node.op not in SOURCES and (signature := registry.signature(node.op)):
            for name, kind in signature.kinds.items():
                value, allowed = registry.setting(node, name), signature.allowed.get(name, ())
                for other in changes.attribute_values(value, kind, allowed, near_only=True):
                    yield editing.with_attrs(case, node.name, {name: other})


def changed_sources(source):
    """Yield a Placeholder or a Const with another shape, with another integer, or with less declared."""
    for shape in source.shape, *changes.other_shapes(source.shape, near_only=True):
        yield source.but(declared=source.shape).resized(shape)
    if source.values and source.dtype in ("int32", "int64"):
        yield from map(source.holding, changes.with_one_number_changed(source.values, near_only=True))
    for declared in source.shape, *changes.vaguer_shapes(source.shape):
        yield source.but(is_const=False, declared=declared)


@pytest.mark.exhaustive
def test_all_neighbours_of_valid_cases(suite, oracle):
    cases = (case for op in suite.plan.ops for case in cases_around(op, suite.plan.scope))
    statuses = []
    for trial in Judge(InProcessReference(), oracle).trials(cases):
        assert not fails(trial.verdict, strict=True), f"{trial.reason()}\n{trial.case!r}"
        statuses.append(trial.truth.status)
    print({status: statuses.count(status) for status in sorted(set(statuses))})
    assert statuses.count("valid") > 5_000
    assert statuses.count("invalid") > 5_000
