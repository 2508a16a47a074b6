"""Lines for Keras: its layers, its activations, and the blocks of well-known architectures."""

import re
from collections.abc import Callable
from typing import Any

import tensorflow as tf

from shapesmith.properties.tools.idioms.lines import ANY, IMAGE, SEQUENCE, VECTOR, VOLUME, Arguments, L, Line

ops = tf.keras.ops

ACTIVATIONS = """celu elu exponential gelu hard_shrink hard_sigmoid hard_silu hard_tanh leaky_relu log_sigmoid
log_softmax mish relu relu6 selu sigmoid silu soft_shrink softmax softplus softsign sparse_plus sparse_sigmoid
sparsemax squareplus tanh tanh_shrink"""
SPATIAL = {"1D": "NHC", "2D": IMAGE, "3D": VOLUME}


def layer(layouts: str, make: Callable[[Arguments], Any], count: int = 3) -> Line:
    """Return a Line that applies the layer that `make` builds, traced `count` times on input `layouts`."""
    return Line(layouts, lambda a, x: make(a)(x), count)


def spatial(name: str, make: Callable[[Arguments, Any], Any], ranks: str = "1D 2D 3D") -> dict[str, Line]:
    """Return a Line, by name, for each of the `ranks` of a family of Keras layers, such as Conv1D to Conv3D.

    `name` has `{}` in place of 1D, 2D or 3D. `make(arguments, layer_class)` builds the layer.
    """

    def line(rank: str) -> Line:
        count = 6 if rank == "2D" and "Conv" in name else 3
        return layer(SPATIAL[rank], lambda a: make(a, getattr(L, name.format(rank))), count)

    return {name.format(rank): line(rank) for rank in ranks.split()}


def recurrence(a: Arguments) -> dict[str, Any]:
    """Draw the keyword arguments of a recurrent layer."""
    return {"units": a.between(2, 4), "return_sequences": a.one_in(2), "go_backwards": a.one_in(5)}


def one_time_step(cell: Any, x: Any, states: int) -> Any:
    """Call a recurrent cell once, with `states` states that are computed from `x`, and return its output."""
    return cell(x, [L.Dense(cell.units, use_bias=False)(x)] * states)[0]


def batch_normalised(x: Any, convolution: Any, activation: str | None = "relu") -> Any:
    """Apply `convolution`, a batch normalisation and, unless it is None, the activation."""
    x = L.BatchNormalization()(convolution(x))
    return L.Activation(activation)(x) if activation else x


def conv(a: Arguments, outputs: int, size: int, stride: int = 1) -> Any:
    return L.Conv2D(outputs, size, stride, "same", use_bias=a.one_in(2))


