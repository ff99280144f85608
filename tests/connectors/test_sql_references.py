"""One store that follows references, on both databases."""

import tomllib
from datetime import UTC, datetime
from functools import partial

import pytest
from pydantic import ValidationError
from sqlalchemy import update

from control.erasures.cases import runner
from control.erasures.cases.case import StoredCase
from control.rules.holds.models import holds
from stores import rows
from stores.contract import Person, StoreError
from stores.sql.settings import SqlSettings
from tests.connectors.conformance import summary
from tests.support.attached_postgresql import PostgresTable, emptied
from tests.support.audits import passes
from tests.support.stores import SqliteTable, notes_of
from tests.support.world import TENANT, by_store, open_world
from tests.test_docs import blocks

FIELDS = {"id": "id", "tenant": "tenant_id", "subject": "user_id", "source": "source"}
REFERENCES = [
    {"table": "checkpoints", "column": "thread_id", "to": "threads.id"},
    {"table": "writes", "column": "checkpoint", "to": "checkpoints.name"},
    {"table": "edges", "column": "head", "to": "threads.id"},
    {"table": "edges", "column": "tail", "to": "threads.id"},
]
NOTES = notes_of("anyone", each=4)
WRITES = ", ".join(str((name, note.text)) for name, note in zip("abAd", NOTES, strict=True))
# Threads 1 and 2 are hers. Checkpoints name their thread in a column of another type.
SCRIPT = f"""
    CREATE TABLE threads(id integer, tenant_id text, user_id text, source text);
    CREATE TABLE checkpoints(thread_id text, name text);
    CREATE TABLE writes(checkpoint text, text text);
    CREATE TABLE edges(head integer, tail integer);
    INSERT INTO threads VALUES (1, 'acme', 'alice', 'chat'), (2, 'acme', 'alice', 'mail'),
        (3, 'acme', 'bob', 'chat'), (4, 'globex', 'alice', 'chat');
    INSERT INTO checkpoints VALUES ('1', 'a'), ('1', 'A2'), ('2', 'b'), ('3', 'A'), ('4', 'd');
    INSERT INTO writes VALUES {WRITES};
    INSERT INTO edges VALUES (1, 1), (1, 3), (3, 2), (3, 3), (4, 4);
"""
AT_FIRST = ["1 2 3 4", "A A2 a b d", "A a b d", "11 13 32 33 44"]
WITHOUT_HER = ["3 4", "A d", "A d", "33 44"]


class OnSqlite(SqliteTable):
    def run(self, script):
        with self.open() as db:
            return db.execute(script).fetchall() if "SELECT" in script else db.executescript(script)

    def keep(self, table):
        self.run(f"CREATE TRIGGER k BEFORE DELETE ON {table} BEGIN select RAISE(IGNORE); END")


class OnPostgres(PostgresTable):
    def keep(self, table):
        self.run(f"CREATE RULE k AS ON DELETE TO {table} DO INSTEAD NOTHING")


@pytest.fixture(params=["sqlite", "postgresql"])
def store(request, tmp_path, monkeypatch):
    monkeypatch.setattr(rows, "BATCH_SIZE", 2)
    if request.param == "sqlite":
        store = OnSqlite(tmp_path)
    else:
        store = OnPostgres(emptied(request.getfixturevalue("postgresql_server")))
    store.run(SCRIPT)
    assert left(store) == AT_FIRST
    return store


def config(store, **more):
    # On PostgreSQL a purge takes time, and would not change the state.
    block = {"table": "threads", "fields": FIELDS, "references": REFERENCES}
    return store.config(**block | {"purge": isinstance(store, OnSqlite)} | more)


def connector_of(store):
    return SqlSettings(**config(store)).connector(
        store.folder if isinstance(store, OnSqlite) else None
    )


def left(store):
    reads = (
        "id FROM threads",
        "name FROM checkpoints",
        "checkpoint FROM writes",
        "head * 10 + tail FROM edges",
    )
    return [" ".join(sorted(str(each) for (each,) in store.run(f"SELECT {r}"))) for r in reads]


