"""How often a graph is retried to detect flakiness, and what the repeated answers show."""

from collections.abc import Iterable
from dataclasses import replace

from shapesmith.properties.verdicts.trial import Trial

# A result counts as stable if it repeats this many times. A result that may well be flaky needs more repeats.
REPEATS, REPEATS_IF_FLAKY = 5, 30
# A timeout has been waited out twice already, and each further wait is costly.
REPEATS_OF_A_TIMEOUT = 1
# While a flaky failure is reduced, each candidate gets this many attempts to reproduce it.
TRIES_OF_A_FLAKY_CANDIDATE = 8


def repeats_of(trial: Trial, may_be_flaky: bool = False) -> int:
    """Return how many times to repeat a trial before its result counts as stable."""
    if trial.verdict == "timeout":
        return REPEATS_OF_A_TIMEOUT
    return REPEATS_IF_FLAKY if may_be_flaky else REPEATS


def without_varying_words(trial: Trial, repeats: Iterable[Trial]) -> Trial:
    """Return the trial with a symptom that ignores the words of its error message that vary between runs.

    A word varies if one of the `repeats` has another word in its place. Such a word, for example the name of
    a temporary file, must not become part of a signature.
    """
    words, varying = trial.symptom.said.split(), set(trial.answer.varying)
    for repeat in repeats:
        others = repeat.symptom.said.split()
        if repeat.verdict == trial.verdict and len(others) == len(words):
            varying.update(place for place, word in enumerate(words) if word != others[place])
    if varying == set(trial.answer.varying):
        return trial
    return replace(trial, answer=trial.answer.but(varying=tuple(sorted(varying))))
