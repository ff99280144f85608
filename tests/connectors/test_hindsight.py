"""The real Hindsight on PostgreSQL. Its models are a mock that repeats what it is shown."""

import json
import tomllib

import pytest
from pydantic import ValidationError

from stores.hindsight import database
from stores.hindsight.settings import HindsightSettings
from stores.naming import Naming
from stores.preflight import preflight
from tests.connectors.conformance import ORDER, answer, scanned
from tests.support import hindsight, pgbouncer
from tests.support.inspecting import owners_in, proposed
from tests.support.processes import eventually
from tests.support.rehearsal import hits, retaining
from tests.support.stores import word
from tests.support.world import TENANT, by_store, open_world

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("hindsight")]
ALICE = "alice.o'brien%"
TAG = "user:{subject}"
BLENDED = {"mental_models", "llm_requests", "async_operations", "audit_log", "file_storage"}


@pytest.fixture(scope="module")
def running():
    with hindsight.running() as started:
        yield started


@pytest.fixture
def server(running):
    """Emptied, since an erasure searches every bank."""
    for table in database.TABLES:
        running.run(f"DELETE FROM {table}")
    return running


class Shared:
    """A bank in which Alice and Bob each have a secret, retained by one job."""

    def __init__(self, server):
        self.bank, self.hers, self.his = word(), word(), word()
        server.retain(self.bank, (self.hers, f"user:{ALICE}"), (self.his, f"user:{ALICE}2"))
        server.derive(self.bank)
        self.config = server.config(bank=self.bank, tag=TAG)


@pytest.fixture
def shared(server):
    return Shared(server)


@pytest.mark.parametrize("natively", [False, True])
def test_her_own_bank_goes_with_what_its_delete_leaves(server, rehearse, natively, measure):
    prefix, hers, his = word(), word(), word()
    for subject, secret in ((ALICE, hers), (f"{ALICE}2", his)):
        server.retain(f"{prefix}-{subject}", (secret,))
        server.derive(f"{prefix}-{subject}")
    before = server.tables_with(hers)
    assert before >= {"documents", "memory_units", "entities", *BLENDED}
    if natively:
        server.call("DELETE", f"{prefix}-{ALICE}")
        assert server.tables_with(hers) == {"audit_log", "file_storage"}
    assert hers.encode() in server.decoded()
    left = (len(server.tables_with(hers)), len(before), "tables") if natively else ()

    verdict = rehearse(server.config(bank=f"{prefix}-{{subject}}", purge=True), ALICE)
    assert (verdict["state"], verdict["remaining"]) == ("deleted", 0)
    assert "write-ahead log" in verdict["detail"]
    measure("hindsight", verdict["state"], *left)
    assert server.tables_with(hers) == set()
    assert hers.encode() not in server.decoded()
    indexes = "SELECT count(*) FROM pg_indexes WHERE strpos(indexdef, %s) > 0"
    assert server.run(indexes, [prefix]) == [(3,)]  # his
    assert his in server.recall(f"{prefix}-{ALICE}2")
    assert server.tables_with(his) >= BLENDED
    server.retain(f"{prefix}-{ALICE}", ("afterwards",))
    assert "afterwards" in server.recall(f"{prefix}-{ALICE}")


def test_behind_a_pooler_her_bank_and_its_indexes_go_and_no_setting_stays(server, erase):
    prefix, hers = word(), word()
    server.retain(f"{prefix}-alice", (hers,))
    indexes = f"SELECT count(*) FROM pg_indexes WHERE strpos(indexdef, '{prefix}') > 0"
    assert server.run(indexes) == [(3,)]
    with pgbouncer.before(server.url) as pool:
        settings = pool.settings()
        config = server.config(url=pool.url, bank=f"{prefix}-{{subject}}", purge=True)
        assert erase(config, "alice")["state"] == "deleted"
        assert pool.settings() == settings
    assert (server.tables_with(hers), server.run(indexes)) == (set(), [(0,)])


