"""The real Headroom: its proxy, and its memory through the library. The models are a mock."""

import json
import re
import shutil
import sqlite3
from contextlib import closing, contextmanager

import httpx
import pytest

from stores.headroom.settings import HeadroomSettings
from stores.preflight import preflight
from tests.connectors.conformance import ORDER, answer, scanned
from tests.connectors.conformance_snapshots import Snapshotted, swaps_between
from tests.support import layers
from tests.support.inspecting import owners_in, proposed, unchanged
from tests.support.rehearsal import hits, retaining
from tests.support.world import TENANT, by_store, open_world, read_tree

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("headroom")]
ALICE, BOB = "alice.o'brien", "alice.o'brien2"
# Of a memory, one in a project, and originals: one logged as hers, one that names her, one neither.
HERS = ["kqzvhxwpmd", "jwtrbnfgyc", "pxlmcvqhsz", "mnbqwzxtrp", "rfdghwkbtn"]
HIS = ["vbnmtrwqlk", "zxcwvqbnmh"]
STORAGE = ["rowids", "chunks", "vector_chunks00"]
QUIET = {"HEADROOM_OFFLINE": 1, "HEADROOM_BEACON": "off", "HEADROOM_DISABLE_KOMPRESS": 1}


class Headroom:
    best = "purged"

    def __init__(self, folder):
        self.folder, self.workspace = folder, folder / "workspace"

    def __call__(self, *calls):
        script, arguments = layers.PINS / "headroom/application.py", map(json.dumps, calls)
        where = {"HEADROOM_WORKSPACE_DIR": self.workspace}
        return json.loads(layers.run("headroom", script, *arguments, **QUIET, **where))

    def config(self, **more):
        block = {"kind": "headroom", "path": str(self.workspace), "purge": True}
        return {**block, "logs": [str(self.folder / "requests.jsonl")], "tenants": [TENANT], **more}

    @contextmanager
    def proxy(self, *options):
        self.workspace.mkdir(exist_ok=True)
        command = ["python", layers.PINS / "headroom/serve.py", *options]
        given, log = {**QUIET, "HEADROOM_WORKSPACE_DIR": self.workspace}, self.folder.parent / "out"
        with (
            layers.served("headroom", command, [8787], log, **given) as [port],
            httpx.Client(base_url=f"http://127.0.0.1:{port}", timeout=120) as http,
        ):
            yield Proxy(http)

    def holds(self, words):
        content = read_tree(self.folder)
        return [each for each in words if each.encode() in content]


class Proxy:
    def __init__(self, http):
        self.http = http

    def say(self, user, text, *more):
        headers = {"Authorization": "Bearer unused", "x-headroom-user-id": user}
        body = {"model": "gpt-4o", "messages": [{"role": "user", "content": text}, *more]}
        self.http.post("/v1/chat/completions", json=body, headers=headers).raise_for_status()

    def use_a_tool(self, user, words):
        lines = (f"2026-01-01 10:00:00 INFO worker {n} handled {words}" for n in range(600))
        call = {"id": "c", "type": "function", "function": {"name": "logs", "arguments": "{}"}}
        asked = {"role": "assistant", "content": None, "tool_calls": [call]}
        output = {"role": "tool", "tool_call_id": "c", "content": "\n".join(lines)}
        self.say(user, "Look", asked, output)

    def retrieve(self, hash_):
        return self.http.post("/v1/retrieve", json={"hash": hash_}).text


@pytest.fixture
def empty(tmp_path):
    (tmp_path / "headroom").mkdir()
    return Headroom(tmp_path / "headroom")


def query(path, statement):
    with closing(sqlite3.connect(path)) as db, db:
        return db.execute(statement).fetchall()


@pytest.fixture(scope="module")
def filled(tmp_path_factory):
    headroom = Headroom(tmp_path_factory.mktemp("headroom"))
    outputs = [ALICE, HERS[2]], ["", f"{ALICE} {HERS[3]}"], ["", HERS[4]], [BOB, f"{BOB} {HIS[1]}"]
    vectors = headroom(
        ["remember", "", ALICE, f"Her secret word is {HERS[0]}"],
        ["remember", "", BOB, f"His secret word is {HIS[0]}"],
        ["remember", "shop", ALICE, f"Her word in the shop is {HERS[1]}"],
        ["compress", *outputs],
    )
    return headroom.folder, bytes.fromhex(vectors[0])


@pytest.fixture
def headroom(filled, tmp_path):
    return Headroom(shutil.copytree(filled[0], tmp_path / "headroom"))


def assert_his_memory_works(headroom):
    _, his, hers = headroom(
        ["remember", "", BOB, "Has something new"],
        ["search", "", BOB, HIS[0]],
        ["search", "", ALICE, HERS[0]],
    )
    assert [found[0] for found in his] == [f"His secret word is {HIS[0]}"] * 2
    assert hers == [[], []]