def stem(a: Arguments, x: Any) -> Any:
    size = a.either(3, 7)
    padding = L.ZeroPadding2D(a.either(size // 2, ((0, 1), (0, 1))))
    x = padding(a.either(L.Identity(), L.Rescaling(1 / 255))(x))
    x = batch_normalised(x, L.Conv2D(4, size, 2, use_bias=a.one_in(2)), a.either("relu", "relu6", "swish"))
    return L.MaxPooling2D(3, 2)(L.ZeroPadding2D()(x)) if a.one_in(2) else conv(a, 4, 1)(x)


def residual(a: Arguments, x: Any) -> Any:
    y = batch_normalised(batch_normalised(x, conv(a, 2, 3)), conv(a, x.shape[-1], 1), None)
    shortcut = batch_normalised(x, conv(a, x.shape[-1], 1), None) if a.one_in(2) else L.ReLU()(x)
    return conv(a, 2, 1)(L.ReLU()(L.Add()([shortcut, y])))


def preactivated(a: Arguments, x: Any) -> Any:
    x = a.either(L.MaxPooling2D(1, 2), conv(a, 4, 1))(x)
    y = conv(a, x.shape[-1], 3)(batch_normalised(x, L.Identity()))
    joined = a.either(L.Add(), L.Concatenate())([x, y])
    return L.AveragePooling2D(2)(conv(a, 2, 1)(batch_normalised(joined, L.Identity())))


def squeeze_and_excite(a: Arguments, x: Any) -> Any:
    keeps, channels = a.one_in(2), x.shape[-1]
    y = L.GlobalAveragePooling2D(keepdims=keeps)(x)
    y = L.Conv2D(2, 1, activation=a.either("relu", "swish"))(y if keeps else L.Reshape((1, 1, channels))(y))
    return L.Multiply()([x, L.Conv2D(channels, 1, activation=a.either("sigmoid", "hard_sigmoid"))(y)])


def inverted_residual(a: Arguments, x: Any) -> Any:
    activation, is_strided = a.either("relu6", "relu", "swish", "hard_swish"), a.one_in(3)
    y = batch_normalised(x, L.Conv2D(4, 1, use_bias=False), activation)
    if is_strided:
        y = L.ZeroPadding2D(((0, 1), (0, 1)))(y)
    window = (a.either(3, 5), 2, "valid") if is_strided else (a.either(3, 5), 1, "same")
    y = batch_normalised(y, L.DepthwiseConv2D(*window, use_bias=False), activation)
    y = batch_normalised(
        squeeze_and_excite(a, y) if a.one_in(2) else y, L.Conv2D(x.shape[-1], 1, use_bias=False), None
    )
    return L.Conv2D(2, 1, use_bias=False)(y if is_strided else L.Add()([x, y]))


def inception(a: Arguments, x: Any) -> Any:
    x = L.ReLU()(x)
    pooled = a.either(L.AveragePooling2D, L.MaxPooling2D)(3, 1, "same")(x)
    factored = batch_normalised(x, L.Conv2D(2, a.either((1, 7), (7, 1), 3), padding="same", use_bias=False))
    joined = L.Concatenate()([factored, batch_normalised(pooled, conv(a, 2, 1)), pooled])
    return conv(a, 2, 1)(
        a.either(L.Identity(), L.MaxPooling2D(3, 2), L.AveragePooling2D(3, 1, "same"))(joined)
    )


def separable(a: Arguments, x: Any) -> Any:
    y = batch_normalised(L.ReLU()(x), L.SeparableConv2D(x.shape[-1], 3, padding="same", use_bias=False), None)
    return L.ReLU()(L.Add()([x, L.MaxPooling2D(3, 1, "same")(y) if a.one_in(2) else y]))


def convnext(a: Arguments, x: Any) -> Any:
    channels = x.shape[-1]
    y = L.LayerNormalization(epsilon=1e-6)(L.Conv2D(channels, 7, padding="same", groups=channels)(x))
    return L.Add()([x, L.Dense(channels)(L.Dense(a.units(), "gelu")(y))])


def u_net(a: Arguments, x: Any) -> Any:
    skip = L.Conv2D(2, 3, padding="same", activation="relu")(x)
    low = L.Conv2D(4, 3, padding="same", activation="relu")(L.MaxPooling2D()(skip))
    up = a.either(L.Conv2DTranspose(2, 2, 2), L.UpSampling2D(), L.UpSampling2D(interpolation="bilinear"))
    return L.Conv2D(1, 1, activation="sigmoid")(L.Concatenate()([up(low), skip]))


def classifier(a: Arguments, x: Any) -> Any:
    x = L.Conv2D(2, 3, activation="relu")(x)
    x = a.either(L.Flatten, L.GlobalAveragePooling2D)()(a.either(L.MaxPooling2D, L.Identity)()(x))
    return L.Dense(a.either(10, 1000), "softmax")(L.Dense(4, "relu")(x) if a.one_in(2) else x)


def transformer(a: Arguments, x: Any) -> Any:
    y = L.LayerNormalization()(L.Add()([x, L.MultiHeadAttention(2, 2)(x, x)]))
    return L.Add()([y, L.Dense(x.shape[-1])(L.Dense(4, a.either("gelu", "relu"))(y))])


def patches(a: Arguments, x: Any) -> Any:
    size = a.either(4, 7, 8, 14, 16)
    return L.LayerNormalization()(L.Reshape((-1, 4))(L.Conv2D(4, size, size, "same")(x)))


def mixed_precision(a: Arguments, x: Any) -> Any:
    policy = a.either("mixed_float16", "mixed_bfloat16")
    return L.Dense(2, dtype=policy)(L.Dense(a.units(), "relu", dtype=policy)(x))


def tokens(a: Arguments, x: Any) -> Any:
    head = a.either(L.GlobalAveragePooling1D(), L.Conv1D(2, 2, activation="relu"), L.Flatten())
    return head(L.Embedding(a.either(10, 1000), 4, mask_zero=a.one_in(2))(x))


LINES = {
    **{name: Line(ANY, lambda a, x, name=name: L.Activation(name)(x)) for name in ACTIVATIONS.split()},
    "gelu approximate": Line(ANY, lambda a, x: ops.gelu(x, approximate=True)),
    "glu": layer("NG NTG", lambda a: L.Activation("glu"), 2),
    "threshold": Line(ANY, lambda a, x: ops.threshold(x, 0.5, 0.0)),
    "ReLU": layer(ANY, lambda a: L.ReLU(a.either(None, 6, 1), a.either(0, 0, 0.1), a.either(0, 0, 0.5)), 6),
    "LeakyReLU": layer(ANY, lambda a: L.LeakyReLU(a.either(0.1, 0.2, 0.3))),
    "PReLU": layer(ANY, lambda a: L.PReLU(shared_axes=a.either(None, [1]))),
    "ELU": layer(ANY, lambda a: L.ELU(a.either(1.0, 0.5))),
    "Softmax": layer(ANY, lambda a: L.Softmax(a.either(-1, 1))),
    "Dense": layer(f"{VECTOR} {ANY}", lambda a: L.Dense(a.units(), a.activation(), not a.one_in(4)), 12),
    "EinsumDense": layer(
        SEQUENCE, lambda a: L.EinsumDense("abc,cde->abde", (None, 2, 3), a.activation(), "de")
    ),
    "Embedding": layer("NT:int32", lambda a: L.Embedding(a.either(10, 256, 1000), a.units())),
    **spatial("Conv{}", lambda a, kind: kind(a.units(), **a.convolution())),
    **spatial("Conv{}Transpose", lambda a, kind: kind(a.units(), **a.convolution() | {"dilation_rate": 1})),
    **spatial("SeparableConv{}", lambda a, kind: kind(a.units(), **a.convolution()), "1D 2D"),
    **spatial(
        "DepthwiseConv{}", lambda a, k: k(depth_multiplier=a.between(1, 2), **a.convolution()), "1D 2D"
    ),
    "Conv1D causal": layer(
        "NHC", lambda a: L.Conv1D(4, 2, padding="causal", dilation_rate=a.either(1, 2, 8))
    ),
    "Conv2D grouped": layer("NHWG", lambda a: L.Conv2D(4, groups=a.either(2, 4), **a.convolution())),
    "Conv2D any size": layer(
        "NH?W?C", lambda a: L.Conv2D(2, 3, padding="same", dilation_rate=a.between(1, 2))
    ),
    "Conv2DTranspose any size": layer("NH?W?C", lambda a: L.Conv2DTranspose(2, 3, 2, a.padding().lower())),
    **spatial("MaxPooling{}", lambda a, kind: kind(**a.pooling())),
    **spatial("AveragePooling{}", lambda a, kind: kind(**a.pooling())),
    **spatial("GlobalMaxPooling{}", lambda a, kind: kind(keepdims=a.one_in(2))),
    **spatial("GlobalAveragePooling{}", lambda a, kind: kind(keepdims=a.one_in(2))),
    **spatial("AdaptiveMaxPooling{}", lambda a, kind: kind(a.between(2, 3)), "1D 2D"),
    **spatial("AdaptiveAveragePooling{}", lambda a, kind: kind(a.between(2, 3)), "1D 2D"),
    **spatial("ZeroPadding{}", lambda a, kind: kind(a.between(1, 3))),
    **spatial("Cropping{}", lambda a, kind: kind(1)),
    **spatial("UpSampling{}", lambda a, kind: kind(a.between(2, 3))),
    "UpSampling2D smooth": layer(
        "NHWC NH?W?C", lambda a: L.UpSampling2D(2, None, a.either("bilinear", "bicubic"))
    ),
    "BatchNormalization": layer(ANY, lambda a: L.BatchNormalization(scale=not a.one_in(3)), 6),
    "LayerNormalization": layer(ANY, lambda a: L.LayerNormalization(center=not a.one_in(4)), 6),
    "GroupNormalization": layer("NHWG NTG", lambda a: L.GroupNormalization(a.either(2, 4, -1))),
    "RMSNormalization": layer(ANY, lambda a: L.RMSNormalization()),
    "UnitNormalization": layer(ANY, lambda a: L.UnitNormalization()),
    "Normalization": layer(ANY, lambda a: L.Normalization(mean=0.5, variance=0.25)),
    "Rescaling": layer(ANY, lambda a: L.Rescaling(1 / 127.5, a.either(0, -1))),
    "Resizing": layer(IMAGE, lambda a: L.Resizing(6, 10, a.either("bilinear", "nearest"), a.one_in(2))),
    "CenterCrop": layer(IMAGE, lambda a: L.CenterCrop(a.either(4, 20), 5)),
    "CategoryEncoding": layer("NT:int32", lambda a: L.CategoryEncoding(5, a.either("one_hot", "multi_hot"))),
    "MelSpectrogram": layer("NS", lambda a: L.MelSpectrogram(32, 16, num_mel_bins=8), 2),
    "STFTSpectrogram": layer(
        "NS1", lambda a: L.STFTSpectrogram(a.either("log", "magnitude"), 16, 8, window=None), 2
    ),
    "Flatten": layer(f"{IMAGE} {SEQUENCE}", lambda a: L.Flatten(), 4),
    "Reshape": Line(f"{IMAGE} {SEQUENCE}", lambda a, x: L.Reshape((-1, x.shape[-1]))(x)),
    "Permute": layer(SEQUENCE, lambda a: L.Permute((2, 1)), 2),
    "RepeatVector": layer(VECTOR, lambda a: L.RepeatVector(a.units()), 2),
    "Masking": layer(SEQUENCE, lambda a: L.Masking(), 2),
    "TimeDistributed": layer("N3C", lambda a: L.TimeDistributed(L.Dense(2, a.activation())), 2),
    **{
        name: Line(ANY, lambda a, x, y, name=name: getattr(L, name)()([x, y]))
        for name in ("Add", "Subtract", "Multiply", "Average", "Maximum", "Minimum", "Concatenate")
    },
    "Dot": Line(f"{VECTOR} {SEQUENCE}", lambda a, x, y: L.Dot(-1, a.one_in(2))([x, y]), 4),
    "Attention": Line(
        SEQUENCE, lambda a, x, y: L.Attention(a.one_in(2))([x, y], use_causal_mask=a.one_in(3))
    ),
    "AdditiveAttention": Line(SEQUENCE, lambda a, x, y: L.AdditiveAttention()([x, y]), 2),
    "MultiHeadAttention": Line(
        SEQUENCE, lambda a, x: L.MultiHeadAttention(a.either(2, 12), 2)(x, x, use_causal_mask=a.one_in(2)), 4
    ),
    "GroupQueryAttention": Line(SEQUENCE, lambda a, x: L.GroupQueryAttention(2, 4, 2)(x, x), 2),
    "SimpleRNN": layer(SEQUENCE, lambda a: L.SimpleRNN(**recurrence(a))),
    "GRU": layer(SEQUENCE, lambda a: L.GRU(**recurrence(a), reset_after=not a.one_in(4)), 4),
    "LSTM": layer(f"{SEQUENCE} {SEQUENCE} NT?C", lambda a: L.LSTM(**recurrence(a)), 6),
    "LSTM unrolled": layer("N2C", lambda a: L.LSTM(**recurrence(a), unroll=True), 2),
    "LSTM masked": Line(SEQUENCE, lambda a, x: L.LSTM(**recurrence(a))(L.Masking()(x)), 2),
    "Bidirectional": layer(SEQUENCE, lambda a: L.Bidirectional(L.SimpleRNN(2, return_sequences=a.one_in(2)))),
    "ConvLSTM1D": layer("N2DC", lambda a: L.ConvLSTM1D(2, 3, padding="same"), 2),
    "ConvLSTM2D": layer("N2DDC", lambda a: L.ConvLSTM2D(2, 3, padding="same"), 2),
    "SimpleRNNCell": Line(VECTOR, lambda a, x: one_time_step(L.SimpleRNNCell(a.units()), x, 1), 2),
    "GRUCell": Line(VECTOR, lambda a, x: one_time_step(L.GRUCell(a.units(), reset_after=a.one_in(2)), x, 1)),
    "LSTMCell": Line(VECTOR, lambda a, x: one_time_step(L.LSTMCell(a.units()), x, 2), 2),
    "stem": Line("NHW3", stem, 8),
    "residual": Line(IMAGE, residual, 6),
    "ResNeXt": Line(
        "NDDK", lambda a, x: batch_normalised(x, L.Conv2D(x.shape[-1], 3, padding="same", groups=32)), 2
    ),
    "preactivated": Line(IMAGE, preactivated, 6),
    "squeeze and excite": Line(IMAGE, squeeze_and_excite, 6),
    "inverted residual": Line(IMAGE, inverted_residual, 12),
    "inception": Line(IMAGE, inception, 6),
    "separable": Line(IMAGE, separable),
    "ConvNeXt": Line("NHW4", convnext, 2),
    "U-Net": Line("N88C", u_net, 5),
    "classifier": Line(IMAGE, classifier, 6),
    "transformer": Line(SEQUENCE, transformer),
    "patches": Line("NHW3", patches),
    "mixed precision": Line(f"{VECTOR} {SEQUENCE}", mixed_precision, 4),
    "tokens": Line("NT:int32", tokens, 5),
}
# Keras 2 lacks these layers, or the module `recurrent` has lines for their Keras 2 forms.
NOT_FOR_KERAS_2 = re.compile(
    r"celu|hard_(shrink|silu|tanh)|log_sigmoid|soft_shrink|sparse|squareplus|tanh_shrink|gelu approx|glu"
    r"|threshold|Adaptive|RMSNorm|Mel|STFT|GroupQuery|inverted|SimpleRNN|GRU|LSTM|Bidirectional|mixed"
)
KERAS_2_LINES = {
    **{name: line._replace(variants=2) for name, line in LINES.items() if not NOT_FOR_KERAS_2.match(name)},
    "Dense on a sequence": layer(f"{SEQUENCE} {IMAGE}", lambda a: L.Dense(a.units(), a.activation()), 4),
    "ThresholdedReLU": layer(ANY, lambda a: L.ThresholdedReLU(0.5), 2),
    "LocallyConnected1D": layer("N4C", lambda a: L.LocallyConnected1D(2, 2), 2),
}
