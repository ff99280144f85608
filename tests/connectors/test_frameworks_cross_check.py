"""An operator maps the obvious table of a framework, and then does only what the output says."""

import json
import shlex
import sqlite3
import tempfile
import tomllib
from contextlib import closing
from functools import partial
from pathlib import Path
from urllib.parse import urlsplit
from uuid import NAMESPACE_URL, uuid5

import pytest
import tomli_w

from stores.sql.settings import SqlSettings
from tests.support import attached_postgresql, langgraph, layers
from tests.support.processes import memwarden
from tests.support.world import TENANT, by_store, write_config

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("frameworks")]

# Those that end in a question mark leave LangGraph's run interrupted, with pending writes.
OWN = ["Has a knee operation in May", "May an inhaler be taken on board?"]
OTHERS = {"alice2": "Likes green tea", "bob": "Is the pool open on Sundays?"}
TURNS = [("alice", OWN[0]), *OTHERS.items(), ("alice", OWN[1])]
THREAD_IDS = {
    "short": lambda user, number: f"t{number}",
    "numbers": lambda user, number: str(number),
    "uuids": lambda user, number: str(uuid5(NAMESPACE_URL, f"{number}")),
    "named": lambda user, number: f"{user}-{number}",
}


class Operator:
    def __init__(self, folder, stores):
        self.config, self.options = write_config(folder, stores), []
        assert self.run("init").returncode == 0

    def run(self, *arguments):
        return memwarden(*arguments, "--config", self.config)

    def erase(self):
        asked = ["--tenant", TENANT, "--subject", "alice", *self.options]
        done = self.run("erase", *asked, "--yes", "--json")
        assert done.stdout, done.stderr
        return done.returncode, json.loads(done.stdout)

    def follow(self, erasure):
        """Takes each hit's first way out."""
        config = tomllib.loads(self.config.read_text())
        for hit in (hit for store in erasure["stores"] for hit in store["hits"]):
            way = hit["ways_out"][0]
            assert way["action"] in ("config", "alias"), hit
            self.options += shlex.split(way["option"] or "")
            for name, keys in tomllib.loads(way["config"] or "[stores]")["stores"].items():
                config["stores"].setdefault(name, {}).update(keys)
        self.config.write_text(tomli_w.dumps(config))

    def erase_twice(self):
        """Gives the first erasure, having shown that its output leads to a complete one."""
        status, first = self.erase()
        assert status in (1, 3), first
        self.follow(first)
        status, second = self.erase()
        assert (status, second["status"]) == (0, "complete"), json.dumps(second, indent=1)
        checked = self.run("stores", "check")
        assert checked.returncode == 0, checked.stdout
        return by_store(first)


def sql_store(url, table, **fields):
    return {"kind": "sql", "url": url, "table": table, "tenants": [TENANT], "fields": fields}


def sqlite_rows(path):
    with closing(sqlite3.connect(path)) as db:
        tables = db.execute("SELECT name FROM sqlite_master WHERE type = 'table'").fetchall()
        return {(t, repr(row)) for (t,) in tables for row in db.execute(f"SELECT * FROM {t}")}


def postgresql_rows(url):
    run = attached_postgresql.PostgresTable(url).run
    tables = run("SELECT tablename FROM pg_tables WHERE schemaname = 'public'")
    return {(t, repr(row)) for (t,) in tables for row in run(f"SELECT * FROM {t}")}


def having(rows, *texts):
    return {(table, row) for table, row in rows if any(each in row for each in texts)}


def tables_of(rows):
    return {table for table, _ in rows}


@pytest.fixture(scope="module")
def frameworks(tmp_path_factory):
    home = tmp_path_factory.mktemp("home")
    with layers.client("frameworks", "frameworks_app.py", home, isolated=True) as call:
        yield call


@pytest.fixture(scope="module")
def graph(tmp_path_factory):
    with langgraph.application(tmp_path_factory.mktemp("home")) as call:
        yield call


@pytest.fixture(scope="module")
def sockets():
    """The frameworks have a network of their own, and reach PostgreSQL through this folder."""
    with tempfile.TemporaryDirectory(prefix="memwarden-sockets-") as folder:
        Path(folder).chmod(0o777)
        yield folder


@pytest.fixture(scope="module")
def server(sockets):
    with attached_postgresql.primary(sockets=sockets) as url:
        yield url