def test_children_and_edges_are_counted_and_go_with_their_parents(store, erase):
    assert erase(config(store), "alice", dry_run=True)["found"] == 10
    assert summary(erase(config(store), "alice")) == (store.best, 10, 0)
    assert left(store) == WITHOUT_HER


def test_the_childrens_bytes_are_purged(store):
    assert store.traces(NOTES) == NOTES
    with (connector := connector_of(store)).session():
        connector.delete(Person(TENANT, ("alice",)))
    connector.purge()
    assert store.traces(NOTES) == NOTES[2:]


@pytest.mark.parametrize(
    ("script", "expected", "table"),
    [
        (
            "INSERT INTO threads VALUES (2, 'acme', 'bob', 'chat')",
            ["2 3 4", "A b d", "A b d", "32 33 44"],
            "checkpoints",
        ),
        (
            "INSERT INTO checkpoints VALUES ('3', 'a')",
            ["3 4", "A a d", "A a d", "33 44"],
            "writes",
        ),
    ],
    ids=["thread", "checkpoint"],
)
def test_a_key_that_a_bystander_shares_keeps_its_children(store, erase, script, expected, table):
    store.run(script)
    settled = [{"store": "store", "place": each} for each in (table, "edges")]
    for state, places in (("unchecked", []), ("unchecked", []), ("deleted", settled)):
        verdict = erase(config(store), "alice", excluded_places=places)
        assert (verdict["state"], f"table {table}" in verdict["detail"]) == (state, True)
        assert left(store) == expected


def test_a_shared_key_without_children_casts_no_doubt(store, erase):
    store.run("INSERT INTO checkpoints VALUES ('3', 'A2')")
    assert summary(erase(config(store), "alice")) == (store.best, 10, 0)


def test_children_that_cannot_be_deleted_keep_their_parents(store, erase):
    store.keep("checkpoints")
    verdict = erase(config(store), "alice")
    assert (summary(verdict), left(store)) == (("remaining", 10, 10), AT_FIRST)
    assert "table checkpoints" in verdict["detail"]


@pytest.mark.parametrize("late", ["writes VALUES ('A2', 'its first')", "edges VALUES (1, 2)"])
def test_children_are_verified_after_their_parents_are_gone(store, tmp_path, late):
    def watch(name, step):
        if (name, step) == ("store", "verify"):
            store.run(f"INSERT INTO {late}")

    with open_world(tmp_path, {"store": config(store)}) as world:
        verdict = by_store(world.local.erase(TENANT, "alice", watch=watch))["store"]
    assert summary(verdict) == ("remaining", 10, 1)
    assert f"table {late.split()[0]}" in verdict["detail"]


@pytest.mark.parametrize(
    "wrong",
    [
        {"column": "name"},
        {"column": "nope"},
        {"table": "nope"},
        {"table": "THREADS", "column": "id"},
    ],
)
def test_a_wrong_reference_is_unchecked(store, erase, wrong):
    references = [REFERENCES[0] | wrong]
    assert erase(config(store, references=references), "alice")["state"] == "unchecked"


def test_a_wrong_reference_is_still_unchecked_once_the_parents_are_gone(tmp_path, erase):
    store = OnSqlite(tmp_path)
    store.run(f"{SCRIPT} DELETE FROM edges")
    wrong = config(store, references=[REFERENCES[0] | {"column": "name"}])
    assert [erase(wrong, "alice")["state"] for _ in range(2)] == ["unchecked"] * 2
    assert summary(erase(config(store), "alice")) == ("purged", 7, 0)
    assert store.run("SELECT count(*) FROM checkpoints WHERE thread_id IN (1, 2)") == [(0,)]


