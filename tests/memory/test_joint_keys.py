"""What derives from an erased person's memories is unreadable in older backups too."""

import hmac
from functools import partial
from unittest import mock

import pytest

from control.core.keys import keyring
from tests.support import backups
from tests.support.audits import passes
from tests.support.backups import DATA, KEYS, every_key, readable, readable_vectors, tables_in
from tests.support.embedding import model_server
from tests.support.world import BANK, TENANT, body, by_store, refused

site = backups.site


def derive(world, text, subject, *parents, **more):
    return world.write(text, subject, "agent", parents=[each["id"] for each in parents], **more)


def joint_keys(site):
    return site.rows(KEYS, "SELECT id FROM data_keys WHERE substr(owner, 1, 6) = 'joint:'")


def test_an_older_backup_yields_no_text_or_vector_of_what_derived_from_her(site):
    with (
        model_server() as model,
        site.open(embedder={"kind": "openai", "url": model.url, "model": "words"}) as world,
    ):
        hers, his = world.write("note hers"), world.write("note his", "bob")
        summary = derive(world, "note summary", None, hers, his)
        shorter = derive(world, "note shorter", None, summary)
        onward = derive(world, "note onward", "carol", shorter)
        spared = derive(world, "note spared", None, his)
        written = [hers, his, summary, shorter, onward, spared]
        site.do("create old.bak")
        assert readable(site, "old.bak") == {each["text"] for each in written}
        assert readable_vectors(site, "old.bak") == {each["id"] for each in written}
        found = world.recall("note", "carol")["memories"]
        assert ["dense" in each["scores"] for each in found] == [True] * 4
        assert world.erase("alice")["status"] == "complete"
    assert readable(site, "old.bak") == {"note his", "note spared"}
    assert readable_vectors(site, "old.bak") == {his["id"], spared["id"]}
    assert site.do("restore old.bak --yes")["lost_keys"] == 0
    with site.open() as world:
        assert world.stored_texts() == world.texts("note", "bob") == {"note his", "note spared"}


def guessed(site, file, word):
    """The memories that have the word, by today's keys and none of our code."""
    hashers = (hmac.digest(key, b"hash", "sha256") for key in every_key(site))
    digests = (hmac.digest(each, f"term\0{BANK}\0{word}".encode(), "sha256") for each in hashers)
    hashes, tables = {int.from_bytes(each[:8], signed=True) for each in digests}, tables_in(file)
    having = {row["revision_id"] for row in tables["terms"] if row["term_hash"] in hashes}
    return {row["memory_id"] for row in tables["revisions"] if row["id"] in having}


def test_a_backup_lets_nobody_test_guesses_at_what_derived_from_her(site):
    with site.open() as world:
        plain = world.write("note on gout", None)
        summary = derive(world, "she has gout", None, world.write("note"), idempotency_key="k")
        site.do("create old.bak")
        assert site.rows(DATA, "SELECT length(digest) FROM retries") == [(32,)]
        world.erase("alice")
        assert site.rows(DATA, "SELECT length(digest) FROM retries") == [(0,)]
    assert guessed(site, "old.bak", "gout") == {plain["id"]}
    tables = tables_in("old.bak")
    hashes = {r["memory_id"]: [r["fingerprint"], r["content_hash"]] for r in tables["revisions"]}
    assert all(hashes[plain["id"]])
    assert not any([*hashes[summary["id"]], *tables["retries"]])


def test_no_other_request_passes_for_one_whose_hash_ended_with_her(embedded):
    summary = body("she has gout", None, "agent", parents=[embedded.write("note")["id"]])
    send = partial(embedded.agent.client.remember_many, idempotency_key="k")
    send([body("note his", "bob"), summary])
    embedded.erase("alice")
    with refused(410, "gone"):
        send([body("note new", "bob")])
    assert embedded.stored_texts() == {"note his"}


@pytest.mark.parametrize("is_locked", [False, True])
def test_a_restored_summary_is_found_and_merged_as_before(site, is_locked):
    with site.open() as world:
        hers = world.write("note hers")
        summary = derive(world, "she has gout", None, hers, metadata={"b": 1.0, "a": [None]})
        site.do("create old.bak")
        if is_locked:
            world.admin.disable_key(TENANT)
    site.do("restore old.bak --yes")
    with site.open() as world:
        if is_locked:
            world.admin.enable_key(TENANT)
            world.sweep()
        assert world.texts("gout") == {"she has gout"}
        again = derive(world, "she has gout", None, hers, metadata={"b": 1.0, "a": [None]})
        assert again["id"] == summary["id"]
        assert passes(world, "indexes")


def test_a_rollback_finds_a_release_though_the_key_was_disabled_at_the_restore(site):
    with site.open() as world:
        poison = world.write("note poison", None, "web", parents=[world.write("hers")["id"]])
        named = {"memories": [f"{poison['id']}@1"], "reason": "Poison", "contain": False}
        incident = world.admin.open_incident(TENANT, **named)
        world.admin.release(TENANT, poison["id"])
        site.do("create old.bak")
        world.admin.disable_key(TENANT)
    site.do("restore old.bak --yes")
    with site.open() as world:
        world.admin.enable_key(TENANT)
        assert world.admin.roll_back_incident(TENANT, incident["id"])["removed"] == 1


def test_a_hold_keeps_a_derived_memory_readable_until_its_release(site):
    with site.open() as world:
        summary = derive(world, "note summary", None, world.write("note hers"))
        derive(world, "note held", "bob", summary)
        site.do("create old.bak")
        hold = world.hold(subject="bob")
        assert by_store(world.erase("alice"))["ledger"]["state"] == "held"
        assert readable(site, "old.bak") == world.stored_texts() == {"note held"}
    site.do("restore old.bak --yes")
    with site.open() as world:
        assert world.stored_texts() == {"note held"}
        world.erase("alice")
        world.release_hold(hold)
    assert readable(site, "old.bak") == set()


def test_a_derived_memory_that_the_data_no_longer_has_is_ended_in_backups_too(site):
    with site.open() as world:
        hers = world.write("note hers")
        site.do("create older.bak")
        derive(world, "note summary", None, hers)
        site.do("create newer.bak")
    site.do("restore older.bak --yes")
    assert "note summary" in readable(site, "newer.bak")
    with site.open() as world:
        world.erase("alice")
    assert readable(site, "newer.bak") == set()


@pytest.mark.slow
def test_an_older_key_store_brings_no_joint_key_back(site):
    with site.open() as world:
        derive(world, "note summary", None, world.write("note hers"))
        site.do("create old.bak")
        site.do("create-keys keys.bak")
        world.erase("alice")
    site.lose(KEYS)
    site.do("restore-keys keys.bak --yes", status=1)
    site.do("replay", status=1)  # the gap is yet to be accepted
    assert readable(site, "old.bak") == set()


def test_only_another_owners_parent_costs_a_key_and_a_recall_fetches_them_together(site):
    with site.open() as world:
        derive(world, "note more", "alice", world.write("note hers"))
        assert joint_keys(site) == []
        for name in ("bob", "carol", "dave"):
            theirs = world.write(f"note {name}", name)
            first = derive(world, f"note of {name}", None, theirs)
            derive(world, f"note again of {name}", None, theirs)
            derive(world, f"note shorter of {name}", None, first)
        assert len(joint_keys(site)) == 3
        world.warden.caches.outdate(TENANT, None)
        with mock.patch.object(keyring._BY_IDS, "all", wraps=keyring._BY_IDS.all) as asked:
            assert len(world.texts("note")) == 11
        assert 1 <= asked.call_count <= 2
