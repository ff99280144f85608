import threading

import pytest

from stores.contract import Person, PurgePending
from stores.opensearch.cluster import Cluster
from stores.opensearch.settings import OpenSearchSettings
from tests.connectors.conformance import Requests, StoreOfRows, answer, scanned, summary, texts
from tests.connectors.mapped_cross_check import ListsOfOwners, Mapped
from tests.support import opensearch
from tests.support.elasticsearch import failure_store_of
from tests.support.inspecting import owners_in, proposed
from tests.support.opensearch import QUICK, Index
from tests.support.stores import Note, as_contents, notes_of
from tests.support.world import open_world

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("opensearch")]

NOTES = notes_of("alice", "bob")
HIS = [2, 4, 6]
ALICE = Person("acme", ("alice",))


@pytest.fixture(scope="module")
def server():
    with opensearch.running() as started:
        yield started


@pytest.fixture
def store(server):
    yield (index := Index(server))
    server.http.delete(f"/_data_stream/{index.name}")
    server.call("DELETE", f"/{index.name}*")


class TestOpenSearch(StoreOfRows, Requests, Mapped, ListsOfOwners):
    pass


def connector(store, **more):
    return OpenSearchSettings(**store.config(**more)).connector(store.server.home)


def delete(store, person=ALICE, **more):
    """Gives how many records were found, and the doubts. No purge, so it is quick."""
    with (opened := connector(store, **more)).session():
        ids = [record.id for record in opened.find(person)]
        doubts = opened.verify(person, ids).doubts
        opened.delete(person)
        assert opened.verify(person, ids).by_owner == []
    return len(ids), doubts


def checks(store, **more):
    with (opened := connector(store, **more)).session():
        return {each.name: each.outcome for each in opened.check()}


MAPPINGS = {
    "keyword": {"type": "keyword"},
    "normalised": {"type": "keyword", "normalizer": "lowercase"},
    "short": {"type": "text", "fields": {"raw": {"type": "keyword", "ignore_above": 4}}},
    "text": {"type": "text"},
    "stemmed": {"type": "text", "analyzer": "english", "search_analyzer": "keyword"},
    "unindexed": {"type": "keyword", "index": False, "doc_values": False},
    "disabled": {"type": "object", "enabled": False},
}


@pytest.mark.parametrize("mapping", MAPPINGS)
def test_matching_is_exact_whatever_the_mapping(store, mapping):
    hers = ("Ann Running", "the", "*", "42")
    notes = notes_of(*hers, "ann running", "Running Ann", "Ann", "The", "?", "042", each=1)
    store.create({"properties": {"user_id": MAPPINGS[mapping]}}).add(notes)
    for subject in hers:
        assert delete(store, Person("acme", (subject,))) == (1, [])
    assert store.contents() == as_contents(notes[4:])


def test_a_numeric_owner_is_matched_as_it_is_spelt(store):
    store.create({"properties": {"user_id": {"type": "integer"}}})
    store.add([Note(n, "acme", owner, "A note") for n, owner in enumerate([42, "42", "042", 7])])
    assert delete(store, Person("acme", ("42",))) == (2, [])
    assert delete(store, Person("acme", ("alice", str(2**40)))) == (0, [])
    assert store.ids() == [2, 3]


def test_documents_from_before_the_field_was_mapped_are_found(store):
    store.create({"dynamic": False}).add(NOTES[:3])
    store.call("PUT", "/_mapping", {"properties": {"user_id": {"type": "keyword"}}})
    assert delete(store.add(NOTES[3:])) == (3, [])
    assert store.ids() == HIS


@pytest.mark.parametrize("kind", ["object", "nested", "flat_object"])
def test_an_owner_inside_an_object_is_read_in_any_spelling(store, kind):
    def document(note):
        who = note.subject
        spellings = [{"meta": {"user": who}}, {"meta": [{"user": who}]}, {"meta": {"user": [who]}}]
        return {"tenant_id": note.tenant, "text": note.text, **spellings[note.number % 3]}

    store.create({"properties": {"meta": {"type": kind}}}).add(NOTES, document)
    assert delete(store, fields=store.fields | {"subject": "meta.user"}) == (3, [])
    assert store.ids() == HIS


