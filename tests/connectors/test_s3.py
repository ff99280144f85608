"""The kind `s3` on SeaweedFS."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from datetime import UTC, datetime, timedelta

import pytest

from stores.contract import MAX_IMAGE_BYTES, Person, Swap
from stores.s3.objects import Objects
from stores.s3.settings import S3Settings
from tests.connectors import conformance
from tests.connectors.conformance import AttachedStore, Requests, answer, summary, texts
from tests.connectors.conformance_snapshots import SnapshotsOfFiles
from tests.support.inspecting import owners_in, proposed
from tests.support.processes import eventually
from tests.support.s3 import S3Bucket, seaweedfs
from tests.support.stores import as_contents, notes_of
from tests.support.world import TENANT, by_store, open_world, read_tree

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("seaweedfs")]
NOTES = notes_of("alice", "bob")
HIS = as_contents(NOTES[1::2])


@pytest.fixture(scope="module")
def server():
    with seaweedfs() as started:
        yield started


@pytest.fixture
def store(server):
    return S3Bucket(server[0]).fill(NOTES)


def connector(store):
    return S3Settings(**store.config()).connector(None)


def preflight(store):
    with (opened := connector(store)).session():
        return {each.name: each.outcome for each in opened.check()}


class TestConformance(AttachedStore):
    @pytest.fixture(params=["versioned", "plain"])
    def store(self, server, request, monkeypatch):
        # SeaweedFS stores a backslash as a slash. That has its own test, and moto runs them all.
        for names in ("AWKWARD", "NEIGHBOURS"):
            kept = [each for each in getattr(conformance, names) if "\\" not in each]
            monkeypatch.setattr(conformance, names, kept)
        return S3Bucket(server[0], versioned=request.param == "versioned")


class TestRequests(Requests):
    @pytest.fixture
    def store(self, server):
        return S3Bucket(server[0])


def test_an_export_has_her_earlier_versions_even_under_a_delete_marker(server, tmp_path):
    store = S3Bucket(server[0])
    for who in ("alice", "alice2", "carol"):
        store.put(f"acme/{who}/home", f"{who} in Leeds")
        store.put(f"acme/{who}/home", f"{who} in York")
    store.ask("delete_object", Key="acme/carol/home")
    with open_world(tmp_path, {"store": store.config()}) as world:
        for who in ("alice", "carol"):
            assert texts(answer(world, who)[0]) == [f"{who} in Leeds", f"{who} in York"]


def test_her_name_in_percent_encoding_is_unchecked_until_it_is_an_alias(store, erase):
    store.put("acme/carol%40example.org/note")
    assert erase(store.config(), "carol@example.org")["state"] == "unchecked"
    verdict = erase(store.config(), "carol@example.org", "carol%40example.org")
    assert (summary(verdict), store.contents()) == (("deleted", 1, 0), as_contents(NOTES))


@pytest.mark.parametrize("purge", [False, True])
def test_old_versions_markers_and_uploads_go_whatever_purge_says(store, erase, purge):
    for who in ("alice", "alice2"):
        store.put(f"acme/{who}/profile", "old")
        store.put(f"acme/{who}/profile", "new")
        store.ask("delete_object", Key=f"acme/{who}/profile")
        store.begin_upload(f"acme/{who}/deep/recording")
    others = [key for key in store.entries() if not key.startswith("acme/alice/")]
    assert len(store.entries()) - len(others) == 7
    assert summary(erase(store.config(purge=purge), "alice")) == ("deleted", 7, 0)
    assert store.entries() == others


def test_the_verdict_names_the_bytes_that_the_service_keeps(server, erase):
    notes = notes_of("alice", start=70_000)
    verdict = erase(S3Bucket(server[0]).fill(notes).config(purge=True), "alice")
    assert (verdict["state"], "service's own storage" in verdict["detail"]) == ("deleted", True)
    assert notes[0].trace in read_tree(server[1])


def test_more_than_a_thousand_versions_of_one_key(store, erase):
    for _ in range(1001):
        store.put("acme/alice/0-busy")
    assert summary(erase(store.config(), "alice")) == ("deleted", 1004, 0)
    assert (store.contents(), len(store.entries())) == (HIS, 3)


def test_a_tenant_with_more_than_a_thousand_objects_is_deleted_as_it_is_listed(store):
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(store.put, (f"acme/u{n % 7}/{n}" for n in range(1100))))
    for key in ("acme/export.csv", "acme-corp/export.csv", "readme"):
        store.put(key)
    with (opened := connector(store)).session():
        opened.delete_tenant(TENANT)
    assert store.entries() == ["acme-corp/export.csv", "readme"]


def test_versions_from_before_during_and_after_a_suspension(server, erase):
    store = S3Bucket(server[0], versioned=False).fill(NOTES)
    store.put("acme/alice/profile", "before")
    store.set_versioning("Enabled")
    store.put("acme/alice/profile", "during")
    store.put("acme/alice/other", "during")
    store.set_versioning("Suspended")
    store.put("acme/alice/other", "after")
    assert summary(erase(store.config(), "alice")) == ("deleted", 7, 0)
    assert (store.contents(), len(store.entries())) == (HIS, 3)


def test_awkward_keys_and_folder_markers(server, erase):
    store = S3Bucket(server[0], versioned=False).fill(NOTES)
    names = ["a b+c%41", "<&>\"'", "zo\u00eb?#", "line\r\nbreak", " ", "folder/", "folder/in", ""]
    for name in names:
        store.put(f"acme/alice/{name}", "")
    store.begin_upload("acme/alice/a b+c%41&")
    assert summary(erase(store.config(), "alice")) == ("deleted", 12, 0)
    assert (store.contents(), len(store.entries())) == (HIS, 3)


def test_a_key_that_the_service_lists_wrongly_is_remaining(store, erase):
    store.put("acme/alice/\x01")
    assert summary(erase(store.config(), "alice")) == ("remaining", 4, 1)


def test_a_backslash_that_the_service_stored_as_a_slash_is_unchecked(store, erase):
    store.put("acme/CORP\\carol/note")
    verdict = erase(store.config(), "CORP\\carol")
    assert (verdict["state"], "backslash" in verdict["detail"]) == ("unchecked", True)


def test_unsafe_subjects_touch_nothing(store, tmp_path):
    with open_world(tmp_path, {"store": store.config()}) as world:
        for subject in ("..", ".", "../acme/bob", "bob/", "/"):
            verdict = by_store(world.erase(subject))["store"]
            assert (verdict["state"], "was touched" in verdict["detail"]) == ("unchecked", True)
    assert store.contents() == as_contents(NOTES)


def test_a_wrong_layout_is_never_taken_for_a_clean_bucket(store, tmp_path):
    layouts = ["{subject}/", "users/{subject}/", "{subject}/{tenant}/", "{tenant}/user-{subject}/"]
    layouts += ["{tenant}/{subject}/memories/", "{tenant}:{subject}:"]
    stores = {f"wrong{n}": store.config(layout=each) for n, each in enumerate(layouts)}
    with open_world(tmp_path, stores) as world:
        verdicts = by_store(world.erase("alice"))
    assert {verdicts[name]["state"] for name in stores} <= {"unchecked", "remaining"}
    assert store.contents() == as_contents(NOTES)


@pytest.mark.parametrize(("user", "state"), [("reader", "remaining"), ("writer", "unchecked")])
def test_a_user_who_may_not_delete_or_list(store, erase, monkeypatch, user, state):
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", user)
    verdict = erase(store.config(), "alice")
    assert (verdict["state"], "AccessDenied" in verdict["detail"]) == (state, True)
    assert preflight(store)["delete" if user == "reader" else "versions"] == "failed"
    assert store.contents() == as_contents(NOTES)


def test_a_bucket_is_inspected(store):
    store.fill(notes_of(("globex", "carol")))
    place = {"endpoint_url": store.endpoint, "bucket": store.name}
    [block], _ = proposed("s3", f"{store.endpoint}/{store.name}")
    assert block.items() > {**place, "layout": "{tenant}/{subject}/"}.items()
    assert "carol" in owners_in(block)


class TestObjectLock:
    @pytest.fixture
    def store(self, server):
        return S3Bucket(server[0], locking=True).fill(NOTES)

    @pytest.mark.parametrize("mode", ["GOVERNANCE", "COMPLIANCE"])
    def test_a_retained_version_is_held_and_hidden_and_the_rest_goes(self, store, erase, mode):
        key, until = "acme/alice/contract", datetime.now(UTC) + timedelta(days=30)
        store.put(key, "draft")
        kept = store.put(key, "signed", ObjectLockMode=mode, ObjectLockRetainUntilDate=until)
        store.put(key, "amended")
        for _ in range(2):
            verdict = erase(store.config(purge=True), "alice")
            assert (verdict["state"], verdict["remaining"]) == ("held", 1)
            assert f"{mode.lower()} mode, until {until:%Y-%m-%d}" in verdict["detail"]
            assert store.contents() == [(TENANT, "alice", "signed"), *HIS]
            assert store.entries().count(key) == 2
        assert store.read(key, VersionId=kept) == "signed"
        with pytest.raises(store.client.exceptions.NoSuchKey):
            store.read(key)

    def test_a_legal_hold_has_no_date_and_its_release_lets_everything_go(self, store, erase):
        key = "acme/alice/evidence"
        version = store.put(key, ObjectLockLegalHoldStatus="ON")
        verdict = erase(store.config(), "alice")
        assert (summary(verdict), verdict["until"]) == (("held", 4, 1), None)
        assert preflight(store)["locks"] == "warning"
        store.ask("put_object_legal_hold", Key=key, VersionId=version, LegalHold={"Status": "OFF"})
        assert erase(store.config(), "alice")["state"] == "deleted"
        assert (store.contents(), len(store.entries())) == (HIS, 3)

    def test_retention_that_has_ended_holds_nothing(self, store):
        until = datetime.now(UTC) + timedelta(seconds=3)
        store.put("acme/alice/x", ObjectLockMode="COMPLIANCE", ObjectLockRetainUntilDate=until)
        eventually(lambda: datetime.now(UTC) > until + timedelta(seconds=1))
        with (opened := connector(store)).session():
            opened.delete(Person(TENANT, ("alice",)))
        assert store.contents() == HIS


class TestSnapshots(SnapshotsOfFiles):
    KEY = "acme/alice/1.md"

    @pytest.fixture
    def store(self, server):
        return S3Bucket(server[0], versioned=False)

    def images(self, opened):
        return {image.id: image for image in opened.capture(TENANT)}

    def test_headers_metadata_and_tags_come_back(self, store):
        key, headers = "acme/index.bin", {"ContentType": "x/y", "CacheControl": "no-store"}
        tags = "a%20b=c%2Bd&e=f"
        store.ask("put_object", Key=key, Body=b"\xff", Metadata={"k": "v"}, Tagging=tags, **headers)
        store.put("acme/alice/", "")
        with (opened := connector(store)).session():
            [good] = opened.capture(TENANT)
            store.put(key, "poison")
            assert opened.put_back(TENANT, [Swap(key, self.images(opened)[key], good)]) == {}
            assert (self.images(opened), good.subject, good.text) == ({key: good}, None, None)
        reply = store.ask("get_object", Key=key)
        assert (reply["Body"].read(), list(reply["Metadata"].values())) == (b"\xff", ["v"])
        assert {name: reply[name] for name in headers} == headers
        tagged = store.ask("get_object_tagging", Key=key)["TagSet"]
        assert {each["Key"]: each["Value"] for each in tagged} == {"a b": "c+d", "e": "f"}

    @pytest.mark.parametrize("versioned", [False, True])
    def test_a_write_between_the_comparison_and_the_swap_is_kept(
        self, server, monkeypatch, versioned
    ):
        def write(objects, swap, condition):
            store.put(swap.id, "later")
            real(objects, swap, condition)

        store, real = S3Bucket(server[0], versioned=versioned).fill(NOTES[:3]), Objects._write
        monkeypatch.setattr(Objects, "_write", write)
        with (opened := connector(store)).session():
            changed, added, removed = self.images(opened).values()
            store.ask("delete_object", Key=removed.id)
            swaps = [Swap(changed.id, changed, opened.with_text(changed, "other"))]
            swaps += [Swap(added.id, added, None), Swap(removed.id, None, removed)]
            refused = opened.put_back(TENANT, swaps)
        assert list(refused.values()) == ["it has changed since"] * 3
        assert [store.read(swap.id) for swap in swaps] == ["later"] * 3

    def test_a_locked_version_is_covered_and_never_destroyed(self, server):
        store = S3Bucket(server[0], locking=True).fill(NOTES[:1])
        with (opened := connector(store)).session():
            [good] = opened.capture(TENANT)
            held = store.put(self.KEY, "poison", ObjectLockLegalHoldStatus="ON")
            [bad] = opened.capture(TENANT)
            assert [(each.id, each.text) for each in opened.scan()] == [(self.KEY, "poison")]
            for now, wanted in ((bad, None), (None, good)):
                assert opened.put_back(TENANT, [Swap(self.KEY, now, wanted)]) == {}
                assert list(opened.capture(TENANT, [self.KEY])) == [wanted] * bool(wanted)
        assert store.read(self.KEY, VersionId=held) == "poison"

    def test_what_is_too_large_or_leads_elsewhere_is_refused(self, store):
        store.fill(NOTES[1:2]).put(self.KEY, "x" * (MAX_IMAGE_BYTES + 1))
        with (opened := connector(store)).session():
            large, small = self.images(opened).values()
            store.ask("delete_object", Key=large.id)
            strays = [replace(small, id=key) for key in ("acme/../x", "acme/a\\..\\..\\x", "x")]
            refused = opened.put_back(TENANT, [Swap(i.id, None, i) for i in (large, *strays)])
        assert (large.whole, len(refused), store.entries()) == (False, 4, [small.id])
