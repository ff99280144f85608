import pytest
from pydantic import ValidationError

from stores.contract import Person, StoreError
from stores.ladybug.graph import Graph
from stores.ladybug.settings import LadybugSettings
from tests.connectors.conformance import (
    ORDER,
    AnyStore,
    Requests,
    StoreWithReadableFiles,
    answer,
    scanned,
    summary,
    texts,
)
from tests.connectors.mapped_cross_check import Mapped
from tests.support.inspecting import owners_in, recognising, unchanged
from tests.support.ladybug import (
    GRAPH,
    HERS,
    HIS,
    NOTES,
    LadybugGraph,
    LadybugIndexed,
    LadybugJson,
    connector,
    draw,
    edges,
    entities,
)
from tests.support.stores import FIELDS, as_contents
from tests.support.world import by_store, open_world


class TestLadybug(StoreWithReadableFiles, Requests, Mapped):
    @pytest.fixture
    def store(self, tmp_path):
        return LadybugGraph(tmp_path)


@pytest.mark.slow
class TestOtherLayouts(AnyStore):
    @pytest.fixture(params=[LadybugIndexed, LadybugJson])
    def store(self, request, tmp_path):
        return request.param(tmp_path)


@pytest.fixture
def store(tmp_path):
    return LadybugGraph(tmp_path).fill(NOTES)


def test_entities_are_scanned_and_searched_and_those_of_hers_alone_exported(store, tmp_path):
    draw(store, (HERS, "alice diary"), (HERS, "paris"), (HIS, "paris"), (HIS, "alice flat"))
    store.run(f"CREATE (:Entity {{name: 'planted', about: '{ORDER}'}})")
    with open_world(tmp_path, {"store": store.config(**GRAPH)}) as world:
        exported, mentions = answer(world)
        assert texts(exported) == sorted(["All about alice diary", *(n.text for n in NOTES[::2])])
        assert (exported["problem"], mentions) == (None, 2)
        assert scanned(world) == ("found", ["instruction"])
    shared = store.config(**GRAPH, tenants=["acme", "globex"])
    with open_world(tmp_path, {"store": shared}) as world:
        exported, mentions = answer(world)
        assert ("names no tenant" in exported["problem"], mentions) == (True, 0)
        assert scanned(world)[0] == "unchecked"


@pytest.mark.parametrize("change", ["DELETE n", "SET n.user_id = 'bob'"])
def test_a_node_that_the_index_lost_in_a_rollback_is_erased_too(tmp_path, erase, change):
    store = LadybugIndexed(tmp_path).fill(NOTES)
    store.run(f"BEGIN TRANSACTION; MATCH (n:notes {{id: {HERS}}}) {change}; ROLLBACK")
    assert len(store.run("MATCH (n:notes) WHERE n.user_id = 'alice' RETURN n.id")) == 2
    assert store.contents() == as_contents(NOTES)
    assert summary(erase(store.config(purge=False), "alice")) == ("deleted", 3, 0)
    assert store.contents() == as_contents(NOTES[1::2])


def test_a_node_that_the_index_lists_twice_is_counted_once(tmp_path, erase):
    store = LadybugIndexed(tmp_path).fill(NOTES)
    hers = "n.user_id = 'alice', n.tenant_id = 'acme'"
    store.run(f"MERGE (n:notes {{text: 'A late note'}}) ON CREATE SET {hers}")
    assert len(store.run("MATCH (n:notes) WHERE n.user_id = 'alice' RETURN n.id")) == 5
    assert summary(erase(store.config(), "alice")) == ("purged", 4, 0)


def test_only_the_entities_that_she_leaves_orphaned_go(store, erase):
    draw(
        store,
        *[(HERS, "diary"), (HERS, "clinic"), (HERS, "doctor"), ("clinic", "doctor"), (HIS, HERS)],
        *[(HERS, "paris"), (HIS, "paris"), (HERS, "louvre"), ("louvre", "paris")],
        *[(HERS, "bobs"), (HERS, "foreign"), (HERS, "x"), (HERS, "y"), ("x", "y", "bob")],
        entities=["unconnected"],
    )
    store.run("MATCH (e:Entity {name: 'bobs'}) SET e.user_id = 'bob', e.tenant_id = 'acme'")
    store.run("MATCH (e:Entity {name: 'foreign'}) SET e.tenant_id = 'globex'")
    assert b"All about clinic" in store.decoded()
    verdict = erase(store.config(**GRAPH), "alice")
    assert summary(verdict) == ("deleted", 3, 0)
    assert "6 entities that others share" in verdict["detail"]
    assert "3 entities orphaned" in verdict["detail"]
    assert entities(store) == {"paris", "louvre", "bobs", "foreign", "x", "y", "unconnected"}
    assert edges(store) == {(str(HIS), "paris"), ("louvre", "paris"), ("x", "y")}
    assert b"clinic" not in store.decoded()
    assert store.traces(NOTES) == NOTES[1::2]