def test_every_field_is_searched_and_one_that_is_not_kept_is_named(store, operator):
    properties = {"who": {"properties": {name: {"type": "keyword"} for name in ("ip", "login")}}}
    store.create({"_source": {"excludes": ["who.ip"]}, "properties": properties}).add(NOTES)
    store.add([Note(7, "acme", "", "")], lambda _: {"tenant_id": "acme", "who": {"login": "alice"}})
    operator.stores["store"] = store.config()
    assert (operator.state(), operator.hits[0]["field"]) == ("remaining", "who.login")
    store.delete_natively([Note(7, "", "", "")])
    assert operator.state() == "deleted"
    assert "Not searched: field who.ip (" in operator.verdicts["store"]["detail"]
    assert store.ids() == HIS


@pytest.mark.parametrize("source", [{"enabled": False}, {"excludes": ["user*"]}])
def test_an_owner_that_is_not_in_the_source_is_unchecked(store, erase, source):
    store.create({"_source": source}).add(NOTES)
    verdict = erase(store.config(), "alice")
    assert (verdict["state"], "_source" in verdict["detail"]) == ("unchecked", True)
    assert len(store.ids()) == 6


def test_one_well_mapped_index_does_not_cover_for_another(store, erase):
    store.fill(NOTES)
    properties = {"who": {"type": "keyword", "copy_to": "user_id"}, "user_id": {"type": "keyword"}}
    other = Index(store.server, f"{store.name}-old").create({"properties": properties})
    other.add(NOTES, lambda note: {"tenant_id": note.tenant, "who": note.subject})
    assert erase(store.config(index=f"{store.name}*", purge=False), "alice")["state"] == "unchecked"


def test_routed_documents_with_the_same_id_are_told_apart(store):
    store.create(settings={"number_of_shards": 2})
    shards = {
        store.call("GET", f"/_search_shards?routing={r}")["shards"][0][0]["shard"]: r
        for r in "abcdef"
    }
    store.add(NOTES[:1], routing=shards[0]).add([Note(1, "acme", "bob", "His")], routing=shards[1])
    assert delete(store) == (1, [])
    assert store.contents() == [("acme", "bob", "His")]


def test_more_than_ten_thousand_hits_are_all_deleted(store):
    store.fill([*notes_of("alice", each=10_050, start=10), *NOTES[1::2]])
    assert delete(store) == (10_050, [])
    assert store.ids() == HIS


def test_neither_a_filtered_alias_nor_a_search_pipeline_hides_her(store, erase):
    store.fill(NOTES)
    alias, only = f"view{store.name}", {"ids": {"values": ["1", "2"]}}
    store.call("PUT", f"/_alias/{alias}", {"filter": only})
    untenanted = {"id": "_id", "subject": "user_id"}
    assert erase(store.config(index=alias, fields=untenanted), "alice")["state"] == "unchecked"
    assert len(store.ids()) == 6
    pipeline = {"request_processors": [{"filter_query": {"query": only}}]}
    store.server.call("PUT", f"/_search/pipeline/{alias}", pipeline)
    store.call("PUT", "/_settings", {"index.search.default_pipeline": alias})
    assert store.ids() == [1, 2]
    assert delete(store, index=alias) == (3, [])
    store.call("PUT", "/_settings", {"index.search.default_pipeline": None})
    assert store.ids() == HIS


def as_a_stream(store, *generations):
    template = {"index_patterns": [store.name], "data_stream": {}, "template": {"settings": QUICK}}
    store.server.call("PUT", f"/_index_template/{store.name}", template)
    for some in generations:
        store.add(some, lambda note: {**store.document(note), "@timestamp": 0})
        store.call("POST", "/_rollover")
    return store


