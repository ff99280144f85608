"""No cache changes an answer, outlasts a bar or grows without bound."""

import gc
import random
import time
from collections import defaultdict
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta

import pytest
from sqlalchemy import event, insert

from control.base import clock
from control.base.cache import ENTRY_BYTES, Caches
from control.core.keys.cipher import Key
from control.core.migrations.chains import table_names
from control.core.transaction import SYSTEM
from control.rules.restrictions.models import restrictions
from memwarden import ApiError, Client
from tests.support import tour
from tests.support.embedding import model_server
from tests.support.world import BANK, PLACE, PURPOSE, TENANT, open_world, refused

# All that a transaction may do without raising the counter. Add to it only what no cache reads.
MAY_INSERT = {"banks", "changes", "lineage", "memories", "revisions", "source_parts", "terms"}
MAY_UPDATE = {
    "memories": {"last_revision", "uses", "used_at"},
    # With a new revision on the same shelf, or by a use, which says so if an end comes sooner.
    "revisions": {"live", "retired_at", "ends_at", "end_cause"},
}
NEVER_CACHED = {
    *("audit_events", "audit_heads", "audit_pieces", "audit_runs", "journal_marks", "milestones"),
    *("recalls", "servings", "recall_gaps", "prunings", "departed", "pending_uses", "retries"),
    *("alerts", "webhook_deliveries", "pending_scrubs", "erasure_steps"),
    *("index_outbox", "index_pins", "index_purges"),
    "vectors",  # cached, but those of a revision and a model are always the same
}


@contextmanager
def watching(database):
    """Yields what was committed without a raise. It knows nothing of the service but its tables."""
    unannounced, pending = set(), defaultdict(set)

    def watch(connection, _record):
        connection.create_function("note", 1, pending[connection].add)
        watched = {"raise": "UPDATE OF bars ON audit_heads WHEN new.bars > old.bars"}
        for table in table_names("data") - NEVER_CACHED:
            columns = {row[1] for row in connection.execute(f"PRAGMA table_info({table})")}
            columns = ", ".join(f'"{each}"' for each in columns - MAY_UPDATE.get(table, set()))
            watched[f"update {table}"] = f"UPDATE OF {columns} ON {table}"
            watched[f"delete {table}"] = f"DELETE ON {table}"
            if table not in MAY_INSERT:
                watched[f"insert {table}"] = f"INSERT ON {table}"
        for name, change in watched.items():
            connection.execute(
                f"CREATE TEMP TRIGGER \"{name}\" AFTER {change} BEGIN SELECT note('{name}'); END"
            )

    def ends(connection, *, kept=False):
        changes = pending[connection.connection.driver_connection]
        unannounced.update(changes if kept and "raise" not in changes else ())
        changes.clear()

    database.close()
    event.listen(database.engine, "connect", watch)
    event.listen(database.engine, "commit", lambda connection: ends(connection, kept=True))
    event.listen(database.engine, "rollback", ends)
    yield unannounced


@pytest.mark.slow
def test_whatever_may_bar_something_raises_the_counter(tmp_path, postgresql_server):
    """The tour calls every route, and every table counts unless it is listed above."""
    with (
        tour.settings(tmp_path, postgresql_server) as settings,
        open_world(tmp_path, **settings) as world,
        watching(world.warden.data) as unannounced,
    ):
        tour.Tour(world).take()
    assert not unannounced


def test_a_bar_that_does_not_raise_the_counter_is_noticed(embedded):
    def restrict(tx):
        row = {"request_id": str(tx.now), "subject_hash": "h", "placed_at": tx.now}
        tx.db.execute(insert(restrictions).values(**row, tenant_id=TENANT))

    with watching(embedded.warden.data) as unannounced:
        embedded.write()
        embedded.recall("tea")
        with embedded.warden.write(TENANT, SYSTEM) as tx:
            restrict(tx)
        assert unannounced == set()
        embedded.warden.commit(TENANT, SYSTEM, restrict)
        assert unannounced == {"insert restrictions"}


def bars(world):
    with world.warden.read(TENANT) as tx:
        return tx.log.bars


