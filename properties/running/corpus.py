"""A campaign's corpus: the cases that reached new coverage in the importer, and are mutated further."""

import math
import random
from collections import Counter
from itertools import accumulate
from pathlib import Path
from typing import NamedTuple

import msgspec

from shapesmith.properties.findings import storage
from shapesmith.properties.findings.storage import Record
from shapesmith.properties.graph import editing, samples
from shapesmith.properties.graph.case import Case
from shapesmith.properties.graph.tensor import Tensor
from shapesmith.properties.running.plan import Plan
from shapesmith.properties.verdicts.trial import ALWAYS_FAILING, Trial

FOLDER = "corpus"
# A larger graph is slow to convert, and a mutation seldom lands where it matters.
MOST_OPS, MOST_BYTES = 40, 100_000
PICKS_BETWEEN_WEIGHT_UPDATES = 32
# A case that comes from a user's graph gets a coverage item of its own, with this prefix.
LIKE_PREFIX = "like "


class StoredEntry(msgspec.Struct, frozen=True):
    """The file of one corpus entry.

    `reached` lists the coverage items that the case was kept for: no earlier entry of the same rank had
    reached them, or only a larger entry had.
    """

    case: Record
    reached: list[str]
    format: int = storage.FORMAT


class Entry(NamedTuple):
    """A case of the corpus, with its tensors as TensorFlow executed them, and the items it was kept for."""

    case: Case
    tensors: dict[str, Tensor]
    reached: list[str]


class Corpus:
    """The cases that a campaign mutates. They are stored under `out`, and a later campaign loads them.

    Only the main process reads and writes the corpus. Workers are sent the cases to mutate.
    """

    def __init__(self, out: Path, plan: Plan) -> None:
        self._folder, self.entries = out / FOLDER, list[Entry]()
        # For each coverage item of an entry, how many cases have reached that item.
        self._hits = Counter[str]()
        self._weights, self._picks = list[float](), 0
        # The size of the smallest entry for each item and rank. Ranks are kept apart because the importer's
        # next condition may hold only at another rank.
        self._smallest_sizes: dict[tuple[str, int], int] = {}
        for path in sorted(self._folder.glob("*.json")):
            stored = storage.read(path, StoredEntry, "case of a corpus")
            if plan.includes(trial := stored.case.trial()):
                self._add(trial, stored.reached)

    def offer(self, trial: Trial, *, is_from_a_model: bool = False) -> None:
        """Keep the trial's case if it is valid, small, passes, and is the smallest to reach some coverage.

        A case competes only with those whose feeds have the same highest rank. A failing case is not kept,
        since its mutants would mostly fail for the same reason. A case that `is_from_a_model` needs no new
        coverage, and may feed unusually large or tiny numbers.
        """
        case, reached = trial.case, trial.answer.reached
        self._hits.update(reached & self._hits.keys())
        passes = trial.truth.status == "valid" and trial.verdict not in (*ALWAYS_FAILING, "unsupported")
        is_small = len(case.ops) <= MOST_OPS and len(case.serialized) <= MOST_BYTES and not case.is_huge
        # In a simpler graph, a mutation is likelier to land where it matters.
        size, rank = _size(trial), _rank(trial)
        new_items = sorted(
            item for item in reached if size < self._smallest_sizes.get((item, rank), math.inf)
        )
        if is_from_a_model:
            new_items.append(f"{LIKE_PREFIX}{case.identity.hex()}")
        if passes and is_small and new_items and (is_from_a_model or not _has_extreme_numbers(trial)):
            record = Record.of(case, trial.truth.with_numbers(None))
            path = self._folder / f"{case.identity.hex()}.json"
            storage.write(path, StoredEntry(record, new_items), indent=0)
            self._add(trial, new_items)

    @property
    def has_weights(self) -> bool:
        """True if some entry comes from a user's graph, and so may hold that user's weights."""
        return any(item.startswith(LIKE_PREFIX) for item in self._hits)

    def _add(self, trial: Trial, reached: list[str]) -> None:
        self.entries.append(Entry(trial.case, trial.truth.executed(), reached))
        self._hits.update(reached)
        size, rank = _size(trial), _rank(trial)
        self._smallest_sizes |= {
            (item, rank): min(size, self._smallest_sizes.get((item, rank), size)) for item in reached
        }

    def pick(self, chooser: random.Random) -> Entry:
        """Return a random entry to mutate, preferring the entries whose coverage few cases have reached.

        Each pick counts as one more case that has reached the entry's items.
        """
        if len(self._weights) < len(self.entries) or self._picks % PICKS_BETWEEN_WEIGHT_UPDATES == 0:
            rarest = (min(map(self._hits.__getitem__, entry.reached)) for entry in self.entries)
            self._weights = list(accumulate(1 / hits for hits in rarest))
        (entry,) = chooser.choices(self.entries, cum_weights=self._weights)
        self._picks += 1
        self._hits.update(entry.reached)
        return entry


def _size(trial: Trial) -> int:
    return len(trial.case.ops) + len(trial.features)


def _rank(trial: Trial) -> int:
    return max((feed.rank for feed in trial.case.feeds.values()), default=0)


def _has_extreme_numbers(trial: Trial) -> bool:
    """True if the case feeds unusually large or tiny numbers, which makes it a poor start for mutations.

    An added op would read what has overflowed or underflowed in the first op, and importers may differ on
    that.
    """
    fed = (source for source in editing.sources(trial.case) if source.data and not source.is_const)
    return any(samples.is_extreme(source.elements()) for source in fed)
