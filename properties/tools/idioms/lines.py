"""What a line of the catalogue is made of: the layout of its input, and arguments as models have them."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import covertable
import tensorflow as tf

from shapesmith.properties.strategies.choices import Choices

# Weights are filled with these values for tracing, to tell them apart from constants whose values matter.
WEIGHT, VARIANCE = -3 / 128, 97 / 128

# The sizes at which each letter of a layout is traced. G and K are channels in groups; a digit is itself.
LETTERS = {
    "N": (1, 2),
    "C": (2, 3, 4),
    "G": (4, 8, 12, 16, 32),
    "K": (32, 64, 128),
    "T": (3, 4, 5, 8),
    "D": (3, 4),
    "H": (7, 8, 8, 9, 12, 14, 16, 28),
    "W": (7, 8, 8),
    "S": (64, 100, 160),
}
VECTOR, SEQUENCE, IMAGE, VOLUME = "NC", "NTC", "NHWC", "NDDDC"
ANY = f"{IMAGE} {VECTOR} {SEQUENCE}"


class _Layers:
    """Stands for `keras.layers` of the Keras that is being traced, so that a line serves Keras 2 and 3."""

    keras: Any = tf.keras

    def __getattr__(self, name: str) -> Any:
        return getattr(self.keras.layers, name)


L = _Layers()


class Line(NamedTuple):
    """An entry of the catalogue: a piece of model code, and the inputs to trace it on.

    `write(arguments, *inputs)` is traced `variants` times, on each of the space-separated `layouts` in turn.
    A layout has a letter of `LETTERS` or a digit for each dim, and may end in a dtype, as `NT:int32` does. A
    `?` after a letter makes that dim unknown to the front end.
    """

    layouts: str
    write: Callable[..., Any]
    variants: int = 3
    # Whether freezing turns its While and If into the nodes of TensorFlow 1. None means a random half.
    is_lowered: bool | None = None


def in_pairs(make: Callable[..., Line], **options: Sequence[str]) -> dict[str, Line]:
    """Return Lines, by name, that together cover every pair of values of the `options`.

    `make` builds a Line from one value of each option, and the Line is named after those values.
    """
    rows = covertable.make({name: list(values) for name, values in options.items()})
    return {", ".join(row[name] for name in options): make(**row) for row in rows}


class Arguments(Choices):
    """Draws the arguments of layers from the values that are common in real models, and makes weights."""

    def either(self, *options: Any) -> Any:
        return self.pick(options)

    def units(self) -> int:
        return self.pick([2, 3, 4, 5, 6, 8, 16])

    def window(self) -> int:
        return self.pick([1, 2, 3, 3, 3, 3, 4, 5, 7])

    def stride(self) -> int:
        return self.pick([1, 1, 1, 2, 2, 3])

    def padding(self) -> str:
        return self.pick(["SAME", "SAME", "VALID"])

    def activation(self) -> str | None:
        return self.pick([None, "relu", "relu", "relu", "relu6", "sigmoid", "tanh", "swish", "gelu", "elu"])

    def convolution(self) -> dict[str, Any]:
        """Draw the keyword arguments that all of Keras's convolutions take."""
        steps = {"dilation_rate": self.either(2, 2, 3, 6)} if self.one_in(4) else {"strides": self.stride()}
        window = {"kernel_size": self.window(), "padding": self.padding().lower(), **steps}
        return {**window, "use_bias": not self.one_in(4), "activation": self.activation()}

    def pooling(self) -> dict[str, Any]:
        return {
            "pool_size": self.either(2, 2, 3),
            "strides": self.stride(),
            "padding": self.padding().lower(),
        }

    def weights(self, *shape: int) -> Any:
        """Return weights as freezing leaves a variable: a Const behind an Identity."""
        return tf.identity(tf.constant(WEIGHT, shape=shape))

    def variance(self, size: int) -> Any:
        return tf.identity(tf.constant(VARIANCE, shape=[size]))

    def kernel(self, x: Any, outputs: int | None = None, size: int | None = None) -> Any:
        """Return the filter of a convolution over a channels-last `x`.

        It has `outputs` output channels and a window of `size`. Either number is drawn if it is None.
        """
        window = [size or self.window()] * (len(x.shape) - 2)
        return self.weights(*window, x.shape[-1], outputs or self.units())

    def bias(self, x: Any) -> Any:
        return self.weights(x.shape[-1])
