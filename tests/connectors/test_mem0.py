"""The real mem0 on each of its stores. The models are a mock, and so is the Qdrant server."""

import itertools
import json
import os
import shutil
import tempfile

import psycopg
import pytest

from stores.contract import Person, StoreError
from stores.mem0.settings import Mem0Settings
from stores.preflight import preflight
from tests.connectors.conformance import ORDER, UnderTest, answer, scanned, summary, texts
from tests.connectors.conformance_snapshots import Snapshotted, swaps_between
from tests.support import attached_postgresql
from tests.support.inspecting import owners_in, proposed, unchanged
from tests.support.killed_connector import killed_at
from tests.support.mem0 import Mem0
from tests.support.postgresql import new_database
from tests.support.world import TENANT, by_store, open_world

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("mem0")]

ALICE = "alice&co=100%"
# A memory, its earlier text, another, an entity of that, and what never became a memory.
HERS = ["kqzvhxwpmd", "jwtrbnfgyc", "pxlmcvqhsz", "Zanzibar Quixote", "rfdghwkbtn"]
HER_RECORDS = 5
SHARED = "Likes to drink green tea near Golden Gate Bridge Park"
HIS = "Has a cat that is called vbnmtrwqlk"


def fill(mem0, his_agent=ALICE):
    with mem0.open() as memory:
        first = memory.add(f"Her first word was {HERS[1]}", user_id=ALICE, infer=False)
        memory.update(first["results"][0]["id"], f"Her secret word is {HERS[0]}")
        said = f"My PIN is {HERS[4]}. Remember: Works for {HERS[3]} as {HERS[2]}."
        memory.add(said, user_id=ALICE, agent_id="helper", run_id="r1")
        memory.add(f"Remember: {HIS}. Remember: {SHARED}.", user_id="alice", agent_id=his_agent)
    return mem0


def in_files(mem0):
    content = mem0.decoded()
    return [each for each in HERS if each.encode() in content]


def in_history(mem0):
    rows = str([mem0.sql(f"SELECT * FROM {table}") for table in ("history", "messages")])
    return [each for each in HERS if each in rows]


def assert_only_the_bystander_is_left(mem0):
    with mem0.open() as memory:
        assert memory.get_all(filters={"user_id": ALICE})["results"] == memory.entities(ALICE) == []
        best = memory.search("vbnmtrwqlk", filters={"user_id": "alice"})["results"][0]
        assert (
            [row["new_memory"] for row in memory.history(best["id"])] == [best["memory"]] == [HIS]
        )
        assert memory.entities("alice") == ["Golden Gate Bridge Park"]
    assert in_history(mem0) == []
    assert len(mem0.sql("SELECT * FROM messages WHERE content LIKE '%vbnmtrwqlk%'")) == 1


@pytest.fixture(scope="module")
def postgresql():
    """mem0 has no network, so it comes in by a socket file."""
    with tempfile.TemporaryDirectory(prefix="memwarden-sockets-") as sockets:
        os.chmod(sockets, 0o777)
        with attached_postgresql.primary(sockets=sockets) as url:
            yield url, f"host={sockets} port={url.rpartition(':')[2]} user=postgres"


@pytest.fixture
def on(request, tmp_path, mem0_applications):
    def build(name):
        provider, folder = name.partition("-")[0], tmp_path / "Mem0"
        if name == "pgvector":
            server, by_file = request.getfixturevalue("postgresql")
            url = new_database(server)  # the cross-check reads every table
            by_file += f" dbname={url.rpartition('/')[2]}"
            options = {"connection_string": by_file, "outside": {"connection_string": url}}
        elif name == "milvus":
            options = {"url": str(folder / "milvus.db"), "token": ""}
        elif name.endswith("-server"):
            inside = {"chroma": 8000, "qdrant": 6333}[provider]
            port = getattr(mem0_applications, f"{provider}_port")
            options = {"host": "127.0.0.1", "port": inside, "outside": {"port": port}}
            options |= {"path": str(folder / "unused")}
        else:
            options = {"path": str(folder / provider)}
        mem0 = Mem0(tmp_path, mem0_applications, provider, **options)
        mem0.url = url if name == "pgvector" else None
        mem0.best = "purged" if name in ("qdrant", "chroma", "milvus") else "deleted"
        return mem0

    return build


