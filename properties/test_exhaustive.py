"""Every small case of the ops that importers most often get wrong: `pytest -m exhaustive -rP`."""

from collections import Counter
from itertools import product

import pytest

from shapesmith.properties.tests.support.sketch import c, case_of, op, x
from shapesmith.properties.verdicts.trial import fails

pytestmark = pytest.mark.exhaustive

MASKS = ("begin_mask", "end_mask", "shrink_axis_mask", "ellipsis_mask", "new_axis_mask")
EXPLICIT_PADS = [(0, 1), (1, 0), (1, 1), (2, 1)]


@pytest.fixture
def all_conform(suite, judge):
    def check(name, terms, *, valid, invalid):
        """Assert that no case fails, and that at least so many `valid` and `invalid` ones were compared."""
        if name not in suite.plan.ops:
            pytest.skip(f"the target does not take {name}")
        counts, failures = Counter(), []
        for trial in judge.trials(map(case_of, terms)):
            counts["unsupported" if trial.verdict == "unsupported" else trial.truth.status] += 1
            if fails(trial.verdict, suite.strict) and not suite.plan.scope.without & trial.features:
                failures.append(trial)
        print(f"{name}: {counts.total()} cases, {dict(counts)}")
        assert not failures, f"{len(failures)} failures, first:\n{failures[0].reason()}\n{failures[0].case!r}"
        assert counts["valid"] >= valid
        assert counts["invalid"] >= invalid

    return check


def fed_to_match(shape, other):
    """Return a Placeholder whose unknown dims are fed the sizes that they meet in the `other` shape.

    This way an unknown dim never makes the broadcast invalid.
    """
    met = [*[None] * len(shape), *other][len(other) :]
    return x(
        shape, fed=[next(d for d in (*pair, 2) if d is not None) for pair in zip(shape, met, strict=True)]
    )


def broadcasts():
    shapes = [shape for rank in range(4) for shape in product([0, 1, 2, 3, None], repeat=rank)]
    for a, b in product(shapes, repeat=2):
        yield op("AddV2", fed_to_match(a, b), fed_to_match(b, a))


def windows(name):
    is_pool = name.endswith("Pool")
    paddings = ["VALID", "SAME"]
    if name != "AvgPool":
        paddings += EXPLICIT_PADS
    settings = [0, 1, 2, 3, 4, 5, None], [1, 2, 3], [1, 2, 3], [1] if is_pool else [1, 2], paddings
    for layout, axis, size, window, stride, dilation, padding in product(["NHWC", "NCHW"], "HW", *settings):

        def along(value, elsewhere=1, letters=layout, axis=axis):
            return [value if letter == axis else elsewhere for letter in letters]

        attrs = {"data_format": layout, "strides": along(stride), "padding": padding}
        if isinstance(padding, tuple):
            attrs |= {"padding": "EXPLICIT", "explicit_paddings": sum(along(padding, (0, 0)), ())}
        image = x(along(size), fed=along(6 if size is None else size))
        if is_pool:
            yield op(name, image, ksize=along(window), **attrs)
        else:
            yield op(name, image, x([*along(window, letters="HW"), 1, 2]), dilations=along(dilation), **attrs)


def slices():
    for size, stride, bits in product([0, 1, 2, 3, None], [-2, -1, 1, 2], product([0, 1], repeat=5)):
        masks = dict(zip(MASKS, bits, strict=True))
        has_bounds = not (masks["ellipsis_mask"] or masks["new_axis_mask"])
        bounds = range(-4, 5) if has_bounds else [-1, 4]
        for begin, end in product(bounds, repeat=2):
            vector = x([size], fed=[5 if size is None else size])
            yield op("StridedSlice", vector, c([begin]), c([end]), c([stride]), **masks)


def concatenations():
    """Yield ConcatV2 graphs up to rank 4, with every axis and one invalid axis at each end.

    The last operand is longer in one dim, or in none. The first operand hides one dim, its rank, or nothing.
    """
    for rank, count, dtype in product(range(5), [2, 3], ["int32", "int64"]):
        shape = [2, 3, 1, 4][:rank]
        declared = [shape, None, *([*shape[:at], None, *shape[at + 1 :]] for at in range(rank))]
        for axis, longer, first in product(range(-rank - 1, rank + 1), range(rank + 1), declared):
            last = x([size + (at == longer) for at, size in enumerate(shape)])
            yield op("ConcatV2", x(first, fed=shape), *[x(shape)] * (count - 2), last, c(axis, dtype))


def test_all_broadcasts_up_to_rank_3(all_conform):
    all_conform("AddV2", broadcasts(), valid=12_000, invalid=12_000)


@pytest.mark.parametrize(
    ("name", "valid", "invalid"),
    [
        ("Conv2D", 2_500, 100),
        ("DepthwiseConv2dNative", 2_500, 100),
        ("MaxPool", 900, 20),
        ("AvgPool", 400, 10),
    ],
)
def test_all_windows_along_one_axis(all_conform, name, valid, invalid):
    all_conform(name, windows(name), valid=valid, invalid=invalid)


def test_all_slices_of_one_axis(all_conform):
    all_conform("StridedSlice", slices(), valid=9_500, invalid=4_000)


def test_all_concat_axes_up_to_rank_4(all_conform):
    all_conform("ConcatV2", concatenations(), valid=750, invalid=1_200)