def test_a_held_record_keeps_its_children(store):
    her = Person(TENANT, ("alice",), frozenset({"mail"}))
    with (connector := connector_of(store)).session():
        connector.delete(her)
        assert [each.source for each in connector.find(her)] == ["mail"] * 4
    assert left(store) == ["2 3 4", "A b d", "A b d", "32 33 44"]


def test_an_edge_to_a_held_person_stays_until_the_release(store, tmp_path):
    store.run("DELETE FROM edges WHERE head = 1 AND tail = 3; INSERT INTO edges VALUES (1, 2)")
    with open_world(tmp_path, {"store": config(store)}) as world:
        hold = world.hold(subject="bob")
        assert "would keep 4" in by_store(world.erase("alice", dry_run=True))["store"]["detail"]
        erasure = world.erase("alice")
        assert summary(by_store(erasure)["store"]) == ("held", 10, 4)
        assert left(store) == ["2 3 4", "A b d", "A b d", "32 33 44"]
        assert passes(world, "erasures")
        world.release_hold(hold)
        assert world.admin.erasure(TENANT, erasure["id"])["status"] == "complete"
    assert left(store) == WITHOUT_HER


@pytest.mark.parametrize(
    ("script", "tenant", "target"),
    [
        ("UPDATE threads SET source = 'call' WHERE id = 3", TENANT, {"source": "call"}),
        (
            "UPDATE threads SET user_id = 'alice', source = 'x' WHERE id = 3",
            TENANT,
            {"source": "x"},
        ),
        ("UPDATE threads SET tenant_id = 'globex' WHERE id = 3", "globex", {"subject": "bob"}),
    ],
    ids=["his-source", "her-source", "another-tenant"],
)
def test_an_edge_stays_whatever_holds_its_other_end(tmp_path, script, tenant, target):
    store = OnSqlite(tmp_path)
    store.run(f"{SCRIPT} {script}; UPDATE edges SET head = 2 WHERE head = 3 AND tail = 2")
    with open_world(tmp_path, {"store": config(store)}) as world:
        if tenant != TENANT:
            world.admin.create_tenant(tenant)
        world.admin.place_hold(tenant, **target, reason="A lawsuit")
        assert by_store(world.erase("alice"))["store"]["state"] == "held"
    assert left(store) == ["1 3 4", "A A2 a d", "A a d", "11 13 33 44"]


@pytest.mark.parametrize("release", ["later", "at its end", "meanwhile"])
def test_another_tenants_release_resumes_the_erasure(tmp_path, databases, monkeypatch, release):
    store = OnSqlite(tmp_path)
    store.run(f"{SCRIPT} UPDATE threads SET tenant_id = 'globex' WHERE id = 3")
    block = config(store, tenants=[TENANT, "globex"])
    with open_world(tmp_path, {"store": block}, **databases()) as world:
        hold = world.admin.place_hold("globex", subject="bob", reason="A lawsuit")["id"]
        erasure = world.admin.start_erasure(TENANT, "alice")["id"]
        let_go = partial(world.admin.release_hold, "globex", hold)
        if release == "meanwhile":
            settle = StoredCase.settle

            def release_and_settle(case, name, verdict, findings):
                if verdict.state == "held":
                    let_go()
                settle(case, name, verdict, findings)

            monkeypatch.setattr(StoredCase, "settle", release_and_settle)
        runner.run_waiting(world.warden)
        assert world.admin.erasure(TENANT, erasure)["status"] == "held"
        if release == "later":
            let_go()
        elif release == "at its end":
            with world.warden.data.write() as connection:
                connection.execute(update(holds).values(ends_at=datetime.now(UTC)))
            world.admin.sweep("globex")
        world.local.run_jobs()
        ended = world.admin.erasure(TENANT, erasure)
        assert (ended["status"], ended["attempt"]) == ("complete", 2)
    assert left(store) == WITHOUT_HER


