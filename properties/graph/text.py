"""Parses and escapes text that comes from users, graphs and targets."""

from shapesmith.properties.graph.errors import UsageError

_ESCAPES = {code: f"\\x{code:02x}" for code in (*range(10), *range(11, 32), *range(127, 160))}


def names(flags: list[str] | None) -> list[str]:
    """Return the names in all values of a repeatable flag, split at commas: ["a,b", "c"] gives three."""
    return [name.strip() for flag in flags or () for name in flag.split(",") if name.strip()]


def printable(text: str) -> str:
    """Return the text with all control characters but newline escaped, so that it is safe to print."""
    return text.translate(_ESCAPES)


def key_values(flags: list[str] | None) -> dict[str, str]:
    """Return the options given as `--option KEY=VALUE`. Raises UsageError for any other form."""
    options = {}
    for flag in flags or ():
        key, sign, value = flag.partition("=")
        if not (key and sign):
            raise UsageError(f"Expected an option as KEY=VALUE, such as opset=18, not {flag!r}.")
        options[key] = value
    return options
