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
    """The inputs and outputs of a graph, with the shapes and dtypes that a user or a file states for them.

    Input shapes refine the graph's own. Output shapes and dtypes are checked against the graph.

    A SavedModel's signature has its own names for tensors, which `input_keys` and `output_keys` map to the
    graph's names. `key` is the key of this signature, and `choices` are the keys of all signatures in the
    file. `served` are the outputs as the file lists them. They decide how the nodes inside calls are named,
    so that those names stay the same when a caller asks for other `outputs`.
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
        """Read a signature from a file with lines like `input, in:0, TF_FLOAT, [1, 5, 5, 3]`."""
        return cls.parse(read_bytes(path).decode("utf-8-sig", errors="replace"))

    @classmethod
    def parse(cls, text: str) -> Self:
        """Parse the `test.info` form of Samsung's ONE compiler.

        A line is like `input, in:0, TF_FLOAT, [1, 5, 5, 3]`, and `#` begins a comment.
        """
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
    """Return the role ("input" or "output"), tensor name, dtype and sizes in a line of a signature file."""
    require("\0" not in entry, "signature.syntax", "the text is not UTF-8")
    fields = [part.strip() for part in entry.split(",", 3)]
    require(len(fields) == 4, "signature.syntax", f"{_FORM}, not {entry[:80]!r}")
    role, name, dtype, sizes = fields
    require(role.lower() in ("input", "output"), "signature.syntax", f"{_FORM}, not {role[:80]!r}")
    require(dtype_name(dtype) in DTYPES.values(), "signature.syntax", f"{dtype[:80]!r} is no dtype")
    require(sizes[:1] + sizes[-1:] == "[]", "signature.syntax", f"{sizes[:80]!r} is not in brackets")
    return role.lower(), name, dtype_name(dtype), parse_sizes(sizes)


def graph_name(name: str, keys: Mapping[str, str], nodes: Container[str]) -> str:
    """Translate a signature's own name for a tensor to the graph's name, by way of `keys`.

    A name that is among the graph's `nodes`, or that is not in `keys`, is returned as it is.
    """
    return name if name in nodes else keys.get(name, name)


def parse_sizes(text: str) -> list[int | str | None]:
    """Parse a shape such as `batch,?,3`, with or without brackets. Empty text is the shape of a scalar."""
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
    """Return a Tensor of these `sizes`, with the dtype that the signature states for `name`, if any."""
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
    """Require a tensor as `found` in the graph to agree with the one `stated` in a signature, and merge them.

    The result has no folded value, because a tensor that a signature names may be fed.
    """
    if found.dtype and stated.dtype and found.dtype != stated.dtype:
        raise GraphError(
            "signature.fits-graph", f"the signature says {stated.dtype}, the graph {found.dtype}"
        )
    try:
        return Tensor(found.dtype or stated.dtype, merge(found.shape, stated.shape), None, found.contents)
    except GraphError:
        detail = f"the signature says {stated.shape}, the graph {found.shape}"
        raise GraphError("signature.fits-graph", detail) from None
