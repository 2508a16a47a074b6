"""Text that comes from users, graphs and targets."""

_ESCAPES = {code: f"\\x{code:02x}" for code in (*range(10), *range(11, 32), *range(127, 160))}


def names(flags: list[str] | None) -> list[str]:
    """From flags that may be repeated and may hold commas."""
    return [name.strip() for flag in flags or () for name in flag.split(",") if name.strip()]


def printable(text: str) -> str:
    """It must not steer a terminal."""
    return text.translate(_ESCAPES)
