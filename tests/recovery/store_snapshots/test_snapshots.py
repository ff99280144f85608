import pytest

from tests.recovery.store_snapshots.conftest import START
from tests.support.applications import STORE, Memo, Table, attached
from tests.support.stores import FIELDS
from tests.support.world import TENANT, open_world, read_tree, refused


def changes(site, since, **more):
    return {each["id"]: each["change"] for each in site.diff(since, **more)}


def test_only_what_changed_is_saved_again(either, small_batches):
    site, first = either, either.snapshot()
    second = site.snapshot()
    assert site.world.count("store_versions") == 3
    site.app.put({1: Memo("Refunds go elsewhere"), 5: Memo("New"), 6: Memo("Shared", None)})
    site.app.drop(2)
    third = site.admin.snapshot_store(TENANT, STORE, name="after")
    assert (third["records"], third["unowned"], third["name"]) == (4, 1, "after")
    assert site.world.count("store_versions") == 6

    assert changes(site, first, to=second) == {}
    expected = {"1": "changed", "2": "removed", "5": "added", "6": "added"}
    assert (
        changes(site, first, to=third["id"], limit=1) == changes(site, first, limit=3) == expected
    )
    assert changes(site, third["id"], to=first)["2"] == "added"

    for each in (first, second):
        site.admin.delete_store_snapshot(TENANT, STORE, each)
    assert site.world.count("store_versions") == 4
    assert [each["id"] for each in site.snapshots()] == [third["id"]]


def test_nothing_of_a_record_can_be_read_in_the_data_or_the_audit_log(site):
    site.app.put({777000777: Memo("Has a knee operation", "alice@example.com", "mail-from-mum")})
    site.diff(site.snapshot(), text=True)
    site.roll_back(source="mail-from-mum", dry_run=True)
    site.kill("mail-from-mum")
    assert len(site.quarantined()) == 1
    stored = read_tree(site.world.data_dir)
    assert b"store_quarantine.moved" in stored
    assert [w for w in (b"knee", b"alice@", b"from-mum", b"777000777") if w in stored] == []


def test_a_change_of_the_vector_alone_is_seen(site):
    before = site.snapshot()
    with site.app.open() as db:
        db.execute("UPDATE notes SET v = zeroblob(32) WHERE id = 2")
    assert [(d["id"], d["diff"]) for d in site.diff(before, text=True)] == [("2", "")]
    site.roll_back(to=before)
    assert site.app.read() == START


def test_a_diff_reads_as_gits_and_an_auditor_sees_no_name_or_text(site):
    before = site.snapshot()
    site.app.put({1: Memo("Refunds go elsewhere")})
    [change] = site.diff(before, text=True)
    assert change["diff"] == (
        "diff --git a/1 b/1\n--- a/1\n+++ b/1\n@@ -1 +1 @@\n"
        "-Refunds go to the card\n+Refunds go elsewhere\n"
    )
    token = site.admin.create_token(TENANT, name="a", role="auditor")["token"]
    route = f"/v1/tenants/{TENANT}/stores/{STORE}/diff?from={before}"
    [seen] = site.world.http(token).get(route).json()["items"]
    assert (len(seen["id"]), seen["subject"], seen["source"], seen["diff"]) == (
        32,
        None,
        None,
        None,
    )
    assert site.world.http(token).get(f"{route}&text=true").status_code == 403


def test_a_schedule_takes_snapshots_and_their_retention_frees_them(site, days_pass):
    site.admin.schedule_snapshots(TENANT, "daily", every_minutes=1440, keep_days=2, store=STORE)
    for day in range(4):
        site.app.put({1: Memo(f"Day {day}")})
        site.world.sweep()
        site.world.sweep()
        days_pass(1.01)
    assert [(each["kind"], each["name"]) for each in site.snapshots()] == [
        ("scheduled", "daily")
    ] * 2
    assert site.world.count("store_versions") == 4
    with refused(409, "snapshot_expired"):
        site.roll_back(to=site.snapshots()[0]["id"])


