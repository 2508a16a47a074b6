"""The project's own files: JSON with a format version."""

import json
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any, TypeVar

import msgspec
from google.protobuf import text_format

from shapesmith.properties.judging.trial import UNASKED, Trial
from shapesmith.properties.model.case import Case
from shapesmith.properties.model.errors import UsageError
from shapesmith.properties.model.files import write_bytes
from shapesmith.properties.model.graphdef import GraphDef
from shapesmith.properties.model.tensor import Value
from shapesmith.properties.oracle.truth import Truth
from shapesmith.properties.targets.protocol import Answer

FORMAT = 1

Stored = TypeVar("Stored")


class _Versioned(msgspec.Struct):
    format: int


class Record(msgspec.Struct, frozen=True, omit_defaults=True):
    """A case with TensorFlow's answers, so that a target can be judged without it. `graph` is text format."""

    graph: list[str]
    outputs: tuple[str, ...]
    truth: Truth
    feeds: dict[str, Value] = {}
    defect: str | None = None

    @classmethod
    def of(cls, case: Case, truth: Truth) -> "Record":
        lines = [
            f"{field.name} {{ {_one_line(item)} }}"
            for field, value in case.graph_def.ListFields()
            for item in (value if field.name == "node" else [value])
            if field.message_type
        ]
        return cls(lines, case.outputs, truth.to_store(), case.feeds, case.defect)

    def mentioned_ops(self) -> set[str]:
        return {op for line in self.graph for op in re.findall(r' op: "(\w+)"', line)}

    def trial(self, answer: Answer = UNASKED) -> Trial:
        return Trial(self.case(), self.truth, answer)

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


def read(path: Path, schema: type[Stored], what: str, newest: int = FORMAT) -> Stored:
    try:
        content = json.loads(path.read_bytes())
        if not 1 <= (version := msgspec.convert(content, _Versioned).format) <= newest:
            raise UsageError(
                f"{path} has format {version}, and this shapesmith reads up to {newest}. Upgrade it."
            )
        return msgspec.convert(content, schema)
    except FileNotFoundError:
        raise UsageError(f"There is no {what} at {path}.") from None
    except json.JSONDecodeError as error:
        line = "".join(error.doc.splitlines()[error.lineno - 1 : error.lineno])
        cause = "a merge conflict is not resolved" if line.startswith("<<<<<<<") else error.msg
        raise UsageError(f"{path}, line {error.lineno}: not a {what}, as JSON stops here: {cause}.") from None
    except (ValueError, msgspec.ValidationError, RecursionError) as error:
        raise UsageError(f"{path} is not a {what}: {error}") from None


def write(path: Path, content: object, depth: int = 2, flat: Mapping[str, int] = {}) -> None:
    """Containers are spread over lines down to `depth`, so that a change makes a small diff.

    `flat` gives the fields that have a depth of their own.
    """

    def layout(value: Any, depth: int, indent: str) -> str:
        if not (depth and value and isinstance(value, dict | list)):
            return msgspec.json.format(msgspec.json.encode(value), indent=0).decode()
        inner = f"{indent}  "
        if isinstance(value, list):
            return f"[{','.join(inner + layout(item, depth - 1, inner) for item in value)}{indent}]"
        items = (
            f"{layout(key, 0, '')}: {layout(item, flat.get(key, depth - 1), inner)}"
            for key, item in value.items()
        )
        return f"{{{','.join(inner + item for item in items)}{indent}}}"

    write_bytes(path, (layout(msgspec.to_builtins(content), depth, "\n") + "\n").encode())
