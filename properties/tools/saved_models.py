"""Records fixtures/saved_models.msgpack.xz from the installed Keras 3, Keras 2 and TensorFlow.

A model that is recorded already stays as it is, since baselines know it by its bytes.
"""

import lzma
import random
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from itertools import product, zip_longest
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
import numpy as np
import tensorflow as tf
import tf_keras

from shapesmith import fixtures
from shapesmith.properties.graph import samples
from shapesmith.properties.graph.files import write_bytes
from shapesmith.properties.models.reading import SERVING_KEY, Reader
from shapesmith.properties.models.selection import Selection
from shapesmith.properties.oracle import releases
from shapesmith.properties.oracle.client import Oracle
from shapesmith.properties.strategies.saved_models import RECORDING, Exported, recorded
from shapesmith.properties.targets.in_process import InProcessReference
from shapesmith.properties.tools.idioms import layers
from shapesmith.properties.tools.idioms.catalogue import Trace, retried
from shapesmith.properties.verdicts.judge import Judge

# Each line is traced in this variant, which has a fixed batch, as most converted models have.
VARIANT = 1
SEQUENCE, IMAGE = (1, 4, 3), (1, 6, 6, 3)


class Built(NamedTuple):
    """A Keras model, and the TensorSpecs of its inputs."""

    model: Any
    specs: list[Any]


def model_of_line(trace: Trace) -> Built:
    """Build the Keras 3 model of a catalogue entry's trace. Raises ValueError if its result is empty."""
    specs = trace.specs(trace.shape)
    inputs = [tf.keras.Input(spec.shape[1:], spec.shape[0], dtype=spec.dtype.name) for spec in specs]
    outputs = trace.line.write(trace.arguments(), *inputs)
    if not all(size != 0 for size in outputs.shape):
        raise ValueError(f"the result of {trace.name} is empty")
    return Built(tf.keras.Model(inputs if len(inputs) > 1 else inputs[0], outputs), specs)


def sequential(keras: Any, shape: tuple[int, ...], make: Callable[[Any], list[Any]]) -> Built:
    """Build a model that applies the layers from `make(keras.layers)` in order to an input of `shape`."""
    y = x = keras.Input(shape[1:], shape[0], name="x")
    for layer in make(keras.layers):
        y = layer(y)
    return Built(keras.Model(x, y), [tf.TensorSpec(shape, name="x")])


def recurrent(cell: str, kind: str, layers: Any) -> list[Any]:
    """Return a list of one layer of the class `cell`, such as "LSTM", in a `kind` such as "stateful"."""
    layer = getattr(layers, cell)(2, return_sequences=kind == "sequence", stateful=kind == "stateful")
    return [layers.Bidirectional(layer) if kind == "bidirectional" else layer]


def by_export(built: Built, folder: Path) -> None:
    signature = built.specs if len(built.specs) == 1 else [built.specs]
    built.model.export(folder, verbose=False, input_signature=signature)


def by_tensorflow(built: Built, folder: Path) -> None:
    tf.saved_model.save(built.model, str(folder))


def by_save(built: Built, folder: Path) -> None:
    built.model.save(folder)


class Recipe(NamedTuple):
    """How to build one model and save it. `description` identifies the model in the recording."""

    description: str
    build: Callable[[], Built]
    write: Callable[[Built, Path], None]


PLAIN: dict[str, tuple[tuple[int, ...], Callable[[Any], list[Any]]]] = {
    "Conv2D": (IMAGE, lambda layers: [layers.Conv2D(4, 3)]),
    "Dense": ((1, 5), lambda layers: [layers.Dense(3, "relu")]),
    "Conv2D with BatchNormalization": (
        IMAGE,
        lambda layers: [layers.Conv2D(4, 3), layers.BatchNormalization()],
    ),
    "LayerNormalization": (SEQUENCE, lambda layers: [layers.LayerNormalization()]),
}
RECURRENT = {
    f"{kind} {cell}".strip(): (SEQUENCE, partial(recurrent, cell, kind))
    for kind, cell in product(("", "stateful", "sequence", "bidirectional"), ("LSTM", "GRU", "SimpleRNN"))
}


def recipes() -> Iterator[Recipe]:
    """Return a Recipe, which builds and saves a Keras model, for each SavedModel to record.

    The ways of saving alternate, so that a check that takes only the first models meets each way.
    """

    def sequential_recipes(text: str, keras: Any, table: dict[str, Any], write: Any) -> list[Recipe]:
        return [
            Recipe(text.format(name), partial(sequential, keras, *row), write) for name, row in table.items()
        ]

    names = [name for name in layers.LINES if name not in layers.ACTIVATIONS.split()]
    random.Random(0).shuffle(names)
    kinds = (
        sequential_recipes("a Keras 3 {}, written by tf.saved_model.save", tf.keras, PLAIN, by_tensorflow),
        sequential_recipes("a Keras 2 {}", tf_keras, RECURRENT | PLAIN, by_save),
        sequential_recipes("a Keras 3 {} with a batch of 1", tf.keras, RECURRENT, by_export),
        [
            Recipe(f"a Keras 3 {name}", partial(retried, model_of_line, f"keras.{name}", VARIANT), by_export)
            for name in names
        ],
    )
    return (recipe for one_of_each in zip_longest(*kinds) for recipe in one_of_each if recipe)


def exported(recipe: Recipe, judge: Judge) -> Exported:
    """Build and save the recipe's model with fixed weights, and return its files and its frozen graph."""
    tf.keras.backend.clear_session(free_memory=False)
    tf_keras.backend.clear_session()
    built = recipe.build()
    for salt, weight in enumerate(built.model.weights):
        if "float" in str(weight.dtype):
            values = samples.weights(tuple(weight.shape), "float32", salt)
            weight.assign(np.abs(values) if "variance" in weight.name else values)
    with tempfile.TemporaryDirectory() as name:
        recipe.write(built, folder := Path(name))
        (model,) = Reader(judge, Selection(signature_key=SERVING_KEY), hands_over=True).read([folder])
        paths = sorted(path for path in folder.rglob("*") if path.is_file())
        files = {path.relative_to(folder).as_posix(): path.read_bytes() for path in paths}
    if not (case := model.case).saved_model:
        raise ValueError(model.obstacle)
    saved_model = msgspec.structs.replace(
        case.saved_model, folder="", files=files, description=recipe.description
    )
    return Exported(case.serialized, case.feeds, case.outputs, saved_model)


def main() -> None:
    releases.require_recorded()
    path, failures = Path(fixtures.__file__).parent / RECORDING, []
    found = {one.saved_model.description: one for one in recorded()} if path.exists() else {}
    with Oracle() as oracle:
        for recipe in (recipe for recipe in recipes() if recipe.description not in found):
            try:
                found[recipe.description] = exported(recipe, Judge(InProcessReference(), oracle))
            except Exception as error:
                failures.append(f"Cannot record {recipe.description}: {error}")
    write_bytes(path, lzma.compress(msgspec.msgpack.encode(list(found.values())), preset=9))
    print(f"{len(found)} SavedModels")
    if failures:
        raise SystemExit("\n".join(failures))


if __name__ == "__main__":
    main()
