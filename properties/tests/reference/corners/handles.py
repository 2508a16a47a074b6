"""Graphs that test what TensorLists and TensorArrays remember of their length and their items."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

from shapesmith.properties.graph.case import Case
from shapesmith.properties.graph.tensor import Value
from shapesmith.properties.tests.reference.corners.sizes import as_dims, hidden
from shapesmith.properties.tests.support.sketch import Term, c, op, x

ANY_SHAPE, FED_SHAPE = c(-1), hidden(2, 4, shape=(2,))
ITEM, WIDER = x([2, 3]), x([2, 4])
PREDICATE = replace(x([], "bool"), feed=Value((), (True,)))


def on_list(name: str, *operands: Term, **attrs: object) -> Term:
    return op(name, *operands, element_dtype="float32", **attrs)


def reserved(length: int, element_shape: Term = ANY_SHAPE) -> Term:
    return on_list("TensorListReserve", element_shape, c(length))


def pushed(items: Term, item: Term = ITEM) -> Term:
    return on_list("TensorListPushBack", items, item)


def popped(items: Term, element_shape: Term = ANY_SHAPE) -> Term:
    return on_list("TensorListPopBack", items, element_shape)


def written(items: Term, index: int, item: Term = ITEM, resize: bool = False) -> Term:
    return on_list("TensorListSetItem", items, c(index), item, resize_if_index_out_of_bounds=resize)


def resized(items: Term, length: int) -> Term:
    return op("TensorListResize", items, c(length))


def stacked(items: Term) -> Term:
    return on_list("TensorListStack", items, ANY_SHAPE)


def item_of(items: Term, index: int, element_shape: Term = ANY_SHAPE) -> Term:
    return on_list("TensorListGetItem", items, c(index), element_shape)


def length_of(items: Term) -> Term:
    return as_dims(op("TensorListLength", items))


def branched(value: Term, then: Callable[[Term], Term], otherwise: Callable[[Term], Term]) -> Term:
    """Return a version 1 conditional that applies `then` or `otherwise` to the value."""
    switch = op("Switch", value, PREDICATE)
    return op("Merge", then(switch.at(1)), otherwise(switch))


def array(size: int, **attrs: object) -> tuple[Term, Term]:
    """Return the handle and the flow of a new TensorArray."""
    handle = op("TensorArrayV3", c(size), dtype="float32", **attrs)
    return handle, handle.at(1, "float32")


def array_with_an_item(index: int, **attrs: object) -> tuple[Term, Term]:
    handle, flow = array(1, **attrs)
    return handle, op("TensorArrayWriteV3", handle, c(index), ITEM, flow)


def read(handle: Term, flow: Term) -> Term:
    return op("TensorArrayReadV3", handle, c(0), flow, dtype="float32")


EMPTY = on_list("EmptyTensorList", ANY_SHAPE, c(-1))
ROWS = on_list("TensorListFromTensor", x([4, 2, 3]), ANY_SHAPE)
WITH_A_GAP = resized(ROWS, 5)
ONLY_GAPS = resized(resized(ROWS, 0), 2)
PARTS = on_list("TensorListSplit", x([5, 3]), ANY_SHAPE, c([1, 4], "int64"))
UNUSED, ITS_FLOW = array(0)
HANDLE, FLOW = array(1, element_shape=(2, 3))

KNOWN: dict[str, Term | Case] = {
    "a list of one written item": stacked(written(reserved(1), 0)),
    "a list of two pushed items": stacked(pushed(pushed(EMPTY))),
    "a list of rows, less one": stacked(popped(ROWS)),
    "the last row": popped(ROWS).at(1, "float32"),
    "the last row, whatever shape zeros would have": popped(ROWS, c([[-2]])).at(1, "float32"),
    "a row, asked for by its rank": item_of(ROWS, 0, c([-1, -1])),
    "a scattered row": item_of(on_list("TensorListScatter", ITEM, c([1, 0]), ANY_SHAPE), 0),
    "the number of parts": length_of(PARTS),
    "the parts, joined again": on_list("TensorListConcat", PARTS).at(1, "int64"),
    "a part that is a row": op("Sum", item_of(PARTS, 0), c(0)),
    "a resized list": length_of(WITH_A_GAP),
    "a list emptied again": length_of(popped(pushed(EMPTY))),
    "a list reserved for nothing": length_of(reserved(0)),
    "a list gathered by indices of unknown rank": op(
        "Rank", on_list("TensorListGather", ROWS, x(None, "int32", [1]), ANY_SHAPE)
    ),
    "a list that both branches lengthen": stacked(branched(EMPTY, pushed, pushed)),
    "an array of one written item": read(*array_with_an_item(0)),
    "an array with a flow of its own": read(HANDLE, op("AddV2", FLOW, FLOW)),
    "the size of an array": as_dims(op("TensorArraySizeV3", *array(3))),
    "an array gathered with a shape": op(
        "TensorArrayGatherV3", UNUSED, x([0], "int32"), ITS_FLOW, dtype="float32", element_shape=(2, 3)
    ),
    "a value that both branches keep": as_dims(branched(c(2), lambda two: op("Abs", two), lambda two: two)),
}

OPEN: dict[str, Term | Case] = {
    "a written item, whatever shape zeros would have": item_of(written(reserved(2), 0), 0, c([4, 3])),
    "a written item of another rank than zeros would have": item_of(written(reserved(2), 0), 0, c([6])),
    "an item read with the shape of another": item_of(pushed(pushed(EMPTY), WIDER), 0, c([2, 4])),
    "a gap beside an item of another shape": item_of(written(reserved(2), 0), 1, c([4, 3])),
    "a gap where a resize dropped a written item": item_of(
        resized(resized(written(reserved(2), 0), 0), 2), 0, c([4, 3])
    ),
    "the first of two different items": item_of(pushed(pushed(EMPTY), WIDER), 0),
    "the second of two different items": item_of(pushed(pushed(EMPTY), WIDER), 1),
    "a gap popped with another shape": popped(WITH_A_GAP, c([2, 4])).at(1, "float32"),
    "a gap read with a fed shape": item_of(WITH_A_GAP, 4, FED_SHAPE),
    "items of unknown rank, joined": on_list("TensorListConcat", pushed(EMPTY, x(None))),
    "a gap popped with a fed shape": popped(WITH_A_GAP, FED_SHAPE).at(1, "float32"),
    "gaps joined with a fed shape": on_list("TensorListConcatV2", ONLY_GAPS, FED_SHAPE, c([], "int64")),
    "a list that a write lengthens": length_of(written(reserved(1), 2, resize=True)),
    "a list pushed after a resize": length_of(pushed(written(reserved(1), 2, resize=True))),
    "a list that one branch lengthens": length_of(branched(EMPTY, pushed, lambda items: items)),
    "an item that differs by branch": item_of(branched(EMPTY, pushed, partial(pushed, item=WIDER)), 0),
    "an array that a write lengthens": as_dims(
        op("TensorArraySizeV3", *array_with_an_item(2, dynamic_size=True))
    ),
    "a value that differs by branch": as_dims(branched(c(2), lambda two: op("Square", two), lambda two: two)),
}
