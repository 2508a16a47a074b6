"""Reads a file, and turns a failure into a FileError that gives the reason."""

from os import PathLike
from pathlib import Path

from shapesmith.reference import limits
from shapesmith.reference.errors import FileError


def read_bytes(path: str | PathLike[str]) -> bytes:
    try:
        if Path(path).stat().st_size > limits.FILE_BYTES:
            raise FileError("limit.file-size", f"{path}: larger than the 2 GiB that a protobuf can hold")
        return Path(path).read_bytes()
    except OSError as error:
        raise FileError("file.readable", f"{path}: {error.strerror}") from None
