import ctypes
import itertools
import os
import shutil
import signal
import subprocess
import sys

import pytest
from pydantic import ValidationError

from stores.contract import Person, StoreError
from stores.ladybug import rebuild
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
from tests.support.ladybug import LadybugGraph, LadybugIndexed, LadybugJson
from tests.support.processes import ROOT
from tests.support.stores import FIELDS, as_contents, notes_of
from tests.support.world import by_store, open_world

NOTES = notes_of("alice", "bob")
HERS, HIS = 1, 2  # the ids of one note of each
GRAPH = {"entities": ["Entity"], "edges": ["RELATES"]}


class TestLadybug(StoreWithReadableFiles, Requests):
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


def connector(store, **more):
    return LadybugSettings(**store.config(**more)).connector(store.folder)


def draw(store, *edges, entities=()):
    """An edge is two ends and perhaps an owner. An end is a note's id or an entity's name."""
    owned = "user_id STRING, tenant_id STRING"
    store.run(f"""
        CREATE NODE TABLE Entity(name STRING PRIMARY KEY, about STRING, {owned});
        CREATE REL TABLE LINKS(FROM notes TO Entity, FROM Entity TO Entity, FROM notes TO notes);
        CREATE REL TABLE RELATES(FROM Entity TO Entity, {owned}, text STRING)
    """)
    with store.open() as run:
        for name in {end for edge in edges for end in edge[:2] if isinstance(end, str)} | {
            *entities
        }:
            run("CREATE (:Entity {name: $name, about: 'All about ' + $name})", name=name)
        for a, b, *owner in edges:
            ends = [
                f"({v}:Entity {{name: '{e}'}})"
                if isinstance(e, str)
                else f"({v}:notes {{id: {e}}})"
                for v, e in (("a", a), ("b", b))
            ]
            edge = "LINKS"
            if owner:
                subject, tenant = [*owner, "acme"][:2]
                text = f"{subject} of {tenant} says that {a} knows {b}"
                edge = f"RELATES {{user_id: '{subject}', tenant_id: '{tenant}', text: '{text}'}}"
            run(f"MATCH {', '.join(ends)} CREATE (a)-[:{edge}]->(b)")


def entities(store):
    return {name for [name] in store.run("MATCH (e:Entity) RETURN e.name")}


def edges(store):
    ends = (f"coalesce({v}.name, CAST({v}.id AS STRING))" for v in "ab")
    return {tuple(row) for row in store.run(f"MATCH (a)-[r]->(b) RETURN {', '.join(ends)}")}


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


VALUES = {
    "STRING": "''",
    "JSON": """'{"a": [1, null]}'""",
    "BOOL": "true",
    "INT8": "-128",
    "UINT64": "18446744073709551615",
    "INT128": "170141183460469231731687303715884105727",
    "DOUBLE": "0.1 + 0.2",
    "DECIMAL(30, 10)": "'12345678901234567890.0123456789'",
    "BLOB": r"'\\xAA\\x00'",
    "UUID": "'68f1aea3-5283-44ec-9b99-8ea51d917ccf'",
    "DATE": "'1969-07-20'",
    "TIMESTAMP": "'2020-01-01 00:00:00.123456'",
    "TIMESTAMP_NS": "'2020-01-01 00:00:00.123456'",
    "TIMESTAMP_MS": "'2020-01-01 00:00:00.123'",
    "TIMESTAMP_SEC": "'2020-01-01 00:00:01'",
    "TIMESTAMP_TZ": "'2020-01-01 00:00:00+02'",
    "INTERVAL": "'1 month 2 days 3 us'",
    "FLOAT[3]": "[0.1, 2, 3]",
    "STRING[]": "['a,b', '', NULL]",
    "INT64[][]": "[[1], [2, 3]]",
    "STRUCT(a STRING, b INT32[])": "{a: 'x', b: [1]}",
    "MAP(STRING, INT64)": "map(['a'], [1])",
}


