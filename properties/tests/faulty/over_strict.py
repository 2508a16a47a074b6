"""Faults that refuse one kind of valid graph."""

import numpy as np

from shapesmith.properties.graph import graphdef
from shapesmith.properties.tests.faulty.examples import (
    ONES,
    batch_norm,
    concat,
    convolution,
    depthwise,
    sliced,
    transposed,
)
from shapesmith.properties.tests.faulty.fault import Fault
from shapesmith.properties.tests.support.sketch import Term, c, op, x
from shapesmith.reference import GraphError
from shapesmith.reference.ops import RULES


def refused(example, where, ops=None):
    """Return a fault that refuses a node of `ops`, or of the example's last op, if `where(site)` is true."""

    def mistake(n):
        if where(n):
            raise GraphError("attr.valid", "this is not supported")

    return Fault("rejects-valid", ops or example.node.op, example, mistake)


def has_control_input(n):
    return len(n.node_def.input) > len(n.inputs)


def has_no_values(n):
    fields = {field.name for field, _ in n.node_def.attr["value"].tensor.ListFields()}
    return fields <= {"dtype", "tensor_shape"} and 0 not in n.right().dims


def names_an_axis_twice(n):
    axes = n.attrs["squeeze_dims"]
    return n.dims() and len({axis % len(n.dims()) for axis in axes}) < len(axes)


def takes_batch_norms_second_output(n):
    inputs = enumerate(graphdef.data_inputs(n.node_def))
    return any(
        name.endswith(":1") and n.source(place).op.startswith("FusedBatchNorm") for place, name in inputs
    )


A = x([1])
ANY_CONSUMER = " ".join(RULES)

FAULTS = {
    "unknown_dim": refused(x([None]), lambda n: None in (n.attrs["shape"] or ())),
    "int32_input": refused(x([1], "int32"), lambda n: n.attrs["dtype"] == "int32"),
    "relu_control_input": refused(op("Relu", A).after(x([1])), has_control_input),
    "concat_control_input": refused(op("ConcatV2", A, A, c(0)).after(A), has_control_input),
    "default_data_format": refused(
        convolution([*ONES], ONES, data_format=None), lambda n: "data_format" not in n.node_def.attr
    ),
    "default_tidx": refused(concat([1], [1], Tidx=None), lambda n: "Tidx" not in n.node_def.attr),
    "second_port": refused(
        op("Identity", batch_norm(ONES, [1]).at(1)), takes_batch_norms_second_output, ANY_CONSUMER
    ),
    "squeeze_to_scalar": refused(op("Squeeze", A), lambda n: n.right() == ()),
    "reshape_to_scalar": refused(op("Reshape", A, c([])), lambda n: n.right() == ()),
    "axis_named_twice": refused(op("Squeeze", x([2, 1]), squeeze_dims=[1, -1]), names_an_axis_twice),
    "squeeze_of_empty": refused(op("Squeeze", x([0, 1])), lambda n: 0 in n.dims()),
    "reshape_of_empty": refused(op("Reshape", x([0]), c([0, 2])), lambda n: 0 in n.values(1)),
    "const_without_values": refused(Term(graphdef.const("", "float32", [2]), "float32"), has_no_values),
    "const_of_rank_7": refused(c(np.ones([1] * 7)), lambda n: n.right().rank >= 7),
    "int64_concat_axis": refused(op("ConcatV2", A, A, c(0, "int64")), lambda n: n.attrs["Tidx"] == "int64"),
    "int64_reshape_target": refused(
        op("Reshape", A, c([1], "int64")), lambda n: n.attrs["Tshape"] == "int64"
    ),
    "int64_shape": refused(op("Shape", A, out_type="int64"), lambda n: n.attrs["out_type"] == "int64"),
    "nchw_strides": refused(
        depthwise([1, 1, 2, 2], ONES, data_format="NCHW", strides=[1, 1, 2, 2]),
        lambda n: n.attrs["strides"][3:] > (1,),
    ),
    "slice_of_computed": refused(
        sliced(op("Shape", x([2])), [0], [1], shrink_axis_mask=1), lambda n: n.follows("Shape")
    ),
    "two_input_sizes": refused(transposed([2, 2], [1, 2, 2, 1]), lambda n: n.dims() == (2,)),
}
FAULTS = {f"refuses_{name}": fault for name, fault in FAULTS.items()}
