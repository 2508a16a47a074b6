"""Audio and spectra"""

from shapesmith.reference.domain.dims import Unknown, at_least, unknown
from shapesmith.reference.domain.labels import must
from shapesmith.reference.domain.shapes import Dims, Shape, min_rank, with_rank
from shapesmith.reference.domain.tensor import Tensor, scalars, vector
from shapesmith.reference.ops.rule import rule


@rule("DecodeWav", "x[()], desired_channels=1")
def decode_wav(contents: Tensor, *, desired_samples: int, desired_channels: int) -> list[Dims]:
    """`[desired_samples, desired_channels], []`. Where an attribute is -1, the file decides that size."""
    scalars(contents)
    return [tuple(unknown() if size == -1 else size for size in (desired_samples, desired_channels)), ()]


@rule("AudioSpectrogram", "x[16, 1], window_size=6, stride=2")
def spectrogram(audio: Tensor, *, window_size: int, stride: int) -> Dims:
    """`[samples, channels] -> [channels, (samples - window_size) / stride + 1, fft / 2 + 1]`

    `fft` is the window rounded up to a power of two. Too few samples give no windows.
    """
    samples, channels = with_rank(audio.shape, 2)
    must(window_size > 1, "attr.valid", window_size, "be at least 2")
    must(stride > 0, "attr.valid", stride, "be positive")
    windows = unknown() if isinstance(samples, Unknown) else max((samples - window_size) // stride + 1, 0)
    return channels, windows, (1 << (window_size - 1).bit_length()) // 2 + 1


@rule("Mfcc", "x[1, 6, 5], 16000")
def mfcc(spectrogram: Tensor, sample_rate: Tensor, *, dct_coefficient_count: int) -> Dims:
    """`[channels, windows, bins] -> [channels, windows, dct_coefficient_count]`"""
    scalars(sample_rate)
    return (*with_rank(spectrogram.shape, 3)[:2], dct_coefficient_count)


@rule("FFT IFFT", "x[2, 4]")
def fft(x: Tensor) -> Shape:
    """`[*a, n] -> [*a, n]`"""
    return min_rank(x.shape, 1)


@rule("FFT2D IFFT2D", "x[2, 4]")
def fft_2d(x: Tensor) -> Shape:
    """`[*a, m, n] -> [*a, m, n]`"""
    return min_rank(x.shape, 2)


@rule("IRFFT", "x[2, 5], [8]")
def inverse_real_fft(x: Tensor, fft_length: Tensor, axes: int = 1) -> Dims:
    """`[*a, n] -> [*a, fft_length[0]]`"""
    at_least(0, *(lengths := vector(fft_length, axes)))
    return min_rank(x.shape, axes).dims[:-axes] + lengths


@rule("RFFT", "x[2, 8], [8]")
def real_fft(x: Tensor, fft_length: Tensor, axes: int = 1) -> Dims:
    """`[*a, n] -> [*a, fft_length[0] / 2 + 1]`, or `[*a, 0]` for a length of 0."""
    *outer, length = inverse_real_fft(x, fft_length, axes)
    return (*outer, 0 if length == 0 else length // 2 + 1)


@rule("IRFFT2D", "x[4, 5], [4, 8]")
def inverse_real_fft_2d(x: Tensor, fft_length: Tensor) -> Dims:
    """`[*a, m, n] -> [*a, fft_length[0], fft_length[1]]`"""
    return inverse_real_fft(x, fft_length, 2)


@rule("RFFT2D", "x[4, 8], [4, 8]")
def real_fft_2d(x: Tensor, fft_length: Tensor) -> Dims:
    """`[*a, m, n] -> [*a, fft_length[0], fft_length[1] / 2 + 1]`. A length of 0 stays 0."""
    return real_fft(x, fft_length, 2)