def test_her_edges_between_other_nodes_go_and_parallel_ones_stay(store, erase):
    hers = [("a", "b", "alice"), ("a", "b", "alice"), ("b", "secret", "alice")]
    draw(store, hers[0], ("a", "b", "bob"), *hers[1:], ("a", "b", "alice", "globex"))
    assert b"alice of acme says" in store.decoded()
    assert summary(erase(store.config(**GRAPH), "alice")) == ("deleted", 6, 0)
    owners = store.run("MATCH ()-[r:RELATES]->() RETURN r.tenant_id, r.user_id")
    assert sorted(owners) == [["acme", "bob"], ["globex", "alice"]]
    assert entities(store) == {"a", "b"}
    assert b"alice of acme says" not in store.decoded()


@pytest.mark.slow
def test_with_nothing_shared_the_graph_is_purged_and_an_entity_of_her_own_goes(store, erase):
    draw(store, (HERS, "diary"), ("p", "q", "alice"), (HIS, "his"), entities=["her own"])
    store.run("MATCH (e:Entity {name: 'her own'}) SET e.user_id = 'alice', e.tenant_id = 'acme'")
    assert summary(erase(store.config(**GRAPH), "alice", dry_run=True)) == ("remaining", 5, 5)
    assert len(entities(store)) == 5
    assert summary(erase(store.config(**GRAPH), "alice")) == ("purged", 5, 0)
    assert entities(store) == {"his"}
    assert b"alice" not in store.decoded()


@pytest.mark.slow
def test_a_table_that_is_not_listed_is_left_alone_and_her_text_in_it_is_remaining(store, erase):
    draw(store, (HERS, "diary"))
    store.run(f"MATCH (e:Entity) SET e.about = '{NOTES[0].text}'")
    verdict = erase(store.config(), "alice")
    assert (verdict["state"], "table Entity" in verdict["detail"]) == ("remaining", True)
    assert entities(store) == {"diary"}


@pytest.mark.slow
def test_edges_may_name_their_owner_in_other_properties(store, erase):
    draw(store, ("a", "b", "alice"), ("c", "d", "bob"))
    store.run("ALTER TABLE RELATES RENAME user_id TO said_by")
    assert "no property user_id" in erase(store.config(**GRAPH), "alice")["detail"]
    owners = {"RELATES": {"subject": "said_by", "tenant": "tenant_id"}}
    assert summary(erase(store.config(**GRAPH, owners=owners), "alice")) == ("purged", 4, 0)
    assert edges(store) == {("c", "d")}


def test_an_edge_that_the_proposal_misses_is_remaining_until_it_is_mapped(store, operator):
    draw(store, ("a", "b", "alice"), ("c", "d", "bob"), ("c", "d", "alice", "globex"))
    store.run("ALTER TABLE Entity DROP user_id; ALTER TABLE RELATES RENAME user_id TO said_by")
    [proposed] = LadybugSettings.propose(str(store.path), store.folder)
    assert "edges" not in proposed
    operator.stores["store"] = store.config(**proposed)
    for dry_run in (True, False):
        assert operator.state(dry_run=dry_run) == "remaining"
        assert [(h["place"], h["field"], h["records"]) for h in operator.hits] == [
            ("RELATES", "said_by", 1)
        ]
    operator.apply()
    assert operator.erase() == "complete"
    owners = store.run("MATCH ()-[r:RELATES]->() RETURN r.tenant_id, r.said_by")
    assert sorted(owners) == [["acme", "bob"], ["globex", "alice"]]


def test_the_proposed_block_reaches_another_node_table(store, operator):
    store.run("""
        CREATE NODE TABLE Account(number INT64 PRIMARY KEY, login STRING);
        CREATE (:Account {number: 1, login: 'alice'}), (:Account {number: 2, login: 'bob'})
    """)
    operator.stores["store"] = store.config(purge=False)
    assert operator.state() == "remaining"
    operator.apply()
    assert operator.erase() == "complete"
    assert store.run("MATCH (p:Account) RETURN p.login") == [["bob"]]


