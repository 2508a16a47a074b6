"""Fourier transforms, other than the real ones along one axis that audio models use."""

from shapesmith.properties.strategies.builder import Builder, ranks_from, real_dtype
from shapesmith.properties.strategies.defects import wrong_dim, wrong_rank
from shapesmith.properties.strategies.recipe import RecipeFamily

recipe = RecipeFamily("spectra")


@recipe("FFT IFFT", weight=1, defects=[wrong_rank("input", 0)])
@recipe("FFT2D IFFT2D", weight=1, defects=[wrong_rank("input", 1, 0)])
def fft(b: Builder, op: str) -> None:
    x = b.operand(["complex64"], ranks_from(2 if "2D" in op else 1, 4))
    b.add(op, [x], x.shape)


@recipe(
    "RFFT2D IRFFT2D",
    needs_scaffolding=True,
    weight=2,
    defects=[wrong_dim("fft_length"), wrong_rank("fft_length"), wrong_rank("input", 1)],
)
def real_fft_2d(b: Builder, op: str) -> None:
    if op == "IRFFT2D" and b.wants_scaffolding:  # Only the spectrum of a real signal has a unique inverse.
        signal = b.operand(["float32"], ranks_from(2, 4), where=all)
        *outer, height, width = signal.shape
        spectrum = b.add("RFFT2D", [signal, b.parameter([height, width])], [*outer, height, width // 2 + 1])
        b.add(op, [spectrum, b.parameter([height, width])], signal.shape)
        return
    is_forward = op == "RFFT2D"
    x = b.operand(["float32" if is_forward else "complex64"], ranks_from(2, 4), where=lambda s: all(s[-2:]))
    *outer, height, width = x.shape
    rows, columns = b.between(1, height), b.between(1, width if is_forward else 2 * width - 1)
    shape = [*outer, rows, columns // 2 + 1 if is_forward else columns]
    b.add(op, [x, b.parameter([rows, columns])], shape, Treal=real_dtype(x))
