"""The reference's op signatures are TensorFlow's. Run this module to record them anew."""

from inspect import Parameter, signature

import pytest

from shapesmith.properties.oracle.releases import require_recorded
from shapesmith.properties.tests.support.recorded_release import needs_the_recorded_release
from shapesmith.properties.tools.benchmarks.inference import import_tensorflow
from shapesmith.reference.importing import registry
from shapesmith.reference.ops import RULES

NOT_ATTRIBUTES = {"producer", "dtypes", "call"}


def registered_ops():
    import_tensorflow()
    from tensorflow.core.framework.op_def_pb2 import OpList
    from tensorflow.python.client import pywrap_tf_session as c_api

    return {op.name: op for op in OpList.FromString(c_api.TF_GetBuffer(c_api.TF_GetAllOpList())).op}


@pytest.fixture(scope="module")
def op_defs():
    return registered_ops()


@needs_the_recorded_release
def test_recorded_inputs_attributes_and_defaults_are_tensorflows(op_defs):
    # Which other ops a build registers depends on its platform.
    recorded = {op for op in op_defs if registry.lookup(op)}
    assert recorded >= set(RULES)
    assert [op for op in recorded if registry.lookup(op) != registry.describe(op_defs[op])] == []


def test_every_rule_takes_the_inputs_and_attributes_of_its_op(op_defs):
    for op, rule in RULES.items():
        offered = {attr.name for attr in op_defs[op].attr} | NOT_ATTRIBUTES
        for function in filter(None, [rule.shape, rule.value]):
            parameters = signature(function, follow_wrapped=False)
            keywords = {
                name: None
                for name, parameter in signature(function).parameters.items()
                if parameter.kind is Parameter.KEYWORD_ONLY and name in offered
            }
            parameters.bind(*op_defs[op].input_arg, **keywords)


def test_every_attribute_that_a_rule_reads_belongs_to_one_of_its_ops(op_defs):
    offered = {}
    for op, rule in RULES.items():
        offered.setdefault(rule.shape, set(NOT_ATTRIBUTES)).update(attr.name for attr in op_defs[op].attr)
    own = {op: rule for op, rule in RULES.items() if not hasattr(rule.shape, "__wrapped__")}
    assert [op for op, rule in own.items() if not set(rule.shape_keywords) <= offered[rule.shape]] == []


if __name__ == "__main__":
    require_recorded()
    registry.RECORDING.write_text(registry.record(registered_ops().values()), encoding="utf-8")
