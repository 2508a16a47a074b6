"""TensorArrays. Each graph fills an array in one way, and then reads it in one way.

A function that fills an array takes `ragged`, which allows items of different shapes.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

from shapesmith.properties.graph import graphdef
from shapesmith.properties.graph.tensor import Shape, Value
from shapesmith.properties.strategies.bodies import add_chain
from shapesmith.properties.strategies.builder import Builder
from shapesmith.properties.strategies.choices import require
from shapesmith.properties.strategies.defects import wrong_dim, wrong_rank
from shapesmith.properties.strategies.loops import Loop, as_dataflow
from shapesmith.properties.strategies.recipe import RecipeFamily
from shapesmith.properties.strategies.recipes.sources import depend_on_newest_node
from shapesmith.properties.strategies.recipes.tensor_lists import parts, rows, some_items, stated_shape

recipe = RecipeFamily("tensor_arrays")


@dataclass(frozen=True)
class Array:
    """A TensorArray in a graph, with the dtype and the concrete shapes of its items."""

    handle: Value
    flow: Value
    dtype: str
    shapes: list[Shape]


def _new(b: Builder, shapes: list[Shape], dtype: str) -> Array:
    grows = b.use_feature("data-dependent", 4)
    attrs = {"element_shape": stated_shape(b, *shapes), "identical_element_shapes": len(set(shapes)) == 1}
    size = b.parameter(0 if grows else len(shapes))
    handle, flow = b.add_many("TensorArrayV3", [size], [None, None], dtype=dtype, dynamic_size=grows, **attrs)
    return Array(handle, flow, dtype, shapes)


def _scattered(b: Builder, ragged: bool = False) -> Array:
    x = rows(b)
    array = _new(b, [x.shape[1:]] * x.shape[0], x.dtype)
    operands = [array.handle, b.parameter(range(x.shape[0])), x, array.flow]
    return replace(array, flow=b.add("TensorArrayScatterV3", operands, None))


def _split(b: Builder, ragged: bool) -> Array:
    x = rows(b)
    array = _new(b, parts(b, x, ragged), x.dtype)
    operands = [array.handle, x, b.parameter([shape[0] for shape in array.shapes], "int64"), array.flow]
    return replace(array, flow=b.add("TensorArraySplitV3", operands, None))


def _gradient(b: Builder, ragged: bool) -> Array:
    """Fill a TensorArray, and return its gradient array, whose items are zeros. `ragged` is ignored."""
    array = _scattered(b)
    require(array.dtype.startswith("float"))
    operands = [array.handle, array.flow]
    handle, flow = b.add_many("TensorArrayGradV3", operands, [None, None], source="gradients")
    return replace(array, handle=handle, flow=flow)


def _write(b: Builder, array: Array, index: Value, item: Value) -> Array:
    return replace(array, flow=b.add("TensorArrayWriteV3", [array.handle, index, item, array.flow], None))


def _written(b: Builder, ragged: bool) -> Array:
    items = some_items(b, ragged)
    array = _new(b, [item.shape for item in items], items[0].dtype)
    for index, item in enumerate(items):
        array = _write(b, array, b.parameter(index), item)
    return array


def _recurrent(b: Builder, ragged: bool) -> Array:
    """Return a TensorArray filled by a loop that reads another, as in `dynamic_rnn`. `ragged` is ignored."""
    inputs = _scattered(b)
    outputs = _new(b, inputs.shapes, inputs.dtype)

    def body(inner: Builder, flow: Value, counter: Value) -> list[Value]:
        with inner.auxiliary():
            item = _read_item(inner, inputs, counter, inputs.shapes[0])
        return [
            _write(inner, replace(outputs, flow=flow), counter, add_chain(inner, item, keeps_shape=True)).flow
        ]

    (flow,) = as_dataflow(b, Loop([outputs.flow], len(inputs.shapes), body, [None]))
    return replace(outputs, flow=flow)


def _read_item(b: Builder, array: Array, index: Value, shape: Shape) -> Value:
    return b.add("TensorArrayReadV3", [array.handle, index, array.flow], shape, dtype=array.dtype)


def _read(b: Builder, array: Array) -> None:
    index = b.below(len(array.shapes))
    _read_item(b, array, b.parameter(index), array.shapes[index])


def _gather(b: Builder, array: Array) -> None:
    count, shape = b.between(1, len(array.shapes)), array.shapes[0]
    operands = [array.handle, b.parameter(range(count)), array.flow]
    attrs = {"dtype": array.dtype, "element_shape": stated_shape(b, shape)}
    b.add("TensorArrayGatherV3", operands, [count, *shape], **attrs)


def _concat(b: Builder, array: Array) -> None:
    require(array.shapes[0])
    rest = array.shapes[0][1:]
    shapes = [[sum(shape[0] for shape in array.shapes), *rest], [len(array.shapes)]]
    attrs = {"dtype": array.dtype, "element_shape_except0": stated_shape(b, rest)}
    b.add_many("TensorArrayConcatV3", [array.handle, array.flow], shapes, **attrs)


def _size(b: Builder, array: Array) -> None:
    b.add("TensorArraySizeV3", [array.handle, array.flow], [])


def _close(b: Builder, array: Array) -> None:
    _gather(b, array)
    with b.auxiliary():
        b.add_many("TensorArrayCloseV3", [array.handle], [])
    b.nodes[-1].input.append(f"^{graphdef.producer(b.results[-1].name)}")
    depend_on_newest_node(b)


FILLS: dict[str, Callable[[Builder, bool], Array]] = {
    "TensorArrayScatterV3": _scattered,
    "TensorArrayWriteV3": _written,
    "TensorArrayV3": _written,
    "TensorArraySplitV3": _split,
}
READS: dict[str, Callable[[Builder, Array], None]] = {
    "TensorArrayGatherV3": _gather,
    "TensorArrayReadV3": _read,
    "TensorArraySizeV3": _size,
    "TensorArrayConcatV3": _concat,
    "TensorArrayCloseV3": _close,
}


@recipe("TensorArrayV3", weight=2, defects=[wrong_rank("size")], observable=False, nestable=False)
@recipe("TensorArrayScatterV3", weight=1, defects=[wrong_dim("indices")], observable=False, nestable=False)
@recipe("TensorArrayWriteV3", weight=1, defects=[wrong_rank("index")], observable=False, nestable=False)
@recipe("TensorArrayCloseV3", weight=1, observable=False, nestable=False)
@recipe("TensorArrayGatherV3", weight=2, defects=[wrong_rank("indices")], nestable=False)
@recipe("TensorArrayReadV3", weight=2, defects=[wrong_rank("index")], nestable=False)
@recipe("TensorArraySplitV3", weight=1, defects=[wrong_rank("lengths")], observable=False, nestable=False)
@recipe("TensorArrayGradV3", weight=1, observable=False, nestable=False)
@recipe("TensorArrayConcatV3 TensorArraySizeV3", weight=1, nestable=False)
def tensor_array(b: Builder, op: str) -> None:
    read = READS.get(op) or b.pick([_gather, _gather, _read, _size])
    fill = _gradient if op == "TensorArrayGradV3" else FILLS.get(op) or b.pick(list(FILLS.values()))
    if fill in (_scattered, _written) and b.use_feature("scalar", 3):  # The loop's counter is a scalar.
        fill = _recurrent
    with b.auxiliary(takes_defects=True):
        array = fill(b, read is _read and b.use_feature("data-dependent"))
    read(b, array)