def test_every_backing_index_of_a_data_stream_is_purged(store, erase):
    as_a_stream(store, NOTES[:3], NOTES[3:])
    assert store.traces(NOTES) == NOTES
    assert summary(erase(store.config(), "alice")) == ("purged", 3, 0)
    assert (store.ids(), store.traces(NOTES)) == (HIS, NOTES[1::2])


class TestFailureStore:
    """A mock of Elasticsearch's, in front of the real OpenSearch."""

    REJECTED = notes_of("alice", "bob", ("acme-corp", "alice"), "carol", each=1, start=11)

    @pytest.fixture
    def failures(self, store):
        with failure_store_of(as_a_stream(store, NOTES)) as it:
            yield it.reject(self.REJECTED)

    def test_rejected_documents_are_exported_and_purged(self, store, failures, erase, tmp_path):
        assert failures.traces(self.REJECTED) == self.REJECTED
        with open_world(tmp_path, {"store": failures.config()}) as world:
            assert texts(answer(world, "carol")[0]) == [self.REJECTED[3].text]
        assert summary(erase(failures.config(index=f"{store.name}*"), "alice")) == ("purged", 4, 0)
        assert (store.ids(), failures.ids()) == (HIS, [12, 13, 14])
        assert failures.traces(self.REJECTED) == self.REJECTED[1:]

    def test_a_document_that_a_pipeline_had_yet_to_shape_is_unchecked(self, failures, erase):
        failures.reject([Note(15, "acme", "alice", "")], lambda note: {"raw": note.subject})
        verdict = erase(failures.config(purge=False), "alice")
        assert (verdict["state"], "failure store" in verdict["detail"]) == ("unchecked", True)
        assert failures.ids() == [12, 13, 14, 15]

    def test_one_that_may_not_be_read_is_unchecked(self, failures, erase):
        failures.is_forbidden = True
        verdict = erase(failures.config(), "alice")
        assert (verdict["state"], "read_failure_store" in verdict["detail"]) == ("unchecked", True)

    def test_a_snapshot_of_an_expired_failure_index_is_named(self, store, failures, erase):
        old = Index(store.server, failures.name.replace("000002", "000001")).fill(NOTES)
        repository, call = f"/_snapshot/{store.name}", store.server.call
        call("PUT", repository, {"type": "fs", "settings": {"location": store.name}})
        call("PUT", f"{repository}/1?wait_for_completion=true", {"indices": old.name})
        old.call("DELETE")
        verdict = erase(failures.config(), "alice")
        call("DELETE", repository)
        assert (verdict["state"], "snapshots" in verdict["detail"]) == ("deleted", True)


def test_no_match_a_closed_index_and_a_lost_shard_are_unchecked(store, erase):
    pattern = store.config(index=f"{store.name}*")
    assert "no index matches" in erase(pattern, "alice")["detail"]
    store.fill(NOTES)
    other = Index(store.server, f"{store.name}-old").fill(NOTES)
    other.call("POST", "/_close")
    verdict = erase(pattern, "alice")
    assert (verdict["state"], "closed" in verdict["detail"]) == ("unchecked", True)
    other.call("DELETE")
    half = {"number_of_shards": 2, "routing.allocation.total_shards_per_node": 1}
    other.call("PUT", "?wait_for_active_shards=0", {"settings": half})
    assert erase(pattern, "alice")["state"] == "unchecked"


def test_errors_inside_a_bulk_reply_count(store, erase):
    store.fill(NOTES).call("PUT", "/_settings", {"index.blocks.write": True})
    assert checks(store)["delete"] == "failed"
    verdict = erase(store.config(purge=False), "alice")
    assert summary(verdict) == ("remaining", 3, 3)
    assert "cluster_block_exception" in verdict["detail"]


