"""Executes one node.

A graph is not invalid just because the CPU lacks a kernel. In that case the node falls back to an equivalent
call, or to XLA.
"""

import re
from collections.abc import Sequence
from functools import cache, cached_property, lru_cache
from typing import Any

import tensorflow as tf

from shapesmith.properties.graph import graphdef, registry
from shapesmith.properties.graph.graphdef import NodeDef
from shapesmith.properties.oracle import equivalents, internals
from shapesmith.properties.oracle.equivalents import Call
from shapesmith.properties.oracle.internals import dtype_number_of, eager, elements_of, op_def
from shapesmith.properties.oracle.static import Refused

MISSING_KERNEL = re.compile(
    "Could not find device for node|only supports equal length strides|not (yet )?support dilation"
    "|Broadcast between .* is not supported yet|Unhandled input dimensions|only supports dilated rates of 1"
)
# XLA ignores the Tout of these ops. If Tout does not match T, the result is another dtype's bytes, or stray
# memory.
MISCOMPILED = ("Angle", "Complex")


class Kernel:
    """An op with its parsed attributes. Parsing takes longer than most executions, so it is done once."""

    def __init__(self, node: NodeDef) -> None:
        self.op, self.attrs = node.op, attrs_of(node)
        self.input_dtypes = dtypes(op_def(node.op).input_arg, self.attrs)

    @cached_property
    def _constant(self) -> tf.Tensor:
        serialized = eager(self.attrs["value"].SerializeToString(), tf.string)
        return _run_kernel(Call("ParseTensor", [serialized], {"out_type": self.attrs["dtype"]}))[0]

    def _has_fitting_args(self, inputs: list[tf.Tensor]) -> bool:
        """True if the extra operands of a fused op, such as its bias, have the right length and dtype.

        The op's kernel checks neither.
        """
        _, weights, *args = inputs
        channels = weights.shape[:1] if self.attrs.get("transpose_b") else weights.shape[-1:]
        return all(arg.shape == channels and arg.dtype == weights.dtype for arg in args)

    def run(self, inputs: list[tf.Tensor]) -> list[tf.Tensor]:
        """Execute the op and return its outputs.

        Raises Refused if the op fails, or if its kernel would crash or misread memory on these inputs.
        """
        # The executor checks this before it runs a kernel. Eager execution would infer other types, or abort.
        if [dtype_number_of(tensor) for tensor in inputs] != self.input_dtypes:
            raise Refused(f"the inputs do not match the signature of {self.op}")
        if self.op == "Const":
            return [self._constant]
        if self.op.startswith("RFFT") and not inputs[1].numpy().all():
            raise Refused("RFFT would abort on a length of 0")
        if self.op in ("ArgMax", "ArgMin") and inputs[1].dtype == tf.int16:
            raise Refused(f"{self.op} would read four bytes of an axis that has two")
        if self.op == "LSTMBlockCell" and any(tensor.ndim != 2 for tensor in inputs[:4]):
            raise Refused("LSTMBlockCell would abort on what is no matrix")
        if self.op in ("_FusedConv2D", "_FusedMatMul") and not self._has_fitting_args(inputs):
            raise Refused(f"{self.op} would read beyond its bias, or read it as another dtype")
        call = Call(self.op, inputs, self.attrs)
        if not equivalents.has_channels_first(call):
            return _run_with_fallback(call)
        names = [arg.name for arg in op_def(self.op).input_arg for _ in dtypes([arg], self.attrs)]
        call = equivalents.with_channels_last(call, names)
        return [equivalents.channels_to_front(output) for output in _run_with_fallback(call)]


def run(node: NodeDef, inputs: list[tf.Tensor]) -> list[tf.Tensor]:
    return kernel_of(node).run(inputs)


def kernel_of(node: NodeDef) -> Kernel:
    """Return the node's op, ready to execute. Nodes that differ only in names and inputs share a Kernel."""
    bare = NodeDef()
    bare.CopyFrom(node)
    bare.name = node.op
    bare.ClearField("input")
    return _kernel(bare.SerializeToString(deterministic=True))


@lru_cache(maxsize=1024)
def _kernel(node: bytes) -> Kernel:
    return Kernel(NodeDef.FromString(node))


