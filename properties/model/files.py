"""Writing a file whole, or not at all."""

import os
from pathlib import Path

from shapesmith.properties.model.errors import UsageError


def write_bytes(path: Path, content: bytes) -> None:
    real = path.resolve()
    draft = real.with_name(f".{real.name}.{os.getpid()}")
    try:
        if path.exists() and not path.is_file():  # A device or a pipe must not be replaced.
            path.write_bytes(content)
            return
        real.parent.mkdir(parents=True, exist_ok=True)
        try:
            draft.write_bytes(content)
            draft.replace(real)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise UsageError(f"Cannot write {path}: {error.strerror}.") from None
