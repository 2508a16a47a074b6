"""TensorLists. Each graph fills a list in one way, and then reads it in one way.

A function that fills a list takes `ragged`, which allows items of different shapes.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

from shapesmith.properties.graph.tensor import Shape, Value
from shapesmith.properties.strategies.bodies import add_chain
from shapesmith.properties.strategies.builder import Builder, ranks_from
from shapesmith.properties.strategies.choices import require
from shapesmith.properties.strategies.defects import Site, defect, wrong_dim, wrong_rank
from shapesmith.properties.strategies.loops import Loop, as_while
from shapesmith.properties.strategies.recipe import RecipeFamily

recipe = RecipeFamily("tensor_lists")


@dataclass(frozen=True)
class Items:
    """A TensorList in a graph, with the dtype and the concrete shapes of its items.

    `is_undeclared` is true if the list is certain to declare nothing about those shapes.
    """

    handle: Value
    dtype: str
    shapes: list[Shape]
    is_undeclared: bool = False


def stated_shape(b: Builder, *shapes: Shape) -> list[int | None] | None:
    """Draw the element shape to declare for items of `shapes`. It is None unless they are all the same.

    Models often leave the batch unknown, or even the rank.
    """
    if len(set(shapes)) != 1:
        return None
    first = list(shapes[0])
    return b.pick([[None, *first[1:]][: len(first)], None]) if b.use_feature("data-dependent") else [*first]


def _element_shape(b: Builder, *shapes: Shape) -> Value:
    """Return an `element_shape` operand for items of `shapes`.

    It declares an unknown rank if the shapes differ, or if none is given.
    """
    stated = stated_shape(b, *shapes)
    if stated is None:
        return b.const([], "int32", (-1,))  # Static inference refuses a scalar that is not constant.
    return b.parameter([-1 if size is None else size for size in stated])


def rows(b: Builder) -> Value:
    """Return an operand whose first dim is not empty, to be cut into the items of a list or an array."""
    return b.operand(ranks=ranks_from(1, 4), where=lambda shape: shape[0])


def some_items(b: Builder, ragged: bool) -> list[Value]:
    """Return one to three operands of one dtype. They have the same shape, unless they are `ragged`."""
    x = b.operand(ranks=ranks_from(0, 4))
    return [x, *(b.like(b.dims(range(5)) if ragged else x.shape, x.dtype) for _ in range(b.below(3)))]


def _from_tensor(b: Builder, ragged: bool = False) -> Items:
    x = rows(b)
    handle = b.add("TensorListFromTensor", [x, _element_shape(b, x.shape[1:])], None)
    return Items(handle, x.dtype, [x.shape[1:]] * x.shape[0])


def _reserve(b: Builder, shapes: list[Shape], dtype: str, is_undeclared: bool = False) -> Value:
    operands = [_element_shape(b) if is_undeclared else _element_shape(b, *shapes), b.parameter(len(shapes))]
    return b.add("TensorListReserve", operands, None, element_dtype=dtype)


def _set(b: Builder, ragged: bool) -> Items:
    items = some_items(b, ragged)
    shapes, dtype = [item.shape for item in items], items[0].dtype
    handle = _reserve(b, shapes, dtype, is_undeclared=ragged)
    for index, item in enumerate(items):
        handle = b.add("TensorListSetItem", [handle, b.parameter(index), item], None)
    return Items(handle, dtype, shapes, is_undeclared=ragged)


def _pushed(b: Builder, ragged: bool) -> Items:
    items = some_items(b, ragged)
    shapes, dtype = [item.shape for item in items], items[0].dtype
    declared = _element_shape(b) if ragged else _element_shape(b, *shapes)
    handle = b.add("EmptyTensorList", [declared, b.parameter(-1)], None, element_dtype=dtype)
    for item in items:
        handle = b.add("TensorListPushBack", [handle, item], None)
    return Items(handle, dtype, shapes, is_undeclared=ragged)


def _scattered(b: Builder, ragged: bool, op: str) -> Items:
    x = rows(b)
    shapes = [x.shape[1:]] * x.shape[0]
    indices = b.parameter(range(x.shape[0])[:: b.pick([1, -1])])
    if op == "TensorListScatterIntoExistingList":
        operands = [_reserve(b, shapes, x.dtype), x, indices]
    else:
        length = [b.parameter(b.pick([-1, x.shape[0]]))] if op.endswith("V2") else []
        operands = [x, indices, _element_shape(b, *shapes), *length]
    return Items(b.add(op, operands, None), x.dtype, shapes)


def parts(b: Builder, x: Value, ragged: bool) -> list[Shape]:
    """Draw the shapes into which `x` is cut along its first axis. They are equal unless `ragged`."""
    if ragged:
        first = b.between(0, x.shape[0])
        return [(length, *x.shape[1:]) for length in (first, x.shape[0] - first)]
    count = b.divisor(x.shape[0], 4)
    return [(x.shape[0] // count, *x.shape[1:])] * count


def _split(b: Builder, ragged: bool) -> Items:
    x = rows(b)
    shapes = parts(b, x, ragged)
    operands = [x, b.parameter([-1, *x.shape[1:]]), b.parameter([shape[0] for shape in shapes], "int64")]
    return Items(b.add("TensorListSplit", operands, None), x.dtype, shapes)


def _resized(b: Builder, ragged: bool) -> Items:
    return _resize(b, _from_tensor(b))


def _resize(b: Builder, items: Items) -> Items:
    length = b.between(1, len(items.shapes) + 1)
    handle = b.add("TensorListResize", [items.handle, b.parameter(length)], None)
    return Items(handle, items.dtype, items.shapes[:1] * length)


def _appended(b: Builder, ragged: bool) -> Items:
    x, count = rows(b), b.between(1, 3)
    stated = _element_shape(b, x.shape[1:])  # The kernel demands that both lists declare the same shape.
    halves = [
        b.add("TensorListFromTensor", [y, stated], None) for y in (x, b.like([count, *x.shape[1:]], x.dtype))
    ]
    handle = b.add("TensorListConcatLists", halves, None, element_dtype=x.dtype)
    return Items(handle, x.dtype, [x.shape[1:]] * (x.shape[0] + count))


def _pushed_in_a_batch(b: Builder, ragged: bool) -> Items:
    items, count = _from_tensor(b), b.between(1, 3)
    handles = b.add("Pack", [items.handle] * count, None)
    handles = b.add(
        "TensorListPushBackBatch", [handles, b.like([count, *items.shapes[0]], items.dtype)], None
    )
    return Items(b.add("Unpack", [handles], None, num=count), items.dtype, items.shapes + items.shapes[:1])


def _recurrent(b: Builder, ragged: bool) -> Items:
    """Return a TensorList filled by a loop that reads another, as in Keras's RNNs. `ragged` is ignored."""
    inputs = _from_tensor(b)

    def body(inner: Builder, outputs: Value, counter: Value) -> list[Value]:
        with inner.auxiliary():
            operands = [inputs.handle, counter, _element_shape(inner, inputs.shapes[0])]
            item = inner.add("TensorListGetItem", operands, inputs.shapes[0], element_dtype=inputs.dtype)
        return [
            inner.add("TensorListSetItem", [outputs, counter, add_chain(inner, item, keeps_shape=True)], None)
        ]

    loop = Loop([_reserve(b, inputs.shapes, inputs.dtype)], len(inputs.shapes), body, [None])
    (handle,) = as_while(b, loop, b.pick(["StatelessWhile", "While"]))
    return Items(handle, inputs.dtype, inputs.shapes)


