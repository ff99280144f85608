"""Whoever waits for the write lock gets it before one who has just had it."""

import fcntl
import threading
from contextlib import closing

import pytest

from control.base import turns
from control.base.db import Database
from control.base.flock import try_lock
from tests.support.processes import eventually


@pytest.fixture
def database(tmp_path):
    with closing(Database(None, tmp_path, tmp_path / "data.db")) as opened:
        yield opened


def order_of_writes(busy, waiting, is_waiting):
    order = []

    def switch():
        with waiting.write():
            order.append("switch")

    thread = threading.Thread(target=switch)
    with busy.write():
        thread.start()
        eventually(is_waiting)
    for _ in range(3):
        with busy.write():
            order.append("part")
    thread.join()
    return order


def test_long_work_does_not_overtake_a_waiting_thread(database):
    order = order_of_writes(database, database, lambda: len(database._turns._queue) == 2)
    assert order == ["switch", "part", "part", "part"]


def test_long_work_does_not_overtake_a_writer_that_shares_only_the_files(database, tmp_path):
    def is_at_the_gate():
        with open(tmp_path / "data.db.lock") as gate:
            return not try_lock(gate)

    with closing(Database(None, tmp_path, tmp_path / "data.db")) as other:
        assert order_of_writes(database, other, is_at_the_gate)[0] == "switch"


def test_a_process_that_is_frozen_at_the_gate_stops_no_writer(database, tmp_path, monkeypatch):
    monkeypatch.setattr(turns, "GATE_WAIT_SECONDS", 0.01)
    with open(tmp_path / "data.db.lock", "w") as gate:
        fcntl.flock(gate, fcntl.LOCK_EX)
        with database.write() as connection:
            connection.exec_driver_sql("CREATE TABLE written (id)")
    with database.read() as connection:
        assert connection.exec_driver_sql("SELECT name FROM sqlite_master").all() == [("written",)]
