"""TensorLists and TensorArrays"""

from dataclasses import replace

from shapesmith.reference.domain.dims import Dim, at_least, may_equal, product, same, unknown
from shapesmith.reference.domain.shapes import (
    SCALAR,
    Dims,
    Pattern,
    Shape,
    common,
    instance,
    max_rank,
    merge,
    min_rank,
    refine,
    with_rank,
)
from shapesmith.reference.domain.tensor import Contents, Tensor, length_of, scalar, scalars
from shapesmith.reference.errors import require
from shapesmith.reference.ops.rule import folds, rule
from shapesmith.reference.ops.variables import held


def _element_shape(operand: Tensor) -> Pattern:
    """The scalar -1 stands for an unknown rank, and an element of -1 for an unknown dim."""
    length = (max_rank(operand.shape, 1).known or (None,))[0]
    if operand.rank == 0:
        require(may_equal(scalar(operand), -1), "size.in-range", "a scalar element_shape must be -1")
    if not isinstance(length, int):
        return None
    sizes = operand.array.tolist()
    at_least(-1, *filter(None, sizes))
    return tuple(None if size == -1 else size for size in sizes)


def _write(contents: Contents, item: Shape) -> Contents:
    item = merge(item, instance(contents.declared))
    return replace(
        contents, written=item.known if contents.empty else common(contents.written, item.known), empty=False
    )


def _read(contents: Contents, wanted: Pattern) -> Shape:
    return refine(merge(instance(contents.declared), instance(wanted)), instance(contents.written))


def _rows(x: Tensor) -> tuple[Dim, Shape]:
    """How many items a tensor unstacks to, and their shape."""
    dims = min_rank(x.shape, 1).known
    return (unknown(), x.shape) if dims is None else (dims[0], Shape(dims[1:]))


def _list(contents: Contents) -> Tensor:
    return Tensor("variant", SCALAR, contents=contents)


@rule("TensorListReserve")
def reserve(element_shape: Tensor, num_elements: Tensor, *, element_dtype: str) -> Tensor:
    """A scalar handle, which carries the length and what is declared of the items."""
    at_least(0, length := scalar(num_elements))
    return _list(Contents(element_dtype, _element_shape(element_shape), empty=True, length=length))


@rule("EmptyTensorList")
def empty_list(element_shape: Tensor, max_num_elements: Tensor, *, element_dtype: str) -> Tensor:
    """A list without items."""
    return _list(Contents(element_dtype, _element_shape(element_shape), empty=True, length=0))


@rule("TensorListFromTensor")
def from_tensor(x: Tensor, element_shape: Tensor, *, element_dtype: str) -> Tensor:
    """A list of the tensor's rows."""
    length, item = _rows(x)
    return _list(
        _write(Contents(element_dtype, _element_shape(element_shape), empty=True, length=length), item)
    )


@rule("TensorListSetItem")
def set_item(
    handle: Tensor, index: Tensor, item: Tensor, *, element_dtype: str, resize_if_index_out_of_bounds: bool
) -> Tensor:
    """The list, whose declared shape the item must fit."""
    contents = _write(held(handle, element_dtype), item.shape)
    return _list(replace(contents, length=None) if resize_if_index_out_of_bounds else contents)


@rule("TensorListPushBack")
def push_back(handle: Tensor, item: Tensor, *, element_dtype: str) -> Tensor:
    """The list, one item longer."""
    return _list(_resized(_write(held(handle, element_dtype), item.shape), 1))


@rule("TensorListPopBack")
def pop_back(handle: Tensor, element_shape: Tensor, *, element_dtype: str) -> list[Tensor | Shape]:
    """The list, one item shorter, and that item. `element_shape` does not bind an item that was written."""
    contents = held(handle, element_dtype)
    return [_list(_resized(contents, -1)), _read(contents, None)]


def _resized(contents: Contents, change: int) -> Contents:
    return replace(
        contents, length=max(contents.length + change, 0) if isinstance(contents.length, int) else None
    )


@rule("TensorListGetItem")
def get_item(handle: Tensor, index: Tensor, element_shape: Tensor, *, element_dtype: str) -> Shape:
    """What is declared of the items, and what all written ones have in common."""
    return _read(held(handle, element_dtype), _element_shape(element_shape))


@rule("TensorListGather")
def gather_items(handle: Tensor, indices: Tensor, element_shape: Tensor, *, element_dtype: str) -> Dims:
    """One item for each index."""
    count = unknown() if indices.rank is None else product(indices.dims)
    return (count, *_read(held(handle, element_dtype), _element_shape(element_shape)).dims)


@rule("TensorListStack")
def stack(handle: Tensor, element_shape: Tensor, *, element_dtype: str, num_elements: int) -> Dims:
    """The length, then the dims of an item."""
    contents = held(handle, element_dtype)
    length = unknown() if contents.length is None else contents.length
    item = _read(contents, _element_shape(element_shape))
    return (length if num_elements == -1 else same(length, num_elements), *item.dims)


@rule("TensorListLength")
def list_length(handle: Tensor) -> Shape:
    """A scalar."""
    return SCALAR


# A TensorArray's handle carries what is declared, and its flow, which orders the writes, what is written.


def _flow(contents: Contents) -> Tensor:
    return Tensor("float32", SCALAR, contents=contents)


def _array(handle: Tensor, flow: Tensor) -> Contents:
    same(length_of(handle), 2)
    scalars(flow)
    return flow.contents or handle.contents or Contents(None, None)


@rule("TensorArrayV3")
def tensor_array(size: Tensor, *, dtype: str, element_shape: Pattern, dynamic_size: bool) -> list[Tensor]:
    """A handle of shape [2] and a scalar flow, which carry the size and what is known of the items."""
    at_least(0, length := scalar(size))
    contents = Contents(dtype, element_shape, length=None if dynamic_size else length)
    return [Tensor("resource", Shape((2,)), contents=contents), _flow(replace(contents, empty=True))]


@rule("TensorArrayWriteV3")
def array_write(handle: Tensor, index: Tensor, item: Tensor, flow: Tensor) -> Tensor:
    """The flow. The item fits the declared shape."""
    scalars(index)
    return _flow(_write(_array(handle, flow), item.shape))


@rule("TensorArrayScatterV3")
def array_scatter(handle: Tensor, indices: Tensor, items: Tensor, flow: Tensor) -> Tensor:
    """The flow. There is one row for each index."""
    count, item = _rows(items)
    same(count, length_of(indices))
    return _flow(_write(_array(handle, flow), item))


@rule("TensorArrayReadV3")
def array_read(handle: Tensor, index: Tensor, flow: Tensor) -> Shape:
    """What is declared of the items, and what all written ones have in common."""
    scalars(index)
    return _read(_array(handle, flow), None)


@rule("TensorArrayGatherV3")
def array_gather(handle: Tensor, indices: Tensor, flow: Tensor, *, element_shape: Pattern) -> Dims:
    """One item for each index."""
    return with_rank(indices.shape, 1) + _read(_array(handle, flow), element_shape).dims


@rule("TensorArraySizeV3")
def array_size(handle: Tensor, flow: Tensor) -> Shape:
    """A scalar."""
    same(length_of(handle), 2)
    return SCALAR


@rule("TensorArrayCloseV3")
def array_close(handle: Tensor) -> list[Shape]:
    """No outputs."""
    same(length_of(handle), 2)
    return []


@folds("TensorListLength TensorArraySizeV3")
def length_values(handle: Tensor, *flow: Tensor) -> Dim | None:
    return handle.contents.length if handle.contents else None
