"""A signature names a graph's inputs and outputs, and says more about their shapes."""

import re
from collections.abc import Container, Mapping, Sequence
from dataclasses import dataclass, field
from numbers import Integral
from os import PathLike
from typing import Self, TypeAlias

from shapesmith.reference.domain.dims import Dim, Unknown
from shapesmith.reference.domain.dtypes import DTYPES, dtype_name
from shapesmith.reference.domain.shapes import UNKNOWN, instance, merge
from shapesmith.reference.domain.tensor import Tensor
from shapesmith.reference.errors import GraphError, require
from shapesmith.reference.files.reading import read_bytes

# A size is a number, the name of a symbol, or unknown: None or -1.
Sizes: TypeAlias = Sequence[int | str | None] | None

_NUMBER = re.compile(r"-1|\d{1,19}", re.ASCII)
_FORM = "expected `input|output, NAME, TF_FLOAT, [1, 2, 3]`"


@dataclass(frozen=True)
class Signature:
    """Input shapes refine the graph's own. Output shapes and dtypes are checked against it.

    A SavedModel's signature has names of its own: `input_keys` and `output_keys` lead from them to tensors.
    `key` is its own key, and `choices` are those of all the signatures in its file. `served` are the outputs
    as the file has them. They decide the names inside calls, which so stay the same for other `outputs`.
    """

    inputs: Mapping[str, Sizes] = field(default_factory=dict)
    outputs: Sequence[str] = ()
    output_shapes: Mapping[str, Sizes] = field(default_factory=dict)
    dtypes: Mapping[str, str] = field(default_factory=dict)
    input_keys: Mapping[str, str] = field(default_factory=dict, compare=False)
    output_keys: Mapping[str, str] = field(default_factory=dict, compare=False)
    choices: Sequence[str] = field(default=(), compare=False)
    key: str | None = field(default=None, compare=False)
    served: Sequence[str] = field(default=(), compare=False)

    @classmethod
    def read(cls, path: str | PathLike[str]) -> Self:
        return cls.parse(read_bytes(path).decode("utf-8-sig", errors="replace"))

    @classmethod
    def parse(cls, text: str) -> Self:
        """The `test.info` form of Samsung's ONE: `input, in:0, TF_FLOAT, [1, 5, 5, 3]`, with `#` comments."""
        shapes: dict[str, dict[str, Sizes]] = {"input": {}, "output": {}}
        dtypes = {}
        for number, line in enumerate(text.splitlines(), 1):
            if not (entry := line.partition("#")[0].strip()):
                continue
            try:
                role, name, dtypes[name], sizes = _parse_entry(entry)
                require(name not in shapes[role], "signature.syntax", f"{name!r} is named twice")
            except GraphError as error:
                raise GraphError(
                    error.constraint, f"line {number} of the signature: {error.detail}"
                ) from None
            shapes[role][name] = sizes
        require(dtypes, "signature.syntax", f"the signature is empty: {_FORM}")
        outputs = list(shapes["output"])
        return cls(shapes["input"], outputs, shapes["output"], dtypes, served=outputs)


def _parse_entry(entry: str) -> tuple[str, str, str, Sizes]:
    require("\0" not in entry, "signature.syntax", "the text is not UTF-8")
    fields = [part.strip() for part in entry.split(",", 3)]
    require(len(fields) == 4, "signature.syntax", f"{_FORM}, not {entry[:80]!r}")
    role, name, dtype, sizes = fields
    require(role.lower() in ("input", "output"), "signature.syntax", f"{_FORM}, not {role[:80]!r}")
    require(dtype_name(dtype) in DTYPES.values(), "signature.syntax", f"{dtype[:80]!r} is no dtype")
    require(sizes[:1] + sizes[-1:] == "[]", "signature.syntax", f"{sizes[:80]!r} is not in brackets")
    return role.lower(), name, dtype_name(dtype), parse_sizes(sizes)


def graph_name(name: str, keys: Mapping[str, str], nodes: Container[str]) -> str:
    """The tensor that a signature calls `name`, unless a node of the graph is called so."""
    return name if name in nodes else keys.get(name, name)


def parse_sizes(text: str) -> list[int | str | None]:
    """Such as `batch,?,3`, with or without brackets. No sizes at all are a scalar."""
    inner = text.strip().removeprefix("[").removesuffix("]").strip()
    return [_parse_size(word.strip()) for word in inner.split(",")] if inner else []


def _parse_size(word: str) -> int | str | None:
    if word.lower() in ("?", "none", "null"):
        return None
    if _NUMBER.fullmatch(word):
        return int(word)
    require(word.isidentifier(), "signature.syntax", f"{word[:80]!r} is not a size, a name or ?")
    return word


def declare(signature: Signature, name: str, sizes: Sizes) -> Tensor:
    """What a signature states about one tensor."""
    return Tensor(signature.dtypes.get(name), UNKNOWN if sizes is None else instance(tuple(map(_dim, sizes))))


def _dim(size: object) -> Dim | None:
    if size is None or size == -1:
        return None
    if isinstance(size, str) and size.isidentifier():
        return Unknown((size,))
    if isinstance(size, Integral) and int(size) >= 0:
        return int(size)
    raise GraphError("signature.syntax", f"{size!r} is not a size, a name or None")


def fit(found: Tensor, stated: Tensor) -> Tensor:
    """A tensor, refined by what a signature states. It may be fed, so its value is no longer known."""
    if found.dtype and stated.dtype and found.dtype != stated.dtype:
        raise GraphError(
            "signature.fits-graph", f"the signature says {stated.dtype}, the graph {found.dtype}"
        )
    try:
        return Tensor(found.dtype or stated.dtype, merge(found.shape, stated.shape), None, found.contents)
    except GraphError:
        detail = f"the signature says {stated.shape}, the graph {found.shape}"
        raise GraphError("signature.fits-graph", detail) from None
