import os

import pytest

from control.app.cli.status import of_erasure
from erase.crosscheck.search import Search
from tests.erase.crosscheck.generated import Application

SEEDS = range(int(os.environ.get("CROSS_CHECK_SEEDS", "24")))


@pytest.mark.parametrize("seed", SEEDS)
def test_exit_0_means_that_the_subject_is_gone_and_no_bystander_is_ever_lost(
    tmp_path, operator, seed
):
    app = Application(tmp_path, seed, is_tidy=False)
    assert app.live() == app.own | app.retained | app.bystanders
    operator.stores = app.stores
    for _ in range(3):  # each time with the config that the hits propose
        operator.erase(app.subject)
        live = app.live()
        assert app.bystanders | app.retained <= live
        # Nor does it say that anything remains when nothing does.
        remains = any(each["state"] == "remaining" for each in operator.verdicts.values())
        assert not (remains and live.isdisjoint(app.own))
        if of_erasure(operator.erasure) == 0:
            assert live.isdisjoint(app.own)
            break
        operator.apply()


@pytest.mark.parametrize("seed", SEEDS)
def test_namesakes_numbers_words_and_mentions_raise_no_question(tmp_path, operator, seed):
    app = Application(tmp_path, seed, is_tidy=True)
    operator.stores = app.stores
    for dry_run in (True, False):
        operator.erase(app.subject, dry_run=dry_run)
        assert operator.found() == {("value", "invoices", "retained")}
    assert operator.erasure["status"] == "complete"
    assert app.live() == app.retained | app.bystanders


def test_a_search_finds_each_pattern_wherever_it_starts(rng):
    for _ in range(50):
        text = bytes(rng.choices(b"ab", k=rng.randint(1, 300)))
        cuts = (sorted(rng.sample(range(len(text) + 1), 2)) for _ in range(20))
        patterns = [*{text[start:end][:40] for start, end in cuts}, b"c" * 30]
        expected = [
            (index, start)
            for index, pattern in enumerate(patterns)
            for start in range(len(text))
            if text.startswith(pattern, start)
        ]
        assert sorted(Search(patterns).find(text)) == expected
