"""The properties are about what they say, and go red when their rule is broken."""

import pytest
from hypothesis import Phase, find, given, settings

from shapesmith.properties import graphs
from shapesmith.properties.graph import graphdef, registry
from shapesmith.properties.test_arrays import CONCATS
from shapesmith.properties.test_elementwise import BROADCASTS
from shapesmith.properties.test_windows import CHANNELS_FIRST, STRIDED_OR_PADDED
from shapesmith.properties.tests.faulty import FAULTS
from shapesmith.properties.tests.faulty.fault import Fault, answer
from shapesmith.properties.verdicts.trial import Trial, fails

BROKEN = FAULTS | {
    "negative_concat_axis_ignored": Fault(
        "wrong", "ConcatV2", None, lambda n: n.dims() if n.values(-1)[0] < 0 else None
    )
}
# As the properties draw theirs.
SEEDED = settings.get_profile("shapesmith")


def drawn(strategy):
    found = []
    SEEDED(given(strategy)(lambda case: found.append(case)))()
    return found


def subject(case):
    return case.nodes[graphdef.producer(case.outputs[-1])]


def has_shapes_that_differ(case, truth):
    return len({truth.executed()[name].shape for name in graphdef.data_inputs(subject(case))}) == 2


def has_a_choice_of_axes(case, truth):
    return len(truth.executed()[case.outputs[-1]].shape) > 1


def is_strided_or_padded(case, truth):
    return (
        max(registry.setting(subject(case), "strides")) > 1
        or graphdef.attr(subject(case), "padding") != "VALID"
    )


def is_a_window_on_channels_first(case, truth):
    return (
        graphdef.attr(subject(case), "data_format", "").startswith("NC") and "strides" in subject(case).attr
    )


@pytest.mark.slow
@pytest.mark.parametrize(
    ("strategy", "has_subject", "share", "faults"),
    [
        (BROADCASTS, has_shapes_that_differ, 0.9, "binary_copies_first_shape"),
        (CONCATS, has_a_choice_of_axes, 0.9, "negative_concat_axis_ignored"),
        (STRIDED_OR_PADDED, is_strided_or_padded, 0.9, "explicit_padding_ignored"),
        (CHANNELS_FIRST, is_a_window_on_channels_first, 0.4, "nchw_read_as_nhwc"),
    ],
    ids=["broadcasts", "concat axes", "strides and padding", "layouts"],
)
def test_a_property_has_its_subject_and_catches_a_broken_rule(oracle, strategy, has_subject, share, faults):
    judged = [(case, oracle.examine(case)) for case in drawn(strategy)]
    assert sum(truth.status == "valid" and has_subject(case, truth) for case, truth in judged) > share * len(
        judged
    )
    for name in faults.split():
        verdicts = (
            Trial(case, truth, answer(case.serialized, BROKEN[name])).verdict for case, truth in judged
        )
        assert any(fails(verdict, strict=False) for verdict in verdicts), name


@pytest.mark.slow
def test_hypothesis_shrinks_a_graph():
    how = settings(phases=[Phase.generate, Phase.shrink], derandomize=True, database=None, max_examples=300)
    case = find(graphs(["Relu", "Tanh", "AddV2"], max_ops=8), lambda case: "Tanh" in case.ops, settings=how)
    assert (case.ops, len(case.graph_def.node)) == (["Tanh"], 2)
