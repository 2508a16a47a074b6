"""Converts the attributes and operands of a channels-first node to channels-last."""

from collections.abc import Mapping
from typing import Any

CHANNELS_FIRST = ("NCHW", "NCDHW")
# Attributes and operands with an entry, or a pair of entries, for each axis.
PER_AXIS = {"strides", "ksize", "dilations", "explicit_paddings", "input_sizes"}


def channels_last(entries: Any, rank: int) -> list[Any]:
    """Return a copy of a channels-first list, such as `strides`, reordered for channels last.

    The list has one or two entries for each of `rank` axes, and those of axis 1 move to the end. A list of
    any other length, as in an invalid graph, keeps its order.
    """
    width, rest = divmod(len(entries), rank)
    if rest or width > 2:
        return list(entries)
    return [*entries[:width], *entries[2 * width :], *entries[width : 2 * width]]


def channels_last_attrs(data_format: str, attrs: Mapping[str, Any]) -> dict[str, Any]:
    """Return the attributes that change when a channels-first node becomes channels-last, with new values."""
    lists = {name: attrs[name] for name in PER_AXIS.intersection(attrs) if isinstance(attrs[name], list)}
    moved = {name: channels_last(entries, len(data_format)) for name, entries in lists.items()}
    return {**moved, "data_format": f"N{data_format[2:]}C"}
