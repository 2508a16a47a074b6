"""Atomic writes of files, and a lock that admits one run at a time to a folder."""

import fcntl
import os
import shutil
import stat
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from shapesmith.properties.graph.errors import UsageError


def write_bytes(path: Path, content: bytes) -> None:
    """Write a file atomically, keeping its permissions and creating its folder if necessary.

    Raises UsageError if the file cannot be written.
    """
    real = path.resolve()
    draft = real.with_name(f".{real.name}.{os.getpid()}")
    try:
        if path.exists() and not path.is_file():  # A device or a pipe must not be replaced.
            path.write_bytes(content)
            return
        real.parent.mkdir(parents=True, exist_ok=True)
        try:
            draft.touch(stat.S_IMODE(real.stat().st_mode) if real.exists() else 0o666)
            draft.write_bytes(content)
            if real.exists():
                shutil.copymode(real, draft)
            draft.replace(real)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise UsageError(f"Cannot write {path}: {error.strerror}.") from None


@contextmanager
def locked(folder: Path, *, waits: bool = True) -> Iterator[None]:
    """Hold an exclusive lock on the folder, until the block ends or this process dies.

    If another run has the lock, wait for it, or raise BlockingIOError if `waits` is false.
    """
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX if waits else fcntl.LOCK_EX | fcntl.LOCK_NB)
        yield
    finally:
        os.close(descriptor)
