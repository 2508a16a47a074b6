"""Audio ops: decoding, spectrograms, MFCCs and real Fourier transforms."""

import io
import wave

from shapesmith.properties.graph import graphdef
from shapesmith.properties.graph.samples import data
from shapesmith.properties.graph.tensor import Value
from shapesmith.properties.strategies.builder import Builder, ranks_from, real_dtype
from shapesmith.properties.strategies.defects import wrong_attr, wrong_dim, wrong_rank
from shapesmith.properties.strategies.recipe import RecipeFamily

recipe = RecipeFamily("audio")


@recipe(
    "DecodeWav",
    needs_scaffolding=True,
    weight=2,
    defects=[wrong_rank("contents"), wrong_attr("desired_samples", "negative", -2)],
)
def decode_wav(b: Builder, op: str) -> None:
    samples, channels = b.pick([-1, 5, 16]), b.pick([-1, 1, 2])
    shape = None if -1 in (samples, channels) else [samples, channels]
    contents = _wav_file(b) if b.wants_scaffolding else b.placeholder([], "string")
    b.add_many(op, [contents], [shape, []], desired_samples=samples, desired_channels=channels)


def _wav_file(b: Builder) -> Value:
    """Add a Const that holds a short WAV file. It is a Const because the protocol cannot feed strings."""
    file, channels = io.BytesIO(), b.between(1, 2)
    with wave.open(file, "wb") as writer:
        writer.setparams((channels, 2, 16000, 0, "NONE", ""))
        writer.writeframes((data((b.between(3, 9), channels), "int16", len(b.nodes)) * 1000).tobytes())
    node = graphdef.const(b.fresh_name("c"), "string", [])
    node.attr["value"].tensor.string_val.append(file.getvalue())
    with b.auxiliary():
        return b.add_node(node, [], [("string", [])])[0]


@recipe(
    "AudioSpectrogram",
    defects=[wrong_rank("input"), wrong_attr("window_size", "one", 1), wrong_attr("stride", "zero", 0)],
)
def spectrogram(b: Builder, op: str) -> None:
    x = b.operand(["float32"], [2], where=lambda shape: shape[1])
    (samples, channels), stride = x.shape, b.between(1, 3)
    size = b.between(2, samples + 2 if b.use_feature("zero-size") else samples)
    windows, bins = max((samples - size) // stride + 1, 0), (1 << (size - 1).bit_length()) // 2 + 1
    b.add(op, [x], [channels, windows, bins], window_size=size, stride=stride, magnitude_squared=b.one_in(2))


@recipe("Mfcc", weight=2, defects=[wrong_rank("spectrogram"), wrong_rank("sample_rate")])
def mfcc(b: Builder, op: str) -> None:
    x, count = b.operand(["float32"], [3], where=lambda shape: shape[2] > 1), b.pick([13, 1, 5])
    b.add(op, [x, b.parameter(16000)], [*x.shape[:2], count], dct_coefficient_count=count)


FFT_DEFECTS = [wrong_dim("fft_length"), wrong_rank("fft_length"), wrong_rank("input", 0)]


@recipe("RFFT", defects=FFT_DEFECTS)
def real_fft(b: Builder, op: str) -> None:
    x = b.operand(["float32"], ranks_from(1, 4), where=lambda shape: shape[-1])
    length = b.between(1, x.shape[-1])
    b.add(op, [x, b.parameter([length])], [*x.shape[:-1], length // 2 + 1])


@recipe("IRFFT", defects=FFT_DEFECTS)
def inverse_real_fft(b: Builder, op: str) -> None:
    x = b.operand(["complex64"], ranks_from(1, 4), where=lambda shape: shape[-1])
    length = b.between(1, 2 * x.shape[-1] - 1)
    b.add(op, [x, b.parameter([length])], [*x.shape[:-1], length], Treal=real_dtype(x))
