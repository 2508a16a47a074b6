"""What the user wants of a model: the flags --input, --output, --tags and --signature-key."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from shapesmith.properties.graph.array import Elements
from shapesmith.properties.graph.errors import UsageError
from shapesmith.properties.graph.text import names


class Selection(NamedTuple):
    """Each of the `arrays` has its `sizes` too."""

    sizes: Mapping[str, Sequence[int]] = {}
    arrays: Mapping[str, Elements] = {}
    outputs: Sequence[str] = ()
    tags: Collection[str] | None = None
    signature_key: str | None = None

    def with_inputs(self, flags: Iterable[str]) -> "Selection":
        sizes, arrays = dict[str, Sequence[int]](), dict[str, Elements]()
        for flag in flags:
            name, has_value, text = flag.partition("=")
            name = name.removesuffix(":0")
            if name in sizes:
                raise UsageError(f"--input names {name} twice.")
            if has_value and all(size.isdecimal() for size in names([text])):
                sizes[name] = [int(size) for size in names([text])]
            elif text.lower().endswith(".npy"):
                arrays[name] = _array(text)
                sizes[name] = arrays[name].shape
            else:
                raise UsageError(
                    f"Expected --input NAME=FILE.npy or NAME=1,224,224,3 with every size given, not {flag!r}."
                )
        return self._replace(sizes=sizes, arrays=arrays)


def _array(path: str) -> Elements:
    """In this machine's byte order, row by row."""
    try:
        with Path(path).expanduser().open("rb") as file:
            array = np.lib.format.read_array(file, allow_pickle=False)
    except (OSError, ValueError) as error:
        raise UsageError(f"Cannot read {path} as an array that `numpy.save` wrote: {error}") from None
    return array.astype(array.dtype.newbyteorder("="), order="C")
