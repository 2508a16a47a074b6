"""Records which cases and tests reach each line of the rules. Only those can kill a mutant in that line."""

import sys
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from types import FrameType
from typing import Any, Generic, TypeVar

from shapesmith.properties.tests.mutation_testing.mutants import Mutant, files

Key = TypeVar("Key")


class Reach(Generic[Key]):
    """Line coverage of the mutated files, by the key of the case or test that reached each line."""

    def __init__(self) -> None:
        self._keys: dict[str, dict[int, set[Key]]] = {str(path): defaultdict(set) for path in files()}

    @contextmanager
    def tracing(self, key: Key) -> Iterator[None]:
        """Record under `key` every line that runs within the block."""

        def trace(frame: FrameType, event: str, _: object) -> Any:
            if (lines := self._keys.get(frame.f_code.co_filename)) is None:
                return None
            lines[frame.f_lineno].add(key)
            return trace

        sys.settrace(trace)
        try:
            yield
        finally:
            sys.settrace(None)

    def of(self, mutant: Mutant) -> set[Key]:
        """Return the keys that reach the mutant's statement.

        A mutant outside a function may affect any line of its file, so it gets all keys that reach the file.
        """
        lines = self._keys[str(mutant.path)]
        return set().union(*(lines[line] for line in mutant.lines or lines))
