"""Lines for recurrent layers, in every pair of their options.

Importers recognise each front end's loop by its exact pattern of ops, so every option matters.
"""

from collections.abc import Sequence
from functools import partial
from itertools import product
from typing import Any

import tensorflow as tf
import tf_keras

from shapesmith.properties.tools.idioms.lines import SEQUENCE, Arguments, Line, in_pairs
from shapesmith.properties.tools.idioms.version_1 import biased, dense

nn = tf.compat.v1.nn
UNITS = 3
WRAPPERS = ("one way", "bidirectional", "backwards", "stacked", "masked")
KERAS_CELLS = ("SimpleRNN", "GRU", "LSTM")
RESULTS = ("last output", "sequence", "state")
BATCHES = {"any batch": SEQUENCE, "batch of two": "2TC"}


def keras_layer(
    keras: Any, wrapper: str, cell: str, activation: str, gates: str, bias: str, result: str, batch: str
) -> Line:
    """Return a Line that applies a recurrent layer of the module `keras`.

    `KERAS_OPTIONS` lists the values of the other parameters. `wrapper` is how the layer is arranged, such as
    "bidirectional", and `gates` is its recurrent activation.
    """
    options = {
        "activation": activation,
        "use_bias": bias == "bias",
        "go_backwards": wrapper == "backwards",
    }
    if cell != "SimpleRNN":
        options["recurrent_activation"] = gates

    def write(a: Arguments, x: Any) -> Any:
        make = partial(getattr(keras.layers, cell), UNITS, **options)
        if wrapper == "stacked":
            x = make(return_sequences=True)(x)
        if wrapper == "masked":
            x = keras.layers.Masking()(x)
        layer = make(return_sequences=result == "sequence", return_state=result == "state")
        return (keras.layers.Bidirectional(layer) if wrapper == "bidirectional" else layer)(x)

    # Freezing lowers a loop by default, but the converters that recognise these loops turn that off.
    return Line(BATCHES[batch], write, 1, is_lowered=False)


class Cell:
    """A cell that writes the ops of those in `tf.nn.rnn_cell` and `tf.contrib.rnn`, with frozen weights."""

    output_size = UNITS

    def __init__(self, kind: str, a: Arguments, inputs: int, activation: Any = tf.tanh) -> None:
        self.kind, self.activation = kind, activation
        is_lstm, joined = "lstm" in kind, inputs + UNITS
        self.state_size: Any = 2 * UNITS if kind == "joined lstm" else (UNITS, UNITS) if is_lstm else UNITS
        sizes = {
            "rnn": [(joined, 1)],
            "gru": [(joined, 2), (joined, 1)],
            "cudnn gru": [(joined, 2), (inputs, 1), (UNITS, 1)],
        }.get(kind, [(joined, 4)])
        self._layers = [(a.weights(rows, gates * UNITS), a.weights(gates * UNITS)) for rows, gates in sizes]
        self._peepholes = [a.weights(UNITS) for _ in range(3)]

    def zero_state(self, batch: Any, dtype: Any) -> Any:
        rows = tf.expand_dims(batch, 0)
        return tf.nest.map_structure(lambda size: tf.zeros(tf.concat([rows, [size]], 0)), self.state_size)

    def __call__(self, x: Any, state: Any) -> Any:
        if self.kind == "rnn":
            return (self.activation(self._linear(0, x, state)),) * 2
        if self.kind == "joined lstm":
            output, halves = self._lstm(x, *(tf.slice(state, [0, at], [-1, UNITS]) for at in (0, UNITS)))
            return output, tf.concat(halves, 1)
        return self._lstm(x, *state) if "lstm" in self.kind else (self._gru(x, state),) * 2

    def _linear(self, place: int, *parts: Any) -> Any:
        kernel, bias = self._layers[place]
        return nn.bias_add((tf.concat(parts, 1) if len(parts) > 1 else parts[0]) @ kernel, bias)

    def _gru(self, x: Any, state: Any) -> Any:
        reset, update = tf.split(tf.sigmoid(self._linear(0, x, state)), 2, 1)
        if self.kind == "gru":
            return update * state + (1 - update) * self.activation(self._linear(1, x, reset * state))
        return (1 - update) * self.activation(
            self._linear(1, x) + reset * self._linear(2, state)
        ) + update * state

    def _lstm(self, x: Any, memory: Any, output: Any) -> Any:
        if self.kind == "block lstm":
            (kernel, bias), (to_enter, to_forget, to_leave) = self._layers[0], self._peepholes
            weights = {"w": kernel, "wci": to_enter, "wcf": to_forget, "wco": to_leave, "b": bias}
            gates = tf.raw_ops.LSTMBlockCell(x=x, cs_prev=memory, h_prev=output, cell_clip=-1, **weights)
            return gates.h, (gates.cs, gates.h)
        enter, new, forget, leave = tf.split(self._linear(0, x, output), 4, 1)
        forget += 1.0
        has_peepholes = self.kind == "peephole lstm"
        if has_peepholes:
            enter, forget = enter + self._peepholes[0] * memory, forget + self._peepholes[1] * memory
        memory = tf.sigmoid(forget) * memory + tf.sigmoid(enter) * self.activation(new)
        if has_peepholes:
            leave = leave + self._peepholes[2] * memory
        output = tf.sigmoid(leave) * self.activation(memory)
        return output, (memory, output)


