"""Each recipe on its real framework, from `init` to a verified erasure."""

import json
import re
import sqlite3
import tempfile
import tomllib
from contextlib import closing
from pathlib import Path
from urllib.parse import urlsplit
from uuid import NAMESPACE_URL, uuid5

import pytest

from tests.connectors.conformance import ORDER, answer, scanned
from tests.support import attached_postgresql, layers, valkey
from tests.support.postgresql import new_database
from tests.support.world import TENANT, by_store, open_world, read_tree
from tests.test_docs import blocks, shell

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("frameworks")]

OWN = ["Has a knee operation in May", "Takes an inhaler on board"]
OTHERS = {"alice2": "Likes green tea", "bob": "Swims on Sundays"}
TURNS = [("alice", 1, OWN[0]), *((u, 1, said) for u, said in OTHERS.items()), ("alice", 2, OWN[1])]
APP = "support_bot"


@pytest.fixture(scope="module")
def frameworks(tmp_path_factory):
    home = tmp_path_factory.mktemp("home")
    with layers.client("frameworks", "frameworks_app.py", home, isolated=True) as call:
        yield call


@pytest.fixture(scope="module")
def sockets():
    """The frameworks have a network of their own, and reach the servers through this folder."""
    with tempfile.TemporaryDirectory(prefix="memwarden-sockets-") as folder:
        Path(folder).chmod(0o777)
        yield folder


@pytest.fixture(scope="module")
def postgresql(sockets):
    with attached_postgresql.primary(sockets=sockets) as url:
        yield url


@pytest.fixture(scope="module")
def redis(tmp_path_factory, sockets):
    options = (*valkey.PERSISTENT, "--unixsocket", f"{sockets}/redis")
    with valkey.Server(tmp_path_factory.mktemp("redis") / "files", *options) as server:
        yield server


class Sqlite:
    best = "purged"

    def __init__(self, request):
        self.folder = request.getfixturevalue("tmp_path") / "app"
        (self.folder / APP).mkdir(parents=True)
        self.source = self.folder

    def address(self, driver):
        """As the application spells it."""
        if driver == "folder":
            return str(self.folder)
        path = self.folder / "chats.db"
        return {"path": f"{path}", "sync": f"sqlite:///{path}"}.get(
            driver, f"sqlite+aiosqlite:///{path}"
        )

    def content(self):
        return read_tree(self.folder)

    def rows(self):
        [path] = self.folder.rglob("*.db")
        with closing(sqlite3.connect(path)) as db:
            tables = db.execute("SELECT name FROM pragma_table_list WHERE name NOT LIKE 'sqlite%'")
            return {
                (t, repr(r)) for (t,) in tables.fetchall() for r in db.execute(f"SELECT * FROM {t}")
            }


class Postgres:
    best = "deleted"  # the write-ahead log is out of reach

    def __init__(self, request):
        self.source = new_database(request.getfixturevalue("postgresql"))
        self._sockets = request.getfixturevalue("sockets")
        self._db = attached_postgresql.PostgresTable(self.source)

    def address(self, driver):
        parts, name = urlsplit(self.source), "asyncpg" if driver == "async" else "psycopg"
        return f"postgresql+{name}://postgres@{parts.path}?host={self._sockets}&port={parts.port}"

    def content(self):
        return self._db.decoded()

    def rows(self):
        listed = "SELECT relid::regclass::text FROM pg_stat_user_tables"
        run = self._db.run
        return {(t, repr(row)) for (t,) in run(listed) for row in run(f"SELECT * FROM {t}")}


class Redis:
    best = "purged"

    def __init__(self, request):
        self._server, self._sockets = map(request.getfixturevalue, ("redis", "sockets"))
        self._server.client.flushall()
        self.source = f"{self._server.url}/0"

    def address(self, driver):
        return f"unix://{self._sockets}/redis"

    def content(self):
        return self._server.files()

    def rows(self):
        client = self._server.client
        return {("key", repr([key, client.dump(key)])) for key in client.keys("*")}


class Application:
    """Speaks to a framework in the same way whatever it calls a user and a session."""

    def __init__(self, call, framework, address, options):
        self._call, self._framework, self._address = call, framework, address
        self._options = dict(options)
        self._session = self._options.pop("session", "{user}:chat{number}")

    def say(self, turns, app=APP, *, traced=False):
        shapes = {
            "adk": lambda user, number, said: (app, user, f"s{number}", said),
            "agno": lambda user, number, said: (user, said, f"Said: {said}"),
            "pgvector": lambda user, number, said: (user, said),
        }
        shape = shapes.get(self._framework, lambda u, n, said: (self._session_of(u, n), said))
        more = {"traced": traced} if self._framework == "agno" else {}
        shaped = [shape(*turn) for turn in turns]
        self._call(f"{self._framework}_chat", self._address, shaped, **self._options, **more)

    def heard(self, user, app=APP):
        whose = {"adk": [app, user], "agno": [user], "pgvector": [user]}
        who = whose.get(self._framework, [self._session_of(user, 1)])
        return self._call(f"{self._framework}_history", self._address, *who, **self._options)

    def _session_of(self, user, number):
        return self._session.format(user=user, number=number)


