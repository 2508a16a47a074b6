"""Which forms of each op a target takes, so that it cannot pass by declining what it once took."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from math import comb

from shapesmith.properties.judging.trial import Trial
from shapesmith.properties.model.case import Case
from shapesmith.properties.model.traits import traits

# For each trait, how many valid cases were answered and how many declined.
Counts = dict[str, tuple[int, int]]

FEWEST_ANSWERED = 4
# On other cases than the baseline's, a trait is lost only if chance would explain that more seldom than this.
CHANCE = 1e-4
MOST_REASONS = 3


class Support:
    def __init__(self, before: Mapping[str, Counts]) -> None:
        self._before, self._now = before, dict[str, Counts]()
        self._lost_cases, self._reasons = Counter[str](), Counter[str]()

    def count(self, trial: Trial, passed_before: bool) -> None:
        if trial.truth.status == "valid":
            excuse = trial.answer.message if trial.verdict == "unsupported" else None
            self._count(trial, excuse, passed_before, traits)

    def count_run(self, trial: Trial, passed_before: bool) -> None:
        self._count(trial, trial.answer.declined, passed_before, lambda case: ["values"])

    def _count(
        self, trial: Trial, excuse: str | None, passed_before: bool, forms: Callable[[Case], Iterable[str]]
    ) -> None:
        is_declined = excuse is not None
        if excuse is not None and passed_before:
            self._lost_cases[trial.op] += 1
            self._reasons[excuse.strip().partition("\n")[0][:120]] += 1
        if len(set(trial.case.ops)) == 1:
            counts = self._now.setdefault(op := trial.case.ops[0], {})
            for trait in (trait.removeprefix(f"{op} ") for trait in forms(trial.case)):
                answered, declined = counts.get(trait, (0, 0))
                counts[trait] = answered + (not is_declined), declined + is_declined

    def updated(self) -> dict[str, Counts]:
        """Without the counts that are too small to show anything."""
        kept = {
            op: {trait: counts[trait] for trait in sorted(counts) if counts[trait][0] >= FEWEST_ANSWERED}
            for op, counts in sorted({**self._before, **self._now}.items())
        }
        return {op: counts for op, counts in kept.items() if counts}

    def losses(self) -> Iterator[str]:
        for op in sorted({*self._lost_cases, *self._before}):
            lost = {
                trait: comb(declined + now[1], now[1]) / comb(answered + declined + now[1], now[1])
                for trait, (answered, declined) in self._before.get(op, {}).items()
                if (now := self._now.get(op, {}).get(trait)) and not now[0]
            }
            if count := self._lost_cases[op]:
                forms = f", among them all with {', '.join(lost)}" if lost else ""
                yield f"Lost support for {op}: it declines {count} cases that passed before{forms}."
            elif certain := [trait for trait, chance in lost.items() if chance < CHANCE]:
                yield f"Lost support for {op}: it declines every case with {', '.join(certain)}."
        if self._reasons:
            reasons = (f"{reason!r} ({count})" for reason, count in self._reasons.most_common(MOST_REASONS))
            yield f"Its reasons for declining those: {', '.join(reasons)}."
