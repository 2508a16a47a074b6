"""Restating a node that takes its channels first as one that takes them last."""

from collections.abc import Mapping
from typing import Any

CHANNELS_FIRST = ("NCHW", "NCDHW")
# Attributes and operands with an entry, or a pair of entries, for each axis.
PER_AXIS = {"strides", "ksize", "dilations", "explicit_paddings", "input_sizes"}


def channels_last(entries: Any, rank: int) -> list[Any]:
    """Entries that do not come out even over the axes, as in an invalid graph, stay as they are."""
    width, rest = divmod(len(entries), rank)
    if rest or width > 2:
        return list(entries)
    return [*entries[:width], *entries[2 * width :], *entries[width : 2 * width]]


def channels_last_attrs(data_format: str, attrs: Mapping[str, Any]) -> dict[str, Any]:
    """Those that change."""
    lists = {name: attrs[name] for name in PER_AXIS.intersection(attrs) if isinstance(attrs[name], list)}
    moved = {name: channels_last(entries, len(data_format)) for name, entries in lists.items()}
    return {**moved, "data_format": f"N{data_format[2:]}C"}