def test_an_agents_usual_requests_leave_the_caches_warm(embedded):
    first = embedded.write("note shared", subject=None)["id"]
    before = bars(embedded)
    embedded.write("note", key="k")
    embedded.write("note again", key="k")
    embedded.write("note of a newcomer", subject="bob", kind="agent", parents=[first])
    embedded.write("note shared too", subject=None)
    embedded.agent.client.memory(embedded.recall("note")["memories"][0]["id"])
    assert bars(embedded) == before


@contextmanager
def two_replicas(folder, databases, **settings):
    """The second caches nothing."""
    settings |= databases()
    with (
        open_world(folder, **settings) as world,
        open_world(folder, **settings, kms={"cache_seconds": 0}) as other,
    ):
        yield world, other


class Mix:
    """Random steps, on either of two replicas."""

    WORDS = "tea", "Oslo", "bike", "rain", "Maria", "jazz"

    def __init__(self, seed, worlds, days_pass):
        self.rng, self.worlds, self.days_pass = random.Random(seed), worlds, days_pass
        self.ids, self.switches = [], []

    def step(self):
        steps = [self.write] * 12 + [self.kill, self.lift, self.consent, self.forget, self.wait]
        try:
            self.rng.choice(steps)(self.rng.choice(self.worlds))
        except ApiError as error:
            if error.status >= 500:
                raise

    def soon(self):
        return (clock.now() + timedelta(self.rng.randint(1, 3))).isoformat()

    def write(self, world):
        pick = self.rng.choice
        cited = {"kind": "agent", "parents": [pick(self.ids[-4:])]} if self.ids else {}
        more = pick([{}, cited, cited, {"key": pick("ab")}, {"kind": "web"}, {"type": "brief"}])
        text = " ".join(self.rng.choices(self.WORDS, k=self.rng.randint(1, 3)))
        subject = pick(["alice", "alice", "bob", None])
        self.ids.append(world.write(text, subject, source=pick("xyz"), **more)["id"])

    def kill(self, world):
        named = {"source": self.rng.choice("xyz"), "memory": self.rng.choice(self.ids or ["none"])}
        scope, target = self.rng.choice(list(named.items()))
        ending = {"scope": scope, "target": target, "ends_at": self.soon()}
        self.switches.append(world.admin.kill(TENANT, **ending, reason="A drill")["id"])

    def lift(self, world):
        if self.switches:
            world.admin.lift(TENANT, self.switches.pop())

    def consent(self, world):
        world.consent(True, self.rng.choice(["alice", "bob"]), expires_at=self.soon())

    def forget(self, world):
        world.agent.client.forget(self.rng.choice(self.ids or ["none"]))

    def wait(self, _):
        self.days_pass(1.1)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("seed", "rule"),
    [
        (1, {"strategy": "ttl", "ttl_days": 1, "type": "brief"}),
        (2, {"strategy": "lru", "max_memories": 5}),
        (3, {"strategy": "decay", "half_life_days": 0.5}),
    ],
)
def test_a_warm_replica_answers_as_one_that_caches_nothing(
    tmp_path, databases, days_pass, monkeypatch, seed, rule
):
    monkeypatch.setattr("control.memory.ledger.shelves.COMMON", 1)
    monkeypatch.setattr("control.memory.indexes.comparing.BLOCK", 4)

    def answer(world, **asked):
        memories = world.recall("tea Oslo bike Maria", **asked)["memories"]
        return [(each["id"], each["revision"], each["scores"]) for each in memories]

    with model_server() as model:
        embedder = {"kind": "openai", "url": model.url, "model": "words"}
        with two_replicas(tmp_path, databases, embedder=embedder) as (warm, cold):
            warm.admin.declare_purpose(TENANT, PURPOSE, basis="consent")
            warm.retain(rule)
            warm.consent(True)
            mix, served = Mix(seed, (warm, cold), days_pass), 0
            for number in range(70):
                mix.step()
                asked = {"subject": "bob", "include_untrusted": True} if number % 3 == 0 else {}
                found = answer(warm, **asked)
                assert found == answer(cold, **asked)
                served += len(found)
            assert served > 150
            assert (warm.warden.caches.size > 0, cold.warden.caches.size) == (True, 0)