def test_a_dry_run_has_no_hit_that_the_cut_takes_or_that_is_another_tenants(store, operator):
    draw(store, (HERS, "alice"), ("x", "y"))
    store.run(f"""
        MATCH (e:Entity) WHERE e.name <> 'alice' SET e.tenant_id = 'globex';
        CREATE REL TABLE SAID(FROM notes TO notes, FROM Entity TO Entity, said_by STRING);
        MATCH (a:notes {{id: {HIS}}}), (b:notes) WHERE b.id IN [{HERS}, 4]
            CREATE (a)-[:SAID {{said_by: 'alice'}}]->(b);
        MATCH (a:Entity {{name: 'x'}}) CREATE (a)-[:SAID {{said_by: 'alice'}}]->(a)
    """)
    operator.stores["store"] = store.config(**GRAPH, tenants=["acme", "globex"], purge=False)
    for dry_run in (True, False):
        operator.erase(dry_run=dry_run)
        assert [(hit["place"], hit["records"]) for hit in operator.hits] == [("SAID", 1)]
    assert (entities(store), edges(store)) == ({"x", "y"}, {("2", "4"), ("x", "x"), ("x", "y")})


@pytest.mark.slow
def test_partitions_are_searched_and_a_further_graph_is_not_taken_for_searched(store, operator):
    store.run("""
        CREATE GRAPH archive;
        CREATE NODE TABLE P(id INT64 PRIMARY KEY, login STRING) PARTITION BY HASH(id) PARTITIONS 1;
        CREATE (:P {id: 1, login: 'alice'})
    """)
    operator.stores["store"] = store.config(purge=False)
    assert operator.erase() == "incomplete"
    assert operator.found() == {
        ("unreadable", "archive", "unchecked"),
        ("value", "P_p0", "remaining"),
    }


@pytest.mark.slow
def test_keys_may_be_uuids_and_owners_numbers(store, erase):
    store.run("""
        CREATE NODE TABLE M(id UUID DEFAULT gen_random_uuid() PRIMARY KEY, user_id INT32);
        CREATE NODE TABLE Entity(id UUID DEFAULT gen_random_uuid() PRIMARY KEY, name STRING);
        CREATE REL TABLE ON_(FROM M TO Entity);
        CREATE (:M {user_id: 42})-[:ON_]->(:Entity {name: 'hers'});
        CREATE (:M {user_id: 420})-[:ON_]->(:Entity {name: 'his'})
    """)
    config = store.config(table="M", fields={"id": "id", "subject": "user_id"}, entities=["Entity"])
    assert summary(erase(config, "42")) == ("purged", 1, 0)
    assert store.run("MATCH (m:M)-->(e) RETURN m.user_id, e.name") == [[420, "his"]]
    assert entities(store) == {"his"}


@pytest.mark.slow
def test_edges_with_a_list_of_owners_are_unchecked(store, erase):
    store.run("CREATE REL TABLE SAID(FROM notes TO notes, user_id STRING[], tenant_id STRING)")
    assert erase(store.config(edges=["SAID"]), "alice")["state"] == "unchecked"


def test_owners_without_a_tenant_are_refused_where_tenants_share_the_store(store):
    config = store.config(**GRAPH, owners={"RELATES": {"subject": "by"}}, tenants=["a", "b"])
    with pytest.raises(ValidationError, match="exactly one tenant"):
        LadybugSettings(**config)


@pytest.mark.slow
def test_a_tenant_goes_with_its_edges_and_orphans(store):
    draw(store, (HERS, "diary"), ("a", "b", "bob"), ("b", "c", "bob", "globex"))
    with (opened := connector(store, **GRAPH)).session():
        opened.delete_tenant("acme")
    assert (store.contents(), entities(store), edges(store)) == ([], {"b", "c"}, {("b", "c")})


@pytest.mark.slow
def test_a_tenant_takes_no_edge_from_another_tenants_held_node(store):
    draw(store, (HERS, "theirs"))
    store.run("MATCH (e:Entity) SET e.tenant_id = 'globex'")
    with (opened := connector(store, **GRAPH)).session(), pytest.raises(StoreError, match="hold"):
        opened.delete_tenant("acme", lambda record: record.tenant == "globex")
    assert edges(store) == {(str(HERS), "theirs")}


def test_the_edges_of_a_held_person_stay_with_their_nodes_until_the_release(store, tmp_path):
    his = [(HIS, HERS), ("hers", "x", "bob"), ("his", "y", "alice")]
    draw(store, *his, (3, "diary"), ("p", "q", "alice"))
    for name, owner in (("hers", "alice"), ("his", "bob")):
        store.run(
            f"MATCH (e:Entity {{name: '{name}'}}) SET e.user_id='{owner}', e.tenant_id='acme'"
        )
    with open_world(tmp_path, {"store": store.config(**GRAPH, purge=False)}) as world:
        hold = world.hold(subject="bob")
        assert summary(by_store(world.erase("alice"))["store"]) == ("held", 6, 3)
        assert edges(store) == {(str(a), str(b)) for a, b, *_ in his}
        assert store.contents() == as_contents([NOTES[0], *NOTES[1::2]])
        world.release_hold(hold)
    assert (edges(store), store.contents()) == (set(), as_contents(NOTES[1::2]))