@pytest.mark.parametrize("natively", [False, True])
def test_a_shared_bank_is_remaining_until_its_blends_may_be_cleared(
    server, shared, rehearse, natively
):
    bank, hers, his = shared.bank, shared.hers, shared.his
    if natively:
        server.call("DELETE", bank, f"/documents/{hers[::-1]}")
        assert server.tables_with(hers) >= BLENDED - {"mental_models"}
    verdict = rehearse(shared.config, ALICE)
    assert verdict["state"] == "remaining"
    assert "mental models" in verdict["detail"]
    assert "clear_shared" in verdict["detail"]
    assert hers not in server.recall(bank)
    assert server.tables_with(his) >= BLENDED

    server.call("POST", bank, "/mental-models/all/refresh")  # moves her into its history
    verdict = rehearse({**shared.config, "clear_shared": True}, ALICE)
    assert (verdict["state"], server.tables_with(hers)) == ("deleted", set())
    assert server.tables_with(his) >= {"documents", "chunks", "memory_units", "entities"}
    assert "Golden Gate" in str(server.call("GET", bank, "/entities"))
    server.call("POST", bank, "/mental-models/all/refresh")
    for said in (server.reflect(bank), str(server.call("GET", bank, "/mental-models/all"))):
        assert (his in said, hers in said) == (True, False)


def test_an_observation_of_two_people_goes_and_his_own_model_stays(server, shared, rehearse):
    server.derive(shared.bank, "his", tags=[f"user:{ALICE}2"])
    facts = "SELECT array_agg(id) FROM memory_units WHERE bank_id = %s AND fact_type = 'world'"
    server.run(
        f"UPDATE memory_units SET source_memory_ids = ({facts}), tags = '{{}}'"
        " WHERE fact_type = 'observation' AND strpos(text, %s) > 0",
        [shared.bank, shared.hers],
    )
    assert rehearse({**shared.config, "clear_shared": True}, ALICE)["state"] == "deleted"
    assert server.tables_with(shared.hers) == set()
    assert shared.his in server.call("GET", shared.bank, "/mental-models/his")["content"]
    unconsolidated = "SELECT text FROM memory_units WHERE bank_id = %s AND consolidated_at IS NULL"
    assert (f"The secret is {shared.his}",) in server.run(unconsolidated, [shared.bank])


def test_her_queued_retains_never_arrive_and_his_do(server, shared, rehearse):
    hers, alone, his = word(), word(), word()
    server.run("ALTER TABLE async_operations ALTER next_retry_at SET DEFAULT now() + '1 day'")
    try:
        server.retain(shared.bank, (hers, f"user:{ALICE}"), (his, "user:bob"))
        server.retain(shared.bank, (alone,), document_tags=[f"user:{ALICE}"])
    finally:
        server.run("ALTER TABLE async_operations ALTER next_retry_at DROP DEFAULT")
    assert (
        server.tables_with(hers) == server.tables_with(alone) == {"async_operations", "audit_log"}
    )
    assert rehearse({**shared.config, "clear_shared": True}, ALICE)["state"] == "deleted"
    server.run("UPDATE async_operations SET next_retry_at = NULL WHERE bank_id = %s", [shared.bank])
    eventually(lambda: his in server.recall(shared.bank))
    assert server.tables_with(hers) == server.tables_with(alone) == set()
    unfinished = "SELECT 1 FROM async_operations WHERE bank_id = %s AND status <> 'completed'"
    eventually(lambda: not server.run(f"{unfinished} AND operation_type ~ 'retain'", [shared.bank]))


def test_a_running_job_or_a_hold_keeps_it_unfinished(server, shared, tmp_path, monkeypatch):
    monkeypatch.setattr(database, "JOB_WAIT_SECONDS", 0.3)
    status = (
        "UPDATE async_operations SET status = %s WHERE bank_id = %s AND operation_type = 'retain'"
    )
    with open_world(tmp_path, {"store": {**shared.config, "clear_shared": True}}) as world:
        server.run(status, ["processing", shared.bank])
        verdict = by_store(world.erase(ALICE))["store"]
        server.run(status, ["completed", shared.bank])
        assert (verdict["state"], "still running" in verdict["detail"]) == ("remaining", True)
        hold = world.admin.place_hold(TENANT, subject=f"{ALICE}2", reason="A dispute")
        assert by_store(world.erase(ALICE))["store"]["state"] == "remaining"
        assert server.tables_with(shared.his) >= BLENDED
        world.admin.release_hold(TENANT, hold["id"])
        assert by_store(world.erase(ALICE))["store"]["state"] == "deleted"
    assert server.tables_with(shared.hers) == set()


def test_a_wrong_mapping_is_unchecked(server, shared, tmp_path):
    wrong = {
        "tag": {**shared.config, "tag": "person:{subject}"},
        "bank": {**shared.config, "bank": "absent"},
        "banks": server.config(bank="absent-{subject}"),
    }
    with open_world(tmp_path, wrong) as world:
        verdicts = by_store(world.erase("erin"))
    assert {name: verdicts[name]["state"] for name in wrong} == dict.fromkeys(wrong, "unchecked")


