"""What somebody, TensorFlow or a target, says about a tensor."""

import msgspec


class Tensor(msgspec.Struct, frozen=True):
    """An unknown dim is None, and so are the shape at an unknown rank and an unstated dtype."""

    shape: tuple[int | None, ...] | None
    dtype: str | None = None

    def __str__(self) -> str:
        if self.shape is None:
            return f"{self.dtype or ''}[...]"
        dims = ",".join("?" if dim is None else str(dim) for dim in self.shape)
        return f"{self.dtype or ''}[{dims}]"
