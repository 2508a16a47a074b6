"""All lines by name, and how each is traced on drawn sizes and arguments."""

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
# What an input of integers holds. They may be indices, so every table has more rows than this.
INDICES = (0, 1, 2, 1)


class Trace:
    """The variant `number` of a line. `letters` and `shape` are those of its inputs."""

    def __init__(self, name: str, number: int, attempt: int) -> None:
        self.name, self._number, self._seed = name, number, f"{name} {number} {attempt}"
        layouts, chooser = CATALOGUE[name][1].layouts.split(), random.Random(f"sizes {self._seed}")
        layout, _, self._dtype = layouts[number % len(layouts)].partition(":")
        dims = re.findall(r"(\w)(\??)", layout)
        self.letters = [letter for letter, _ in dims]
        self.shape = tuple(chooser.choice(LETTERS[x]) if x in LETTERS else int(x) for x in self.letters)
        # Two in three have an unknown batch.
        self._unknown = [bool(mark) or (letter == "N" and number % 3 != 1) for letter, mark in dims]

    @property
    def line(self) -> Line:
        return CATALOGUE[self.name][1]

    def arguments(self) -> Arguments:
        return Arguments(random.Random(self._seed).randrange)

    def specs(self, shape: Shape) -> list[tf.TensorSpec]:
        declared = [None if hidden else size for size, hidden in zip(shape, self._unknown, strict=True)]
        count = sum(p.default is p.empty for p in inspect.signature(self.line.write).parameters.values()) - 1
        return [tf.TensorSpec(declared, self._dtype or "float32", f"x{place}") for place in range(count)]

    def case(self, shape: Shape) -> Case:
        front_end, line = CATALOGUE[self.name]
        graph_def, outputs = front_end(line, self.arguments(), self.specs(shape))
        case = _case(graph_def, outputs, shape, self.name.startswith(OPTIMISED))
        _tidy_functions(case.graph_def, re.sub(r"\W+", "_", f"{self.name}_{self._number}"))
        return case


def retried(use: Callable[[Trace], Result], name: str, number: int) -> Result:
    """Arguments that do not fit each other or the input are drawn again."""
    for attempt in range(1, TRIES):
        with suppress(Exception):
            return use(Trace(name, number, attempt))
    return use(Trace(name, number, TRIES))


def _case(graph_def: GraphDef, outputs: list[str], shape: Shape, is_optimised: bool) -> Case:
    """Control inputs stay where they steer branches and loops, and where Grappler has left them."""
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
    """Give them names that do not depend on what was traced before, and drop the front end's notes."""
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
