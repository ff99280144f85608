"""Requests that wait together commit together, and each has an outcome of its own."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest
from sqlalchemy.exc import OperationalError

from control.base.groups import Groups
from control.base.parts import PART_COST
from tests.support.processes import eventually


class Ledger:
    """Its first transaction begins only once all requests are in the queue."""

    def __init__(self, at_begin=None, at_commit=None):
        self.commits, self._faults, self._open = [], [at_begin, at_commit], threading.Event()
        self._groups = Groups(self._transaction)

    @contextmanager
    def _transaction(self, _tenant):
        self._open.wait()
        (at_begin, at_commit), self._faults, rows = self._faults, [None, None], []
        if at_begin:
            raise at_begin
        yield rows
        if at_commit:
            raise at_commit
        self.commits.append(rows)

    def ask(self, *divisors, cost=1):
        def work(rows, divisor):
            rows.append(divisor)
            return 12 // divisor

        with ThreadPoolExecutor(len(divisors)) as pool:
            asked = []
            for each in divisors:
                asked.append(
                    pool.submit(self._groups.run, "t", lambda rows, d=each: work(rows, d), cost)
                )
                eventually(lambda: len(self._groups._queues.get("t", ())) == len(asked))
            self._open.set()
        assert not self._groups._queues
        return [type(each.exception()) if each.exception() else each.result() for each in asked]


def test_a_group_is_one_commit_up_to_the_cost_of_a_part():
    ledger = Ledger()
    assert ledger.ask(1, 2, 3, 4, cost=PART_COST // 3) == [12, 6, 4, 3]
    assert ledger.commits == [[1, 2, 3], [4]]


def test_work_that_raises_fails_alone_and_leaves_nothing():
    ledger = Ledger()
    assert ledger.ask(1, 0, 3) == [12, ZeroDivisionError, 4]
    assert sorted(ledger.commits) == [[1], [3]]


@pytest.mark.parametrize(
    ("is_lost", "answers", "commits"), [(True, [OperationalError] * 2, 0), (False, [12, 6], 2)]
)
def test_a_commit_is_only_tried_again_if_it_is_known_to_have_failed(is_lost, answers, commits):
    ledger = Ledger(at_commit=OperationalError("", None, OSError(), connection_invalidated=is_lost))
    assert (ledger.ask(1, 2), len(ledger.commits)) == (answers, commits)


def test_nobody_is_left_waiting_behind_a_transaction_that_does_not_begin():
    assert Ledger(at_begin=TimeoutError()).ask(1, 2, 3) == [TimeoutError, 6, 4]
