"""Parses protobuf's text form, in little memory and without skipping any field."""

import re
from io import BytesIO, TextIOWrapper
from typing import Any

from google.protobuf import descriptor_pool, text_format
from google.protobuf.message import DecodeError, EncodeError

from shapesmith.reference import limits
from shapesmith.reference.errors import FileError, suggest

# protobuf's tokenizer takes hundreds of bytes for each escape in a string, and for each space in a row.
_LONG_LINE = 4096
_COSTLY = re.compile(r"""#.*|\s{64,}+|"(?:[^"\\]++|\\.)*+"?|'(?:[^'\\]++|\\.)*+'?""")
_PIECE = re.compile(r"(?:[^\\]++|\\.?[^\\]*+){1,1024}+")
_NO_SUCH_FIELD = re.compile(r'Message type "([\w.]+)" has no field named "(\w+)"\.\Z')


def parse_text(data: bytes, kind: Any) -> Any:
    """Parse protobuf text into a message of the class `kind`. Raises FileError if that fails."""
    if len(data) > limits.TEXT_BYTES:
        most = limits.TEXT_BYTES >> 20
        raise FileError(
            "limit.text-size", f"larger than the {most} MiB allowed in text form; save it as binary"
        )
    lines = (line.rstrip("\n") for line in TextIOWrapper(BytesIO(data), "utf-8-sig", "replace"))
    cheap = (_COSTLY.sub(_cheap_equivalent, line) if len(line) > _LONG_LINE else line for line in lines)
    try:
        # protobuf's type stubs lack this public function.
        message = text_format.ParseLines(cheap, kind())  # type: ignore[attr-defined]
    except (text_format.ParseError, RecursionError, ValueError) as error:
        raise FileError("file.format", _parse_error_message(error, kind.__name__)) from None
    try:
        # Only the binary parser limits the nesting of messages in every release of protobuf.
        return kind.FromString(message.SerializeToString())
    except (DecodeError, EncodeError, ValueError):
        raise FileError("file.format", f"a {kind.__name__} whose messages are nested too deeply") from None


def _cheap_equivalent(match: re.Match[str]) -> str:
    """Return text that means the same as a comment, white space or string, and is cheaper to tokenize.

    A comment or white space becomes one space. A long string is cut into several, each cut before an escape,
    since protobuf joins adjacent strings.
    """
    quote = match.string[match.start()]
    if quote not in "\"'":
        return " "
    return f"{quote} {quote}".join(_PIECE.findall(match.string, *match.span()))


def _parse_error_message(error: Exception, kind: str) -> str:
    """Return a short message for protobuf's error. For an unknown field, it suggests the nearest names."""
    reason = str(error)
    if isinstance(error, text_format.ParseError) and (unknown := _NO_SUCH_FIELD.search(reason[-400:])):
        message = descriptor_pool.Default().FindMessageTypeByName(unknown[1])
        hint = suggest(unknown[2], message.fields_by_name)
        return f"line {error.GetLine()}: a {message.name} has no field {unknown[2]!r}{hint}"
    # protobuf quotes the whole line, which may be the whole file, between the place and the cause.
    reason = reason if len(reason) < 160 else f"{reason[:60]} ... {reason[-90:]}"
    return f"broken or cut short as a {kind} in text form: {' '.join(reason.split())}"
