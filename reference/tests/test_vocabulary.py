"""Tests of what TensorFlow cannot judge: the algebra of unknown dims, the limits, and the ids of errors."""

import operator
from itertools import product

import pytest

from shapesmith.reference import GraphError, Shape, Tensor, limits
from shapesmith.reference.domain.dims import Unknown, divide, next_serial, same, smaller, unknown
from shapesmith.reference.domain.layout import dilate, slide
from shapesmith.reference.domain.shapes import broadcast, checked, distinct_axes, merge, unknowns
from shapesmith.reference.domain.tensor import is_small

N, M = Unknown(("n",)), Unknown(("m",))
SIZES = {"n": 6, "m": 35}


def bound(dim):
    return dim if isinstance(dim, int) else dim.evaluate(SIZES)


@pytest.mark.parametrize("operation", [operator.add, operator.sub, operator.mul, operator.floordiv])
def test_arithmetic_on_unknown_dims_agrees_with_their_sizes(operation):
    for a, b in product([0, 1, 2, 4, N, M, N * 2, N * 3, N * M, N * N], repeat=2):
        if b != 0 or operation is not operator.floordiv:
            assert bound(operation(a, b)) in (None, operation(bound(a), bound(b))), (a, b)


@pytest.mark.parametrize("comparison", [operator.lt, operator.le, operator.gt, operator.ge])
def test_an_unknown_dim_cannot_be_ordered(comparison):
    """A rule must name its question, with `may_be_less` or `may_be_at_least`."""
    for a, b in (N, 1), (1, N), (N, M):
        with pytest.raises(TypeError):
            comparison(a, b)


def test_products_of_symbols_are_not_forgotten():
    assert N + 0 == 0 + N == N - 0 == N * 1 == N // 1 == N
    assert N + N * 2 == 3 * N == (N * 6) // 2
    assert (N * 2) * (M * 3) == M * N * 6
    assert (N * M * 4) // (M * 2) == N * 2
    assert N // N == 1
    assert N * 0 == 0


def test_a_name_and_a_serial_number_multiply_in_either_order():
    nameless = unknown()
    assert N * nameless == nameless * N
    assert not (N * nameless).named


def test_a_product_is_given_up_beyond_the_limits():
    longest = Unknown(("n",) * (limits.SYMBOLS_PER_PRODUCT - 1)) * N
    assert [dim.named for dim in (longest, longest * N)] == [True, False]
    assert [dim.named for dim in (N * limits.SIZE, N * (limits.SIZE + 1), N * -1)] == [True, False, False]


def test_of_two_equal_dims_the_more_informative_is_kept():
    first, second = unknown(), unknown()
    pairs = [(first, 3), (3, N), (first, N), (N, first), (N, M), (first, second)]
    assert [same(*pair) for pair in pairs] == [3, 3, N, N, N, first]


def test_the_smaller_of_two_dims_is_known_only_where_it_is_certain():
    assert [smaller(*pair) for pair in [(2, 3), (N, N), (N, 0), (0, N)]] == [2, N, 0, 0]
    assert [bound(smaller(*pair)) for pair in [(N, 1), (1, N), (N, M)]] == [None] * 3


def test_a_shape_takes_the_sizes_of_its_names():
    assert Shape((2, N * 2, M)).as_list(n=3) == [2, 6, None]


def test_an_unknown_knows_when_it_was_made():
    before, moment, after = unknown(), next_serial(), unknown()
    assert [dim.newer_than(moment) for dim in (before, N, after, before * after)] == [
        False,
        False,
        True,
        True,
    ]


def test_the_limits_themselves_are_allowed():
    assert checked((limits.SIZE,)).rank == 1
    assert checked((0, limits.SIZE)).rank == 2
    assert checked(unknowns(limits.RANK)).rank == limits.RANK


def test_only_small_tensors_carry_their_elements():
    for dtype, most in ("int64", limits.FOLDED_INTEGERS), ("float32", limits.FOLDED_FLOATS), ("string", 0):
        shapes = [(most,), (2, most // 2), (0, most), (most + 1,), (2, most // 2 + 1), (N,), None]
        assert [is_small(dtype, Shape(dims)) for dims in shapes] == [most > 0] * 3 + [False] * 4
    assert Tensor("int32", Shape((2,))).array.tolist() == [None, None]


def test_same_padding_is_just_enough_for_the_last_window():
    for size, window, stride in product(range(1, 7), range(1, 5), range(1, 4)):
        places, (before, after) = slide(size, window, stride, None, overhang=False)
        assert before + after == max((places - 1) * stride + window - size, 0)
        assert after - before in (0, 1)
    assert slide(N, 1, 2, None, overhang=False)[1] == (0, 0)
    for geometry in (N, 3, 2), (5, N, 2), (5, 3, N):
        assert [bound(pad) for pad in slide(*geometry, None, overhang=False)[1]] == [None, None]


def test_a_window_without_dilation_keeps_its_symbol():
    assert dilate(N, 1) == N


@pytest.mark.parametrize(
    ("function", "arguments", "words"),
    [
        (same, [2, 3], "a size is 2, and must equal 3"),
        (merge, [Shape((2,)), Shape((2, 3))], "the shape is [2], and must have the rank of [2, 3]"),
    ],
)
def test_a_refusal_gives_both_sides(function, arguments, words):
    with pytest.raises(GraphError) as refusal:
        function(*arguments)
    assert words in str(refusal.value)


@pytest.mark.parametrize(
    ("constraint", "function", "arguments"),
    [
        ("limit.size", checked, [(2**62, 2)]),
        ("limit.size", checked, [(0, limits.SIZE + 1)]),
        ("limit.rank", checked, [(1,) * (limits.RANK + 1)]),
        ("limit.rank", unknowns, [limits.RANK + 1]),
        ("size.in-range", checked, [(-1,)]),
        ("size.divisible", divide, [3, 2]),
        ("size.divisible", divide, [N, 0]),
        ("shape.dims-equal", same, [2, 3]),
        ("broadcast.compatible", broadcast, [(2,), (3,)]),
        ("axis.in-range", distinct_axes, [(0, -2), 2]),
        ("window.fits", slide, [1, dilate(0, 2), 1, (0, 0), False]),
        ("window.fits", slide, [1, 2, 1, (0, 0), False]),
        ("window.fits", slide, [1, 5, 2, (0, 0), True]),
    ],
)
def test_a_refusal_names_its_constraint(constraint, function, arguments):
    with pytest.raises(GraphError) as refusal:
        function(*arguments)
    assert refusal.value.constraint == constraint
