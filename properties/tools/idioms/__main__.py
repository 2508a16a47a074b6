"""Records fixtures/idioms.jsonl from the installed Keras and TensorFlow. Given names, it records those anew."""

import inspect
import random
import re
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import msgspec

from shapesmith import fixtures
from shapesmith.properties.model.files import write_bytes
from shapesmith.properties.model.tensor import Shape
from shapesmith.properties.strategies.draft import MOST_ELEMENTS
from shapesmith.properties.strategies.idioms.recording import RECORDING, Idiom, idioms
from shapesmith.properties.tools.idioms import formulas, functions, layers, tracing, version_1
from shapesmith.properties.tools.idioms.distilling import distilled
from shapesmith.properties.tools.idioms.lines import LETTERS, Arguments, Line, tf

CATALOGUE: dict[str, tuple[tracing.FrontEnd, Line]] = {
    f"{family}.{name}": (front_end, line)
    for family, front_end, lines in [
        ("keras", tracing.keras_model, layers.LINES),
        ("tf", tracing.tf_function, functions.LINES),
        ("v1", tracing.graph_of_version_1, version_1.LINES),
    ]
    for name, line in lines.items()
}
TRIES = 6


def _variant(name: str, number: int, seed: str) -> Idiom:
    front_end, line = CATALOGUE[name]
    layouts, chooser = line.layouts.split(), random.Random(f"sizes {seed}")
    layout, _, dtype = layouts[number % len(layouts)].partition(":")
    dims = re.findall(r"(\w)(\??)", layout)
    shape = tuple(chooser.choice(LETTERS[letter]) if letter in LETTERS else int(letter) for letter, _ in dims)
    # Two in three have an unknown batch.
    unknown = [bool(mark) or (letter == "N" and number % 3 != 1) for letter, mark in dims]

    def traced(sizes: Shape) -> Idiom:
        declared = [None if hidden else size for size, hidden in zip(sizes, unknown, strict=True)]
        count = sum(p.default is p.empty for p in inspect.signature(line.write).parameters.values()) - 1
        specs = [tf.TensorSpec(declared, dtype or "float32", f"x{place}") for place in range(count)]
        graph_def, outputs = front_end(line, Arguments(random.Random(seed).randrange), specs)
        prefix = re.sub(r"\W", "_", f"{name}_{number}")
        return msgspec.structs.replace(distilled(prefix, graph_def, outputs, sizes), name=name)

    idiom = traced(shape)
    shapes = [tf.TensorShape(shape) for node in idiom.nodes if node.role for shape in node.shapes if shape]
    if not all(0 < shape.num_elements() <= MOST_ELEMENTS // 3 for shape in shapes):
        raise ValueError("a tensor is empty, or too large for a quick case")
    axes = [axis for axis, (letter, _) in enumerate(dims) if letter in "NCTHW"]
    outer = [axis for axis in axes if dims[axis][0] in "NC"]
    for free in () if idiom.has_control_flow else dict.fromkeys(map(tuple, (axes, outer, outer[:1]))):
        with suppress(Exception):  # The line cannot be traced at the larger size, or no formula fits.
            return formulas.generalised(idiom, traced(formulas.grown(shape, free)))
    return idiom


def variants(name: str) -> Iterator[Idiom]:
    """Arguments that do not fit each other or the input are drawn again."""
    for number in range(CATALOGUE[name][1].count):
        for tried in range(1, TRIES + 1):
            try:
                yield _variant(name, number, f"{name} {number} {tried}")
                break
            except Exception as error:
                if tried == TRIES:
                    raise SystemExit(f"Cannot record {name}: {error}") from None


def main(names: list[str]) -> None:
    if unknown := sorted(set(names) - CATALOGUE.keys()):
        raise SystemExit(f"There is no line named {', '.join(unknown)}.")
    recorded: list[Idiom] = []
    for name in CATALOGUE:
        is_kept = names and name not in names
        recorded += [idiom for idiom in idioms() if idiom.name == name] if is_kept else variants(name)
    write_bytes(Path(fixtures.__file__).parent / RECORDING, msgspec.json.Encoder().encode_lines(recorded))
    print(f"{len(recorded)} idioms of {len(CATALOGUE)} lines")


if __name__ == "__main__":
    main(sys.argv[1:])
