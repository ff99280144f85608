"""On a fake of Supermemory's API."""

import httpx
import pytest

from tests.connectors.conformance import AWKWARD, ORDER, answer, scanned, summary, texts
from tests.support import fake_services
from tests.support.inspecting import keyed, owners_in, proposed
from tests.support.rehearsal import hits, retaining
from tests.support.world import TENANT, by_store, open_world


@pytest.fixture
def fake():
    with fake_services.serving(fake_services.Supermemory()) as served:
        yield served


def test_forgotten_memories_go_and_so_does_what_would_sync_her_again(fake, erase, measure):
    for number in range(120):
        fake.add("u-alice", f"Her secret {number}")
    fake.add("u-alice2", "His secret")
    fake.connectors = {"1": "u-alice", "2": "u-alice2"}
    login = {"Authorization": f"Bearer {fake_services.KEY}"}
    httpx.delete(f"{fake.url}/ns/u-alice/memories", headers=login).raise_for_status()
    assert len(fake.spaces["u-alice"]["memories"]) == 120
    verdict = erase(fake.config(purge=True), "alice")
    assert summary(verdict) == ("deleted", 361, 0)
    measure("supermemory", verdict["state"])
    assert (list(fake.spaces), fake.connectors) == (["u-alice2"], {"2": "u-alice2"})


def test_a_name_never_leads_to_another_namespace(fake, tmp_path):
    doomed = ["alice#2", "alice?x", "alice/memories", "alice%32", "/../u-alice", *AWKWARD]
    for subject in ("alice", "alice2", "u1", *doomed):
        fake.add(f"u-{subject}", "A secret")
    with open_world(tmp_path, {"store": fake.config()}) as world:
        assert summary(by_store(world.erase(*doomed))["store"]) == ("deleted", 4 * len(doomed), 0)
    assert list(fake.spaces) == ["u-alice", "u-alice2", "u-u1"]
    assert not fake.spaces["u-alice"]["memories"][0]["isForgotten"]


def test_a_wrong_address_key_or_mapping_or_a_short_list_is_unchecked(fake, erase):
    fake.add("user:alice", "A secret")
    for wrong in ({"url": f"{fake.url}/v4"}, {"api_key": "wrong"}, {}):
        assert erase(fake.config(**wrong), "alice", dry_run=True)["state"] == "unchecked"
    fake.add("u-bob", "A secret")
    assert hits(erase(fake.config(), "alice", dry_run=True)) == {
        ("namespace/user:alice", "remaining")
    }
    assert erase(fake.config(), "carol", dry_run=True)["state"] == "deleted"
    fake.hidden = 1
    assert erase(fake.config(), "carol", dry_run=True)["state"] == "unchecked"


def test_an_export_a_scan_and_offboarding(fake, tmp_path):
    for namespace, text in (("u-alice", "Her secret"), ("u-bob", ORDER), ("docs", "Nobody's")):
        fake.add(namespace, text)
    with open_world(tmp_path, {"store": fake.config()}) as world:
        exported = answer(world)[0]
        assert (
            texts({"records": [r for r in exported["records"] if r["text"]]}) == ["Her secret"] * 3
        )
        assert scanned(world) == ("found", ["instruction"] * 2)
        world.admin.offboard(TENANT, confirm=TENANT)
        world.local.run_jobs()
    assert list(fake.spaces) == ["docs"]


def test_other_namespaces_are_searched_whether_or_not_the_subject_has_one(fake, rehearse):
    alice = "alice@example.org"
    fake.add(f"u-{alice}", "A secret")
    fake.add("u-Alice@Example.org", "Another")
    fake.add("u-bob@example.org", f"Had lunch with {alice}")
    fake.add("support", f"A complaint from {alice}")
    verdict = rehearse(fake.config(), alice)
    assert (verdict["state"], hits(verdict)) == ("remaining", {("namespace/support", "remaining")})
    verdict = rehearse(retaining(fake.config(), verdict), alice)
    assert (verdict["state"], "Not searched" in verdict["detail"]) == ("deleted", True)
    assert list(fake.spaces) == ["u-bob@example.org", "support"]


def test_another_tenants_namespaces_are_left_to_its_block(fake, tmp_path):
    for namespace in ("u-alice", "globex-alice"):
        fake.add(namespace, "A secret")
    theirs = fake.config(namespace="globex-{subject}", tenants=["globex"])
    with open_world(tmp_path, {"store": fake.config(), "theirs": theirs}) as world:
        assert world.erase("alice")["status"] == "complete"
    assert list(fake.spaces) == ["globex-alice"]


def test_a_server_is_recognised_by_its_key_and_its_names_give_the_mapping(fake):
    address = keyed(fake.url, fake_services.KEY)
    fake.add("support", "A complaint")
    assert "add a block" in proposed("supermemory", address)[1]["its namespaces"]
    fake.add("u-alice", "A secret")
    before = str(fake.spaces)
    [block], _ = proposed("supermemory", address)
    assert (block, owners_in(block), str(fake.spaces)) == (fake.config(), {"alice"}, before)
