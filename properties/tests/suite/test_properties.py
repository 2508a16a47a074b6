"""The properties, run as a user runs them, draw what they say and go red when their rule is broken."""

from dataclasses import replace

import pytest
from hypothesis import Phase, find, given, settings
from hypothesis import strategies as st

from shapesmith.properties import graphs, test_arrays, test_elementwise, test_laws, test_windows
from shapesmith.properties.graph.classes import options_of, pairs
from shapesmith.properties.graph.tensor import Tensor
from shapesmith.properties.oracle.truth import Run, Truth
from shapesmith.properties.strategies.option_pairs import feasible
from shapesmith.properties.strategies.recipes import RECIPES
from shapesmith.properties.suite.examples import examples
from shapesmith.properties.tests.faulty import FAULTS, MAY_BE_MISSED
from shapesmith.properties.tests.faulty.fault import Fault
from shapesmith.properties.tests.faulty.hunt import caught_among
from shapesmith.properties.tests.faulty.under_pytest import examples_by_property
from shapesmith.properties.tests.support.sketch import c, case_of, op, x
from shapesmith.reference import GraphError

BROKEN = FAULTS | {
    "negative_concat_axis_ignored": Fault(
        "wrong", "ConcatV2", None, lambda n: n.dims() if n.values(-1)[0] < 0 else None
    )
}


def faults_of_one_op(*ops):
    """Return the names of the faults whose example is a single node of one of these ops."""
    return [name for name, fault in FAULTS.items() if case_of(fault.example).ops in ([one] for one in ops)]


# The four properties that state a formula, each with its ops and the faults that it must catch.
SUBJECTS = {
    "test_broadcasting_agrees_with_tensorflow": (
        test_elementwise.BINARY,
        ["binary_copies_first_shape", "broadcast_takes_larger_dim", "unchecked_operands_broadcast"],
    ),
    "test_concat_agrees_with_tensorflow_on_any_axis": (
        ["ConcatV2"],
        [*faults_of_one_op("ConcatV2"), "negative_concat_axis_ignored"],
    ),
    "test_convolution_strides_and_padding_agree_with_tensorflow": (
        test_windows.CONVOLUTIONS,
        faults_of_one_op(*test_windows.CONVOLUTIONS),
    ),
    "test_channels_first_agrees_with_tensorflow": (
        test_windows.WITH_A_LAYOUT,
        [name for name in FAULTS if "nchw" in name or "data_format" in name],
    ),
}


@pytest.fixture(scope="module")
def drawn():
    return examples_by_property(seed=0)


@pytest.mark.slow
def test_the_examples_are_distinct_have_every_op_and_catch_the_planted_faults(oracle, drawn):
    cases = [case for examples in drawn.values() for case in examples]
    assert len({case.identity for case in cases}) >= 0.95 * len(cases)
    assert RECIPES.keys() - {node.op for case in cases for node in case.graph_def.node} == set()
    assert len(caught_among(cases, FAULTS, oracle).keys() - MAY_BE_MISSED) >= 80
    for name, (ops, faults) in SUBJECTS.items():
        assert (
            faults - caught_among(drawn[name], {one: BROKEN[one] for one in faults}, oracle).keys() == set()
        )
        for own in ops:
            covered = {pair for case in drawn[name] for pair in pairs(options_of(case, own))}
            assert feasible(own) - covered == set(), own


@pytest.mark.parametrize(
    ("prop", "term"),
    [
        (test_elementwise.test_broadcasting_agrees_with_tensorflow, op("AddV2", x([2, 1]), x([3]))),
        (
            test_arrays.test_concat_agrees_with_tensorflow_on_any_axis,
            op("ConcatV2", x([2, 1]), x([2, 3]), c(-1)),
        ),
        (
            test_windows.test_convolution_strides_and_padding_agree_with_tensorflow,
            op("Conv2D", x([1, 7, 5, 2]), x([3, 2, 2, 4]), strides=[1, 2, 1, 1], padding="VALID"),
        ),
        (
            test_windows.test_channels_first_agrees_with_tensorflow,
            op("SpaceToDepth", x([1, 3, 4, 6]), block_size=2, data_format="NCHW"),
        ),
    ],
    ids=["broadcasts", "concat axes", "strides and padding", "layouts"],
)
def test_a_formula_holds_both_sides_whatever_the_judge_says(judge, prop, term):
    trial, test = judge.trial(case := case_of(term)), prop.hypothesis.inner_test
    (output,) = case.outputs
    wrong = (*trial.truth.runs[0].shapes[output][:-1], 99)
    test(lambda _: trial, case)
    truth = Truth("valid", trial.truth.static, [Run(trial.truth.runs[0].shapes | {output: wrong})])
    with pytest.raises(AssertionError, match="TensorFlow gives"):
        test(lambda _: replace(trial, truth=truth), case)
    misjudged = replace(trial, answer=trial.answer.but(tensors={output: Tensor(wrong)}))
    vars(misjudged)["verdict"] = "agree"
    with pytest.raises(AssertionError, match="The target gives"):
        test(lambda _: misjudged, case)


def test_a_choice_takes_each_value_before_it_repeats_one():
    seen = []

    @settings(examples(), max_examples=61)
    @given(st.integers(0, 19), st.integers(0, 2))
    def draw(first, second):
        seen.append((first, second))

    draw()
    del seen[0]  # Hypothesis begins with the simplest example.
    assert sorted(first for first, _ in seen[:20]) == list(range(20))
    assert len(set(seen)) == 60


def test_no_law_holds_of_a_reference_that_refuses_everything(suite, monkeypatch):
    def refuse(graph):
        raise GraphError("shape.rank", "no")

    monkeypatch.setattr(test_laws, "shapes_of", refuse)
    with pytest.raises(GraphError):
        test_laws.test_reordering_changes_nothing.hypothesis.inner_test(case_of(op("Relu", x([2]))), 0)


@pytest.mark.slow
def test_hypothesis_shrinks_a_graph():
    how = settings(phases=[Phase.generate, Phase.shrink], derandomize=True, database=None, max_examples=300)
    case = find(graphs(["Relu", "Tanh", "AddV2"], max_ops=8), lambda case: "Tanh" in case.ops, settings=how)
    assert case.ops == ["Tanh"]
    assert len(case.graph_def.node) == 2
