"""TensorLists and TensorArrays"""

from contextlib import suppress
from dataclasses import replace

from shapesmith.reference.domain.dims import Dim, at_least, product, same, unknown
from shapesmith.reference.domain.labels import must
from shapesmith.reference.domain.shapes import (
    SCALAR,
    UNKNOWN,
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
from shapesmith.reference.errors import GraphError
from shapesmith.reference.ops.rule import folds, rule
from shapesmith.reference.ops.variables import contents_of

# A list remembers the index and the shape of at most this many of its last writes.
MOST_WRITES = 64


def _element_shape(operand: Tensor) -> Pattern:
    """Return the partial shape that an `element_shape` operand describes, with None for what is unknown.

    The scalar -1 stands for an unknown rank, and an element of -1 for an unknown dim.
    """
    dims = max_rank(operand.shape, 1).known
    if operand.rank == 0:
        size = scalar(operand)
        must(size == -1, "size.in-range", size, "be the constant -1, or a vector")
    if not dims or not isinstance(dims[0], int):
        return None
    sizes = operand.array.tolist()
    at_least(-1, *filter(None, sizes))
    return tuple(None if size == -1 else size for size in sizes)


def _write(contents: Contents, item: Shape, index: Dim | None = None) -> Contents:
    """Return a list's `contents` after writing an `item` at `index`. The item must fit the declared shape.

    A write to an unknown index may replace any item, so the record of the latest writes is cleared.
    """
    item = merge(item, instance(contents.declared))
    written = item.known if contents.empty else common(contents.written, item.known)
    latest = (*contents.latest, (index, item.known))[-MOST_WRITES:] if isinstance(index, int) else ()
    return replace(contents, written=written, empty=False, latest=latest)


def _index(operand: Tensor) -> int | None:
    """Return the value of an operand that is a known scalar, and None for any other operand."""
    if operand.rank != 0:
        return None
    position = scalar(operand)
    return position if isinstance(position, int) else None


def _contradict(a: Pattern, b: Pattern) -> bool:
    """True if no tensor can fit both partial shapes."""
    try:
        merge(instance(a), instance(b))
    except GraphError:
        return True
    return False


def _read(contents: Contents, wanted: Pattern) -> Shape:
    """Return the shape of a list's item: the declared one merged with `wanted`, refined by the writes."""
    return refine(merge(instance(contents.declared), instance(wanted)), instance(contents.written))


def _item_shape(contents: Contents, element_shape: Tensor) -> Shape:
    """Return the shape of an item that is read with an `element_shape` operand.

    An item that was never written is read as zeros of `element_shape`. Unless that operand is a constant, the
    zeros may have any shape, so the shapes of the written items are ignored.
    """
    wanted = _element_shape(element_shape)
    is_constant = element_shape.rank == 0 or (
        wanted is not None and all(isinstance(size, int) for size in element_shape.array.tolist())
    )
    return _read(contents if is_constant else replace(contents, written=None), wanted)


def _rows(x: Tensor) -> tuple[Dim, Shape]:
    """Return how many items a tensor unstacks into, and their shape."""
    dims = min_rank(x.shape, 1).known
    return (unknown(), x.shape) if dims is None else (dims[0], Shape(dims[1:]))


def _row_shape(x: Tensor, indices: Tensor) -> Shape:
    """Require `x` to have one row for each index, and return the shape of a row."""
    count, item = _rows(x)
    same(count, _count(indices))
    return item


def _count(indices: Tensor) -> Dim:
    """Return the number of elements of the operand `indices`. It is unknown if the shape is partial."""
    return unknown() if indices.rank is None else product(indices.dims)


def _split(contents: Contents, x: Tensor, lengths: Tensor) -> Contents:
    """Return a list's `contents` after writing the parts into which `lengths` splits the first dim of `x`."""
    length_of(lengths)
    rest = _rows(x)[1].known
    contents = _write(contents, UNKNOWN if rest is None else Shape((unknown(), *rest)))
    return replace(contents, written=contents.written and (None, *contents.written[1:]))


def _concat_outputs(contents: Contents, item: Shape) -> list[Dims | Shape]:
    """Return the output shapes of a concat of a list's items of shape `item`: the result, and the lengths.

    Items are joined along their first dim, in which they may differ.
    """
    dims = min_rank(item, 1).known
    lengths = unknown() if contents.length is None else contents.length
    return [UNKNOWN if dims is None else (unknown(), *dims[1:]), (lengths,)]


def _list(contents: Contents) -> Tensor:
    return Tensor("variant", SCALAR, contents=contents)


@rule("TensorListReserve", "[-1, 3], 4")
def reserve(element_shape: Tensor, num_elements: Tensor, *, element_dtype: str) -> Tensor:
    """`[]`: a new list of `num_elements` items. Its handle carries that length, and `element_shape`."""
    at_least(0, length := scalar(num_elements))
    return _list(Contents(element_dtype, _element_shape(element_shape), empty=True, length=length))


@rule("EmptyTensorList", "[-1, 3], -1")
def empty_list(element_shape: Tensor, max_num_elements: Tensor, *, element_dtype: str) -> Tensor:
    """`[]`: a list without items."""
    return _list(Contents(element_dtype, _element_shape(element_shape), empty=True, length=0))


@rule("TensorListFromTensor", "x[4, 3], [3]")
def from_tensor(x: Tensor, element_shape: Tensor, *, element_dtype: str) -> Tensor:
    """`[n, *item] -> []`: a list of `n` items, which fit `element_shape`."""
    length, item = _rows(x)
    contents = Contents(element_dtype, _element_shape(element_shape), empty=True, length=length)
    return _list(_write(contents, item))


@rule("TensorListScatter", "x[2, 3], [1, 0], [3]")
@rule("TensorListScatterV2", "x[2, 3], [1, 0], [3], 4")
def scatter(x: Tensor, indices: Tensor, element_shape: Tensor, *length: Tensor, element_dtype: str) -> Tensor:
    """`[n, *item], [n] -> []`: a list with the rows at these indices. The rows must fit `element_shape`."""
    at_least(-1, *map(scalar, length))
    contents = Contents(element_dtype, _element_shape(element_shape), empty=True)
    return _list(_write(contents, _row_shape(x, indices)))


@rule("TensorListScatterIntoExistingList", "TensorListReserve([3], 4), x[2, 3], [1, 0]")
def scatter_into(handle: Tensor, x: Tensor, indices: Tensor, *, element_dtype: str) -> Tensor:
    """`[], [n, *item], [n] -> []`: the list. The rows are not checked against its declared shape."""
    length_of(indices)
    _row_shape(x, indices)
    return _list(Contents(element_dtype, contents_of(handle, element_dtype).declared))


@rule("TensorListSplit", "x[5, 3], [-1, 3], [1, 4]")
def split_into(x: Tensor, element_shape: Tensor, lengths: Tensor, *, element_dtype: str) -> Tensor:
    """`[sum(lengths), *a] -> []`: a list whose item `i` is `[lengths[i], *a]`."""
    contents = Contents(element_dtype, _element_shape(element_shape), empty=True, length=length_of(lengths))
    return _list(_split(contents, x, lengths))


@rule("TensorListResize", "TensorListReserve([3], 4), 2")
def resize_list(handle: Tensor, size: Tensor) -> Tensor | Shape:
    """`[]`: the list, with `size` items."""
    at_least(0, length := scalar(size))
    return _list(replace(handle.contents, length=length, latest=())) if handle.contents else SCALAR


@rule("TensorListConcatLists", "TensorListReserve([3], 4), TensorListReserve([3], 1)")
def concat_lists(a: Tensor, b: Tensor, *, element_dtype: str) -> Tensor:
    """`input_a.shape`, which `input_b` must share. Each list of `input_a` is joined to that of `input_b`."""
    first, second = contents_of(a, element_dtype), contents_of(b, element_dtype)
    declared = merge(instance(first.declared), instance(second.declared)).known
    # Only a dim that is a number holds for all items. Any other may differ among them.
    pattern = None if declared is None else tuple(dim if isinstance(dim, int) else None for dim in declared)
    return Tensor("variant", merge(a.shape, b.shape), contents=Contents(element_dtype, pattern))


@rule("TensorListPushBackBatch", "Pack(EmptyTensorList([3], -1)), x[1, 3]")
def push_back_batch(handles: Tensor, items: Tensor) -> Dims:
    """`[n], [n, *item] -> [n]`: the lists, each with one of the rows appended."""
    return (same(length_of(handles), _rows(items)[0]),)


@rule("TensorListSetItem", "TensorListReserve([3], 4), 0, x[3]")
def set_item(
    handle: Tensor, index: Tensor, item: Tensor, *, element_dtype: str, resize_if_index_out_of_bounds: bool
) -> Tensor:
    """`[]`: the list, whose declared shape the item must fit."""
    contents = _write(contents_of(handle, element_dtype), item.shape, _index(index))
    return _list(replace(contents, length=None) if resize_if_index_out_of_bounds else contents)


@rule("TensorListPushBack", "EmptyTensorList([3], -1), x[3]")
def push_back(handle: Tensor, item: Tensor, *, element_dtype: str) -> Tensor:
    """`[]`: the list, one item longer. The item fits its declared shape."""
    contents = contents_of(handle, element_dtype)
    return _list(_resized(_write(contents, item.shape, contents.length), 1))


@rule("TensorListPopBack", "TensorListReserve([3], 4), [3]")
def pop_back(handle: Tensor, element_shape: Tensor, *, element_dtype: str) -> list[Tensor | Shape]:
    """`[], item`: the list without its last item, and that item.

    An item that was never written is zeros of `element_shape`.
    """
    contents = contents_of(handle, element_dtype)
    last = contents.written
    # Where `element_shape` is refused, TensorFlow cannot fill in zeros, so the item must have been written.
    with suppress(GraphError):
        last = common(last, _item_shape(contents, element_shape).known)
    shorter = _resized(replace(contents, latest=()), -1)
    return [_list(shorter), _read(replace(contents, written=last), None)]


def _resized(contents: Contents, change: int) -> Contents:
    """Return a list's `contents` with `change` added to its length. An unknown length becomes None."""
    length = max(contents.length + change, 0) if isinstance(contents.length, int) else None
    return replace(contents, length=length)


@rule("TensorListGetItem", "TensorListReserve([3], 4), 0, [3]")
def get_item(handle: Tensor, index: Tensor, element_shape: Tensor, *, element_dtype: str) -> Shape:
    """`item`: the declared shape of the items, refined by what all written items have in common.

    The kernel returns a written item as it is, and uses `element_shape` only for the zeros that stand in for
    an item that was never written. If the two shapes differ and either may be read, the result is what they
    have in common.
    """
    contents = contents_of(handle, element_dtype)
    if not contents.empty and _contradict(contents.declared, _element_shape(element_shape)):
        return _read(contents, None)  # TensorFlow cannot fill in such zeros, so the item was written.
    item = _item_shape(contents, element_shape)
    position, latest = _index(index), dict(contents.latest)
    if position is not None and position in latest:
        return refine(instance(latest[position]), item)
    if _contradict(contents.written, item.known):
        return _read(replace(contents, written=common(contents.written, item.known)), None)
    return item


@rule("TensorListGather", "TensorListReserve([3], 4), [0, 1], [3]")
def gather_items(handle: Tensor, indices: Tensor, element_shape: Tensor, *, element_dtype: str) -> Dims:
    """`[size(indices), *item]`"""
    return (_count(indices), *_item_shape(contents_of(handle, element_dtype), element_shape).dims)


@rule("TensorListStack", "TensorListReserve([3], 4), [3]")
def stack(handle: Tensor, element_shape: Tensor, *, element_dtype: str, num_elements: int) -> Dims:
    """`[length, *item]`"""
    contents = contents_of(handle, element_dtype)
    length = unknown() if contents.length is None else contents.length
    item = _item_shape(contents, element_shape)
    return (length if num_elements == -1 else same(length, num_elements), *item.dims)


@rule("TensorListConcat", "TensorListFromTensor(x[4, 2, 3], [2, 3]), element_shape=[None, 3]")
def concat_items(handle: Tensor, *, element_dtype: str, element_shape: Pattern) -> list[Dims | Shape]:
    """`[?, *item[1:]], [length]`: the items joined along their first dim, and each item's first dim."""
    contents = contents_of(handle, element_dtype)
    return _concat_outputs(contents, _read(contents, element_shape))


@rule("TensorListConcatV2", "TensorListFromTensor(x[4, 2, 3], [2, 3]), [-1, 3], []")
def concat_items_v2(
    handle: Tensor, element_shape: Tensor, leading_dims: Tensor, *, element_dtype: str
) -> list[Dims | Shape]:
    """As TensorListConcat, with `element_shape` as an input."""
    contents = contents_of(handle, element_dtype)
    return _concat_outputs(contents, _item_shape(contents, element_shape))


@rule("TensorListElementShape", "TensorListReserve([-1, 3], 4)")
def list_element_shape(handle: Tensor) -> Dims | Shape:
    """`[rank]`, where `rank` is the declared rank of the items, or `[]` if that rank is unknown."""
    declared = handle.contents.declared if handle.contents else None
    return UNKNOWN if declared is None else (len(declared),)


@rule("TensorListLength", "TensorListReserve([3], 4)")
def list_length(handle: Tensor) -> Shape:
    """`[]`"""
    return SCALAR


# A TensorArray is two tensors. Its handle carries what is declared of the items. Its flow, a scalar that puts
# the writes in order, also carries what has been written.


def _flow(contents: Contents) -> Tensor:
    return Tensor("float32", SCALAR, contents=contents)


def _array_contents(handle: Tensor, flow: Tensor) -> Contents:
    """Check the shapes of a TensorArray's handle and flow, and return the array's contents."""
    same(length_of(handle), 2)
    scalars(flow)
    return flow.contents or handle.contents or Contents(None, None)


@rule("TensorArrayV3", "4, element_shape=[3]")
def tensor_array(size: Tensor, *, dtype: str, element_shape: Pattern, dynamic_size: bool) -> list[Tensor]:
    """`[2], []`: a handle and a flow, which carry the size and what is known of the items."""
    at_least(0, length := scalar(size))
    contents = Contents(dtype, element_shape, length=None if dynamic_size else length)
    return [Tensor("resource", Shape((2,)), contents=contents), _flow(replace(contents, empty=True))]


@rule("TensorArrayWriteV3", "TensorArrayV3(4, element_shape=[3]), 0, x[3], 0")
def array_write(handle: Tensor, index: Tensor, item: Tensor, flow: Tensor) -> Tensor:
    """`[]`: the flow. The item fits the declared shape."""
    scalars(index)
    return _flow(_write(_array_contents(handle, flow), item.shape))


@rule("TensorArrayScatterV3", "TensorArrayV3(4, element_shape=[3]), [0, 1], x[2, 3], 0")
def array_scatter(handle: Tensor, indices: Tensor, items: Tensor, flow: Tensor) -> Tensor:
    """`[n], [n, *item] -> []`: the flow. The rows fit the declared shape."""
    length_of(indices)
    return _flow(_write(_array_contents(handle, flow), _row_shape(items, indices)))


@rule("TensorArraySplitV3", "TensorArrayV3(2, element_shape=[None, 3]), x[5, 3], [1, 4], 0")
def array_split(handle: Tensor, x: Tensor, lengths: Tensor, flow: Tensor) -> Tensor:
    """`[sum(lengths), *a] -> []`: the flow. Item `i` is `[lengths[i], *a]`."""
    return _flow(_split(_array_contents(handle, flow), x, lengths))


@rule("TensorArrayGradV3", "TensorArrayV3(4, element_shape=[3]), 0, source='gradients'")
def array_gradient(handle: Tensor, flow: Tensor) -> list[Tensor | Shape]:
    """`[2], []`: the handle and the flow of a second array, whose items have the same declared shape."""
    same(length_of(handle), 2)
    return [Tensor("resource", Shape((2,)), contents=handle.contents), SCALAR]


@rule("TensorArrayConcatV3", "TensorArrayV3(4, element_shape=[2, 3]), 0")
def array_concat(handle: Tensor, flow: Tensor) -> list[Dims | Shape]:
    """`[?, *item[1:]], [size]`: the items joined along their first dim, and each item's first dim."""
    contents = _array_contents(handle, flow)
    return _concat_outputs(contents, _read(contents, None))


@rule("TensorArrayReadV3", "TensorArrayV3(4, element_shape=[3]), 0, 0")
def array_read(handle: Tensor, index: Tensor, flow: Tensor) -> Shape:
    """`item`: the declared shape of the items, refined by what all written items have in common."""
    scalars(index)
    return _read(_array_contents(handle, flow), None)


@rule("TensorArrayGatherV3", "TensorArrayV3(4, element_shape=[3]), [0, 1], 0")
def array_gather(handle: Tensor, indices: Tensor, flow: Tensor, *, element_shape: Pattern) -> Dims:
    """`[n] -> [n, *item]`"""
    return with_rank(indices.shape, 1) + _read(_array_contents(handle, flow), element_shape).dims


@rule("TensorArraySizeV3", "TensorArrayV3(4, element_shape=[3]), 0")
def array_size(handle: Tensor, flow: Tensor) -> Shape:
    """`[]`"""
    same(length_of(handle), 2)
    return SCALAR


@rule("TensorArrayCloseV3", "TensorArrayV3(4, element_shape=[3])")
def array_close(handle: Tensor) -> list[Shape]:
    """No outputs."""
    same(length_of(handle), 2)
    return []


@folds("TensorListLength TensorArraySizeV3")
def length_values(handle: Tensor, *flow: Tensor) -> Dim | None:
    return handle.contents.length if handle.contents else None