@pytest.mark.parametrize(
    ("thread_ids", "table", "id_field"),
    [
        ("short", "agent_messages", "id"),
        ("numbers", "agent_sessions", "session_id"),
        ("uuids", "agent_sessions", "session_id"),
        ("named", "agent_messages", "id"),
    ],
)
def test_the_output_leads_from_the_obvious_tables_to_a_complete_erasure(
    tmp_path, frameworks, graph, server, thread_ids, table, id_field
):
    url, chats = attached_postgresql.emptied(server), str(tmp_path / "chats.db")
    turns = [
        (user, THREAD_IDS[thread_ids](user, number), f"{user}:chat{number}", said)
        for number, (user, said) in enumerate(TURNS, 1)
    ]
    graph("chat", url, [({"thread_id": t, "user_id": user}, said) for user, t, _, said in turns])
    frameworks("agents_chat", chats, [(session, said) for *_, session, said in turns])
    before, threads = postgresql_rows(url) | sqlite_rows(chats), graph("threads", url)
    own_threads = [thread for user, thread, *_ in turns if user == "alice"]
    own = having(before, "'alice:", *(f"('{each}', " for each in own_threads))
    assert having(before, *OWN, "'alice'") <= own
    assert len(tables_of(own)) == 5
    [proposed] = (each for each in SqlSettings.propose(url, tmp_path) if "fields" in each)
    assert proposed["fields"]["id"] == "checkpoint_id"
    stores = {
        "graph": sql_store(url, "checkpoints", **proposed["fields"]),
        "chats": sql_store("sqlite:///chats.db", table, id=id_field, subject="session_id"),
    }

    first = Operator(tmp_path, stores).erase_twice()

    assert (first["graph"]["state"], first["chats"]["found"]) == ("remaining", 0)
    assert postgresql_rows(url) | sqlite_rows(chats) == before - own
    assert graph("threads", url) == {t: v for t, v in threads.items() if t not in own_threads}
    for user, _, session, said in turns:
        expected = [] if user == "alice" else [said, "Noted"]
        assert frameworks("agents_history", chats, session) == expected


def test_agnos_memories_remain_where_only_its_runs_are_mapped(tmp_path, frameworks):
    path = str(tmp_path / "agno.db")
    frameworks("agno_chat", path, [(user, said, f"Said: {said}") for user, said in TURNS])
    before = sqlite_rows(path)
    own = having(before, "'alice'", *OWN)
    assert tables_of(own) == {"agno_runs", "agno_memories", "agno_sessions"}
    store = sql_store("sqlite:///agno.db", "agno_runs", id="run_id", subject="user_id")

    first = Operator(tmp_path, {"agno": store}).erase_twice()["agno"]

    assert (first["state"], first["found"]) == ("remaining", 2)
    assert "agno_memories" in first["detail"]
    assert sqlite_rows(path) == before - own
    for user, said in OTHERS.items():
        assert frameworks("agno_history", path, user) == [said, f"Said: {said}"]


@pytest.mark.parametrize("database", ["sqlite", "postgresql"])
def test_adks_other_application_keeps_its_user_of_the_same_id(
    tmp_path, frameworks, server, sockets, database
):
    url, rows = f"sqlite:///{tmp_path}/adk.db", partial(sqlite_rows, tmp_path / "adk.db")
    adks = url.replace("sqlite:", "sqlite+aiosqlite:")
    if database == "postgresql":
        url = attached_postgresql.emptied(server)
        parts, rows = urlsplit(url), partial(postgresql_rows, url)
        adks = f"postgresql+asyncpg://postgres@{parts.path}?host={sockets}&port={parts.port}"
    turns = [(TENANT, "alice", "s1", OWN[0]), (TENANT, "alice", "s2", OWN[1])]
    others = [(TENANT, "bob", "s1", OTHERS["bob"]), ("bank", "alice", "s1", "Wants a loan")]
    frameworks("adk_chat", adks, turns + others)
    before = rows()
    own = having(before, f"'{TENANT}', 'alice'")
    assert tables_of(own) == {"sessions", "events", "user_states"}

    proposal = memwarden("stores", "inspect", "--kind", "sql", "--address", url, "--tenant", TENANT)
    assert "each value of app_name is a tenant, so `tenants` must name" in proposal.stderr
    operator = Operator(tmp_path, tomllib.loads(proposal.stdout)["stores"])
    assert operator.run("stores", "check").returncode == 0
    status, erasure = operator.erase()

    assert (status, erasure["status"]) == (0, "complete"), json.dumps(erasure, indent=1)
    assert rows() == before - own
    for app, user, _, said in others:
        assert frameworks("adk_history", adks, app, user) == [said]


def test_llama_indexs_storage_is_not_taken_for_a_person(tmp_path, frameworks):
    docstore = tmp_path / "index/storage/docstore.json"
    frameworks("llama_index", str(docstore.parent), TURNS)
    before = docstore.read_text()
    assert all(each in before for each in OWN)
    store = {"kind": "files", "path": "index", "layout": "{subject}/", "tenants": [TENANT]}

    status, erasure = Operator(tmp_path, {"notes": store}).erase()

    notes = by_store(erasure)["notes"]
    assert (status, notes["state"]) == (1, "remaining")
    assert "storage/docstore.json" in [hit["place"] for hit in notes["hits"]]
    assert docstore.read_text() == before