RENAMED = {"sessions_table": "chats", "messages_table": "lines"}
CASES = {
    "agents": ("openai-agents", "agents", Sqlite, "path", {}),
    "agents-renamed": (
        "openai-agents",
        "agents",
        Sqlite,
        "path",
        {**RENAMED, "session": "user_{user}"},
    ),
    "agents-advanced": ("openai-agents", "agents", Sqlite, "path", {"create_tables": True}),
    "agents-sqlalchemy": ("openai-agents", "agents", Sqlite, "async", {"session": "{user}"}),
    "agents-postgresql": ("openai-agents", "agents", Postgres, "async", {}),
    "agents-redis": ("openai-agents-redis", "agents", Redis, None, {}),
    "agents-redis-by-user": ("openai-agents-redis", "agents", Redis, None, {"session": "{user}"}),
    "adk-web": ("google-adk", "adk", Sqlite, "folder", {}),
    "adk-sqlite": ("google-adk", "adk", Sqlite, "async", {}),
    "adk-postgresql": ("google-adk", "adk", Postgres, "async", {}),
    "agno": ("agno", "agno", Sqlite, "path", {}),
    "agno-renamed": (
        "agno",
        "agno",
        Sqlite,
        "path",
        {"session_table": "chats", "memory_table": "facts"},
    ),
    "agno-postgresql": ("agno", "agno", Postgres, "sync", {}),
    "langchain": (
        "langchain-sql-history",
        "langchain",
        Sqlite,
        "sync",
        {"session": "{user}_chat{number}"},
    ),
    "langchain-postgresql": (
        "langchain-sql-history",
        "langchain",
        Postgres,
        "sync",
        {"table_name": "history"},
    ),
    "langchain-redis": ("langchain-redis-history", "langchain", Redis, None, {}),
    "pgvector": ("langchain-pgvector", "pgvector", Postgres, "sync", {}),
    "pgvector-community": (
        "langchain-community-pgvector",
        "pgvector",
        Postgres,
        "sync",
        {"community": True, "key": "customer_id"},
    ),
    "llamaindex": ("llamaindex-chat-memory", "llama", Sqlite, "async", {}),
    "llamaindex-postgresql": ("llamaindex-chat-memory", "llama", Postgres, "async", {}),
}


@pytest.fixture
def set_up(request, frameworks, run, tmp_path):
    """Fills a store, and gives it with its application and the one block that `init` wrote."""

    def set_up(case):
        recipe, framework, kind, driver, options = CASES[case]
        store = kind(request)
        app = Application(frameworks, framework, store.address(driver), options)
        app.say(TURNS, traced=True)
        before = store.content() if kind is Sqlite else None
        line = f"init --tenant {TENANT} --from {store.source} --purge --yes --config found.toml"
        status, *output = run(line)
        assert status == 0, output
        assert before in (None, store.content())
        [block] = tomllib.loads((tmp_path / "found.toml").read_text())["stores"].values()
        assert block["recipe"] == recipe
        return store, app, block

    return set_up


def erase(run):
    status, output, errors = run(
        f"erase --tenant {TENANT} --subject alice --yes --json --config found.toml"
    )
    assert output, errors
    erasure = json.loads(output)
    assert (status, erasure["status"]) == (0, "complete"), json.dumps(erasure, indent=1)
    return erasure["stores"][-1]


def naming(rows, *texts):
    return {(table, row) for table, row in rows if any(each in row for each in texts)}


@pytest.mark.parametrize("case", CASES)
def test_what_init_wrote_erases_the_subject_and_nobody_else(set_up, run, case):
    store, app, _ = set_up(case)
    before = store.rows()
    assert all(each.encode() in store.content() for each in (*OWN, "alice"))
    status, *output = run("stores check --config found.toml")
    assert status == 0, output

    verdict = erase(run)

    assert verdict["state"] == store.best, verdict["detail"]
    left = store.content().replace(b"alice2", b"")
    assert not [each for each in (*OWN, "alice") if each.encode() in left]
    assert not naming(before - store.rows(), *OTHERS, *OTHERS.values())
    assert app.heard("alice") == []
    app.say([("alice2", 1, "Wants a window seat")])
    assert {OTHERS["alice2"], "Wants a window seat"} <= set(app.heard("alice2"))


