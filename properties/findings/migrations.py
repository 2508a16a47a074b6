"""Files of earlier releases, brought up to date as they are read."""

import re
from typing import Any

import msgspec

Content = dict[str, Any]


class _OldBaseline(msgspec.Struct):
    """What formats 1 and 2 hold in another way. `passed` are digests of five bytes each."""

    failures: list[Content]
    support: dict[str, dict[str, tuple[int, int]]] = {}
    passed: bytes = b""


def baseline(content: Content) -> Content:
    """An entry's `digests` only saved work, and no case of this release has them."""
    if content["format"] >= 3:
        return content
    old = msgspec.convert(content, _OldBaseline)
    return _without(content, "support", "passed") | {
        "format": 3,
        "failures": [
            _without(entry, "digests", "passed_before") | {"any_way": _is_vague(entry)}
            for entry in old.failures
        ],
        "answered": {
            op: {form: counts[0] for form, counts in forms.items()} for op, forms in old.support.items()
        },
        "declined": {
            op: {form: counts[1] for form, counts in forms.items() if counts[1]}
            for op, forms in old.support.items()
        },
        "unnamed_passes": [old.passed[at : at + 5].hex() for at in range(0, len(old.passed), 5)],
    }


def fuzzing_state(content: Content) -> Content:
    return {"seeds" if name == "tickets" else name: value for name, value in content.items()}


def _is_vague(entry: Content) -> bool:
    """Format 1 kept no answer, and format 2 nothing of a death but its signal."""
    answer = entry.get("answer")
    return not isinstance(answer, dict) or bool(
        re.fullmatch(r"killed by \w+|exited with status \d+", str(answer.get("message")))
    )


def _without(content: Content, *names: str) -> Content:
    return {name: value for name, value in content.items() if name not in names}