@pytest.mark.slow
def test_the_purge_keeps_every_type_key_index_and_rule(store, erase):
    columns = ", ".join(f"c{n} {kind}" for n, kind in enumerate(VALUES))
    values = ", ".join(f"c{n}: CAST({v} AS {kind})" for n, (kind, v) in enumerate(VALUES.items()))
    store.run(rf"""
        CREATE TYPE Big AS INT64; CREATE SEQUENCE tickets START 5; RETURN nextval('tickets');
        CREATE MACRO twice(x) AS x * 2; CREATE ART INDEX by_user FOR (n:notes) ON (n.user_id);
        CREATE NODE TABLE `odd ``one`(id SERIAL PRIMARY KEY, said STRING DEFAULT 'o\'k', {columns});
        COMMENT ON TABLE notes IS 'Bob\'s';
        CREATE (:`odd ``one` {{{values}}}); CREATE (:`odd ``one`); CREATE (:`odd ``one`);
        MATCH (n:`odd ``one` {{id: 2}}) DELETE n;
        CREATE REL TABLE BOTH(FROM notes TO notes, FROM notes TO `odd ``one`, n SERIAL, MANY_ONE);
        CREATE REL TABLE ONWARD(FROM notes TO notes) WITH (storage_direction = 'fwd');
        MATCH (a:notes), (b:`odd ``one` {{id: 1}}) CREATE (a)-[:BOTH]->(b);
        MATCH (a:notes {{id: 2}}), (b:notes {{id: 4}}) CREATE (a)-[:BOTH]->(b);
        MATCH (a:notes {{id: 2}}), (b:notes) CREATE (a)-[:ONWARD]->(b)
    """)
    queries = [
        "MATCH (n:`odd ``one`) RETURN n.*, CAST(n.c16 AS STRING)",
        "MATCH (n:notes {user_id: 'bob'}) RETURN n.*",
        "MATCH (a:notes {user_id: 'bob'})-[r:BOTH]->(b) RETURN a.id, r.n, label(b), b.id",
        "CALL show_indexes() RETURN *",
        "CALL show_tables() RETURN name, comment",
        "RETURN twice(CAST(4 AS Big))",
    ]
    before = [sorted(map(repr, store.run(query))) for query in queries]
    store.path.chmod(0o640)
    assert erase(store.config(), "alice")["state"] == "purged"
    assert [sorted(map(repr, store.run(query))) for query in queries] == before
    assert sorted(store.run("MATCH ()-[:ONWARD]->(b) RETURN b.id")) == [[2], [4], [6]]
    assert store.run("CREATE (n:`odd ``one`) RETURN n.id, n.said, nextval('tickets')") == [
        [3, "o'k", 6]
    ]
    with pytest.raises(RuntimeError, match="storage type"):
        store.run("MATCH ()-[:ONWARD]-() RETURN 1")
    with pytest.raises(RuntimeError, match="multiplicity"):
        store.run("MATCH (a:notes {id: 2}), (b:notes {id: 6}) CREATE (a)-[:BOTH]->(b); CHECKPOINT")
    assert (os.listdir(store.folder), store.path.stat().st_mode & 0o777) == (["graph.lbug"], 0o640)


@pytest.mark.parametrize(
    ("script", "reason"),
    [
        ("CREATE GRAPH other", "further graphs"),
        (
            "CREATE NODE TABLE P(id INT64 PRIMARY KEY) PARTITION BY HASH(id) PARTITIONS 2",
            "partitioned",
        ),
        (
            "CREATE NODE TABLE U(id SERIAL PRIMARY KEY, d STRUCT(i INTERVAL));"
            "CREATE (:U {d: {i: interval('3 us')}})",
            "table U",
        ),
    ],
)
@pytest.mark.slow
def test_what_cannot_be_copied_faithfully_is_declined(store, erase, script, reason):
    store.run(script)
    inode = store.path.stat().st_ino
    verdict = erase(store.config(), "alice")
    assert (verdict["state"], reason in verdict["detail"]) == ("deleted", True), verdict
    assert (store.contents(), store.path.stat().st_ino) == (as_contents(NOTES[1::2]), inode)
    assert not rebuild.workshop(store.path).exists()


@pytest.mark.slow
def test_a_copy_that_lost_rows_is_not_swapped_in(store, erase, monkeypatch):
    monkeypatch.setattr(rebuild, "_load", lambda *_: None)
    verdict = erase(store.config(), "alice")
    assert (verdict["state"], "would alter table notes" in verdict["detail"]) == ("deleted", True)
    assert store.contents() == as_contents(NOTES[1::2])


@pytest.mark.slow
def test_a_table_with_an_extensions_index_is_not_touched(store, erase, monkeypatch):
    monkeypatch.setattr(Graph, "indexes", [("notes", "words", "FTS", ["text"])])
    verdict = erase(store.config(), "alice")
    assert (verdict["state"], "extension's index" in verdict["detail"]) == ("remaining", True)
    assert store.contents() == as_contents(NOTES)


@pytest.mark.slow
def test_a_second_hard_link_rules_out_purged(store, erase, tmp_path):
    os.link(store.path, tmp_path / "copy")
    assert "hard link" in erase(store.config(), "alice")["detail"]


@pytest.mark.parametrize("header", [b"", b"not a database", b"LBUG" + bytes([40]) + bytes(4091)])
@pytest.mark.slow
def test_another_file_or_format_is_unchecked_and_unchanged(tmp_path, erase, header):
    store = LadybugGraph(tmp_path)
    store.path.write_bytes(header)
    assert erase(store.config(), "alice")["state"] == "unchecked"
    assert store.path.read_bytes() == header


