"""The baton orders short work, and keeps nobody waiting for long."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor

from control.base import baton
from control.base.outside import Dependency


def test_holders_run_one_after_another(monkeypatch):
    monkeypatch.setattr(baton, "TURN_SECONDS", 60)
    running, most = [], []

    def work(_):
        with baton.held():
            running.append(1)
            time.sleep(0.001)
            most.append(len(running))
            running.pop()

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(work, range(40)))
    assert (max(most), len(baton._queue)) == (1, 0)


def is_overtaken():
    def work():
        with baton.held():
            done.set()

    done = threading.Event()
    threading.Thread(target=work, daemon=True).start()
    return done.wait(10)


def test_a_holder_that_is_stuck_stops_nobody():
    with baton.held():
        assert is_overtaken()


def test_a_call_to_the_outside_passes_it_on(monkeypatch):
    monkeypatch.setattr(baton, "TURN_SECONDS", 60)
    with baton.held(), Dependency("model", 0).watching():
        assert is_overtaken()
