"""How often a graph is asked again, and what the further answers show."""

from collections.abc import Iterable
from dataclasses import replace

from shapesmith.properties.verdicts.trial import Trial

# A result counts as steady if it shows again this many times. Where it may well be flaky, more is asked.
REPEATS, REPEATS_IF_FLAKY = 5, 30
# A timeout has been waited out twice already, and each further wait is costly.
REPEATS_OF_A_TIMEOUT = 1
# While a flaky failure is reduced, each candidate gets this many chances to show it.
TRIES_OF_A_FLAKY_CANDIDATE = 8


def repeats_of(trial: Trial, may_be_flaky: bool = False) -> int:
    if trial.verdict == "timeout":
        return REPEATS_OF_A_TIMEOUT
    return REPEATS_IF_FLAKY if may_be_flaky else REPEATS


def without_varying_words(trial: Trial, repeats: Iterable[Trial]) -> Trial:
    """Mark the words of the message that changed when the graph was asked again, such as a temporary name."""
    words, varying = trial.symptom.said.split(), set(trial.answer.varying)
    for repeat in repeats:
        others = repeat.symptom.said.split()
        if repeat.verdict == trial.verdict and len(others) == len(words):
            varying.update(place for place, word in enumerate(words) if word != others[place])
    if varying == set(trial.answer.varying):
        return trial
    return replace(trial, answer=trial.answer.but(varying=tuple(sorted(varying))))
