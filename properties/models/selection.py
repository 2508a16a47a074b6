"""What the user wants of a model: the flags --input, --output, --tags and --signature-key."""

import zlib
from collections.abc import Collection, Iterable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple
from zipfile import BadZipFile

import numpy as np

from shapesmith.properties.graph.array import Elements
from shapesmith.properties.graph.errors import UsageError
from shapesmith.properties.graph.text import names


class Selection(NamedTuple):
    """The parsed flags. An input that has an entry in `arrays` also has its shape in `sizes`."""

    sizes: Mapping[str, Sequence[int]] = {}
    arrays: Mapping[str, Elements] = {}
    outputs: Sequence[str] = ()
    tags: Collection[str] | None = None
    signature_key: str | None = None

    def with_inputs(self, flags: Iterable[str]) -> "Selection":
        """Return a copy with the sizes and arrays that `flags`, the values of --input, give.

        Raises UsageError if a value is malformed, a file cannot be read, or an input is named twice.
        """
        sizes, arrays = dict[str, Sequence[int]](), dict[str, Elements]()
        for name, given in (pair for flag in flags for pair in _inputs(flag)):
            name = name.removesuffix(":0")
            if name in sizes:
                raise UsageError(f"--input names {name} twice.")
            if isinstance(given, np.ndarray):
                # In this machine's byte order, row by row.
                arrays[name] = given.astype(given.dtype.newbyteorder("="), order="C")
            sizes[name] = given.shape if isinstance(given, np.ndarray) else given
        return self._replace(sizes=sizes, arrays=arrays)


def _inputs(flag: str) -> Iterable[tuple[str, Elements | list[int]]]:
    """Parse one value of --input into pairs of a name and either an array or a list of sizes."""
    name, has_value, text = flag.partition("=")
    if flag.lower().endswith(".npz") and (not has_value or Path(flag).exists()):
        return _arrays(flag).items()
    if has_value and all(size.isdecimal() for size in names([text])):
        return [(name, [int(size) for size in names([text])])]
    if not text.lower().endswith((".npy", ".npz")):
        raise UsageError(
            "Expected --input NAME=FILE.npy, FILE.npz, or NAME=1,224,224,3 with every size given, "
            f"not {flag!r}."
        )
    arrays = _arrays(text)
    if name not in arrays and len(arrays) > 1:
        raise UsageError(f"{text} has no array called {name}. It has: {', '.join(arrays)}.")
    return [(name, arrays[name] if name in arrays else arrays.popitem()[1])]


def _arrays(path: str) -> dict[str, Elements]:
    """Return the arrays of a .npy or .npz file by name. A .npy file's array is called `arr_0`.

    That is the name that `numpy.savez` would give it.
    """
    try:
        with Path(path).expanduser().open("rb") as file:
            content = np.load(file, allow_pickle=False)
            arrays = {"arr_0": content} if isinstance(content, np.ndarray) else dict(content)
    except (OSError, ValueError, EOFError, BadZipFile, zlib.error) as error:
        raise UsageError(f"Cannot read {path} as what `numpy.save` or `numpy.savez` wrote: {error}") from None
    if not arrays or not all(isinstance(array, np.ndarray) for array in arrays.values()):
        raise UsageError(f"{path} is an archive, but not one of arrays that `numpy.savez` wrote.")
    return arrays