def test_a_held_record_keeps_its_entities(store):
    draw(store, (HERS, "evidence"), (3, "evidence"), (3, "diary"))
    store.run("ALTER TABLE notes ADD origin STRING DEFAULT 'chat'")
    store.run(f"MATCH (n:notes {{id: {HERS}}}) SET n.origin = 'mail'")
    opened = connector(store, entities=["Entity"], fields=FIELDS | {"source": "origin"})
    with opened.session():
        opened.delete(Person("acme", ("alice",), frozenset({"mail"})))
    assert store.contents() == as_contents([NOTES[0], *NOTES[1::2]])
    assert edges(store) == {(str(HERS), "evidence")}


@pytest.mark.slow
def test_more_rows_than_a_page_or_a_batch_holds(tmp_path, erase):
    store = LadybugGraph(tmp_path).fill([])
    draw(store)
    store.run("""
        COPY notes(tenant_id, user_id, text) FROM (UNWIND range(0, 29999) AS i
            RETURN 'acme', CASE WHEN i % 5 = 0 THEN 'alice' ELSE 'bob' END,
            'A note on ' + md5(CAST(i AS STRING)));
        COPY Entity(name) FROM (UNWIND range(0, 29999) AS i RETURN CAST(i AS STRING));
        COPY LINKS FROM (UNWIND range(0, 29999) AS i RETURN i, CAST(i AS STRING))
            (from='notes', to='Entity')
    """)
    assert summary(erase(store.config(**GRAPH), "alice")) == ("purged", 6000, 0)
    assert entities(store) == {str(i) for i in range(30000) if i % 5}
    assert edges(store) == {(str(i), str(i)) for i in range(30000) if i % 5}


@pytest.mark.slow
def test_an_entity_that_every_note_mentions_does_not_exhaust_the_engine(tmp_path, erase):
    store = LadybugGraph(tmp_path).fill([])
    draw(store, entities=["assistant"])
    for batch in range(3):  # or filling it would
        numbers = f"UNWIND range({batch * 100_000}, {batch * 100_000 + 99_999}) AS i RETURN"
        store.run(f"""
            COPY notes(tenant_id, user_id) FROM ({numbers} 'acme', 'u' + CAST(i % 3000 AS STRING));
            COPY Entity(name) FROM ({numbers} CAST(i AS STRING));
            COPY LINKS FROM ({numbers} i, 'assistant') (from='notes', to='Entity');
            COPY LINKS FROM ({numbers} i, CAST(i AS STRING)) (from='notes', to='Entity')
        """)
    verdict = erase(store.config(**GRAPH, purge=False, memory_mb=96), "u7")
    assert summary(verdict) == ("deleted", 100, 0)
    assert entities(store) == {"assistant", *(str(i) for i in range(300_000) if i % 3000 != 7)}
    assert store.run("MATCH ()-[r:LINKS]->() RETURN count(*)") == [[2 * 299_900]]


@pytest.mark.slow
def test_a_table_with_an_extensions_index_is_not_touched(store, erase, monkeypatch):
    monkeypatch.setattr(Graph, "indexes", [("notes", "words", "FTS", ["text"])])
    verdict = erase(store.config(), "alice")
    assert (verdict["state"], "extension's index" in verdict["detail"]) == ("remaining", True)
    assert store.contents() == as_contents(NOTES)


@pytest.mark.slow
def test_a_proposal_names_the_owners_entities_and_edges(store):
    draw(store, (HERS, "diary"))
    store.run("ALTER TABLE Entity DROP user_id; ALTER TABLE RELATES RENAME user_id TO owner")
    owners = {"RELATES": {"subject": "owner", "tenant": "tenant_id", "text": "text"}}
    block = {"path": "graph.lbug", "table": "notes", "fields": FIELDS, **GRAPH, "owners": owners}
    with unchanged(store.folder):
        assert recognising(store.path) == ["ladybug"]
        assert LadybugSettings.propose("graph.lbug", store.folder) == [block]
        assert "alice" in owners_in(store.config(**block), store.folder)
    with pytest.raises(StoreError, match="no Ladybug database"):
        LadybugSettings.propose("missing", store.folder)
