"""Unrolls several consecutive calls of a stateful model into one graph.

Each call is a copy of the graph. Its variables are replaced by the values that the previous call left in
them.
"""

import re
from collections.abc import Mapping
from dataclasses import replace
from typing import TypeVar

import numpy as np

from shapesmith.properties.graph.array import Elements
from shapesmith.properties.graph.case import Case
from shapesmith.properties.graph.graphdef import NodeDef, producer, tensor_name
from shapesmith.properties.oracle.trial_feeds import Feeds
from shapesmith.properties.oracle.truth import Numbers

Item = TypeVar("Item")
_PREFIX = re.compile(r"^shapesmith/call_\d+/")


def name_in_model(name: str) -> str:
    """Return a node's or tensor's name without the prefix `shapesmith/call_<n>/`, if it has one.

    That prefix tells the copies apart in a graph that makes several consecutive calls of a model.
    """
    return _PREFIX.sub("", name)


def name_in_call(call: int, reference: str) -> str:
    """Return the name that a node, tensor or control input has in a graph of several calls of a model.

    `reference` is its name in the model, and `call` is the number of the call, counted from 0.
    """
    control = "^" if reference.startswith("^") else ""
    return f"{control}shapesmith/call_{call}/{reference.removeprefix('^')}"


def unrolled(case: Case, feeds: Feeds, count: int, keeps_state: bool = True) -> tuple[Case, Feeds]:
    """Return one graph that makes `count` consecutive calls of the model, and the feeds for all the calls.

    Every second call gets different numbers, because some state shows only when the input changes. Without
    `keeps_state`, each call starts from the initial values of the variables.
    """
    assert case.saved_model
    updates, nodes, all_feeds = case.saved_model.updates, list[NodeDef](), Feeds()
    for call in range(count):
        for node in case.graph_def.node:
            name = name_in_call(call, node.name)
            if keeps_state and call and node.name in updates:
                source = name_in_call(call - 1, updates[node.name])
                nodes.append(
                    NodeDef(name=name, op="Identity", input=[source], attr={"T": node.attr["dtype"]})
                )
                continue
            inputs = [name_in_call(call, reference) for reference in node.input]
            nodes.append(NodeDef(name=name, op=node.op, input=inputs, attr=node.attr))
            if "frame_name" in node.attr:
                nodes[-1].attr["frame_name"].s += f"/{call}".encode()
        all_feeds |= {
            name_in_call(call, name): _varied(feed) if call % 2 else feed for name, feed in feeds.items()
        }
    shapes = {producer(name): case.feeds[producer(name_in_model(name))] for name in all_feeds}
    outputs = tuple(name_in_call(call, tensor_name(name)) for call in range(count) for name in case.outputs)
    return replace(case.with_nodes(nodes, shapes), outputs=outputs), all_feeds


def _varied(elements: Elements) -> Elements:
    """Return other, equally valid numbers for a feed: rotated by one place, and halved if they are floats."""
    moved = np.roll(elements, 1)
    return np.asarray(moved / 2, elements.dtype) if elements.dtype.kind in "fc" else moved


def split(numbers: Numbers, count: int) -> list[Numbers]:
    """Return the expected numbers of each of `count` calls of a model, given those of one graph of them all.

    Each call's tensors get the names that they have in the model.
    """

    def of_call(call: int, items: Mapping[str, Item]) -> dict[str, Item]:
        return {
            name_in_model(name): item
            for name, item in items.items()
            if name.startswith(name_in_call(call, ""))
        }

    fields = "feeds", "shapes", "results", "tolerances", "half_tolerances", "unsettled", "spreads"
    return [
        numbers.but(operands={}, **{field: of_call(call, getattr(numbers, field)) for field in fields})
        for call in range(count)
    ]
