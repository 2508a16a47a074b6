"""Faults in an importer's op handlers, each of which occurs under one or two conditions.

The module `conditional` runs them.
"""

import numpy as np

from shapesmith.properties.tests.faulty.conditional import Refusal, collected, fault


def _real(array):
    """Return the array as float64, or an empty array if it does not hold real numbers."""
    array = np.asarray(array)
    if array.dtype.kind in "iuf" or array.dtype.name == "bfloat16":
        return array.astype(np.float64)
    return np.zeros(0)


def _fed(node, i):
    """Return the real numbers in operand `i`, or an empty array if the operand is a Const."""
    return np.zeros(0) if node.is_const(i) else _real(node.inputs[i])


def _zero_const(node, i):
    array = np.asarray(node.inputs[i])
    if not node.is_const(i) or array.size == 0 or array.dtype.kind in "OSU":
        return False
    return not array.astype(bool).any()


def _negative_const(node, i):
    return node.is_const(i) and bool((_real(node.inputs[i]) < 0).any())


def _corrupted(right):
    """Return an array of the same shape and dtype in which every element is clearly different."""
    right = np.asarray(right)
    kind = right.dtype.kind
    if kind == "b":
        return np.asarray(~right)
    if kind in "OSU":
        items = [b"" if item else b"?" for item in right.ravel().tolist()]
        return np.array(items, dtype=object).reshape(right.shape)
    if kind in "iu":
        return np.where(right > 1, right // 2, right ^ right.dtype.type(1))
    with np.errstate(all="ignore"):
        wide = right.astype(np.complex128 if kind == "c" else np.float64)
        wide = np.where(np.isfinite(wide), wide, 0)
        return np.where(np.abs(wide) > 2, wide / 2, wide + 1).astype(right.dtype)


def _wrong(node, compute):
    """Return `compute()` if its numbers are clearly wrong, and otherwise the right result, corrupted."""
    right = np.asarray(node.right)
    if _real(right).size:
        with np.errstate(all="ignore"):
            try:
                made = np.broadcast_to(compute(), right.shape).astype(right.dtype)
            except (ValueError, TypeError, IndexError):
                return _corrupted(right)
            got, want = _real(made), _real(right)
            if np.isfinite(got).all() and (np.abs(got - want) > 0.1 * (1 + np.abs(want).max())).any():
                return made
    return _corrupted(right)


@fault("Sub", position="the first operand is a Const and the second is not")
def scalar_form_swaps_operands(node):
    if node.is_const(0) and not node.is_const(1):
        return _wrong(node, lambda: node.inputs[1] - node.inputs[0])
    return None


@fault("Max Min Prod", negative_constant="a Const axis is negative", attribute="keep_dims is true")
def negative_axis_is_not_kept(node):
    if _negative_const(node, 1) and node.attr("keep_dims") and node.right.ndim:
        rank = node.right.ndim
        dropped = {int(axis) % rank for axis in np.ravel(node.inputs[1]) if axis < 0}
        return node.right.reshape([n for i, n in enumerate(node.right.shape) if i not in dropped])
    return None


@fault("ConcatV2", rank="the inputs have rank 3", negative_constant="the Const axis is negative")
def pieces_joined_backwards(node):
    if node.inputs[0].ndim == 3 and _negative_const(node, len(node.inputs) - 1):
        return _wrong(node, lambda: np.concatenate(node.inputs[-2::-1], int(node.inputs[-1])))
    return None


@fault("Transpose", index_type="perm is int64")
def wide_permutation_refused(node):
    if node.inputs[1].dtype == np.int64:
        raise Refusal("buffer size does not match the number of elements")


@fault("Softmax LogSoftmax", rank="the input has rank 3 or more")
def normalised_over_flattened_tail(node):
    if node.inputs[0].ndim >= 3:

        def compute():
            x = _real(node.inputs[0])
            axes = tuple(range(1, x.ndim))
            x = x - x.max(axes, keepdims=True)
            logs = x - np.log(np.exp(x).sum(axes, keepdims=True))
            return np.exp(logs) if node.op == "Softmax" else logs

        return _wrong(node, compute)
    return None


@fault("Tanh", fed_size="the input is not a Const and has a real number of magnitude above 10")
def saturated_range_reads_as_zero(node):
    large = np.abs(_fed(node, 0)) > 10
    if large.any():
        return _wrong(node, lambda: np.where(large, 0, _real(node.right)))
    return None


@fault("FloorDiv FloorMod", fed_sign="the dividend is not a Const and has a negative number")
def rounded_towards_zero(node):
    if (_fed(node, 0) < 0).any():
        x, y = _real(node.inputs[0]), _real(node.inputs[1])
        return _wrong(node, lambda: np.trunc(x / y) if node.op == "FloorDiv" else np.fmod(x, y))
    return None


@fault("Pad", zero_constant="paddings is a Const of all zeros")
def idle_pad_leaves_no_output(node):
    if _zero_const(node, 1):
        raise Refusal("layer has no outputs")


@fault("Mul", zero_constant="an operand is a Const of all zeros", position="that Const is the second operand")
def zero_factor_taken_for_identity(node):
    if _zero_const(node, 1):
        return _wrong(node, lambda: node.inputs[0])
    return None


@fault("MatMul", attribute="transpose_b is true", unit_dim="the first operand has a dim of 1")
def vector_path_misreads_transposed_weights(node):
    if node.attr("transpose_b") and 1 in node.inputs[0].shape:
        a, b = _real(node.inputs[0]), _real(node.inputs[1])
        return _wrong(node, lambda: (a.T if node.attr("transpose_a") else a) @ b.reshape(b.shape[::-1]))
    return None


@fault("Cumsum", attribute="exclusive is true")
def exclusive_scan_refused(node):
    if node.attr("exclusive"):
        raise Refusal("Cumsum: attribute 'exclusive' is only supported with the value false")


@fault("GatherV2", index_type="indices is int64", rank="params has rank 2")
def wide_indices_read_as_pairs(node):
    if node.inputs[1].dtype == np.int64 and node.inputs[0].ndim == 2:

        def compute():
            params, indices, axis = node.inputs
            halves = indices.flatten().view(np.int32)[: indices.size].reshape(indices.shape)
            return np.take(params, halves, int(axis))

        return _wrong(node, compute)
    return None


@fault("GatherV2", negative_constant="the Const axis is negative")
def gather_axis_not_normalised(node):
    if _negative_const(node, 2):
        raise Refusal("vector index out of range")


@fault("ArgMax ArgMin", unit_dim="the input has a dim of 1")
def reduced_axis_left_in(node):
    if 1 in node.inputs[0].shape:
        return np.expand_dims(node.right, int(np.ravel(node.inputs[1])[0]) % (node.right.ndim + 1))
    return None


@fault(
    "LeakyRelu",
    attribute="alpha is not at its default of 0.2",
    fed_sign="the input is not a Const and has a negative number",
)
def custom_slope_loses_its_sign(node):
    if abs(node.attr("alpha") - 0.2) > 1e-6 and (_fed(node, 0) < 0).any():
        return _wrong(node, lambda: np.where(_fed(node, 0) < 0, -_real(node.right), _real(node.right)))
    return None


@fault(
    "Square",
    fed_size="the input is not a Const and has a real number of magnitude above 16",
    rank="the input has rank 2 or more",
)
def product_saturates(node):
    if node.inputs[0].ndim >= 2 and (np.abs(_fed(node, 0)) > 16).any():
        return _wrong(node, lambda: np.minimum(_real(node.right), 255))
    return None


@fault("Tile", unit_dim="the input's first dim is 1", index_type="multiples is int32")
def repeats_stacked_on_new_axis(node):
    if node.inputs[0].shape[:1] == (1,) and node.inputs[1].dtype == np.int32:
        return np.expand_dims(node.right, 1)
    return None


@fault("Pack", rank="the inputs have rank 0")
def scalars_promoted_before_stacking(node):
    if node.inputs[0].ndim == 0:
        return node.right.reshape(-1, 1)
    return None


@fault("MaxPool AvgPool", attribute="padding is SAME", unit_dim="the input's first dim (the batch) is 1")
def single_image_padding_refused(node):
    if node.attr("padding") == "SAME" and node.inputs[0].shape[:1] == (1,):
        raise Refusal("cannot infer the spatial size of the pooled tensor")


@fault("Slice", zero_constant="begin is a Const of all zeros", rank="the input has rank 2")
def zero_offset_counted_from_the_end(node):
    if _zero_const(node, 1) and node.inputs[0].ndim == 2:
        return _wrong(node, lambda: node.inputs[0][tuple(slice(-n, None) for n in node.right.shape)])
    return None


FAULTS = collected(globals())
