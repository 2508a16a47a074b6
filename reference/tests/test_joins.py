"""A join keeps what is known of both tensors, and no more.

An execution cannot show this, because a tensor inside a loop has no single shape.
"""

from dataclasses import replace

import numpy as np
import pytest

from shapesmith.reference import Shape, Tensor
from shapesmith.reference.domain.dims import next_serial, unknown
from shapesmith.reference.domain.joins import either, widen
from shapesmith.reference.domain.tensor import Contents

FRESH = Contents("float32", (None, None), empty=True, length=2)
WRITTEN = replace(FRESH, written=(2, 3), empty=False)


def numbers(*values):
    return Tensor("int32", Shape((len(values),)), np.array(values, object))


def handle(contents):
    return Tensor("variant", Shape(()), contents=contents)


def next_iteration(before, after):
    return widen(before, after, next_serial())


joins = pytest.mark.parametrize("join", [either, next_iteration])


@joins
def test_a_value_is_kept_only_if_both_sides_have_it(join):
    others = [numbers(1, 2), numbers(1, 3), numbers(1), Tensor("int32", Shape((2,)))]
    expected = ["int32 [2] = [1, 2]", "int32 [2]", "int32 [?]", "int32 [2]"]
    assert [str(join(numbers(1, 2), other)) for other in others] == expected
    assert [str(join(other, numbers(1, 2))) for other in others] == expected


@joins
@pytest.mark.parametrize(
    ("a", "b", "both"),
    [
        (FRESH, FRESH, FRESH),
        (FRESH, WRITTEN, WRITTEN),
        (WRITTEN, replace(WRITTEN, written=(2, 4)), replace(WRITTEN, written=(2, None))),
        (WRITTEN, replace(WRITTEN, declared=(2, 3)), WRITTEN),
        (WRITTEN, replace(WRITTEN, length=3), replace(WRITTEN, length=None)),
        (WRITTEN, replace(WRITTEN, dtype="int32"), None),
        (WRITTEN, None, None),
    ],
)
def test_contents_keep_what_both_sides_have(join, a, b, both):
    assert join(handle(a), handle(b)).contents == join(handle(b), handle(a)).contents == both


def test_items_forget_a_size_that_varies_between_iterations():
    lasting, start, varying = unknown(), next_serial(), unknown()
    after = handle(replace(WRITTEN, written=(lasting, varying)))
    assert widen(handle(FRESH), after, start).contents.written == (lasting, None)


@joins
def test_the_length_that_a_tensor_has_if_it_is_a_vector_does_not_outlast_another_length(join):
    two, three = (Tensor("int32", Shape(None), length_if_vector=length) for length in (2, 3))
    assert join(two, three).length_if_vector is None
