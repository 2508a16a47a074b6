"""Names and messages come from graphs and targets, and must not steer a terminal."""

_ESCAPES = {code: f"\\x{code:02x}" for code in (*range(10), *range(11, 32), *range(127, 160))}


def printable(text: str) -> str:
    return text.translate(_ESCAPES)