def test_the_end_of_an_ancestor_hides_a_chain_that_is_cached(world, days_pass):
    world.retain({"strategy": "ttl", "ttl_days": 1, "type": "brief"})
    last = world.write("note 0", subject=None, type="brief")["id"]
    for number in range(1, 5):
        last = world.write(f"note {number}", kind="agent", parents=[last])["id"]
    assert len(world.texts("note")) == 5
    days_pass(2)
    assert world.texts("note") == set()
    with refused(403, "parent_unavailable"):
        world.write("note 5", kind="agent", parents=[last])


def test_a_consent_that_expires_stops_writes_though_it_is_cached(embedded, days_pass):
    embedded.admin.declare_purpose(TENANT, PURPOSE, basis="consent")
    embedded.consent(True, expires_at=(clock.now() + timedelta(1)).isoformat())
    embedded.write("note")
    days_pass(2)
    with refused(403, "consent_required"):
        embedded.write("note later")


def test_a_banks_first_shared_memory_reaches_a_replica_that_knew_of_none(tmp_path, databases):
    with two_replicas(tmp_path, databases) as (world, other):
        world.write("note own")
        assert world.texts("note") == {"note own"}
        # As after a crash between the key store's commit and the data's.
        other.warden.commit(TENANT, SYSTEM, lambda tx: tx.keys.memory_key(BANK, None))
        other.write("note shared", subject=None)
        assert world.texts("note") == {"note own", "note shared"}


def test_a_token_that_another_replica_revokes_is_refused_at_once(tmp_path, databases):
    with two_replicas(tmp_path, databases) as (world, other):
        for ask in (Client.recall, Client.look_up):
            agent = world.new_agent()
            agent.write()
            other.admin.revoke_token(TENANT, agent.id)
            with refused(401, "unauthenticated"):
                ask(agent.client, **PLACE, **{"query" if ask is Client.recall else "key": "tea"})


def test_a_destroyed_key_leaves_the_memory_of_every_replica(tmp_path):
    def is_in_memory():
        gc.collect()
        return any(type(each) is Key and each.secret == secret for each in gc.get_objects())

    with open_world(tmp_path) as world, open_world(tmp_path) as other:
        world.write()
        with world.warden.read(TENANT) as tx:
            secret = tx.keys.subject_key("alice").key.secret
        del tx
        assert world.texts("tea") == other.texts("tea") != set()
        assert is_in_memory()
        assert other.erase("alice")["status"] == "complete"
        world.warden.drop_outdated_caches()  # as a server does each second
        assert not is_in_memory()


NOW = datetime(2030, 1, 1, tzinfo=UTC)


def test_the_least_recently_used_entries_give_way_whoever_they_belong_to():
    caches = Caches(60, max_bytes=10 * ENTRY_BYTES)
    kept = caches.at("kept", 0, NOW)
    kept.put("key", "value")
    for number in range(100):
        caches.at(f"tenant {number % 7}", 0, NOW).put(number, number)
        assert kept.get("key") == "value"
    kept.put("large", "value", size=3 * ENTRY_BYTES)
    assert 8 * ENTRY_BYTES < caches.size <= 10 * ENTRY_BYTES
    assert (kept.get("large"), caches.guess("tenant 1", 1)) == (None, None)
    for tenant in caches.tenants:
        caches.outdate(tenant, 1)
    assert (caches.size, caches.tenants) == (0, [])


def test_an_entry_is_only_for_the_count_under_which_it_was_made(monkeypatch):
    caches = Caches(60)
    earlier = caches.at(TENANT, 1, NOW)
    later = caches.at(TENANT, 2, NOW)
    earlier.put("stale", True)
    later.put("fresh", True)
    assert (later.get("stale"), caches.at(TENANT, 1, NOW).get("fresh")) == (None, None)
    assert caches.at(TENANT, 2, NOW).get("fresh")
    monkeypatch.setattr(time, "monotonic", lambda then=time.monotonic(): then + 61)  # noqa: B008
    assert caches.at(TENANT, 2, NOW).get("fresh") is None


def test_nothing_is_remembered_of_a_transaction_that_was_rolled_back(embedded):
    def fail(tx):
        tx.cache.put("key", "value")
        assert tx.cache.get("key") == "value"
        raise ZeroDivisionError

    with pytest.raises(ZeroDivisionError):
        embedded.warden.commit(TENANT, SYSTEM, fail)
    assert embedded.warden.commit(TENANT, SYSTEM, lambda tx: tx.cache.get("key")) is None