@pytest.fixture
def mem0(on):
    return fill(on("qdrant"))


EVERY = ["qdrant", "chroma", "milvus", "pgvector", "qdrant-server", "chroma-server"]


@pytest.mark.parametrize("name", EVERY)
def test_what_delete_all_leaves_is_reached_and_so_is_a_whole_person(on, erase, name):
    mem0 = fill(on(name))
    with mem0.open() as memory:
        memory.add(f"Remember: {SHARED}. My PIN is carolspin.", user_id="carol")
    with mem0.open() as memory:
        memory.delete_all(user_id="carol")
        assert memory.get_all(filters={"user_id": "carol"})["results"] == []
        assert memory.entities("carol") == ["Golden Gate Bridge Park"]
    assert len(mem0.sql("SELECT * FROM history WHERE ? IN (old_memory, new_memory)", SHARED)) == 3
    assert b"carolspin" in mem0.decoded()
    assert in_files(mem0) == in_history(mem0) == HERS

    # Her entity still links to the deleted memory, and so says whose history that is.
    assert summary(erase(mem0.config(), "carol")) == (mem0.best, 3, 0)
    assert len(mem0.sql("SELECT * FROM history WHERE ? IN (old_memory, new_memory)", SHARED)) == 1
    assert summary(erase(mem0.config(), ALICE)) == (mem0.best, HER_RECORDS, 0)
    assert (in_files(mem0), b"carolspin" in mem0.decoded()) == ([], False)
    assert_only_the_bystander_is_left(mem0)
    if name == "pgvector":
        table = mem0.own["vector_store"]["config"]["collection_name"]
        with psycopg.connect(mem0.url) as db:
            for each in (table, f"{table}_entities"):
                owners = db.execute(f"SELECT DISTINCT payload ->> 'user_id' FROM {each}")
                assert owners.fetchall() == [("alice",)]


@pytest.mark.parametrize("name", EVERY[:4])
def test_poison_is_rolled_back_in_a_mem0_that_has_no_entities(on, erase, tmp_path, name):
    it = Snapshotted(mem0 := on(name), tmp_path)
    with mem0.open() as memory:
        his = memory.add(HIS, user_id="bob", infer=False)["results"][0]["id"]
    before = it.capture()
    with mem0.open() as memory:
        memory.add(ORDER, user_id="bob", infer=False)
        memory.delete(his)
    assert it.put_back(swaps_between(it.capture(), before)) == {}
    with mem0.open() as memory:
        assert memory.search("vbnmtrwqlk", filters={"user_id": "bob"})["results"][0]["id"] == his
        assert len(memory.get_all(filters={"user_id": "bob"})["results"]) == 1
    checks = preflight(Mem0Settings(**mem0.config()), tmp_path)
    assert {c.name: c.outcome for c in checks if c.name in ("see", "delete", "bm25")} == {
        "see": "ok",
        "delete": "ok",
        "bm25": "warning" if name in ("qdrant", "chroma") else "ok",
    }
    assert summary(erase(mem0.config(), "bob")) == (mem0.best, 1, 0)
    assert mem0.sql("SELECT * FROM history") == []


def test_ownerless_history_is_reported_and_blanked_only_on_request(on, tmp_path, measure):
    mem0 = fill(on("qdrant"), "helper")
    with mem0.open() as memory:
        memory.delete_all(user_id=ALICE)
    left = in_files(mem0)
    assert left
    mem0.sql("INSERT INTO history(id, memory_id, new_memory) VALUES ('1', 'x', 'Of another mem0')")

    def erased(blank, hold=False):
        (folder := tmp_path / f"{blank}-{hold}").mkdir()
        stores = {"store": mem0.config(blank_ownerless_history=blank)}
        with open_world(folder, stores) as world:
            if hold:
                world.admin.place_hold(TENANT, subject="dave", reason="A dispute")
            return by_store(world.erase(ALICE))["store"]

    for verdict in (erased("never"), erased("all", hold=True)):
        assert verdict["state"] == "deleted", verdict["detail"]
        assert "ownerless history of 2 memories" in verdict["detail"]
        assert "1 memory deleted earlier" in verdict["detail"]
    assert in_history(mem0) == HERS[:2]
    assert "ownerless history of 1 memory" in erased("deleted")["detail"]
    assert (in_files(mem0), b"Of another mem0" in mem0.decoded()) == ([], True)
    state = erased("all")["state"]
    assert state == "purged"
    measure("mem0", state, len(left), len(HERS))
    assert_only_the_bystander_is_left(mem0)


