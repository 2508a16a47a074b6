"""Which forms of each op a target takes, so that it cannot pass by declining what it once took."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from math import comb

from shapesmith.properties.graph.traits import traits
from shapesmith.properties.verdicts.declines import refusal
from shapesmith.properties.verdicts.trial import Trial

# For each op and each of its traits, a number of valid cases.
Forms = dict[str, dict[str, int]]

FEWEST_ANSWERED = 4
# On other cases than the baseline's, a form is lost only if chance would explain that more seldom than this.
CHANCE = 1e-4
MOST_REASONS = 3


class Support:
    def __init__(self, answered: Forms, declined: Forms) -> None:
        self._before = answered, declined
        self._answered, self._declined = (defaultdict[str, Counter[str]](Counter) for _ in range(2))
        self._lost_cases, self._reasons = Counter[str](), Counter[str]()

    def count(self, trial: Trial) -> None:
        if trial.truth.status == "valid" and len(set(trial.case.ops)) == 1:
            op, answer = trial.case.ops[0], trial.answer
            forms = (trait.within_its_op() for trait in traits(trial.case))
            (self._declined if answer.kind == "unsupported" else self._answered)[op].update(forms)
            if answer.was_asked_to_run:
                (self._answered if answer.ran else self._declined)[op]["values"] += 1

    def lose(self, trial: Trial) -> None:
        """It passed before, and is declined."""
        self._lost_cases[trial.op] += 1
        self._reasons[refusal(trial).strip().partition("\n")[0][:120]] += 1

    def merged(self, answered: Forms, declined: Forms) -> tuple[Forms, Forms]:
        """With this run's counts where it has seen more, or a loss. Those too small to show anything go."""
        merged: tuple[Forms, Forms] = {}, {}
        for op in sorted({*answered, *self._answered}):
            for form in sorted({*answered.get(op, ()), *self._answered[op]}):
                old = answered.get(op, {}).get(form, 0), declined.get(op, {}).get(form, 0)
                new = self._answered[op][form], self._declined[op][form]
                counts = new if sum(new) >= sum(old) or (new[1] and not new[0]) else old
                for forms, count in zip(merged, counts, strict=True):
                    if count and counts[0] >= FEWEST_ANSWERED:
                        forms.setdefault(op, {})[form] = count
        return merged

    def losses(self) -> Iterator[str]:
        answered, declined = self._before
        for op in sorted({*self._lost_cases, *answered}):
            chances = {
                form: comb(refused + now, now) / comb(count + refused + now, now)
                for form, count in answered.get(op, {}).items()
                for now, refused in [(self._declined[op][form], declined.get(op, {}).get(form, 0))]
                if now and not self._answered[op][form]
            }
            if count := self._lost_cases[op]:
                forms = f", among them all with {', '.join(chances)}" if chances else ""
                yield f"Lost support for {op}: it declines {count} cases that passed before{forms}."
            elif certain := [form for form, chance in chances.items() if chance < CHANCE]:
                yield f"Lost support for {op}: it declines every case with {', '.join(certain)}."
        if self._reasons:
            reasons = (f"{reason!r} ({count})" for reason, count in self._reasons.most_common(MOST_REASONS))
            yield f"Its reasons for declining those: {', '.join(reasons)}."
