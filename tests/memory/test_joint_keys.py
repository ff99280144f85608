"""What derives from an erased person's memories is unreadable in older backups too."""

from unittest import mock

import pytest

from control.core.keys import keyring
from tests.support import backups
from tests.support.backups import KEYS, readable, readable_vectors
from tests.support.embedding import model_server
from tests.support.world import by_store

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
    site.do("restore-keys keys.bak --yes")
    site.do("replay")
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
        with mock.patch.object(keyring._BY_IDS, "all", wraps=keyring._BY_IDS.all) as asked:
            assert len(world.texts("note")) == 11
        assert 1 <= asked.call_count <= 2