class Stack:
    """Several cells on top of each other, as in TensorFlow 1's `MultiRNNCell`."""

    output_size = UNITS

    def __init__(self, *cells: Cell) -> None:
        self.cells, self.state_size = cells, tuple(cell.state_size for cell in cells)

    def zero_state(self, batch: Any, dtype: Any) -> Any:
        return tuple(cell.zero_state(batch, dtype) for cell in self.cells)

    def __call__(self, x: Any, states: Any) -> Any:
        new = []
        for cell, state in zip(self.cells, states, strict=True):
            x, state = cell(x, state)
            new.append(state)
        return x, tuple(new)


def dynamic_rnn(
    cell: str, wrapper: str, activation: str, lengths: str, result: str, twice: bool = False
) -> Line:
    """Return a Line that applies TensorFlow 1's `dynamic_rnn`. `VERSION_1_LINES` lists the options' values.

    With `twice`, two loops share the cells, as in a siamese network. Grappler moves the weights into only one
    of those loops.
    """

    def write(a: Arguments, x: Any) -> Any:
        make = partial(Cell, cell, a, activation=getattr(nn, activation))
        first: Any = Stack(make(x.shape[-1]), make(UNITS)) if wrapper == "stacked" else make(x.shape[-1])
        second = make(x.shape[-1]) if wrapper == "bidirectional" else None
        return [run(a, sequence, first, second) for sequence in ([x, -x] if twice else [x])]

    def run(a: Arguments, x: Any, first: Any, second: Cell | None) -> Any:
        steps = tf.fill(tf.shape(x)[:1], 2) if lengths == "lengths" else None
        if second:
            both, state = nn.bidirectional_dynamic_rnn(first, second, x, steps, dtype=tf.float32)
            outputs = tf.concat(both, -1)
        else:
            outputs, state = nn.dynamic_rnn(first, x, steps, dtype=tf.float32)
        if result == "state":
            return outputs, *map(tf.identity, tf.nest.flatten(state))
        return outputs if result == "sequence" else biased(a, dense(a, outputs[:, -1]))

    return Line(SEQUENCE, write, 1)


def static_rnn(a: Arguments, x: Any) -> Any:
    cell = Cell(a.either("lstm", "gru", "peephole lstm"), a, x.shape[-1])
    return nn.static_rnn(cell, tf.unstack(x, axis=1), dtype=tf.float32)[0][-1]


KERAS_OPTIONS: dict[str, Sequence[str]] = {
    "wrapper": WRAPPERS,
    "cell": KERAS_CELLS,
    "activation": ("tanh", "relu"),
    "gates": ("sigmoid", "hard_sigmoid"),
    "bias": ("bias", "no bias"),
    "result": RESULTS,
    "batch": list(BATCHES),
}
KERAS_3_LINES = in_pairs(partial(keras_layer, tf.keras), **KERAS_OPTIONS)
# Importers' rewrites were written for the loops of Keras 2. So in Keras 2 each cell is also traced one way
# and bidirectionally, with either activation, and with the usual values of the other options.
KERAS_2_LINES = in_pairs(partial(keras_layer, tf_keras), **KERAS_OPTIONS) | {
    ", ".join(kind): keras_layer(tf_keras, *kind, "sigmoid", "bias", "sequence", "any batch")
    for kind in product(("one way", "bidirectional"), KERAS_CELLS, ("tanh", "relu"))
}
VERSION_1_LINES = {"static_rnn": Line("N2C", static_rnn, 4)} | in_pairs(
    dynamic_rnn,
    cell=("rnn", "gru", "cudnn gru", "lstm", "peephole lstm", "joined lstm", "block lstm"),
    wrapper=("one way", "bidirectional", "stacked"),
    activation=("tanh", "relu"),
    lengths=("lengths", "no lengths"),
    result=RESULTS,
)
VERSION_1_LINES |= {
    f"siamese {cell}, {wrapper}": dynamic_rnn(cell, wrapper, "tanh", lengths, "state", twice=True)
    for cell in ("gru", "cudnn gru", "lstm", "joined lstm", "block lstm")
    for wrapper, lengths in (("one way", "lengths"), ("bidirectional", "no lengths"))
}
