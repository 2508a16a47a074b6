"""Generated cases and TensorFlow's answers about them, kept from one run to the next."""

import hashlib
import os
import platform
from collections.abc import Callable
from functools import cache
from importlib.metadata import version
from importlib.resources import files
from pathlib import Path
from typing import TypeVar

import msgspec
import numpy as np
from platformdirs import user_cache_path

from shapesmith.properties.graph.case import Case
from shapesmith.properties.graph.saved_model import SavedModel
from shapesmith.properties.graph.tensor import Value
from shapesmith.properties.oracle.questions import Question
from shapesmith.properties.oracle.store import Store
from shapesmith.properties.oracle.truth import Truth

FILE = "cache.sqlite"
LIBRARIES = ("tensorflow", "numpy", "protobuf", "tensorboard", "msgspec")
# TensorFlow and NumPy take settings from the environment variables with these prefixes.
VARIABLES = ("TF_", "XLA_", "NPY_")

Fact = TypeVar("Fact")


class _StoredCase(msgspec.Struct, frozen=True, array_like=True):
    graph: bytes
    ops: list[str]
    identity: bytes
    feeds: dict[str, Value]
    outputs: tuple[str, ...]
    defect: str | None
    built_for: str | None
    is_tentative: bool
    saved_model: SavedModel | None


_CASES = msgspec.msgpack.Decoder(_StoredCase | None)
_TRUTHS = msgspec.msgpack.Decoder(Truth)


class Cache:
    """An on-disk cache of generated cases, and of TensorFlow's answers about them.

    An answer is stored only if its case was generated through `case`, so nothing from a user's model gets in.
    """

    def __init__(self, folder: Path | None = None) -> None:
        self._store = Store((folder or user_cache_path("shapesmith")) / FILE)
        self._environment = environment()

    def case(self, name: object, draw: Callable[[], Case | None]) -> Case | None:
        """Return the case that is stored under `name`, or else call `draw` and store its result.

        The `repr` of `name` must cover everything that `draw` depends on. If `draw` returns None, that is
        stored and returned too.
        """
        if content := self._store.get(key := self._key("case", name)):
            if not (stored := _CASES.decode(content)):
                return None
            return Case.parsed(*msgspec.structs.astuple(stored))
        case = draw()
        self._store.put(key, msgspec.msgpack.encode(case and _StoredCase(*case.unparsed())))
        if case:
            self._store.put(self._key("drawn", case.identity), b"")
        return case

    def remembered(self, name: object, kind: type[Fact], compute: Callable[[], Fact]) -> Fact:
        """Return the value that is stored under `name`, or else call `compute` and store its result.

        This is for facts about generated cases, which must not depend on a target's answer. `kind` is the
        value's type, to which msgspec decodes it.
        """
        if content := self._store.get(key := self._key("fact", name)):
            return msgspec.msgpack.decode(content, type=kind)
        self._store.put(key, msgspec.msgpack.encode(fact := compute()))
        return fact

    def truth(self, question: Question) -> Truth | None:
        """Return the stored truth for the question, or None if there is none."""
        if question.case.built_for is None:
            return None
        content = self._store.get(self._truth_key(question))
        return _TRUTHS.decode(content) if content else None

    def keep(self, question: Question, truth: Truth) -> None:
        """Store the truth for the question, but only if its case was generated through this cache."""
        case = question.case
        if case.built_for is not None and self._store.get(self._key("drawn", case.identity)) is not None:
            self._store.put(self._truth_key(question), msgspec.msgpack.encode(truth))

    def flush(self) -> None:
        self._store.flush()

    def close(self) -> None:
        self._store.close()

    def _truth_key(self, question: Question) -> bytes:
        return self._key("truth", question.case.identity, question[1:])

    def _key(self, *parts: object) -> bytes:
        return hashlib.sha256(self._environment + repr(parts).encode()).digest()


def environment() -> bytes:
    """Return a hash of the libraries, the machine and shapesmith's code, on which cases and truths depend."""
    facts = [
        {library: version(library) for library in LIBRARIES},
        [platform.python_version(), platform.system(), platform.machine(), platform.libc_ver()],
        # Kernels are chosen by the processor's instruction sets, and round differently.
        np.show_config(mode="dicts").get("SIMD Extensions"),
        {name: os.fsencode(value) for name, value in os.environ.items() if name.startswith(VARIABLES)},
        [_digest_of(Path(str(files(f"shapesmith.{name}")))) for name in ("properties", "fixtures")],
    ]
    return hashlib.sha256(msgspec.msgpack.encode(facts, order="sorted")).digest()


@cache
def _digest_of(folder: Path) -> bytes:
    digest = hashlib.sha256()
    for path in sorted(folder.rglob("*")):
        if path.is_file() and path.parent.name != "__pycache__":
            digest.update(bytes(path.relative_to(folder)) + hashlib.sha256(path.read_bytes()).digest())
    return digest.digest()
