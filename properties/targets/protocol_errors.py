"""Recognises a malformed reply, which would otherwise be ignored and make the target seem to hang."""

import json
import re
from contextlib import suppress

from shapesmith.properties.graph.errors import UsageError
from shapesmith.properties.targets.protocol import KINDS

MOST_OBJECTS, LONGEST_QUOTE = 20, 300


def find_malformed_reply(output: str, key: str, value: int | None) -> UsageError | None:
    """Return the error to raise if `output` holds a malformed attempt at a reply, or else None.

    `output` is the target's standard output since the request. A valid reply is a JSON object that stands
    alone on one line and has `key`, with `value` if that is given.
    """
    for start in [brace.start() for brace in re.finditer(r"(?m)^\{", output)][-MOST_OBJECTS:]:
        with suppress(ValueError, RecursionError):
            message, end = json.JSONDecoder().raw_decode(output, start)
            text, is_answer = output[start:end], bool(message.keys() & KINDS)
            if key in message and value in (None, message[key]):
                got = "JSON over several lines" if "\n" in text else "no line break after it"
                return protocol_error("the reply alone on one line", got, text)
            if value is None or not is_answer:
                continue
            if key not in message and message.keys() <= {*KINDS}:
                return protocol_error(
                    f'a reply with the request\'s "{key}": {value}', f"one without an {key}", text
                )
            if message.get(key) == str(value):
                return protocol_error(f'"{key}": {value}, a number as in the request', "a string", text)
    return None


def protocol_error(expected: str, got: str, text: str) -> UsageError:
    """Return the UsageError that says "Expected `expected`, but got `got`" and quotes the reply's `text`."""
    quote = text if len(text) <= LONGEST_QUOTE else f"{text[:LONGEST_QUOTE]}…"
    return UsageError(
        f"The target broke the protocol. Expected {expected}, but got {got}.\nIts reply: {quote}"
    )