def test_an_edge_between_children_is_held_through_their_parents(tmp_path):
    store = OnSqlite(tmp_path)
    store.run(f"{SCRIPT} CREATE TABLE cites(x, y); INSERT INTO cites VALUES ('b', 'A'), ('a', 'd')")
    ends = [{"table": "cites", "column": end, "to": "checkpoints.name"} for end in "xy"]
    with open_world(tmp_path, {"store": config(store, references=REFERENCES[:2] + ends)}) as world:
        world.hold(subject="bob")
        assert summary(by_store(world.erase("alice"))["store"]) == ("held", 9, 4)
    assert store.run("SELECT * FROM cites") == [("b", "A")]


def test_offboarding_takes_no_edge_from_another_tenants_held_record(store, tmp_path):
    store.run("INSERT INTO edges VALUES (3, 4)")
    before = left(store)
    with open_world(tmp_path, {"store": config(store)}) as world:
        world.admin.create_tenant("globex")
        world.admin.place_hold("globex", subject="alice", reason="A lawsuit")
        verdict = by_store(world.finished(world.admin.offboard(TENANT, confirm=TENANT)))["store"]
    assert (verdict["state"], "legal hold" in verdict["detail"]) == ("remaining", True)
    assert left(store) == before


def test_a_tenant_is_scanned_and_deleted_with_its_children(store):
    with (connector := connector_of(store)).session():
        tenants = sorted(each.tenant for each in connector.scan())
        connector.delete_tenant(TENANT)
    assert tenants == [TENANT] * 14 + ["globex"] * 4
    assert left(store) == ["4", "d", "d", "44"]


def test_declared_foreign_keys_are_followed_and_others_are_not(postgresql_server, erase):
    store = OnPostgres(emptied(postgresql_server))
    store.run(
        f"""{SCRIPT} ALTER TABLE threads ADD UNIQUE(id); ALTER TABLE checkpoints ADD UNIQUE(name);
        ALTER TABLE edges ADD FOREIGN KEY(head) REFERENCES threads(id) ON DELETE CASCADE,
            ADD FOREIGN KEY(tail) REFERENCES threads(id);
        ALTER TABLE writes ADD FOREIGN KEY(checkpoint) REFERENCES checkpoints(name)
            ON DELETE CASCADE"""
    )
    verdict = erase(config(store, references=[REFERENCES[0], *REFERENCES[2:]]), "alice")
    assert (verdict["state"], left(store)) == ("remaining", AT_FIRST)
    assert (erase(config(store), "alice")["state"], left(store)) == ("deleted", WITHOUT_HER)


def test_children_that_the_application_left_earlier_rule_out_purged(tmp_path, erase):
    store = OnSqlite(tmp_path)
    store.run(f"{SCRIPT} DELETE FROM threads WHERE id < 3")
    verdict = erase(config(store), "alice")
    assert (verdict["state"], "table writes" in verdict["detail"]) == ("deleted", True)


@pytest.mark.parametrize(
    "references",
    [
        [REFERENCES[1]],
        [REFERENCES[0] | {"to": "id"}],
        [REFERENCES[0] | {"table": "threads"}],
        [*REFERENCES[:2], {"table": "checkpoints", "column": "name", "to": "writes.checkpoint"}],
    ],
)
def test_references_must_lead_down_from_the_table(tmp_path, references):
    with pytest.raises(ValidationError, match="references: "):
        SqlSettings(**config(OnSqlite(tmp_path), references=references))


def test_the_documented_example_is_a_valid_config():
    block = tomllib.loads(blocks("docs/stores/sql.md", "toml")[0])["stores"]["conversations"]
    assert len(SqlSettings(**block).references) == 2


@pytest.mark.parametrize("password", ["hun@ter2", "hun/ter2", "hun:ter2/"])
def test_a_password_that_would_be_taken_for_a_host_is_refused(tmp_path, password):
    with pytest.raises(StoreError, match="the address must") as caught:
        SqlSettings.propose(f"postgresql://me:{password}@127.0.0.1:1/db", tmp_path)
    assert "ter2" not in str(caught.value)
