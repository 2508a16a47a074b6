"""The reference folds constants to the values that TensorFlow computes."""

from shapesmith.properties.oracle.questions import Question
from shapesmith.properties.strategies.graphs import CaseSpec
from shapesmith.properties.strategies.seeds import CaseSeed
from shapesmith.properties.tests.reference.folding import arithmetic, compared, probed
from shapesmith.reference import import_graph, infer
from shapesmith.reference.ops import RULES


def checked_ops(oracle, cases):
    """Assert that the cases fold to TensorFlow's values. Return the ops that had a value compared."""
    cases = [probed(case, infer(import_graph(case.serialized))) for case in cases]
    ops = set()
    for case, truth in zip(cases, oracle.submit(Question(case, {}) for case in cases).result(), strict=True):
        for name, agrees in compared(infer(import_graph(case.serialized)), truth):
            assert agrees, f"{name} is {truth.values[name]} in\n{case!r}"
            ops.add(case.nodes[name.partition(":")[0]].op)
    return ops


def test_every_value_rule_agrees_with_tensorflow(suite, oracle):
    listed = checked_ops(oracle, arithmetic())
    for op in sorted({op for op, rule in RULES.items() if rule.value} - listed):
        spec = CaseSpec((op,), features=frozenset(["constant-data"]))
        rounds = (
            [CaseSeed(suite.plan.scope, spec, f"{attempt} {n}").case() for n in range(10)]
            for attempt in range(30)
        )
        assert any(op in checked_ops(oracle, filter(None, cases)) for cases in rounds), op
