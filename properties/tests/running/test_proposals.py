"""A campaign favours the kinds of draw that reach new coverage, and keeps a corpus of several ranks."""

import pytest

from shapesmith.properties.running.corpus import Corpus
from shapesmith.properties.running.plan import plan
from shapesmith.properties.running.proposals import HALF_LIFE, GainRates
from shapesmith.properties.targets.protocol import Answer, Handshake
from shapesmith.properties.tests.oracle.test_numbers import fed
from shapesmith.properties.tests.support.sketch import case_of, op, x
from shapesmith.properties.verdicts.trial import Trial

KINDS = ("one", "other")


def test_the_shares_stay_as_they_are_while_nothing_is_gained():
    rates = GainRates()
    for _ in range(100):
        rates.count("one", False)
    assert [rates.weight(kind) for kind in KINDS] == pytest.approx([1, 1])


def test_the_kind_that_has_gained_lately_is_drawn_most():
    rates = GainRates()
    for gaining in KINDS:
        for number in range(3 * HALF_LIFE):
            kind = KINDS[number % 2]
            rates.count(kind, kind == gaining and number % 20 < 2)
        weights = {kind: rates.weight(kind) for kind in KINDS}
        assert weights[gaining] > 0.8 * sum(weights.values())


def test_the_corpus_keeps_the_smallest_case_of_each_rank_and_no_extreme_numbers(oracle, tmp_path):
    corpus = Corpus(tmp_path, plan(Handshake("everything", "")))
    terms = [op("Neg", one) for one in (x([2]), x([3]), x([2, 2]), op("Abs", x([3, 3])), fed([[[1e20]]]))]
    for case in map(case_of, terms):
        answer = Answer("tensors", coverage=frozenset(["negates"]))
        corpus.offer(Trial(case, oracle.examine(case), answer))
    assert [feed.shape for entry in corpus.entries for feed in entry.case.feeds.values()] == [(2,), (2, 2)]