@pytest.mark.parametrize("read_only", [False, True])
@pytest.mark.slow
def test_a_database_that_another_process_has_open_is_unchecked(store, erase, read_only):
    script = f"import ladybug; d = ladybug.Database({str(store.path)!r}, {read_only=}); input('!')"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", script], **pipes) as other:
        assert other.stdout.read(1) == b"!"
        verdict = erase(store.config(), "alice")
        other.communicate(b"\n")
    assert (verdict["state"], "another program" in verdict["detail"]) == ("unchecked", True)
    assert store.contents() == as_contents(NOTES)


@pytest.mark.slow
def test_no_other_process_can_write_while_the_copy_is_made(store, monkeypatch):
    def open_elsewhere_first(*arguments, **options):
        script = f"import ladybug; ladybug.Database({str(store.path)!r})"
        errors.append(subprocess.run([sys.executable, "-c", script], capture_output=True).stderr)
        replace(*arguments, **options)

    errors, replace = [], rebuild.durable.replace
    monkeypatch.setattr(rebuild.durable, "replace", open_elsewhere_first)
    connector(store).purge()
    assert b"Could not set lock" in errors[0]


KILLED = """
import itertools, os, signal, sys
from pathlib import Path
from stores.contract import Person
from stores.ladybug.graph import Graph
from stores.ladybug.settings import LadybugSettings

def step():
    if next(steps) == int(sys.argv[2]):
        os.kill(os.getpid(), signal.SIGKILL)

def run(graph, query, **values):
    if "DELETE" in query or query.startswith(("COMMIT", "CHECKPOINT", "COPY `notes", "EXPORT")):
        step()
    return real_run(graph, query, **values)

steps, real_run, Graph.run = itertools.count(1), Graph.run, run
sys.addaudithook(lambda name, _: name in ("os.rename", "os.mkdir", "shutil.rmtree") and step())
store = LadybugSettings.model_validate_json(sys.argv[1]).connector(Path())
with store.session():
    store.delete(Person("acme", ("alice",)))
store.purge()
"""


@pytest.mark.slow
def test_a_kill_at_any_step_loses_nothing_and_the_next_run_finishes(store, tmp_path):
    draw(store, (HERS, "diary"), (HERS, "paris"), (HIS, "paris"))
    whole = (as_contents(NOTES), entities(store), edges(store))
    erased = (as_contents(NOTES[1::2]), {"paris"}, {(str(HIS), "paris")})
    start = shutil.copytree(store.folder, tmp_path / "start")
    settings = LadybugSettings(**store.config(**GRAPH)).model_dump_json()
    for nth in itertools.count(1):
        shutil.rmtree(store.folder)
        shutil.copytree(start, store.folder)
        command = [sys.executable, "-B", "-c", KILLED, settings, str(nth)]
        if (status := subprocess.run(command, cwd=ROOT).returncode) == 0:
            break
        assert status == -signal.SIGKILL
        assert (store.contents(), entities(store), edges(store)) in (whole, erased)
        with (again := connector(store, **GRAPH)).session():
            again.delete(Person("acme", ("alice",)))
        assert again.purge() == []
        assert (store.contents(), entities(store), edges(store)) == erased
        assert store.traces(NOTES) == NOTES[1::2]
    assert nth > 10


@pytest.mark.slow
def test_a_proposal_names_the_owners_entities_and_edges(store):
    draw(store, (HERS, "diary"))
    store.run("ALTER TABLE Entity DROP user_id; ALTER TABLE RELATES RENAME user_id TO owner")
    owners = {"RELATES": {"subject": "owner", "tenant": "tenant_id", "text": "text"}}
    assert LadybugSettings.propose("graph.lbug", store.folder) == [
        {"path": "graph.lbug", "table": "notes", "fields": FIELDS, **GRAPH, "owners": owners}
    ]
    with pytest.raises(StoreError, match="no Ladybug database"):
        LadybugSettings.propose("missing", store.folder)


def test_the_new_file_takes_in_nothing_that_lay_in_freed_memory(tmp_path):
    store, libc = LadybugJson(tmp_path).fill(notes_of("bob")), ctypes.CDLL(None)
    libc.mallopt(rebuild.M_PERTURB, 0x5A)  # new memory now holds A5, as if something had left it
    try:
        rebuild.rebuild(next(store.folder.glob("*.lbug")), 256)
    finally:
        libc.mallopt(rebuild.M_PERTURB, 0)
    assert b"\xa5" * 16 not in store.decoded()
