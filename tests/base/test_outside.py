"""The breaker, and the rule that nothing outside is called under a write lock."""

import threading
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest

from control.access.tenant_keys import lifecycle
from control.access.tenant_keys.schemas import KeyChoice
from control.base import outside
from control.base.outside import Dependency, Paused
from control.core.transaction import SYSTEM
from control.rules.policy.rulings import require_answering
from policies.opa import OpaEvaluator
from policies.wasm import shipped_policy
from tests.support.stores import SqliteTable, notes_of
from tests.support.world import TENANT, body, open_world


def hang():
    raise TimeoutError


def test_a_dependency_that_keeps_hanging_is_refused_until_one_caller_finds_it_back(monkeypatch):
    clock = SimpleNamespace(monotonic=lambda: 0)
    monkeypatch.setattr(outside, "time", clock)
    server, asked, answer = Dependency("opa", 5, tolerance=2), threading.Event(), threading.Event()
    for work, error in [(hang, TimeoutError), (lambda: 1 / 0, ZeroDivisionError)] * 2:
        with pytest.raises(Paused if server.is_paused else error):
            server.call(work, 60)
    assert server.is_paused
    clock.monotonic = lambda: 6
    with ThreadPoolExecutor() as pool:
        trial = pool.submit(server.call, lambda: asked.set() or answer.wait(60), 60)
        asked.wait(60)
        with pytest.raises(Paused):
            server.call(int, 60)
        answer.set()
    assert (trial.result(), server.call(int, 60)) == (True, 0)


def test_a_client_that_ignores_its_own_timeout_is_given_up():
    with pytest.raises(TimeoutError):
        Dependency("opa", 5).call((never := threading.Event()).wait, 0.01)
    never.set()


def test_the_suite_notices_a_call_under_a_write_lock(tmp_path, calls_under_a_lock):
    with open_world(tmp_path, {"notes": SqliteTable(tmp_path).fill(notes_of("bob")).config()}) as w:
        warden = w.warden
        w.add_tenant("globex")
        with warden.write(TENANT, SYSTEM):
            require_answering(warden.engines)
            warden.key_store.tenant_keys("globex")
            with warden.config.store("notes").session():
                pass
    assert [each.partition(":\n")[0] for each in calls_under_a_lock] == [
        "policy",
        "kms",
        "store:notes",
    ]
    calls_under_a_lock.clear()


def test_a_key_that_is_rotated_while_a_write_waits_is_opened_outside_the_lock(
    tmp_path, monkeypatch
):
    with open_world(tmp_path, kms={"cache_seconds": 0}) as world:
        store, open_key = world.warden.key_store, world.warden.key_store._open_cached

        def open_and_rotate(row):
            keys = open_key(row)
            monkeypatch.setattr(store, "_open_cached", open_key)
            lifecycle.rotate(world.warden, TENANT, SYSTEM, KeyChoice())
            return keys

        before = store.row(TENANT).kms_key_id
        monkeypatch.setattr(store, "_open_cached", open_and_rotate)
        with world.warden.write(TENANT, SYSTEM) as tx:
            made = tx.keys.subject_key("alice")
        assert store.row(TENANT).kms_key_id != before
        with world.warden.read(TENANT) as tx:
            assert tx.keys.by_id(made.id).secret == made.key.secret


def test_opa_is_asked_each_question_of_a_batch_once_and_no_write_is_made_twice(
    tmp_path, monkeypatch
):
    asked = []

    def evaluate(_, package, question):
        asked.append(question["category"])
        return shipped_policy()._evaluate(package, question)

    monkeypatch.setattr(OpaEvaluator, "_evaluate", evaluate)
    with open_world(tmp_path, opa={"url": "http://127.0.0.1:1", "timeout_seconds": 30}) as world:
        writes = [body(f"Tea {n}", category=f"c{n % 3}") for n in range(6)]
        items = world.agent.client.remember_many([*writes, body(purpose="other")])["items"]
        assert [each["status"] for each in items] == [201] * 6 + [403]
        assert sorted(asked) == ["c0", "c1", "c2"]
        actions = [each["action"] for each in world.events()]
        assert (actions.count("memory.written"), actions.count("memory.refused")) == (6, 1)