def test_a_stray_name_or_a_joint_record_blocks_and_stays(server, shared, rehearse):
    joint, config = word(), {**shared.config, "clear_shared": True}
    server.retain(shared.bank, (joint, "user:carol", "user:dave"), (word(), "customer-erin"))
    server.retain("crm-erin", (word(),))
    verdict = rehearse(config, "erin")
    assert verdict["state"] == "remaining"
    assert hits(verdict) >= {("tag/customer-erin", "remaining"), ("bank/crm-erin", "unchecked")}
    verdict = rehearse(config, "carol")
    [(owners, _)] = hits(verdict)
    assert (verdict["state"], sorted(owners.split(", "))) == ("unchecked", ["carol", "dave"])
    assert rehearse(config, "carol", excluded=[owners])["state"] == "deleted"
    assert joint in server.recall(shared.bank)
    assert "secret" in server.recall("crm-erin")


@pytest.mark.parametrize("mapping", [{"bank": "u-{subject}"}, {"bank": "u-bob", "tag": TAG}])
def test_a_bystanders_mention_does_not_block(server, rehearse, mapping):
    server.retain("u-bob", ("carol_smith", "user:bob"))  # it becomes an entity too
    server.derive("u-bob", tags=["user:bob"])
    server.run("UPDATE entities SET canonical_name = lower(canonical_name)")
    assert server.tables_with("carol_smith") >= {"entities", "chunks", "llm_requests"}
    server.run("DELETE FROM file_storage; DELETE FROM async_operations")
    verdict = rehearse(server.config(**mapping), "carol_smith")
    assert (verdict["state"], verdict["hits"]) == ("deleted", [])


def test_the_subject_in_a_bank_that_is_not_mapped_is_remaining_until_it_is(server, tmp_path):
    hers, his = word(), word()
    server.retain("u-alice", (word(),))
    server.retain("support", (hers, "user:alice"), (his, "user:bob"))
    server.derive("support")
    server.retain("globex-alice", (theirs := word(),))
    stores = {"store": server.config(bank="u-{subject}")}
    stores["globex"] = server.config(bank="globex-{subject}", tenants=["globex"])
    with open_world(tmp_path, stores) as world:
        places = {place for place, _ in hits(by_store(world.erase("alice"))["store"])}
    assert {each.partition("/")[0] for each in places} >= {"documents", "file_storage"}
    assert "globex" not in str(places)
    stores["support"] = server.config(bank="support", tag=TAG, clear_shared=True)
    with open_world(tmp_path, stores) as world:
        assert not any(each["hits"] for each in world.erase("alice", dry_run=True)["stores"])
        assert world.erase("alice")["status"] == "complete"
    assert server.tables_with(hers) == set()
    assert (his in server.recall("support"), theirs in server.recall("globex-alice")) == (
        True,
        True,
    )


def test_an_applications_table_beside_it_is_remaining_until_it_is_attached(server, tmp_path):
    server.retain("u-bob", ("alice_smith",))
    server.run("CREATE TABLE orders(id serial PRIMARY KEY, user_id text)")
    try:
        server.run("INSERT INTO orders(user_id) VALUES ('alice_smith'), ('bob')")
        stores = {"store": server.config(bank="u-{subject}")}
        with open_world(tmp_path, stores) as world:
            [hit] = by_store(world.erase("alice_smith"))["store"]["hits"]
        stores |= tomllib.loads(hit["ways_out"][0]["config"])["stores"]
        with open_world(tmp_path, stores) as world:
            assert world.erase("alice_smith")["status"] == "complete"
        assert server.run("SELECT user_id FROM orders") == [("bob",)]
    finally:
        server.run("DROP TABLE orders")


def test_an_export_that_an_erasure_cleared_is_not_sought_in_a_bucket(server, shared, rehearse):
    config = {**shared.config, "clear_shared": True}
    assert "file_storage" in server.tables_with(shared.his)
    for subject in (ALICE, f"{ALICE}2"):
        verdict = rehearse(config, subject)
        assert (verdict["state"], hits(verdict)) == ("deleted", set())
    assert server.tables_with(shared.his) == set()


