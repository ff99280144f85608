"""Opening a Ladybug file, and the purge that replaces it."""

import ctypes
import itertools
import os
import shutil
import signal
import subprocess
import sys

import pytest

from stores.contract import Person
from stores.ladybug import file, rebuild
from stores.ladybug.settings import LadybugSettings
from tests.support.ladybug import (
    GRAPH,
    HERS,
    HIS,
    NOTES,
    LadybugGraph,
    LadybugJson,
    connector,
    draw,
    edges,
    entities,
)
from tests.support.processes import ROOT
from tests.support.stores import as_contents, notes_of


@pytest.fixture
def store(tmp_path):
    return LadybugGraph(tmp_path).fill(NOTES)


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
    verdict = erase(store.config(retained={"other": "It is not searched"}), "alice")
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


def test_the_new_file_takes_in_nothing_that_lay_in_freed_memory(tmp_path):
    store, libc = LadybugJson(tmp_path).fill(notes_of("bob")), ctypes.CDLL(None)
    libc.mallopt(file.M_PERTURB, 0x5A)  # new memory now holds A5, as if something had left it
    try:
        rebuild.rebuild(next(store.folder.glob("*.lbug")), 256)
    finally:
        libc.mallopt(file.M_PERTURB, 0)
    assert b"\xa5" * 16 not in store.decoded()


def test_a_read_writes_no_stray_memory_into_the_file(tmp_path):
    store, libc = LadybugGraph(tmp_path).fill(NOTES), ctypes.CDLL(None)
    assert connector(store).purge() == []
    libc.mallopt(file.M_PERTURB, 0x5A)
    try:
        with (opened := connector(store)).session():
            assert len(opened.find(Person("acme", ("alice",)))) == 3
    finally:
        libc.mallopt(file.M_PERTURB, 0)
    assert b"\xa5" * 64 not in store.path.read_bytes()
