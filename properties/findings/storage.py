"""The project's own files: JSON with a format version, written whole or not at all."""

import os
import re
from pathlib import Path
from typing import Any, TypeVar

import msgspec
from google.protobuf import text_format

from shapesmith.properties.model.case import Case, Feed
from shapesmith.properties.model.errors import UsageError
from shapesmith.properties.model.graphdef import GraphDef
from shapesmith.properties.oracle.truth import Truth

FORMAT = 1

Stored = TypeVar("Stored")


class _Versioned(msgspec.Struct):
    format: int


class Record(msgspec.Struct, frozen=True, omit_defaults=True):
    """A case with TensorFlow's answers, so that a target can be judged without it. `graph` is text format."""

    graph: list[str]
    outputs: tuple[str, ...]
    truth: Truth
    feeds: dict[str, Feed] = {}
    defect: str | None = None

    @classmethod
    def of(cls, case: Case, truth: Truth) -> "Record":
        lines = [
            f"{field.name} {{ {_one_line(item)} }}"
            for field, value in case.graph_def.ListFields()
            for item in (value if field.name == "node" else [value])
            if field.message_type
        ]
        return cls(lines, case.outputs, msgspec.structs.replace(truth, values={}), case.feeds, case.defect)

    def mentioned_ops(self) -> set[str]:
        return {op for line in self.graph for op in re.findall(r' op: "(\w+)"', line)}

    def case(self) -> Case:
        try:
            graph_def = text_format.Parse("\n".join(self.graph), GraphDef())
        except text_format.ParseError as error:
            raise UsageError(f"A stored graph cannot be read: {error}") from None
        case = Case(graph_def, self.feeds, self.outputs, self.defect)
        if not self.outputs or any(f"{name}:0" not in case.inputs for name in self.feeds):
            raise UsageError("A stored case has no outputs, or feeds what is no Placeholder of its graph.")
        return case


def _one_line(message: Any) -> str:
    return text_format.MessageToString(message, as_one_line=True, use_short_repeated_primitives=True)


def read(path: Path, schema: type[Stored], what: str) -> Stored:
    try:
        text = path.read_text(encoding="utf-8-sig")
        if (version := msgspec.json.decode(text, type=_Versioned).format) != FORMAT:
            raise UsageError(
                f"{path} has format {version}, and this shapesmith reads format {FORMAT}. Upgrade it."
            )
        return msgspec.json.decode(text, type=schema)
    except FileNotFoundError:
        raise UsageError(f"There is no {what} at {path}.") from None
    except (msgspec.DecodeError, UnicodeError) as error:
        raise UsageError(f"{path} is not a {what}: {error}") from None


def write(path: Path, content: object, depth: int = 2) -> None:
    """Containers are spread over lines down to `depth`, so that a change makes a small diff."""
    write_bytes(path, f"{_layout(msgspec.to_builtins(content), depth)}\n".encode())


def write_bytes(path: Path, content: bytes) -> None:
    path = path.resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}.{os.getpid()}")
    try:
        draft.write_bytes(content)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def _layout(value: Any, depth: int, indent: str = "\n") -> str:
    if not (depth and value and isinstance(value, dict | list)):
        return msgspec.json.format(msgspec.json.encode(value), indent=0).decode()
    inner = f"{indent}  "
    if isinstance(value, list):
        return f"[{','.join(inner + _layout(item, depth - 1, inner) for item in value)}{indent}]"
    items = (f"{inner}{_layout(key, 0)}: {_layout(item, depth - 1, inner)}" for key, item in value.items())
    return f"{{{','.join(items)}{indent}}}"