def _reserved(b: Builder, ragged: bool) -> Items:
    """Return a reserved TensorList that is never written, so its items read as zeros. `ragged` is ignored."""
    shapes, dtype = [b.dims(range(4))] * b.between(1, 3), b.dtype()
    operands = [b.parameter(shapes[0]), b.parameter(len(shapes))]
    return Items(b.add("TensorListReserve", operands, None, element_dtype=dtype), dtype, shapes)


def _overwrite(b: Builder, items: Items) -> Items:
    operands = [items.handle, b.parameter(b.below(len(items.shapes))), b.like(items.shapes[0], items.dtype)]
    return replace(items, handle=b.add("TensorListSetItem", operands, None))


def _push(b: Builder, items: Items) -> Items:
    handle = b.add("TensorListPushBack", [items.handle, b.like(items.shapes[0], items.dtype)], None)
    return Items(handle, items.dtype, items.shapes + items.shapes[:1])


def _shorten(b: Builder, items: Items) -> Items:
    require(len(items.shapes) > 1)
    operands = [items.handle, _element_shape(b, items.shapes[-1])]
    handle = b.add("TensorListPopBack", operands, None, element_dtype=items.dtype)
    return Items(handle, items.dtype, items.shapes[:-1])


def _scatter_into(b: Builder, items: Items) -> Items:
    indices = b.shuffled(range(len(items.shapes)))[: b.between(1, 2)]
    operands = [items.handle, b.like([len(indices), *items.shapes[0]], items.dtype), b.parameter(indices)]
    return replace(items, handle=b.add("TensorListScatterIntoExistingList", operands, None))


