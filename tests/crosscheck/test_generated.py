import os

import pytest

from control.cli.status import of_erasure
from tests.crosscheck.generated import Application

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
