"""The catalogue of all lines by name, and how a line is traced on drawn sizes and arguments."""

import inspect
import random
import re
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import TypeVar

import numpy as np
import tensorflow as tf

from shapesmith.properties.graph import graphdef
from shapesmith.properties.graph.case import Case
from shapesmith.properties.graph.graphdef import GraphDef
from shapesmith.properties.graph.ops import facts
from shapesmith.properties.graph.tensor import Shape, Value
from shapesmith.properties.strategies.sources import INTEGERS
from shapesmith.properties.tools.idioms import (
    functions,
    layers,
    loops,
    merges,
    recurrent,
    rewrites,
    tracing,
    version_1,
)
from shapesmith.properties.tools.idioms.lines import LETTERS, Arguments, Line

Result = TypeVar("Result")

OPTIMISED = "grappler"


def _with_two_variants(lines: dict[str, Line]) -> dict[str, Line]:
    return {name: line._replace(variants=2) for name, line in lines.items()}


PATTERNS = rewrites.LINES | merges.LINES
FAMILIES: list[tuple[str, tracing.FrontEnd, dict[str, Line]]] = [
    ("keras", tracing.keras_model, layers.LINES | recurrent.KERAS_3_LINES),
    ("keras2", tracing.keras_2_model, layers.KERAS_2_LINES | recurrent.KERAS_2_LINES),
    ("tf", tracing.tf_function, functions.LINES | loops.LINES),
    ("v1", tracing.graph_of_version_1, version_1.LINES | loops.LINES | recurrent.VERSION_1_LINES),
    ("rewrite", tracing.graph_of_version_1, PATTERNS),
    (OPTIMISED, partial(tracing.optimised, tracing.graph_of_version_1), _with_two_variants(PATTERNS)),
    (f"{OPTIMISED}.keras2", partial(tracing.optimised, tracing.keras_2_model), layers.KERAS_2_LINES),
]
CATALOGUE = {
    f"{family}.{name}": (front_end, line)
    for family, front_end, lines in FAMILIES
    for name, line in lines.items()
}
TRIES = 8
# The values that fill an input of integers. They may serve as indices, so every table needs at least 3 rows.
INDICES = (0, 1, 2, 1)


class Trace:
    """One attempt to trace the variant `number` of a line. The sizes and arguments are repeatable.

    `shape` is the shape of each input, and `letters` has the layout's letter for each of its axes.
    """

    def __init__(self, name: str, number: int, attempt: int) -> None:
        self.name, self._number, self._seed = name, number, f"{name} {number} {attempt}"
        layouts, chooser = CATALOGUE[name][1].layouts.split(), random.Random(f"sizes {self._seed}")
        layout, _, self._dtype = layouts[number % len(layouts)].partition(":")
        dims = re.findall(r"(\w)(\??)", layout)
        self.letters = [letter for letter, _ in dims]
        self.shape = tuple(chooser.choice(LETTERS[x]) if x in LETTERS else int(x) for x in self.letters)
        # Two variants in three have an unknown batch.
        self._unknown = [bool(mark) or (letter == "N" and number % 3 != 1) for letter, mark in dims]

    @property
    def line(self) -> Line:
        return CATALOGUE[self.name][1]

    def arguments(self) -> Arguments:
        return Arguments(random.Random(self._seed).randrange)

    def specs(self, shape: Shape) -> list[tf.TensorSpec]:
        """Return a TensorSpec for each input of the traced code: `shape`, with None for the unknown dims."""
        declared = [None if hidden else size for size, hidden in zip(shape, self._unknown, strict=True)]
        count = sum(p.default is p.empty for p in inspect.signature(self.line.write).parameters.values()) - 1
        return [tf.TensorSpec(declared, self._dtype or "float32", f"x{place}") for place in range(count)]

    def case(self, shape: Shape) -> Case:
        """Trace and freeze this catalogue entry on inputs of `shape`, and return the graph as a case."""
        front_end, line = CATALOGUE[self.name]
        graph_def, outputs = front_end(line, self.arguments(), self.specs(shape))
        case = _case(graph_def, outputs, shape, self.name.startswith(OPTIMISED))
        _tidy_functions(case.graph_def, re.sub(r"\W+", "_", f"{self.name}_{self._number}"))
        return case


def retried(use: Callable[[Trace], Result], name: str, number: int) -> Result:
    """Return `use(trace)` for the first Trace of the catalogue entry `name`, variant `number`, that works.

    Each attempt draws new sizes and arguments, which may not fit each other. The last attempt's exception is
    passed on.
    """
    for attempt in range(1, TRIES):
        with suppress(Exception):
            return use(Trace(name, number, attempt))
    return use(Trace(name, number, TRIES))


def _case(graph_def: GraphDef, outputs: list[str], shape: Shape, is_optimised: bool) -> Case:
    """Return a traced graph as a case, with feeds of `shape` and without the nodes that no output needs.

    Control inputs are dropped from `graph_def` in place, unless the graph has branches or loops for them to
    steer, or `is_optimised` by Grappler. Those on an Assert are always dropped.
    """
    has_controls = is_optimised or any(facts(node.op).flow for node in graph_def.node)
    dropped = {f"^{node.name}" for node in graph_def.node if node.op == "Assert" or not has_controls}
    for node in graph_def.node:
        node.input[:] = [reference for reference in node.input if reference not in dropped]
    feeds = {}
    for node in graph_def.node:
        if node.op == "Placeholder":
            is_index = graphdef.declared(node).dtype in INTEGERS
            values = tuple(np.resize(INDICES, shape).ravel().tolist()) if is_index else None
            feeds[node.name] = Value(shape, values)
    return Case(graph_def, feeds, tuple(outputs)).pruned()


def _tidy_functions(graph_def: GraphDef, prefix: str) -> None:
    """Rename the graph's functions after `prefix`, and drop debug information and `_` attributes, in place.

    The names that TensorFlow gives functions depend on what was traced before.
    """
    functions = sorted(graph_def.library.function, key=lambda f: int(f.signature.name.rpartition("_")[2]))
    names = {function.signature.name: f"{prefix}_{place}" for place, function in enumerate(functions)}
    for function in functions:
        function.signature.name = names[function.signature.name]
        function.ClearField("attr")
        function.ClearField("arg_attr")
    for node in graphdef.all_nodes(graph_def):
        node.ClearField("experimental_debug_info")
        node.ClearField("experimental_type")
        for name in [name for name in node.attr if name.startswith("_")]:
            del node.attr[name]
        for value in node.attr.values():
            for callee in (value.func, *value.list.func):
                if callee.name:
                    callee.name = names[callee.name]
