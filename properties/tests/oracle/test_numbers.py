"""Which results TensorFlow specifies, and which are held against no importer."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view

from shapesmith.properties.graph import samples
from shapesmith.properties.graph.array import Array
from shapesmith.properties.graph.tensor import Value
from shapesmith.properties.oracle.questions import Question
from shapesmith.properties.strategies.draft import SCAFFOLDING, Scope
from shapesmith.properties.strategies.graphs import CaseSpec
from shapesmith.properties.strategies.recipes import RECIPES
from shapesmith.properties.strategies.seeds import CaseSeed
from shapesmith.properties.tests.support.sketch import c, case_of, op, x
from shapesmith.properties.verdicts.mismatch import mismatch


def f(values):
    return c(values, "float32")


def fed(values, dtype="float32"):
    array = np.array(values, dtype)
    return replace(x(array.shape, dtype), feed=Value(array.shape, data=array.tobytes()))


def numbers(oracle, term):
    return oracle.submit([Question(case_of(term), {}, numbers="thorough")]).result()[0].numbers


def accepts(found, values):
    """True if `values` lie within the tolerance of the only judged result in `found`."""
    ((name, tolerance),) = found.tolerances.items()
    return not mismatch(name, found.results[name], Array.of(np.array(values, "float32")), tolerance)


def pooled(values, name="MaxPool", dtype="float32"):
    """Return a pool that takes the maximum of each two values."""
    window = [1, 1, 1, 2, 1] if name == "MaxPool3D" else [1, 1, 2, 1]
    image = fed(np.reshape(values, [*window[:-2], -1, 1]), dtype)
    if name == "MaxPoolV2":
        return op(name, image, c(window), c(window), padding="VALID")
    return op(name, image, ksize=window, strides=window, padding="VALID")


tenth = op("Mul", fed([10, 30]), f(0.1))
LEFT_OUT = {
    "a tie of computed floats": (op("ArgMax", op("Tanh", fed([[2, 1, 2]])), c(1)), "rounding decides"),
    "a threshold": (op("Floor", tenth), "rounding decides"),
    "after a threshold": (op("Neg", op("Floor", op("Mul", fed([10, 15, 25]), f(0.1)))), "rounding decides"),
    "after a fake quantisation": (
        op("Mean", op("FakeQuantWithMinMaxArgs", fed([1.01, 2.03])), c([0])),
        "rounding decides",
    ),
    "a quantised zero": (op("FakeQuantWithMinMaxArgs", fed([0, 0])), "rounding decides"),
    "nearly equal": (op("Equal", tenth, f([1.0000001, 3.0000002])), "rounding decides"),
    "nearly zero": (op("Cast", op("Sub", tenth, f([1.0000001, 3.0000002])), DstT="bool"), "rounding decides"),
    "cancellation": (op("Sum", fed([1e6, 0.25, -1e6]), c([0])), "rounding decides"),
    "a hidden NaN": (op("Relu", op("Sqrt", op("Neg", fed([1, 2])))), "NaN or overflow"),
    "overflow": (op("Tanh", op("Exp", fed([100]))), "NaN or overflow"),
    "integer overflow": (op("Mul", fed([100], "int8"), c([2], "int8")), "NaN or overflow"),
    "a cast out of range": (op("Cast", fed([-1.5]), DstT="uint8"), "NaN or overflow"),
    "after a random op": (op("Neg", op("RandomUniform", c([2]), dtype="float32")), "random"),
    "a 3D stride beyond the window": (
        op("MaxPool3D", x([1, 6, 1, 1, 1]), ksize=[1] * 5, strides=[1, 3, 1, 1, 1], padding="SAME"),
        "left open",
    ),
    "nothing but a window of -inf": (pooled([-np.inf, -np.inf]), "left open"),
    "no order": (op("TopKV2", fed([1, 3, 2]), c(2), sorted=False), "left open"),
    "between two pixels": (op("ResizeNearestNeighbor", x([1, 2, 1, 1]), c([6, 1])), "left open"),
}


@pytest.mark.parametrize("name", LEFT_OUT)
def test_an_unspecified_result_is_left_out(oracle, name):
    term, reason = LEFT_OUT[name]
    found = numbers(oracle, term)
    assert found.tolerances == {}
    assert found.left_out == reason


LOWEST, HIGHEST = np.finfo("float32").min, np.finfo("float32").max
NOT_NUMBERS = fed([np.nan, np.inf, 1])
# Results that the documentation specifies. Each entry has a graph, its result, and a wrong importer's result.
SPECIFIED = {
    "a tie": (op("ArgMax", fed([[2, 1, 2]]), c(1)), [0], [2]),
    "a tie of integers": (op("ArgMin", fed([[1, 2, 1]], "int32"), c(1)), [0], [2]),
    "a tie of zeros": (op("ArgMax", op("Relu", fed([[-2, -1]])), c(1)), [0], [1]),
    "a narrow index": (op("ArgMax", fed([[1, 3, 2]]), c(1), output_type="int16"), [1], [0]),
    "a tie among the largest": (op("TopKV2", fed([3, 1, 3]), c(2)).at(1, "int32"), [0, 2], [2, 0]),
    "a tie at the k-th place": (op("InTopKV2", fed([[2, 2, 1]]), c([1]), c(1)), [1], [0]),
    "an empty segment": (op("UnsortedSegmentMin", fed([5]), c([0]), c(2)), [5, HIGHEST], [5, 0]),
    "another empty segment": (op("UnsortedSegmentMax", fed([5]), c([1]), c(2)), [LOWEST, 5], [0, 5]),
    "two updates": (op("TensorScatterUpdate", fed([7, 7]), c([[1], [1]]), f([1, 2])), [7, 2], [7, 1]),
    "other bits": (op("Bitcast", fed([1]), type="int32"), [0x3F800000], [1]),
    "a test for NaN": (op("IsNan", NOT_NUMBERS), [1, 0, 0], [0, 0, 0]),
    "a test for infinity": (op("IsInf", NOT_NUMBERS), [0, 1, 0], [0, 0, 0]),
    "a masked NaN": (op("MulNoNan", NOT_NUMBERS, f([0, 0, 2])), [0, 0, 2], [np.nan, np.nan, 2]),
    "a NaN that is passed on": (op("Identity", NOT_NUMBERS), [np.nan, np.inf, 1], [0, np.inf, 1]),
    "a maximum of -inf": (op("Max", fed([[-np.inf, -np.inf]]), c([1])), [-np.inf], [LOWEST]),
    "a 3D window of -inf": (pooled([-np.inf, -np.inf], "MaxPool3D"), [[[[[-np.inf]]]]], [[[[[LOWEST]]]]]),
    "a clamped window of -inf": (op("Relu", pooled([-np.inf, -np.inf])), [[[[0]]]], [[[[-np.inf]]]]),
    "an infinite mask": (op("Softmax", op("AddV2", fed([1, 2]), f([0, -np.inf]))), [1, 0], [0.5, 0.5]),
}


@pytest.mark.parametrize("name", SPECIFIED)
def test_a_specified_result_is_judged(oracle, name):
    term, right, wrong = SPECIFIED[name]
    found = numbers(oracle, term)
    assert accepts(found, right)
    assert not accepts(found, wrong)


def test_a_threshold_that_is_met_exactly_is_judged(oracle):
    found = numbers(oracle, op("Round", fed([0.5, 1.5, 2.5])))
    assert accepts(found, [0, 2, 2])
    assert not accepts(found, [1, 2, 3])


def test_only_the_element_on_a_threshold_is_left_out(oracle):
    found = numbers(oracle, op("Floor", op("Mul", fed([10, 15, 25]), f(0.1))))
    assert accepts(found, [0, 1, 2])
    assert not accepts(found, [1, 2, 2])
    assert not accepts(found, [1, np.nan, 2])


MASKED = np.array([-np.inf, -np.inf, -np.inf, 1, 2, 3])
SEGMENTS = c([0, 0, 1, 1, 2, 2])
# A graph whose first element is a maximum of -inf alone, or a minimum of inf, and the documented result.
LOSING_AN_INFINITY = {
    "MaxPool": (pooled(MASKED), [-np.inf, 1, 3]),
    "MaxPoolV2": (pooled(MASKED, "MaxPoolV2"), [-np.inf, 1, 3]),
    "float16": (pooled(MASKED, dtype="float16"), [-np.inf, 1, 3]),
    "a later op": (op("Reshape", pooled(MASKED), c([3])), [-np.inf, 1, 3]),
    # The empty segment holds the same number as the unspecified one, but the documentation specifies it.
    "a maximum": (op("UnsortedSegmentMax", fed(MASKED), SEGMENTS, c(4)), [-np.inf, 1, 3, LOWEST]),
    "a minimum": (op("UnsortedSegmentMin", fed(-MASKED), SEGMENTS, c(4)), [np.inf, -1, -3, HIGHEST]),
}


@pytest.mark.parametrize("name", LOSING_AN_INFINITY)
def test_only_the_element_whose_infinity_the_kernel_loses_is_unspecified(oracle, name):
    term, documented = LOSING_AN_INFINITY[name]
    found = numbers(oracle, term)
    (computed,) = (result.numpy() for result in found.results.values())
    assert accepts(found, computed)
    assert accepts(found, np.reshape(documented, computed.shape))
    for index in range(1, computed.size):
        wrong = computed.copy()
        wrong.flat[index] = -np.inf
        assert not accepts(found, wrong)


def test_the_tolerance_follows_from_the_terms_of_a_sum(oracle):
    assert accepts(numbers(oracle, op("Sum", fed([100, 1, -99]), c([0]))), 2.02)
    assert not accepts(numbers(oracle, op("Sum", fed([0.5, 1, 0.5]), c([0]))), 2.02)


def test_a_fake_quantisation_may_be_off_by_rounding_and_not_by_a_step(oracle):
    found = numbers(oracle, op("FakeQuantWithMinMaxArgs", fed([0, 3]), min=0.0, max=255.0))
    assert accepts(found, [1e-5, 3])
    assert not accepts(found, [1, 3])


def test_a_bfloat16_scalar_passes_through_a_session(oracle):
    merged = op("Merge", x([], "bfloat16"))
    assert oracle.examine(case_of(merged)).status == "valid"


def test_operands_that_do_not_broadcast_are_simply_unequal(oracle):
    assert accepts(numbers(oracle, op("Equal", tenth, x([3]), incompatible_shape_error=False)), 0)


def test_integers_are_exact(oracle):
    found = numbers(oracle, op("AddV2", fed([1_000_000], "int32"), c([1])))
    assert accepts(found, [1_000_001])
    assert not accepts(found, [1_000_002])


@pytest.mark.parametrize("name", ["Log", "Rsqrt", "Acosh", "Atanh", "Reciprocal"])
def test_feeds_stay_within_the_domain(oracle, name):
    assert numbers(oracle, op(name, op("Transpose", x([4, 8]), c([1, 0])))).tolerances


@pytest.mark.parametrize("count", [16, 100, 5000])
def test_data_are_distinct_and_reach_every_branch(count):
    data = samples.data((count,), "float32", salt=3)
    assert len(set(data.tolist())) == count
    assert {0, 0.5, -2.5} <= set(data.tolist())
    assert data.min() < -6 < 6 < data.max()


def windows(image, size, strides, dilations):
    """Return the windows of an NHWC image under SAME padding, as [batch, row, column, channel, i, j]."""
    spans = [(side - 1) * step + 1 for side, step in zip(size, dilations, strict=True)]
    totals = [
        max((-(-side // stride) - 1) * stride + span - side, 0)
        for side, stride, span in zip(image.shape[1:3], strides, spans, strict=True)
    ]
    padded = np.pad(image, [(0, 0), *((t // 2, t - t // 2) for t in totals), (0, 0)], constant_values=np.nan)
    every = sliding_window_view(padded, spans, (1, 2))
    return every[:, :: strides[0], :: strides[1], :, :: dilations[0], :: dilations[1]]


KERNEL = samples.weights((2, 3, 2, 2), "float32", salt=0)
BY_DEFINITION = {
    "Conv2D": lambda w: np.einsum("nhwcij,ijco->nhwo", np.nan_to_num(w), KERNEL),
    "DepthwiseConv2dNative": lambda w: np.einsum("nhwcij,ijcm->nhwcm", np.nan_to_num(w), KERNEL).reshape(
        *w.shape[:3], -1
    ),
    "MaxPool": lambda w: np.nanmax(w, (4, 5)),
    "AvgPool": lambda w: np.nanmean(w, (4, 5)),
}


@pytest.mark.parametrize("layout", ["NHWC", "NCHW"])
@pytest.mark.parametrize(("strides", "dilations"), [((1, 1), (2, 3)), ((2, 1), (1, 1)), ((2, 2), (2, 1))])
@pytest.mark.parametrize("name", BY_DEFINITION)
def test_fallbacks_for_missing_kernels_give_the_right_numbers(oracle, name, strides, dilations, layout):
    image, order = samples.data((2, 5, 6, 2), "float32", salt=0), ["NHWC".index(axis) for axis in layout]
    dilations = (1, 1) if "Pool" in name else dilations

    def per_axis(pair):
        return [[1, *pair, 1][axis] for axis in order]

    more = {"ksize": per_axis((2, 3))} if "Pool" in name else {"dilations": per_axis(dilations)}
    operands = [fed(image.transpose(order)), *([] if "Pool" in name else [f(KERNEL)])]
    found = numbers(
        oracle, op(name, *operands, strides=per_axis(strides), padding="SAME", data_format=layout, **more)
    )
    (result,) = found.results.values()
    expected = BY_DEFINITION[name](windows(image, (2, 3), strides, dilations)).transpose(order)
    np.testing.assert_allclose(result.numpy(), expected, atol=1e-5)


@pytest.mark.parametrize("layout", ["NHWC", "NCHW"])
def test_a_convolution_may_be_off_by_a_share_of_the_largest_pixel_in_its_tile(oracle, layout):
    """MNN's Winograd convolution has been seen off by a thousandth of that pixel, at a tile's far corner."""
    order = ["NHWC".index(axis) for axis in layout]

    def allowed(size=2, stride=1):
        image = np.ones((1, 2, 40, 1))
        image[:, :, 0] = 100
        strides = [[1, 1, stride, 1][axis] for axis in order]
        attrs = {"strides": strides, "padding": "VALID", "data_format": layout}
        term = op("Conv2D", fed(image.transpose(order)), f(np.ones((size, size, 1, 1))), **attrs)
        (tolerance,) = numbers(oracle, term).tolerances.values()
        return tolerance.numpy().ravel()

    near, far = allowed()[[7, 8]]
    assert far < 0.05 < 0.2 < near
    assert allowed(size=1)[7] < 0.05
    assert allowed(stride=2)[3] < 0.05


def test_a_dequantised_product_is_only_as_exact_as_its_range(oracle):
    """TensorFlow adds the steps to the lower end, in float32. An exact importer gives another number."""
    scope = Scope(frozenset(RECIPES), frozenset(RECIPES)).of("QuantizedMul")
    spec, margins = CaseSpec(("QuantizedMul",), features=frozenset([SCAFFOLDING])), []
    for case in (CaseSeed(scope, spec, str(seed)).case() for seed in range(20)):
        (product,) = (node.name for node in case.graph_def.node if node.op == "QuantizedMul")
        numbers = oracle.remembered(Question(case, {}, numbers="thorough")).numbers
        for allowed in numbers.tolerances.values():
            margins.append(allowed.numpy().min() / np.spacing(numbers.operands[f"{product}:2"].numpy()))
    assert min(margins) > 2


def test_the_softmax_of_a_wholly_masked_row_is_uniform(oracle):
    masked = op("SelectV2", c([[True], [False]], "bool"), op("Tanh", fed([[0, 0], [1, 2]])), f(-1e9))
    found = numbers(oracle, op("Softmax", masked))
    assert accepts(found, [[0.5, 0.5], [0.5, 0.5]])
    assert not accepts(found, [[0.5, 0.5], [0.45, 0.55]])


def test_a_models_result_is_bounded_even_if_noise_takes_a_root_of_a_negative_number(oracle):
    quiet = op("Mul", x([64, 2]), c([[1]] * 32 + [[1e-4]] * 32, "float32"))
    case = case_of(op("Sum", op("Sqrt", op("Sum", op("Square", quiet), c(1))), c(0)))
    numbers = oracle.remembered(
        Question(case, {}, numbers="thorough", model_outputs=frozenset(case.outputs))
    ).numbers
    (allowed,) = numbers.tolerances.values()
    assert allowed.numpy() < 1000