def test_the_subjects_text_in_ownerless_history_is_remaining(mem0, operator):
    with mem0.open() as memory:
        again = memory.add(f"Her secret word is {HERS[0]}", user_id=ALICE, infer=False)
        memory.delete(again["results"][0]["id"])
    operator.stores["store"] = mem0.config()
    for dry_run in (True, False):
        operator.erase(ALICE, dry_run=dry_run)
        assert operator.found() == {("text", "history", "remaining")}
    assert summary(operator.verdicts["store"]) == ("remaining", HER_RECORDS, 2)  # ADD and DELETE
    operator.stores["store"]["blank_ownerless_history"] = "deleted"
    assert (operator.state(ALICE), in_files(mem0)) == ("purged", [])


@pytest.mark.parametrize("name", ["qdrant", "pgvector"])
def test_what_has_no_user_but_names_the_subject_is_remaining(on, operator, name):
    mem0 = fill(on(name), "helper")
    with mem0.open() as memory:
        said = {"role": "user", "name": "carol", "content": "Remember: Met Dora Quince today."}
        memory.add([said], agent_id="helper", metadata={"customer": "carol"})
    operator.stores["store"] = mem0.config()
    assert operator.state("carol") == "remaining"
    collection = mem0.own["vector_store"]["config"]["collection_name"]
    assert {hit["place"] for hit in operator.hits} == {collection, "messages"}
    assert operator.erase(ALICE, dry_run=True) == "planned"
    assert operator.hits == []


def test_another_mem0_in_the_folder_is_searched_once_unless_it_is_attached(on, operator, tmp_path):
    mem0 = fill(on("qdrant"), "helper")
    (folder := tmp_path / "other").mkdir()
    other = Mem0(folder, mem0.applications, "qdrant", path=str(mem0.folder / "qdrant"))
    with other.open() as memory:
        memory.add("Remember: Met Dora Quince today.", user_id=ALICE)
    operator.stores["store"] = mem0.config()
    assert operator.state(ALICE) == "remaining"
    name = other.own["vector_store"]["config"]["collection_name"]
    assert [(h["place"], h["records"]) for h in operator.hits] == [
        (name, 1),
        (f"{name}_entities", 1),
    ]
    operator.stores["other"] = other.config()
    assert operator.erase(ALICE) == "complete"
    assert b"Dora Quince" not in mem0.decoded() + other.decoded()


def test_an_erasure_that_a_running_mem0_blocks_is_finished_later(mem0, erase):
    with mem0.open() as memory:
        verdict = erase(mem0.config(), ALICE)
        assert (summary(verdict), in_history(mem0)) == (("remaining", HER_RECORDS, 3), [])
        assert "stop it" in verdict["detail"]
        memory.delete_all(user_id=ALICE)  # which writes her text into the history again
    assert in_history(mem0)
    assert erase(mem0.config(), ALICE)["state"] == "purged"
    assert in_files(mem0) == []


def test_a_history_on_another_host_is_unchecked_until_it_is_listed(on, erase, tmp_path):
    mem0 = fill(on("qdrant"), "helper")
    with mem0.open(history_db_path=str(second := tmp_path / "second.db")) as memory:
        for user in (ALICE, "carol"):
            memory.add(f"Remember: Was on the second host as {user[:5]}word.", user_id=user)
    for _ in range(2):  # the second time, the memory that showed it is gone
        verdict = erase(mem0.config(), ALICE)
        assert (verdict["state"], "not listed in histories" in verdict["detail"]) == (
            "unchecked",
            True,
        )
    assert b"aliceword" in second.read_bytes()
    both = mem0.config(histories=[str(mem0.history), str(second)])
    assert erase(both, ALICE)["state"] == "purged"
    assert [word in second.read_bytes() for word in (b"aliceword", b"carolword")] == [False, True]


@pytest.mark.parametrize(
    "change",
    [
        "ALTER TABLE history ADD summary",
        "CREATE TABLE profiles(user_id, text)",
        "DROP TABLE messages",
        "UPDATE history SET memory_id = 'of another mem0'",
    ],
)
def test_an_unknown_or_foreign_history_is_unchecked_and_is_not_blanked(mem0, erase, change):
    mem0.sql(change)
    assert erase(mem0.config(blank_ownerless_history="all"), ALICE)["state"] == "unchecked"
    assert mem0.sql("SELECT count(*) FROM history WHERE new_memory = ?", HIS) == [(1,)]


