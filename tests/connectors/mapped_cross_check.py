"""The cross-check, layouts and typed ids on any kind that has `fields`."""

from tests.connectors.conformance import summary
from tests.support.stores import Note, as_contents, notes_of
from tests.support.world import TENANT, by_store, open_world

NOTES = notes_of("alice", "bob")


class Mapped:
    def test_the_proposed_layout_reaches_composite_owners_of_one_type(self, store, operator):
        notes = notes_of("al_%:1", "al_%:2", "al_%2:1", "alice:1", ("globex", "al_%:1"), each=1)
        operator.stores["store"] = store.fill(notes).config(identifier="login")
        ids = {"identifiers": [{"type": "login", "value": "al_%"}]}
        assert operator.state("carol", **ids) == "unchecked"
        assert store.contents() == as_contents(notes)
        operator.apply()
        assert operator.stores["store"]["layout"] == "{subject}:"
        assert operator.state("carol", **ids) == store.best
        assert store.contents() == as_contents(notes[2:])

    def test_a_source_hold_stands_where_the_id_is_the_subject(self, store, tmp_path):
        notes = [Note(n, TENANT, *each) for n, each in enumerate(SOURCES.items(), 1)]
        fields = {**store.fields, "id": store.fields["subject"], "source": store.fields["text"]}
        with open_world(tmp_path, {"store": store.fill(notes).config(fields=fields)}) as world:
            world.hold(source="court")
            plan = by_store(world.erase("alice", "alice-old", dry_run=True))["store"]
            verdict = by_store(world.finished(world.erase("alice", "alice-old")))["store"]
        assert "delete 1 record. It would keep 1 record" in plan["detail"]
        assert summary(verdict) == ("held", 2, 1)
        assert store.contents() == as_contents(notes[1:])


SOURCES = {"alice": "chat", "alice-old": "court", "bob": "chat"}


class ListsOfOwners:
    def test_a_list_of_the_subject_alone_is_erased_and_a_shared_one_is_left(self, store, operator):
        alone, shared = (
            Note(7, TENANT, ["alice"], "In a list of one"),
            Note(8, TENANT, ["alice", "bob"], "In a list of two"),
        )
        operator.stores["store"] = store.fill([*NOTES, alone, shared]).config()
        for dry_run in (True, False):
            operator.erase(dry_run=dry_run)
            assert operator.verdicts["store"]["found"] == 4
            [hit] = operator.hits
            assert (hit["outcome"], sorted(hit["value"].split(", "))) == (
                "unchecked",
                shared.subject,
            )
        assert operator.erasure["status"] == "incomplete"
        left = {text for *_, text in store.records()}
        assert left == {shared.text, *(note.text for note in NOTES[1::2])}


class FolderOfCollections:
    def test_the_proposed_block_reaches_another_collection(self, store, operator):
        copies = notes_of("alice", "bob", ("globex", "alice"), each=1, start=10)
        store.fill(NOTES).add(copies, name="copy")
        operator.stores["store"] = store.config(tenants=[TENANT, "globex"])
        for dry_run in (True, False):
            assert operator.state(dry_run=dry_run) == "remaining"
            assert [(hit["place"], hit["records"]) for hit in operator.hits] == [("copy", 1)]
        operator.apply()
        assert operator.erase() == "complete"
        assert store.contents("copy") == as_contents(copies[1:])
        assert store.contents() == as_contents(NOTES[1::2])

    def test_a_retained_copy_does_not_block_and_another_tenants_is_not_read(self, store, operator):
        for name in ("archive", "theirs"):
            store.add(NOTES, name=name)
        theirs = {role: name for role, name in store.fields.items() if role != "tenant"}
        operator.stores = {
            "store": store.fill(NOTES).config(retained={"archive": "Tax law"}),
            "theirs": store.config(collection="theirs", tenants=["globex"], fields=theirs),
        }
        assert operator.erase() == "complete"
        assert {(place, outcome) for _, place, outcome in operator.found()} == {
            ("archive", "retained")
        }
        assert store.contents("archive") == store.contents("theirs") == as_contents(NOTES)
