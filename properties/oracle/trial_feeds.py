"""The feeds for the executions whose numbers are judged."""

import zlib
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice

import numpy as np

from shapesmith.properties.graph import graphdef, samples
from shapesmith.properties.graph.array import Elements
from shapesmith.properties.graph.case import Case
from shapesmith.properties.graph.lookup_tables import table_rows
from shapesmith.properties.graph.ops import facts
from shapesmith.properties.graph.tensor import Shape, Tensor
from shapesmith.properties.oracle import random_ops
from shapesmith.properties.oracle.feed_variations import other_sizes

Feeds = dict[str, Elements]
# One graph in this many gets special numbers although none of its ops is meant for them.
SPECIALS_RARITY = 4
# One graph in this many is executed a second time: among graphs with unknown dims, and among the others.
RESIZED_RARITY, RERUN_RARITY = 3, 12
MOST_SIZES = 4


def ordinary(case: Case, shapes: dict[str, Shape], feed_set: int = 0) -> Feeds:
    """Return an array for each input, of moderate finite numbers within the domains of the ops that take it.

    The numbers are seeded by the graph and by `feed_set`. A feed whose numbers the case gives keeps them.
    `shapes` gives the shape of any input for which the case has no feed.
    """
    domains = {}
    for node in case.graph_def.node:
        for name, domain in samples.domains(node, case.nodes):
            if domain != "nonzero" or name not in domains:
                domains[name] = domain
    feeds, salt = {}, _salt(case) + feed_set
    has_repeats = salt % 2 and any(facts(op).needs_repeats for op in case.ops)
    for index, (tensor, declared) in enumerate(case.inputs.items()):
        name, dtype = graphdef.producer(tensor), declared.dtype or ""
        feed = case.feeds.get(name)
        shape = feed.shape if feed else shapes[tensor]
        if feed and feed.values is not None:
            feeds[tensor] = feed.as_array(dtype)
        elif feed and feed.data:
            feeds[tensor] = np.frombuffer(feed.data, dtype).reshape(shape)
        else:
            drawn = samples.data(shape, dtype, salt + 101 * index, domains.get(name))
            feeds[tensor] = samples.with_repeats(drawn) if has_repeats and name not in domains else drawn
    return feeds


def with_ids(case: Case, feeds: Feeds, tensors: dict[str, Tensor]) -> Iterator[Feeds]:
    """Yield one copy of `feeds` in which the inputs that index a table span all its rows, as tokens do.

    Yield nothing if no input with made-up numbers is such an index. `tensors` holds the shapes from an
    execution.
    """
    tables = {
        name: rows for name, rows in table_rows(case, tensors).items() if name not in _given_inputs(case)
    }
    ids = {
        name: samples.ids(feeds[name].shape, feeds[name].dtype.name, rows, _salt(case))
        for name, rows in tables.items()
    }
    if ids:
        yield feeds | ids


def _given_inputs(case: Case) -> set[str]:
    """Return the input tensors whose numbers the case itself gives."""
    return {f"{name}:0" for name, feed in case.feeds.items() if feed.values is not None or feed.data}


def with_specials(case: Case, feeds: Feeds) -> Iterator[Feeds]:
    """Yield copies of `feeds` with NaN or infinities among the made-up floats, or nothing for most graphs.

    The graph's ops and its hash decide whether it gets any. A copy with NaN and infinities comes before one
    with infinities alone. Only an execution shows whether TensorFlow specifies the results.
    """
    known, salt = [facts(op) for op in case.ops], _salt(case)
    given = _given_inputs(case)
    free = [name for name, elements in feeds.items() if name not in given and elements.dtype.kind == "f"]
    if not free:
        return
    if any(one.needs_specials for one in known):
        kinds = [samples.SPECIALS, samples.INFINITIES] if salt % SPECIALS_RARITY else []
    elif salt % SPECIALS_RARITY == 0 and all(one.takes != "finite" for one in known):
        kinds = [samples.SPECIALS if all(one.takes == "nan" for one in known) else samples.INFINITIES]
    else:
        kinds = []
    for specials in kinds:
        yield feeds | {
            name: samples.with_specials(feeds[name], specials, salt + at) for at, name in enumerate(free)
        }


def is_run_twice(case: Case) -> bool:
    """True if the case is to be executed a second time, on other feeds.

    That holds for all graphs with random ops, and for a share of the others, chosen by the graph's hash.
    """
    rarity = RESIZED_RARITY if case.has_unknown_dims else RERUN_RARITY
    is_chosen = _salt(case) // SPECIALS_RARITY % rarity == 0
    return is_chosen or any(map(random_ops.RANDOM.search, case.ops))


def second_cases(case: Case) -> Iterator[Case]:
    """Yield the candidates for a second execution: the case at other sizes, and last at its own sizes.

    The other sizes may fail to execute. All candidates drop the feeds' `data`, and so get other numbers.
    """
    own = {name: feed.but(data=b"") for name, feed in case.feeds.items()}
    for changed in (*islice(other_sizes(case), MOST_SIZES), {}):
        yield replace(case, feeds=own | changed)


def _salt(case: Case) -> int:
    return zlib.crc32(case.serialized)
