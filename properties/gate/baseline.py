"""The baseline file: what a target's handshake promised, the outcome of each case, and the known findings.

The format is designed for git. Each record is one line that holds its own key, so no merge can move a part of
one record to another. A blank line follows each record, since git treats changes to adjacent lines as a
conflict.
"""

import json
import zlib
from collections import defaultdict
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

import msgspec

from shapesmith.properties.findings import storage
from shapesmith.properties.findings.finding import Finding
from shapesmith.properties.gate import migrations
from shapesmith.properties.gate.entry import Entry, Graphs
from shapesmith.properties.gate.lines import CaseLine, graph_lines
from shapesmith.properties.gate.promises import Promises
from shapesmith.properties.graph.errors import UsageError
from shapesmith.properties.graph.files import write_bytes
from shapesmith.properties.reduction.cause import Cause

FORMAT = 4

Cases = Literal["generated", "recorded"]


class Baseline(Promises, msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True, dict=True):
    """The contents of a baseline file.

    `seed` and `examples` are the settings of the check that wrote it, or None if they are not known.
    `failures` are the findings, `outcomes` has a line for each case, and `graphs` has the packed graphs of
    each finding, keyed by the finding's id and a line number.
    """

    format: int = FORMAT
    cases: Cases | None = None
    seed: int | None = None
    examples: int | Literal["default"] | None = None
    versions: dict[str, str] = {}
    options: dict[str, str] = {}
    evidence: list[str]
    failures: list[Entry]
    outcomes: dict[str, CaseLine] = {}
    graphs: dict[str, str] = {}

    @classmethod
    def read(cls, path: Path) -> "Baseline":
        """Read a baseline of any format version. Raise UsageError if any part of the file is damaged."""
        baseline = storage.read(path, cls, "baseline", FORMAT, migrations.migrated)
        if damage := baseline._merge_damage():
            raise UsageError(f"{path} is a damaged baseline: {damage}. {storage.MERGE_ADVICE}")
        return baseline

    def _merge_damage(self) -> str:
        """Describe the first inconsistency that a bad merge has left. Return "" if there is none."""
        for entry in self.failures:
            if entry != self.entries[entry.id]:
                return f"it has two different lines for the finding {entry.id}"
            if entry.graph and entry.id not in self._packed:
                return f"it lacks the lines in `graphs` of the finding {entry.id}"
        for name, text in self._packed.items():
            if name not in self.entries:
                return f"it has lines in `graphs` for {name}, which is not among its `failures`"
            try:
                Graphs.unpacked(text)
            except (ValueError, zlib.error, msgspec.MsgspecError):
                return f"the lines in `graphs` of the finding {name} are damaged"
        return ""

    def write(self, path: Path) -> None:
        content = msgspec.to_builtins(self)
        # False flags are left out, to keep the lines short.
        content["failures"] = [
            {name: value for name, value in entry.items() if value is not False}
            for entry in content["failures"]
        ]
        first = ("format", "cases", "seed", "examples", "versions", "options")
        fields = (f'  "{name}": {_json_by_line(content[name])}' for name in dict.fromkeys([*first, *content]))
        write_bytes(path, ("{\n" + ",\n\n".join(fields) + "\n}\n").encode(errors="backslashreplace"))

    @cached_property
    def entries(self) -> dict[str, Entry]:
        return {entry.id: entry for entry in self.failures}

    @cached_property
    def _packed(self) -> dict[str, str]:
        packed = defaultdict[str, str](str)
        for key, text in sorted(self.graphs.items()):
            packed[key.rpartition(" ")[0]] += text
        return packed

    @cached_property
    def stored(self) -> dict[str, Graphs]:
        """The graphs of each finding that has any, by its id."""
        return {name: Graphs.unpacked(text) for name, text in self._packed.items()}

    @cached_property
    def _causes(self) -> list[tuple[Entry, Cause]]:
        """The entries that have a cause, each with that cause. Fixed entries come last."""
        causes = ((self.entries[name], graphs.cause()) for name, graphs in self.stored.items())
        return sorted(((entry, cause) for entry, cause in causes if cause), key=lambda pair: pair[0].fixed)

    def entry_for(self, finding: Finding) -> Entry | None:
        """Return the entry with the finding's id, or else an entry with the same cause, or else None.

        A regression that was split off from a known finding matches only by its id.
        """
        if finding.id in self.entries or finding.passed_before:
            return self.entries.get(finding.id)
        own = finding.cause()
        return next((entry for entry, cause in self._causes if cause.is_same(own)), None)

    def reason_and_link(self, entry: Entry) -> tuple[str, str]:
        """Return an entry's `reason` and `link`. A missing one is taken from its group, or else is ""."""
        group = [entry, *(other for other in self.failures if entry.group and other.group == entry.group)]
        reason = next((other.reason for other in group if other.reason), "")
        return reason, next((other.link for other in group if other.link), "")

    def graphs_with(self, replaced: dict[str, Graphs]) -> dict[str, str]:
        """Return a copy of the field `graphs`, in which the findings in `replaced` have new graphs.

        `replaced` is keyed by the id of a finding.
        """
        lines = {key: text for key, text in self.graphs.items() if key.rpartition(" ")[0] not in replaced}
        for name, graphs in replaced.items():
            lines |= graph_lines(name, graphs)
        return dict(sorted(lines.items()))


EMPTY = Baseline(evidence=[], failures=[])


def _json_by_line(value: Any) -> str:
    """Return JSON in which each item of a list or an object has a line of its own."""
    if not value or not isinstance(value, list | dict):
        return _json(value)
    if isinstance(value, list):
        return "[\n" + ",\n\n".join(f"    {_json(item)}" for item in value) + "\n  ]"
    return "{\n" + ",\n\n".join(f"    {_json(key)}: {_json(item)}" for key, item in value.items()) + "\n  }"


def _json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)