def test_a_document_that_passes_to_someone_else_just_before_the_delete_is_kept(store, monkeypatch):
    def call(cluster, method, *path, **options):
        if path == ("_bulk",):
            store.call("POST", "/_update/1", {"doc": {"user_id": "bob"}})
        return real(cluster, method, *path, **options)

    real = Cluster.call
    monkeypatch.setattr(Cluster, "call", call)
    delete(store.fill(NOTES))
    assert store.ids() == [1, *HIS]


def test_the_purge_waits_for_the_leases_and_a_later_call_finishes_it(store):
    # One deleted document among many is too few for the server's own expunge.
    notes = [*NOTES[:1], *notes_of("bob", each=40, start=2)]
    delete(store.create(settings={}).add(notes))
    with pytest.raises(PurgePending, match="retention leases"):
        connector(store, wait_seconds=0).purge()
    assert store.traces(notes) == notes
    assert connector(store).purge() == []
    assert store.traces(notes) == notes[1:]


def test_an_open_search_keeps_the_purge_pending(store):
    store.fill(NOTES).call("POST", "/_refresh")
    cursor = store.call("POST", "/_search?scroll=5m", {"size": 1})["_scroll_id"]
    delete(store)
    with pytest.raises(PurgePending):
        connector(store, wait_seconds=3).purge()
    assert store.traces(NOTES) == NOTES
    store.server.call("DELETE", "/_search/scroll", {"scroll_id": cursor})
    assert connector(store).purge() == []
    assert store.traces(NOTES) == NOTES[1::2]


def test_an_index_that_is_being_written_to_is_purged_and_loses_nothing(store):
    def write():
        while not done.wait(0.02):
            store.call("PUT", "/_doc/2", {**store.document(NOTES[1]), "turn": len(written)})
            written.append(100 + len(written))
            store.add([Note(written[-1], "acme", "bob", "Late")])

    done, written = threading.Event(), []
    delete(store.fill(NOTES))
    (writer := threading.Thread(target=write)).start()
    try:
        assert connector(store).purge() == []
        assert store.traces(NOTES[::2]) == []
    finally:
        done.set()
        writer.join()
    assert store.ids() == [*HIS, *written]


def test_snapshots_and_kept_history_are_named(store, erase):
    store.create(settings={**QUICK, "soft_deletes.retention.operations": 100}).add(NOTES)
    repository = f"/_snapshot/{store.name}"
    store.server.call("PUT", repository, {"type": "fs", "settings": {"location": store.name}})
    store.server.call("PUT", f"{repository}/1?wait_for_completion=true", {"indices": store.name})
    assert (checks(store)["versions"], checks(store)["purge"]) == ("warning", "warning")
    verdict = erase(store.config(), "alice")
    assert summary(verdict) == ("deleted", 3, 0)
    assert f"snapshots in repository {store.name}" in verdict["detail"]
    assert "retention.operations" in verdict["detail"]
    store.server.call("DELETE", repository)


def test_a_server_is_recognised_and_its_block_has_the_fields_and_the_login(store):
    store.fill(NOTES).call("POST", "/_refresh")
    blocks, _ = proposed("opensearch", store.server.url.replace("//", "//ann:hunter2@"))
    [block] = (each for each in blocks if each["index"] == store.name)
    assert (block["url"], block["user"], block["password"]) == (store.server.url, "ann", "hunter2")
    assert (block["fields"], owners_in(block)) == (store.fields, {"alice", "bob"})


def test_an_index_whose_text_cannot_be_read_is_not_covered_for_by_another(store, tmp_path):
    store.fill(NOTES)
    Index(store.server, f"{store.name}-2").create({"_source": {"excludes": ["text"]}}).add(NOTES)
    with open_world(tmp_path, {"store": store.config(index=f"{store.name}*")}) as world:
        assert "leaves text out of _source" in answer(world)[0]["problem"]
        assert scanned(world) == ("unchecked", [])