def _fallback_shape(b: Builder, items: Items, item: Shape) -> Value:
    """Return the `element_shape` operand for reading an item of the shape `item`. It may state another shape.

    The kernels use this operand only for an item that was never written, so it need not fit. But static
    inference believes it, and only an execution can refute that. So inside a branch or a loop the operand
    always fits.
    """
    may_differ = items.is_undeclared and not b.prefix
    return _element_shape(b, b.dims(range(4)) if may_differ and b.one_in(2) else item)


def _get(b: Builder, items: Items) -> None:
    index = b.below(len(items.shapes))
    shape = items.shapes[index]
    operands = [items.handle, b.parameter(index), _fallback_shape(b, items, shape)]
    b.add("TensorListGetItem", operands, shape, element_dtype=items.dtype)


def _stack(b: Builder, items: Items) -> None:
    count, shape = len(items.shapes), items.shapes[0]
    attrs = {"element_dtype": items.dtype, "num_elements": b.pick([-1, count])}
    b.add("TensorListStack", [items.handle, _element_shape(b, shape)], [count, *shape], **attrs)


def _gather(b: Builder, items: Items) -> None:
    indices, shape = b.indices([b.between(1, 3)], len(items.shapes), "int32"), items.shapes[0]
    operands = [items.handle, indices, _element_shape(b, shape)]
    b.add("TensorListGather", operands, [indices.size, *shape], element_dtype=items.dtype)


def _pop(b: Builder, items: Items) -> None:
    operands = [items.handle, _fallback_shape(b, items, items.shapes[-1])]
    with b.auxiliary(takes_defects=True):
        _, item = b.add_many(
            "TensorListPopBack", operands, [None, items.shapes[-1]], element_dtype=items.dtype
        )
    b.results.append(item)


def _concat(b: Builder, items: Items, op: str) -> None:
    require(items.shapes[0])
    rest, lengths = items.shapes[0][1:], [shape[0] for shape in items.shapes]
    shapes = [[sum(lengths), *rest], [len(lengths)]]
    if op == "TensorListConcat":
        b.add_many(op, [items.handle], shapes, element_dtype=items.dtype, element_shape=[lengths[0], *rest])
    else:
        operands = [items.handle, b.parameter([-1, *rest]), b.parameter(lengths, "int64")]
        b.add_many(op, operands, shapes, element_dtype=items.dtype)


def _shape_of_items(b: Builder, items: Items) -> None:
    b.add("TensorListElementShape", [items.handle], None, shape_type=b.index_dtype())


def _length(b: Builder, items: Items) -> None:
    b.add("TensorListLength", [items.handle], [])


