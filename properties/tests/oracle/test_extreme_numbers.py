"""Very large and very small inputs are judged where an importer has no choice, and only there."""

import math

import numpy as np
import pytest

from shapesmith.properties.oracle.questions import Question
from shapesmith.properties.running.plan import plan
from shapesmith.properties.targets.protocol import Handshake
from shapesmith.properties.tests.oracle.test_numbers import accepts, fed, numbers
from shapesmith.properties.tests.support.sketch import c, op

TINY = np.float32([2.5e-8, -1e-8, 7e-8])
NAIVE = {
    "Expm1": (TINY, lambda x: np.exp(x) - np.float32(1), np.expm1),
    "Log1p": (TINY, lambda x: np.log(np.float32(1) + x), np.log1p),
    "Softplus": (
        np.float32([-70, -69]),
        lambda x: np.log(np.float32(1) + np.exp(x)),
        lambda x: np.log1p(np.exp(x)),
    ),
}


@pytest.mark.parametrize("name", NAIVE)
def test_a_function_that_exists_for_its_accuracy_is_judged_by_relative_error(oracle, name):
    values, naive, careful = NAIVE[name]
    found = numbers(oracle, op(name, fed(values)))
    assert not accepts(found, naive(values))
    assert accepts(found, careful(values) * (1 + 1e-4))


def test_on_ordinary_numbers_a_small_result_is_not_judged(oracle):
    assert numbers(oracle, op("Softplus", fed([-12, -11, -13]))).left_out == "rounding decides"


def test_a_mean_of_integers_is_left_out_if_their_sum_exceeds_32_bits(oracle):
    assert numbers(oracle, op("Mean", fed([2**30] * 3, "int64"), c([0]))).left_out == "NaN or overflow"


def test_another_function_may_lose_a_result_that_is_far_below_1(oracle):
    assert numbers(oracle, op("Tanh", fed(TINY))).left_out == "rounding decides"


@pytest.mark.parametrize(("name", "function"), [("Asinh", np.arcsinh), ("Softplus", lambda x: x)])
def test_one_op_is_judged_up_to_1e30(oracle, name, function):
    values = np.float32([1e29, 7e29])
    found = numbers(oracle, op(name, fed(values)))
    assert accepts(found, function(values))
    assert not accepts(found, [np.inf, np.inf])


def test_one_op_that_computes_must_pass_a_nan_on_and_one_that_clamps_need_not(oracle):
    found = numbers(oracle, op("Sqrt", fed([np.nan, 4])))
    assert accepts(found, [np.nan, 2])
    assert not accepts(found, [0, 2])
    for name in ("Relu", "LeakyRelu", "Elu"):
        assert numbers(oracle, op(name, fed([np.nan, 4]))).left_out == "NaN or overflow"


def test_a_result_is_left_out_where_tensorflows_own_terms_vanish(oracle):
    assert numbers(oracle, op("EuclideanNorm", fed([3e-30, 4e-30]), c([0]))).left_out == "NaN or overflow"


def test_a_second_op_is_not_judged_on_numbers_whose_squares_overflow(oracle):
    assert numbers(oracle, op("Asinh", op("Neg", fed([1e29])))).left_out == "NaN or overflow"


def test_integers_are_fed_that_a_float32_cannot_hold(oracle):
    slots = plan(Handshake("one op", "", ["Neg"])).slots(0, None)
    cases = [slot.case() for slot in slots if slot.spec.magnitude and slot.spec.dtype]
    found = [
        truth.numbers
        for truth in oracle.submit([Question(one, {}, numbers="quick") for one in cases]).result()
    ]
    results = [run.results[name].numpy() for run in found for name in run.tolerances]
    assert {result.dtype.name for result in results} == {"int32", "int64"}
    assert all((result.astype(np.float32).astype(result.dtype) != result).any() for result in results)


def test_an_8_bit_importer_gets_no_extreme_numbers():
    def magnitudes(precision):
        slots = plan(Handshake("one op", "", ["Softplus"], precision=precision)).slots(0, None)
        return {slot.spec.magnitude for slot in slots} - {None, math.nan}

    assert magnitudes("int8") == set()
    assert min(magnitudes("single")) == 1e-30
    assert max(magnitudes("single")) == 1e29


@pytest.mark.slow
def test_a_default_check_catches_the_naive_formulas_and_calls_them_corners(shapesmith, monkeypatch):
    monkeypatch.setenv("PLANTED_FAULTS", "expm1_as_a_difference,log1p_of_a_sum,softplus_by_its_formula")
    target = "py:shapesmith.properties.tests.faulty.running:planted"
    findings = shapesmith(f"check {target} --ops Expm1,Log1p,Softplus").report["findings"]
    assert {(finding["op"], finding["ordinary"]) for finding in findings} == {(name, False) for name in NAIVE}