def run_in(dtype: tf.DType, node: NodeDef, inputs: Sequence[tf.Tensor]) -> list[tf.Tensor] | None:
    """Execute the node with `dtype` as its `T`, and return its outputs.

    The operands of type `T` are cast first. The result is None if the execution fails, as it does if the op
    has no kernel for that dtype.
    """
    args = [arg for arg, _ in registry.operands(node)]
    if len(args) != len(inputs):
        return None
    other = NodeDef(name=node.name, op=node.op, attr=node.attr)
    other.attr["T"].type = dtype.as_datatype_enum
    operands = [
        eager(elements_of(tensor).astype(dtype.as_numpy_dtype), dtype) if arg.type_attr == "T" else tensor
        for arg, tensor in zip(args, inputs, strict=True)
    ]
    try:
        return run(other, operands)
    except Refused:
        return None


def dtypes(args: Sequence[Any], attrs: dict[str, Any]) -> list[int]:
    """Return the enum number of the dtype of each tensor that an OpDef's input or output `args` stand for."""
    dtypes = []
    for arg in args:
        if arg.type_list_attr:
            dtypes += attrs[arg.type_list_attr]
        else:
            dtypes += [arg.type or attrs[arg.type_attr]] * attrs.get(arg.number_attr, 1)
    return dtypes


def attrs_of(node: NodeDef) -> dict[str, Any]:
    """Return the node's attributes with their defaults, in the form that eager execution takes.

    Raises Refused if an attribute is missing or has the wrong type.
    """
    attrs = {}
    for name, kind, default in _attr_defs(node.op):
        value = node.attr[name] if name in node.attr and node.attr[name].ByteSize() else default
        if not graphdef.has_kind(value, kind):
            raise Refused(f"{node.name} lacks the attribute {name}, of type {kind}")
        attrs[name] = graphdef.read_attr(value, raw=True)
    return attrs


@cache
def _attr_defs(op: str) -> list[tuple[str, str, Any]]:
    return [(definition.name, definition.type, definition.default_value) for definition in op_def(op).attr]


def _run_with_fallback(call: Call) -> list[tf.Tensor]:
    """Execute the call. If the CPU has no kernel for it, execute an equivalent call, or else use XLA."""
    try:
        return _run_kernel(call)
    except Refused as error:
        has_fallback = call.op not in MISCOMPILED and hasattr(tf.raw_ops, call.op)
        if not (has_fallback and MISSING_KERNEL.search(error.args[0])):
            raise
    other = equivalents.equivalent_convolution(call)
    return _run_kernel(other) if other else run_compiled(call)


def _run_kernel(call: Call) -> list[tf.Tensor]:
    count = _fixed_output_count(call.op) or len(dtypes(op_def(call.op).output_arg, call.attrs))
    try:
        return internals.run_op(call.op, call.inputs, call.attrs, count)
    except tf.errors.OpError as error:
        raise Refused(error.message) from None


@cache
def _fixed_output_count(op: str) -> int | None:
    """Return the number of the op's outputs, or None if its attributes decide that."""
    args = op_def(op).output_arg
    return None if any(arg.number_attr or arg.type_list_attr for arg in args) else len(args)


def run_compiled(call: Call) -> list[tf.Tensor]:
    """Execute an op call through XLA, and return its outputs. Raises Refused if that fails.

    The operands are captured, and not passed as arguments, because XLA needs some to be constants.
    """
    args = op_def(call.op).input_arg
    implied = {name for arg in args for name in (arg.type_attr, arg.number_attr, arg.type_list_attr)}
    keywords = {name: value for name, value in call.attrs.items() if name not in implied}
    remaining = list(call.inputs)
    for arg in args:
        tensors = [remaining.pop(0) for _ in dtypes([arg], call.attrs)]
        keywords[arg.name] = tensors if arg.number_attr or arg.type_list_attr else tensors[0]
    compiled = tf.function(
        lambda: getattr(tf.raw_ops, call.op)(**keywords), jit_compile=True, autograph=False
    )
    try:
        return list(tf.nest.flatten(compiled()))
    except (ValueError, TypeError, tf.errors.OpError) as error:  # Tracing checks shapes and dtypes in Python.
        raise Refused(error) from None