def test_an_export_in_a_bucket_is_remaining_until_the_operator_answers_for_it(server, rehearse):
    for bank in ("u-alice", "u-bob"):
        server.retain(bank, (word(),))
    server.derive("u-alice")
    server.run("DELETE FROM file_storage")  # as it is when Hindsight keeps its files in S3
    config = server.config(bank="u-{subject}")
    for _ in range(2):  # the second time, no row says that there was one
        verdict = rehearse(config, "alice")
        assert (verdict["state"], hits(verdict)) == ("remaining", {("bucket", "remaining")})
    assert rehearse(retaining(config, verdict), "alice")["state"] == "deleted"
    assert rehearse(config, "bob")["state"] == "deleted"


@pytest.mark.parametrize(
    ("change", "undo"),
    [
        ("UPDATE alembic_version SET version_num = reverse(version_num)",) * 2,
        ("CREATE TABLE notes(bank_id text)", "DROP TABLE notes"),
    ],
)
def test_an_unknown_schema_is_unchecked(server, shared, erase, change, undo):
    server.run(change)
    try:
        assert erase({**shared.config, "clear_shared": True}, ALICE)["state"] == "unchecked"
    finally:
        server.run(undo)


def test_an_export_holds_nothing_of_his_and_a_scan_and_offboarding_read_all(
    server, shared, tmp_path
):
    server.call("POST", shared.bank, "/memories", items=[{"content": ORDER, "tags": ["user:eve"]}])
    checks = preflight(HindsightSettings(**shared.config), tmp_path)
    assert {each.name for each in checks if each.outcome != "ok"} >= {"versions", "shared"}
    assert "failed" not in {each.outcome for each in checks}
    other = Shared(server)
    with open_world(tmp_path, {"store": shared.config}) as world:
        exported = json.dumps(answer(world, ALICE)[0])
        assert (shared.hers in exported, shared.his in exported) == (True, False)
        assert scanned(world) == ("found", ["instruction"])
        erasure = world.admin.offboard(TENANT, confirm=TENANT)
        world.local.run_jobs()
        assert by_store(world.admin.erasure(TENANT, erasure["id"]))["store"]["state"] == "deleted"
    assert server.tables_with(shared.his) == set()
    assert other.his in server.recall(other.bank)


@pytest.mark.parametrize(
    "more", [{"bank": "support"}, {"tag": TAG}, {"url": "sqlite:///a.db"}, {"tenants": ["a", "b"]}]
)
def test_a_mapping_that_cannot_tell_owners_is_refused(more):
    block = {"kind": "hindsight", "url": "postgresql://db/x", "bank": "{subject}", "tenants": ["a"]}
    assert HindsightSettings(**block)
    with pytest.raises(ValidationError):
        HindsightSettings(**block | more)


def test_a_name_is_hers_only_if_it_is_exactly_so():
    naming = Naming("a{subject}a", "bank")
    assert list(map(naming.subject_in, ["a", "aa", "aaa", "aba", "ab"])) == [
        None,
        None,
        "a",
        "b",
        None,
    ]
    assert naming.blindness(["a1a", "x_u1"]) == naming.blindness([]) == []
    assert naming.blindness(["x_u1"])


def test_an_export_made_while_her_model_is_left_goes_too(server, erase):
    bank, hers = word(), word()
    server.retain(bank, (hers, f"user:{ALICE}"))
    server.retain(bank, (word(), "user:bob"))
    server.call("POST", bank, "/mental-models", name="M", source_query="secret")
    config = server.config(bank=bank, tag=TAG)
    assert erase(config, ALICE)["state"] == "remaining"
    server.call("POST", bank, "/transfer/export")
    assert "file_storage" in server.tables_with(hers)
    assert erase({**config, "clear_shared": True}, ALICE)["state"] == "deleted"
    assert server.tables_with(hers) == set()


def test_a_slash_in_her_name_leads_to_nobodys_exports(server, shared, erase):
    erase(server.config(bank="{subject}"), f"{shared.bank}/exports")
    assert "file_storage" in server.tables_with(shared.his)


def test_its_database_is_recognised_with_a_shared_bank_or_personal_ones(server, shared):
    [block], _ = proposed("hindsight", server.url)
    assert (block["bank"], block["tag"]) == (shared.bank, TAG)
    assert owners_in(block) == {ALICE, f"{ALICE}2"}
    server.retain("user-carol", (word(),))
    [block], skipped = proposed("hindsight", server.url)
    assert (block["bank"], owners_in(block)) == ("user-{subject}", {"carol"})
    assert f'tag = "{TAG}"' in skipped[f"bank {shared.bank}"]