FILLS: dict[str, Callable[[Builder, bool], Items]] = {
    "TensorListFromTensor": _from_tensor,
    "TensorListReserve": _set,
    "TensorListSetItem": _set,
    "EmptyTensorList": _pushed,
    "TensorListPushBack": _pushed,
}
RARER_FILLS: dict[str, Callable[[Builder, bool], Items]] = {
    "TensorListScatter": partial(_scattered, op="TensorListScatter"),
    "TensorListScatterV2": partial(_scattered, op="TensorListScatterV2"),
    "TensorListScatterIntoExistingList": partial(_scattered, op="TensorListScatterIntoExistingList"),
    "TensorListSplit": _split,
    "TensorListResize": _resized,
    "TensorListConcatLists": _appended,
    "TensorListPushBackBatch": _pushed_in_a_batch,
}
READS: dict[str, Callable[[Builder, Items], None]] = {
    "TensorListStack": _stack,
    "TensorListGetItem": _get,
    "TensorListGather": _gather,
    "TensorListPopBack": _pop,
    "TensorListLength": _length,
}
RARER_READS: dict[str, Callable[[Builder, Items], None]] = {
    "TensorListConcat": partial(_concat, op="TensorListConcat"),
    "TensorListConcatV2": partial(_concat, op="TensorListConcatV2"),
    "TensorListElementShape": _shape_of_items,
}
CHANGES: dict[str, Callable[[Builder, Items], Items]] = {
    "TensorListSetItem": _overwrite,
    "TensorListPushBack": _push,
    "TensorListPopBack": _shorten,
    "TensorListResize": _resize,
    "TensorListScatterIntoExistingList": _scatter_into,
}
# The ways to make a list, by the op that each ends in.
LIST_PRODUCERS = FILLS | RARER_FILLS | {"TensorListReserve": _reserved}
del LIST_PRODUCERS["EmptyTensorList"]
LIST_CONSUMERS = list(READS | RARER_READS | CHANGES)


def add_sequence(b: Builder, producer: str, consumer: str) -> None:
    """Add `producer`, one of `LIST_PRODUCERS`, and `consumer`, one of `LIST_CONSUMERS`, which takes its list.

    If the consumer changes the list, a further op then reads the changed list.
    """
    read = (READS | RARER_READS).get(consumer)
    with b.auxiliary():
        items = LIST_PRODUCERS[producer](b, False)
        if consumer in CHANGES and (not read or b.one_in(2)):
            items, read = CHANGES[consumer](b, items), None
    (read or b.pick([_stack, _stack, _get]))(b, items)


@defect("scalar-element-shape")
def scalar_element_shape(site: Site) -> None:
    site.set_operand("element_shape", site.b.const([], "int32", (2,)))


@recipe(
    "TensorListFromTensor",
    weight=1,
    defects=[scalar_element_shape],
    observable=False,
)
@recipe(
    "TensorListReserve",
    weight=2,
    defects=[wrong_rank("element_shape", 2), scalar_element_shape],
    observable=False,
)
@recipe("EmptyTensorList TensorListPushBack TensorListSetItem", weight=1, observable=False)
@recipe("TensorListScatter TensorListScatterV2", weight=1, defects=[scalar_element_shape], observable=False)
@recipe("TensorListScatterIntoExistingList", weight=1, defects=[wrong_rank("indices")], observable=False)
@recipe(
    "TensorListSplit", weight=1, defects=[wrong_rank("tensor", 0), wrong_rank("lengths", 2)], observable=False
)
@recipe("TensorListResize", weight=1, defects=[wrong_rank("size")], observable=False)
@recipe("TensorListPushBackBatch", weight=1, defects=[wrong_dim("tensor", 0)], observable=False)
@recipe("TensorListConcatLists", weight=1, observable=False)
@recipe(" ".join(RARER_READS), weight=1)
@recipe(" ".join(READS), weight=2)
def tensor_list(b: Builder, op: str) -> None:
    read = (READS | RARER_READS).get(op) or b.pick([_stack, *READS.values()])
    fill = (FILLS | RARER_FILLS).get(op) or b.pick(list(FILLS.values()))
    if fill in (_from_tensor, _set) and b.use_feature("scalar"):  # The loop's counter is a scalar.
        fill = _recurrent
    with b.auxiliary(takes_defects=True):
        items = fill(b, read in (_get, _pop) and b.use_feature("data-dependent"))
    read(b, items)
