"""Audio"""

from shapesmith.reference.domain.dims import Unknown, at_least, unknown
from shapesmith.reference.domain.shapes import Dims, min_rank, with_rank
from shapesmith.reference.domain.tensor import Tensor, scalars, vector
from shapesmith.reference.errors import require
from shapesmith.reference.ops.rule import rule


@rule("DecodeWav")
def decode_wav(contents: Tensor, *, desired_samples: int, desired_channels: int) -> list[Dims]:
    """[samples, channels], where -1 leaves a size to the file, and the sample rate as a scalar."""
    scalars(contents)
    return [tuple(unknown() if size == -1 else size for size in (desired_samples, desired_channels)), ()]


@rule("AudioSpectrogram")
def spectrogram(audio: Tensor, *, window_size: int, stride: int) -> Dims:
    """[channels, windows, bins]. The window is rounded up to a power of two for the bins."""
    samples, channels = with_rank(audio.shape, 2)
    require(window_size > 1 and stride > 0, "attr.valid", "window_size must exceed 1, and stride 0")
    windows = unknown() if isinstance(samples, Unknown) else max((samples - window_size) // stride + 1, 0)
    return channels, windows, (1 << (window_size - 1).bit_length()) // 2 + 1


@rule("Mfcc")
def mfcc(spectrogram: Tensor, sample_rate: Tensor, *, dct_coefficient_count: int) -> Dims:
    """The bins become `dct_coefficient_count` coefficients."""
    scalars(sample_rate)
    return (*with_rank(spectrogram.shape, 3)[:2], dct_coefficient_count)


@rule("IRFFT")
def inverse_real_fft(x: Tensor, fft_length: Tensor) -> Dims:
    """The last dim becomes `fft_length`."""
    at_least(0, *(length := vector(fft_length, 1)))
    return min_rank(x.shape, 1).dims[:-1] + length


@rule("RFFT")
def real_fft(x: Tensor, fft_length: Tensor) -> Dims:
    """The last dim becomes `fft_length / 2 + 1`, or 0 for a length of 0."""
    *outer, length = inverse_real_fft(x, fft_length)
    return (*outer, 0 if length == 0 else length // 2 + 1)
