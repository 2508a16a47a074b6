"""Reads and writes shapesmith's own files, which are JSON with a format version."""

import json
import re
from collections.abc import Callable
from functools import lru_cache
from pathlib import Path
from typing import Any, TypeVar

import msgspec
from google.protobuf import text_format

from shapesmith.properties.graph.case import Case
from shapesmith.properties.graph.errors import UsageError
from shapesmith.properties.graph.files import write_bytes
from shapesmith.properties.graph.graphdef import GraphDef
from shapesmith.properties.graph.saved_model import SavedModel
from shapesmith.properties.graph.tensor import Value
from shapesmith.properties.oracle.truth import Truth
from shapesmith.properties.targets.protocol import Answer
from shapesmith.properties.verdicts.trial import UNASKED, Trial

FORMAT = 1
MERGE_ADVICE = "If a merge caused this, take the file from either branch, and update it again."

Stored = TypeVar("Stored")


class _Versioned(msgspec.Struct):
    format: int


class Record(msgspec.Struct, frozen=True, omit_defaults=True):
    """A case with TensorFlow's answers, as it is stored, so that a target can be judged without TensorFlow.

    `graph` is the GraphDef in protobuf text format, with one line for each node.
    """

    graph: list[str]
    outputs: tuple[str, ...]
    truth: Truth
    feeds: dict[str, Value] = {}
    defect: str | None = None
    saved_model: SavedModel | None = None

    @classmethod
    def of(cls, case: Case, truth: Truth) -> "Record":
        lines = [
            f"{field.name} {{ {_one_line(item)} }}"
            for field, value in case.graph_def.ListFields()
            for item in (value if field.name == "node" else [value])
            if field.message_type
        ]
        return cls(lines, case.outputs, truth.to_store(), case.feeds, case.defect, case.saved_model)

    def trial(self, answer: Answer = UNASKED) -> Trial:
        return Trial(self.case(), self.truth, answer)

    def case(self) -> Case:
        """Return the stored case. Raises UsageError if the record is malformed."""
        try:
            graph_def = GraphDef.FromString(_parsed("\n".join(self.graph)))
        except text_format.ParseError as error:
            raise UsageError(f"A stored graph cannot be read: {error}") from None
        case = Case(graph_def, self.feeds, self.outputs, self.defect, saved_model=self.saved_model)
        if not self.outputs or any(f"{name}:0" not in case.inputs for name in self.feeds):
            raise UsageError(
                "A stored case has no outputs, or has a feed for a node that is not a Placeholder."
            )
        return case


@lru_cache(1024)
def _parsed(text: str) -> bytes:
    """Return a GraphDef's text format as serialised bytes.

    The result is cached, since text format is slow to parse and a report looks at each graph many times.
    """
    return bytes(text_format.Parse(text, GraphDef()).SerializeToString())


def _one_line(message: Any) -> str:
    return text_format.MessageToString(message, as_one_line=True, use_short_repeated_primitives=True)


def read(
    path: Path,
    schema: type[Stored],
    what: str,
    newest: int = FORMAT,
    migrated: Callable[[Any], Any] | None = None,
) -> Stored:
    """Read a JSON file as a `schema`. Raises UsageError if the file is missing, malformed or too new.

    `what` names the kind of file in error messages, and `newest` is the highest format that can be read.
    `migrated` brings the content of an older file up to date.
    """
    try:
        content = json.loads(path.read_bytes(), object_pairs_hook=_unique_keys)
        if not 1 <= (version := msgspec.convert(content, _Versioned).format) <= newest:
            raise UsageError(
                f"{path} has format {version}, and this shapesmith reads formats up to {newest}. "
                "Upgrade shapesmith."
            )
        return msgspec.convert(migrated(content) if migrated else content, schema)
    except FileNotFoundError:
        raise UsageError(f"There is no {what} at {path}.") from None
    except json.JSONDecodeError as error:
        raise UsageError(
            f"{path}, line {error.lineno}: not a {what}: {error.msg}. Has a merge conflict been left in it?"
        ) from None
    except (ValueError, msgspec.ValidationError, RecursionError) as error:
        raise UsageError(f"{path} is not a {what}: {error}") from None


def _unique_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """Return a JSON object's pairs as a dict. Raises ValueError if a key has two different values.

    By default, the parser would keep the last value and silently drop the other.
    """
    content = dict(pairs)
    if len(content) < len(pairs) and (twice := [key for key, value in pairs if content[key] != value]):
        raise ValueError(f'it has two different values for "{twice[0]}". {MERGE_ADVICE}')
    return content


def write(path: Path, content: object, indent: int = 2) -> None:
    """Write `content` as JSON with one item on each line, so that a change makes a small diff.

    A list of integers and nulls, such as a shape, stays on one line.
    """
    text = msgspec.json.format(msgspec.json.encode(content), indent=indent)
    write_bytes(path, re.sub(rb"\[\n[-\d\s,nul]*\]", lambda shape: b"".join(shape[0].split()), text) + b"\n")