def test_a_store_that_is_away_gives_no_snapshot_and_is_tried_again(site):
    site.admin.schedule_snapshots(TENANT, "daily", every_minutes=1440, keep_days=2, store=STORE)
    away = site.app.folder.rename(site.app.folder.with_name("away"))
    with refused(503, "store_unavailable"):
        site.snapshot()
    site.world.sweep()
    assert site.snapshots() == []
    away.rename(site.app.folder)
    site.world.sweep()
    assert [each["records"] for each in site.snapshots()] == [3]


def test_a_snapshot_that_fails_halfway_never_counts(site, small_batches):
    before = site.snapshot()
    site.app.put({n: Memo("Changed") for n in (1, 2)})
    with site.app.open() as db:
        db.executescript(
            "ALTER TABLE notes RENAME TO old; CREATE TABLE notes AS SELECT * FROM old;"
            "INSERT INTO notes SELECT * FROM old WHERE id = 3"
        )
    with refused(503, "store_unavailable"):
        site.snapshot()
    assert site.world.count("store_versions") == 5
    site.world.sweep()
    assert site.world.count("store_versions") == 3
    with site.app.open() as db:
        db.executescript("DROP TABLE notes; ALTER TABLE old RENAME TO notes")
    assert changes(site, before) == {"1": "changed", "2": "changed"}


def test_a_hold_keeps_the_last_copy_of_its_records(site, days_pass):
    only = site.snapshot(keep_days=1)
    site.app.drop(2)
    site.snapshot()
    hold = site.world.hold(subject="alice")
    with refused(409, "held"):
        site.admin.delete_store_snapshot(TENANT, STORE, only)
    days_pass(2)
    site.world.sweep()
    assert (len(site.snapshots()), site.world.count("store_versions")) == (2, 3)
    site.world.release_hold(hold)
    site.world.sweep()
    assert (len(site.snapshots()), site.world.count("store_versions")) == (1, 2)


def test_records_are_not_sealed_as_nobodys_through_a_wrong_mapping(tmp_path):
    app = Table(tmp_path).fill(START)
    app.fields = FIELDS | {"subject": "v.user"}
    with attached(tmp_path, app) as site:
        with refused(503, "store_unavailable"):
            site.snapshot()
        assert site.world.count("store_versions") == 0


def test_one_tenant_cannot_reach_anothers_snapshots(tmp_path):
    app = Table(tmp_path).fill(START)
    stores = {STORE: app.config(tenants=[TENANT, "acme-corp"]), "own": app.config()}
    with open_world(tmp_path, stores) as world:
        admin, other = world.admin, ("acme-corp", STORE)
        ours = admin.snapshot_store(TENANT, STORE)["id"]
        plan = admin.roll_back_store(TENANT, STORE, to=ours, dry_run=True)["plan"]
        done = admin.roll_back_store(TENANT, STORE, to=ours)["id"]
        assert admin.snapshot_store(*other)["records"] == 1
        for attempt in (
            lambda: admin.snapshot_store("acme-corp", "own"),
            lambda: admin.store_snapshots("acme-corp", "own"),
            lambda: admin.diff_store(*other, since=ours),
            lambda: admin.diff_store(TENANT, "own", since=ours),
            lambda: admin.delete_store_snapshot(*other, ours),
            lambda: admin.roll_back_store(*other, to=ours),
            lambda: admin.roll_back_store(*other, plan=plan),
            lambda: admin.store_plan(*other, plan),
            lambda: admin.undo_store_rollback(*other, done),
        ):
            with refused(404, "not_found"):
                attempt()


def test_the_snapshots_of_a_detached_store_can_still_be_deleted(tmp_path):
    with attached(tmp_path, Table(tmp_path).fill(START)) as site:
        taken = site.snapshot()
    with open_world(tmp_path) as world:
        assert len(world.admin.store_snapshots(TENANT, STORE)["items"]) == 1
        world.admin.delete_store_snapshot(TENANT, STORE, taken)
        assert world.count("store_versions") == 0


@pytest.mark.parametrize("after", ["x", "snap_1.zz"])
def test_a_cursor_that_the_diff_never_gave_is_refused(site, after):
    with refused(422, "invalid_request"):
        site.admin.diff_store(TENANT, STORE, since=site.snapshot(), after=after)
