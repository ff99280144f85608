"""On a fake of RAGFlow's API."""

import json

import pytest

from tests.connectors.conformance import ORDER, answer, scanned, summary
from tests.support import fake_services
from tests.support.world import TENANT, by_store, open_world


@pytest.fixture
def fake():
    with fake_services.serving(fake_services.Ragflow()) as it:
        shared = it.add(it.datasets, name="handbook")
        it.upload(shared, "What everyone may read")
        for user, secret in (("alice", "HERS"), ("alice2", "HIS")):
            own = it.add(it.datasets, name=f"u-{user}")
            for _ in range(110 if user == "alice" else 1):
                it.upload(own, secret)
            it.cited = it.upload(shared, secret, user_id=user)
            it.remember(it.add(it.memories, name=f"u-{user}"), "", secret)
            for kind in ("chats", "agents"):
                it.chat(kind, user, secret)
        yield it


def her_document(fake):
    return next(
        key for key, each in fake.documents.items() if each["meta_fields"] == {"user_id": "alice"}
    )


def test_a_datasets_own_delete_leaves_its_files(fake):
    hers = [key for key, each in fake.datasets.items() if each["name"] == "u-alice"]
    fake.answer("DELETE", ["api", "v1", "datasets"], {}, {"ids": hers})
    assert list(fake.objects.values()).count("HERS") == 111


def test_her_files_sessions_and_memory_go_and_his_stay(fake, erase, measure):
    assert len(before := fake.holding("HERS")) == 3
    verdict = erase(fake.config(purge=True), "alice")
    assert summary(verdict) == ("deleted", 117, 0)
    measure("ragflow", verdict["state"])
    assert (fake.holding("HERS"), fake.holding("HIS")) == (set(), before)
    assert len(fake.datasets) == 2


def test_a_session_that_cites_her_is_remaining_until_it_may_go(fake, erase):
    fake.chat("chats", "bob", "A question", her_document(fake))
    verdict = erase(fake.config(), "alice")
    assert (verdict["state"], "delete_citing_sessions" in verdict["detail"]) == ("remaining", True)
    assert fake.holding("HERS") == {"sessions"}
    assert erase(fake.config(delete_citing_sessions=True), "alice")["state"] == "deleted"
    assert (fake.holding("HERS"), len(fake.sessions)) == (set(), 2)


def test_a_forgotten_message_is_remaining_until_it_and_its_extracts_have_left_the_index(
    fake, erase
):
    memory = fake.add(fake.memories, name="support")
    for user in ("alice", "alice2"):
        fake.remember(memory, user, "Shared")
    raw, extracted, *his = (key for key in fake.messages if key.startswith(memory))
    verdict = erase(fake.config(), "alice")
    assert (verdict["state"], verdict["remaining"], "index" in verdict["detail"]) == (
        "remaining",
        2,
        True,
    )
    assert [bool(fake.messages[each]["forget_at"]) for each in (raw, extracted, *his)] == [
        1,
        1,
        0,
        0,
    ]
    del fake.messages[raw]
    assert erase(fake.config(), "alice")["remaining"] == 1
    del fake.messages[extracted]
    assert erase(fake.config(), "alice")["state"] == "deleted"


def test_another_version_key_or_mapping_is_unchecked(fake, erase):
    for wrong in ({"api_key": "wrong"}, {"dataset": "user-{subject}"}):
        assert erase(fake.config(**wrong), "carol", dry_run=True)["state"] == "unchecked"
    fake.version = "v1.0.0"
    assert erase(fake.config(), "alice")["state"] == "unchecked"
    assert len(fake.holding("HERS")) == 3


def test_an_export_a_scan_and_offboarding(fake, tmp_path):
    fake.chat("chats", "alice", "A question", fake.cited)
    fake.chat("chats", "eve", ORDER)
    with open_world(tmp_path, {"store": fake.config()}) as world:
        exported = json.dumps(answer(world)[0])
        assert ("HERS" in exported, "HIS" in exported) == (True, False)
        assert scanned(world) == ("found", ["instruction"])
        erasure = world.admin.offboard(TENANT, confirm=TENANT)
        world.local.run_jobs()
        assert by_store(world.admin.erasure(TENANT, erasure["id"]))["store"]["state"] == "deleted"
    assert not any((fake.objects, fake.datasets, fake.sessions, fake.messages))
