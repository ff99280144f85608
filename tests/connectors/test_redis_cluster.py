import pytest
from redis.crc import key_slot

from stores.contract import StoreError
from tests.connectors.conformance import AttachedStore, summary
from tests.connectors.test_redis import connector, preflight
from tests.support import valkey
from tests.support.stores import as_contents, notes_of

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("valkey")]
NOTES = notes_of("alice", "bob", each=20)


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    with valkey.cluster(tmp_path_factory.mktemp("cluster")) as servers:
        yield servers


@pytest.fixture
def store(shared):
    for server in shared:
        server.client.flushall()
    return valkey.Cache(*shared)


class TestConformance(AttachedStore):
    def test_a_missing_store_is_unchecked_and_is_not_created(self, tmp_path, erase):
        """On a cluster of its own, since a node is stopped. The others still lose her keys."""
        with valkey.cluster(tmp_path) as servers:
            store = valkey.Cache(*servers).fill(NOTES)
            assert all(server.client.keys("*alice*") for server in servers)
            servers[2].stop()
            verdict = erase(store.config(), "alice")
            assert (verdict["state"], "is down" in verdict["detail"]) == ("unchecked", True)
            assert not any(server.client.keys("*alice*") for server in servers[:2])
            assert preflight(store)["cluster"] == "failed"
            with (opened := connector(store)).session(), pytest.raises(StoreError, match="down"):
                list(opened.scan())


def test_a_slot_in_migration_is_unchecked_until_it_is_stable(store, erase):
    store.fill(NOTES)
    source, target = store.servers[1:]
    slot = key_slot(source.client.keys("*alice*")[0])
    target.do("CLUSTER", "SETSLOT", slot, "IMPORTING", source.do("CLUSTER", "MYID"))
    source.do("CLUSTER", "SETSLOT", slot, "MIGRATING", target.do("CLUSTER", "MYID"))
    try:
        verdict = erase(store.config(), "alice")
    finally:
        for server in (source, target):
            server.do("CLUSTER", "SETSLOT", slot, "STABLE")
    assert (verdict["state"], "being moved" in verdict["detail"]) == ("unchecked", True)
    assert summary(erase(store.config(), "alice")) == ("purged", 20, 0)
    assert store.contents() == as_contents(NOTES[1::2])


def test_a_slot_that_is_copied_in_the_background_is_unchecked(store, erase):
    store.fill(NOTES)
    source, target = store.servers[1:]
    slot = key_slot(source.client.keys("*bob*")[0])
    source.do("DEBUG", "SLOTMIGRATION", "PREVENT-PAUSE", 1)
    to = ("NODE", target.do("CLUSTER", "MYID"))
    source.do("CLUSTER", "MIGRATESLOTS", "SLOTSRANGE", slot, slot, *to)
    try:
        verdict = erase(store.config(purge=False), "alice")
    finally:
        source.do("CLUSTER", "CANCELSLOTMIGRATIONS")
    assert (verdict["state"], "being moved" in verdict["detail"]) == ("unchecked", True)
    valkey.eventually(lambda: preflight(store)["cluster"] == "ok")


def test_a_layout_may_hold_a_hash_tag(store, erase):
    keys = [f"mem:{{acme:{who}}}:{number}" for who in ("alice", "bob") for number in range(3)]
    for key in keys:
        store.server_of(key).client.set(key, "")
    config = store.config(layout="mem:{{tenant}:{subject}}:")
    assert summary(erase(config, "alice")) == ("purged", 3, 0)
    left = [key.decode() for server in store.servers for key in server.client.keys("*")]
    assert sorted(left) == keys[3:]