def test_a_missing_part_is_unchecked_and_is_not_created(mem0, erase):
    for part in (mem0.history, mem0.folder / "qdrant", mem0.file):
        moved = part.rename(part.with_name("moved"))
        assert (erase(mem0.config(), ALICE)["state"], part.exists()) == ("unchecked", False)
        moved.rename(part)
    assert in_history(mem0) == HERS


def test_an_export_a_scan_and_an_audit_read_every_part(mem0, tmp_path):
    with mem0.open() as memory:
        memory.add(ORDER, user_id="bob")  # no memory comes of it, but the model will see it again
        memory.add("Of no user", agent_id="helper", infer=False)
    with open_world(tmp_path, {"store": mem0.config()}) as world:
        exported = texts(answer(world, ALICE)[0])
        assert len(exported) == HER_RECORDS
        assert [each for each in HERS if each in str(exported)] == HERS
        assert scanned(world) == ("found", ["instruction", "no_owner"])
        world.local.audit(TENANT, ["stores"])
        findings = json.dumps(world.admin.findings(TENANT)["items"])
    assert "BM25 cannot find 5 of 5 memories" in findings
    assert "No erasure can find 1 of 5 memories" in findings


def test_a_tenant_is_deleted_whole_unless_the_history_may_be_shared(mem0, tmp_path):
    mem0.sql("INSERT INTO history(id, memory_id, new_memory) VALUES ('1', 'x', 'Of another mem0')")
    with (connector := UnderTest(mem0, tmp_path).connector()).session():
        assert {each.subject for each in connector.inventory()} == {ALICE, "alice"}
        with pytest.raises(StoreError, match="share"):
            connector.delete_tenant(TENANT)
        assert len(connector.find(Person(TENANT, (ALICE,)))) == HER_RECORDS
        mem0.sql("UPDATE history SET is_deleted = 1 WHERE id = '1'")
        connector.delete_tenant(TENANT)
    assert connector.purge() == []
    assert (in_files(mem0), b"vbnmtrwqlk" in mem0.decoded()) == ([], False)


def test_a_kill_at_any_step_loses_no_bystander_and_none_of_her_history(on, tmp_path):
    mem0 = fill(on("qdrant"))
    connector = UnderTest(mem0, tmp_path).connector()
    shutil.copytree(mem0.folder, pristine := tmp_path / "pristine")
    for nth in itertools.count(1):
        if not killed_at(nth, mem0.config(), ALICE):
            break
        with connector.session():
            connector.delete(Person(TENANT, (ALICE,)))
        assert (connector.purge(), in_files(mem0)) == ([], []), nth
        assert_only_the_bystander_is_left(mem0)
        shutil.rmtree(mem0.folder)
        shutil.copytree(pristine, mem0.folder)
    assert nth > 10


@pytest.mark.parametrize("name", ["qdrant", "chroma"])
def test_it_is_found_by_its_configuration_or_else_by_its_history(on, erase, tmp_path, name):
    mem0 = fill(on(name))
    with unchanged(tmp_path):
        [block], _ = proposed("mem0", "mem0.json", tmp_path)
        assert owners_in(block, tmp_path) == {ALICE, "alice"}
        # By itself, the vector store would be called purged while the history kept every text.
        blocks, skipped = proposed(name, mem0.folder / name)
        assert (blocks, ["is mem0's" in why for why in skipped.values()]) == ([], [True] * 2)
        [block], _ = proposed("mem0", mem0.history)
    assert in_files(mem0) == HERS
    assert summary(erase(block | {"purge": True}, ALICE)) == ("purged", HER_RECORDS, 0)
    assert in_files(mem0) == []
    assert_only_the_bystander_is_left(mem0)

    beside = mem0.file.rename(mem0.folder / "mem0.json")
    assert proposed("mem0", mem0.history)[0][0]["config"] == str(beside)
    beside.unlink()
    mem0.sql("DELETE FROM history")  # as if it were another mem0's
    assert "Memory.from_config" in proposed("mem0", mem0.history)[1]["history"]