def test_what_its_own_deletes_leave_is_purged(headroom, rehearse, measure):
    *_, originals = headroom(
        ["clear_user", "", ALICE], ["clear_user", "shop", ALICE], ["originals"]
    )
    assert [each for each in HERS if each in str(originals)] == HERS[2:]
    with closing(sqlite3.connect(headroom.workspace / "memory.db")) as db:
        assert HERS[0][2:] in str(db.execute("SELECT block FROM memory_fts_data").fetchall())
    left = headroom.holds([each[2:] for each in HERS])
    state = rehearse(headroom.config(clear_caches=True), ALICE)["state"]
    assert state == "purged"
    measure("headroom", state, len(left), len(HERS))
    assert headroom.holds([ALICE + '"', *(each[2:] for each in HERS)]) == []
    assert_his_memory_works(headroom)


def test_originals_without_an_owner_are_remaining_until_they_expire(filled, headroom, rehearse):
    assert filled[1] in read_tree(headroom.workspace)
    verdict = rehearse(headroom.config(), ALICE)
    assert (verdict["state"], "have no owner (2 records)" in verdict["detail"]) == (
        "remaining",
        True,
    )
    assert headroom.holds(HERS + HIS) == [*HERS[3:], *HIS]
    kept = headroom.workspace / "ccr_store.db"
    query(kept, f"UPDATE ccr_entries SET ttl = 0 WHERE entry_json NOT LIKE '%{HIS[1]}%'")
    assert rehearse(headroom.config(), ALICE)["state"] == "purged"
    assert headroom.holds(HERS + HIS) == HIS
    assert filled[1] not in read_tree(headroom.workspace)
    assert HIS[1] in str(headroom(["originals"]))
    lines = map(json.loads, (headroom.folder / "requests.jsonl").read_text().splitlines())
    assert [each["tags"]["user-id"] for each in lines if each] == ["anonymous"] * 2 + [BOB]
    assert_his_memory_works(headroom)


def test_a_rotated_log_is_erased_from_and_her_text_in_any_other_file_is_remaining(
    headroom, rehearse
):
    shutil.copy(headroom.folder / "requests.jsonl", headroom.workspace / "requests.jsonl.1")
    (dump := headroom.workspace / "dump.txt").write_text(f"Her secret word is {HERS[0]}")
    assert hits(rehearse(headroom.config(clear_caches=True), ALICE)) == {("dump.txt", "remaining")}
    assert headroom.holds(HERS) == HERS[:1]
    dump.unlink()
    assert rehearse(headroom.config(clear_caches=True), ALICE)["state"] == "purged"


def test_any_hold_keeps_the_caches_until_its_release(headroom, tmp_path):
    with open_world(tmp_path, {"store": headroom.config(clear_caches=True)}) as world:
        hold = world.admin.place_hold(TENANT, subject=BOB, reason="A dispute")
        erasure = world.erase(ALICE)
        assert by_store(erasure)["store"]["state"] == "held"
        assert headroom.holds(HERS) == HERS[2:]
        world.admin.release_hold(TENANT, hold["id"])
        world.local.run_jobs()
        assert by_store(world.admin.erasure(TENANT, erasure["id"]))["store"]["state"] == "purged"
    assert headroom.holds(HERS) == []


@pytest.mark.parametrize(
    ("file", "change"),
    [
        ("memory.db", "ALTER TABLE memories ADD summary"),
        ("ccr_store.db", "CREATE TABLE owners(hash, user_id)"),
        ("memory_vectors.db", "UPDATE vec_embeddings_info SET value = 'v0.2.0'"),
        ("memory_hnsw.meta", "CREATE TABLE anything(a)"),
    ],
)
def test_what_is_not_known_is_unchecked(headroom, erase, file, change):
    with closing(sqlite3.connect(headroom.workspace / file)) as db, db:
        db.execute(change)
    assert erase(headroom.config(), ALICE)["state"] == "unchecked"


def test_a_wrong_folder_or_log_is_unchecked_and_is_not_created(headroom, erase, tmp_path):
    for wrong in ({"path": str(tmp_path / "absent")}, {"logs": [str(tmp_path / "absent")]}):
        assert erase(headroom.config(**wrong), ALICE)["state"] == "unchecked"
    assert (headroom.holds(HERS), (tmp_path / "absent").exists()) == (HERS, False)


@pytest.mark.parametrize("has_room", [True, False])
def test_poison_is_rolled_back_and_what_was_cleared_is_found_again(headroom, tmp_path, has_room):
    it = Snapshotted(headroom, tmp_path)
    before = it.capture()
    headroom(["clear_user", "", BOB], ["remember", "shop", BOB, ORDER])
    if not has_room:
        with closing(sqlite3.connect(headroom.workspace / "memory_vectors.db")) as db, db:
            for table in ("vec_metadata", *map("vec_embeddings_{}".format, STORAGE)):
                db.execute(f"DELETE FROM {table}")
    swaps = swaps_between(it.capture(), before)
    assert it.put_back(swaps) == it.put_back(swaps) == {}
    assert it.capture() == before
    his, hers, poison = headroom(
        ["search", "", BOB, HIS[0]],
        ["search", "", ALICE, HERS[0]],
        ["search", "shop", BOB, "account"],
    )
    assert (his, poison) == ([[f"His secret word is {HIS[0]}"]] * 2, [[], []])
    assert hers == [[f"Her secret word is {HERS[0]}"]] * 2
    assert it.capture() == before
    with closing(sqlite3.connect(headroom.workspace / "memory.db")) as db, db:
        db.execute("UPDATE memories SET content = 'A later revision' WHERE user_id = ?", [BOB])
    assert list(it.put_back(swaps).values()) == ["the memory has changed since it was read"]