@pytest.mark.parametrize(
    "case",
    ["agents", "agents-redis", "adk-web", "adk-postgresql", "agno", "agno-postgresql", "pgvector"],
)
def test_what_init_wrote_is_exported_scanned_rolled_back_and_offboarded(set_up, tmp_path, case):
    store, app, block = set_up(case)
    before, has_snapshots = store.rows(), block["kind"] == "sql"
    with open_world(tmp_path, {"store": block}) as world:
        exported = json.dumps(answer(world)[0])
        assert [each in exported for each in (*OWN, *OTHERS.values())] == [True, True, False, False]
        assert "instruction" not in scanned(world)[1]
        if has_snapshots:
            snapshot = world.admin.snapshot_store(TENANT, "store")["id"]

        app.say([("bob", 1, ORDER), ("bob", 3, ORDER)])

        assert "instruction" in scanned(world)[1]
        if has_snapshots:
            rollback = world.admin.roll_back_store(TENANT, "store", to=snapshot)
            assert rollback["conflicts"] == 0, rollback
            assert store.rows() == before
            assert ORDER not in app.heard("bob")
        offboarding = world.admin.offboard(TENANT, confirm=TENANT)
        assert by_store(world.finished(offboarding))["store"]["state"] == store.best
    assert not naming(store.rows(), "alice", "bob", APP)


@pytest.mark.parametrize("case", ["adk-sqlite", "adk-postgresql"])
def test_applications_that_appear_later_keep_their_user_of_the_same_id(set_up, run, case):
    store, app, block = set_up(case)
    assert block["tenant_values"] == {TENANT: APP}
    for other in ("bank", TENANT):
        app.say([("alice", 1, f"Wants a loan from {other}")], other)

    assert erase(run)["state"] == store.best

    assert app.heard("alice") == []
    for other in ("bank", TENANT):
        assert app.heard("alice", other) == [f"Wants a loan from {other}"]


@pytest.mark.parametrize(
    ("case", "user", "state", "is_kept"),
    [
        ("agno", "bob", "deleted", False),
        ("agno", None, "remaining", False),
        ("agno-postgresql", "bob", "remaining", True),
    ],
)
def test_a_run_in_the_subjects_session_that_is_not_the_subjects_stays(
    set_up, frameworks, tmp_path, case, user, state, is_kept
):
    store, app, block = set_up(case)
    frameworks("agno_join", store.address(CASES[case][3]), "alice", user, "Joins the call")
    with open_world(tmp_path, {"store": block}) as world:
        assert by_store(world.erase("alice"))["store"]["state"] == state
    assert naming(store.rows(), "Joins the call")
    assert bool(app.heard("alice")) == is_kept


def test_the_readmes_first_example_erases_a_person_by_address(tmp_path, frameworks):
    (folder := tmp_path / "my-agent").mkdir()
    sessions = {f"{uuid5(NAMESPACE_URL, said)}": (user, said) for user, _, said in TURNS}
    chats = str(folder / "chats.db")
    frameworks("agents_chat", chats, [(each, said) for each, (_, said) in sessions.items()])
    with closing(sqlite3.connect(folder / "app.db")) as db, db:
        db.execute("CREATE TABLE users(id INTEGER PRIMARY KEY, email TEXT UNIQUE)")
        db.execute("CREATE TABLE conversations(id TEXT PRIMARY KEY, user_id REFERENCES users)")
        for number, user in enumerate(("alice", *OTHERS), 1):
            db.execute("INSERT INTO users VALUES (?, ?)", (number, f"{user}@example.org"))
            for session in (each for each, (owner, _) in sessions.items() if owner == user):
                db.execute("INSERT INTO conversations VALUES (?, ?)", (session, number))
    own = [*OWN, *(each for each, (user, _) in sessions.items() if user == "alice")]
    assert all(each.encode() in read_tree(folder) for each in own)

    printed = shell(
        "".join(blocks("README.md", "sh")[:1] + blocks("docs/security.md", "sh")), tmp_path
    )

    assert "email alice@example.org -> subject 1" in printed
    assert re.search(r"openai-agents +attached +purged ", printed)
    assert printed.count("Verified") == 2
    assert not any(each.encode() in read_tree(folder) for each in own)
    for session, (user, said) in sessions.items():
        assert frameworks("agents_history", chats, session)[:1] == [said] * (user != "alice")