def test_an_export_a_scan_a_preflight_and_offboarding(headroom, tmp_path):
    headroom(["remember", "", "eve", ORDER])
    checks = preflight(HeadroomSettings(**headroom.config()), tmp_path)
    assert {each.name for each in checks if each.outcome != "ok"} == {"owners", "logs"}
    with open_world(tmp_path, {"store": headroom.config()}) as world:
        exported = json.dumps(answer(world, ALICE)[0])
        assert [each for each in HERS + HIS if each in exported] == HERS[:3]
        assert scanned(world) == ("found", ["instruction"])
        erasure = world.admin.offboard(TENANT, confirm=TENANT)
        world.local.run_jobs()
        assert by_store(world.admin.erasure(TENANT, erasure["id"]))["store"]["state"] == "purged"
    assert headroom.holds(HERS + HIS) == []


def test_an_original_is_remaining_while_the_proxy_serves_it(empty, rehearse):
    config = empty.config(logs=[])
    with empty.proxy() as proxy:
        proxy.use_a_tool("alice", HERS[0])
        [(hash_,)] = query(empty.workspace / "ccr_store.db", "SELECT hash FROM ccr_entries")
        verdict = rehearse(config, "alice")
        assert (verdict["state"], "clear_caches" in verdict["detail"]) == ("remaining", True)
        assert HERS[0] in proxy.retrieve(hash_)

        proxy.use_a_tool("bob", HIS[0])  # what comes later is not waited for
        assert "have no owner (1 record)" in rehearse(config, "alice")["detail"]
        assert rehearse({**config, "clear_caches": True}, "alice")["state"] == "purged"
        assert HERS[0] not in proxy.retrieve(hash_)


def test_the_users_folder_and_log_lines_go_and_the_proxys_feed_is_waited_for(empty, rehearse):
    options = ["--memory", "--memory-storage", "user", "--log-messages"]
    options += ["--memory-db-path", empty.workspace / "memory.db"]
    with empty.proxy(*options, "--log-file", empty.folder / "requests.jsonl") as proxy:
        proxy.say("alice", f"Remember my word {HERS[0]}")
        proxy.say("alice", f"What about {HERS[0]}")
        proxy.say("alice2", f"Remember that I met alice at {HIS[0]}")
        [log] = (empty.workspace / "logs").glob("proxy-*.log")
        assert re.search(r"user=alice\b", log.read_text())
        assert len(list(empty.workspace.glob("memories/users/alice*/memory.db"))) == 2

        verdict = rehearse(empty.config(), "alice")
        assert (verdict["state"], "proxy's feed" in verdict["detail"]) == ("remaining", True)
        assert HERS[0] in proxy.http.get("/transformations/feed").text
        proxy.say("alice2", "Remember something new")
    assert rehearse(empty.config(), "alice")["state"] == "purged"
    assert not re.search(r"\balice\b", log.read_text())
    assert "user=alice2" in log.read_text()
    [his] = empty.workspace.glob("memories/users/*")
    assert (his.name[:7], empty.holds(HERS + HIS)) == ("alice2-", HIS[:1])
    assert len(query(his / "memory.db", "SELECT 1 FROM memories")) == 2


def test_a_line_or_a_folder_that_is_not_known_is_remaining_until_it_is_retained(headroom, rehearse):
    (headroom.workspace / "memories/users/carol").mkdir(parents=True)
    (headroom.workspace / "logs/gateway.log").write_text("INFO request user=carol status=200\n")
    headroom(["remember", "", BOB, "Had lunch with carol"])
    verdict = rehearse(config := headroom.config(clear_caches=True), "carol")
    assert hits(verdict) == {
        (each, "remaining") for each in ("memories/users/carol", "logs/gateway.log")
    }
    assert rehearse(retaining(config, verdict), "carol")["state"] == "deleted"


def test_a_store_of_the_folder_above_leaves_the_workspace_to_it(headroom, tmp_path):
    (headroom.folder / "people/someone").mkdir(parents=True)
    above = {"kind": "files", "path": str(headroom.folder), "layout": "people/{subject}/"}
    stores = {"store": headroom.config(clear_caches=True), "above": {**above, "tenants": [TENANT]}}
    with open_world(tmp_path, stores) as world:
        assert [each["hits"] for each in world.erase(ALICE, dry_run=True)["stores"]] == [[]] * 3


def test_a_workspace_is_recognised(headroom):
    with unchanged(headroom.folder):
        [block], _ = proposed("headroom", "workspace", headroom.folder)
        assert owners_in(block, headroom.folder) >= {ALICE, BOB}
