from memwarden import Client
from tests.support.world import BANK, TENANT, refused


def counts(rollback):
    return rollback["removed"], rollback["restored"], rollback["conflicts"]


def test_a_rollback_loses_no_good_write_and_revives_nobody(world):
    world.write("note F", key="fact")
    world.write("note about X", subject="x")
    snapshot = world.snapshot()
    world.write("note G1")
    poison = world.write("note P", key="fact", source="bad")
    good = world.write("note G2")
    world.write("note S", kind="agent", parents=[poison["id"], good["id"]])
    assert world.erase("x")["status"] == "complete"
    assert world.texts("note") == {"note G1", "note P", "note G2", "note S"}

    world.kill("source", "bad")
    assert counts(world.rollback(source="bad")) == (1, 1, 0)
    assert world.texts("note", include_untrusted=True) == {"note F", "note G1", "note G2"}
    with refused(403, "kill_switch"):
        world.write("note P", key="fact", source="bad")

    world.rollback(to=snapshot)
    assert world.texts("note") == {"note F"}
    assert world.texts("note", subject="x", include_untrusted=True) == set()
    with refused(403, "subject_erased"):
        world.write("note", subject="x")
    world.admin.reopen(TENANT, "x")
    world.rollback(to=snapshot)
    assert world.texts("note", subject="x") == set()


def test_a_dry_run_counts_the_same_and_changes_nothing(world):
    world.write("note good", key="k")
    snapshot = world.snapshot()
    world.write("note bad", key="k", source="bad")
    world.write("note worse", source="bad")
    assert counts(world.rollback(source="bad", dry_run=True)) == (1, 1, 0)
    assert counts(world.rollback(to=snapshot, dry_run=True)) == (1, 1, 0)
    assert world.texts("note") == {"note bad", "note worse"}
    assert len(world.admin.snapshots(TENANT, BANK)["items"]) == 1
    assert counts(world.rollback(source="bad")) == (1, 1, 0)
    assert counts(world.rollback(source="bad")) == (0, 0, 0)


def test_a_later_good_revision_is_kept_and_never_falls_back_on_the_poison(world):
    for text, source in (("note old", "a"), ("note bad", "bad"), ("note mended", "c")):
        world.write(text, key="k", source=source)
    assert counts(world.rollback(source="bad")) == (0, 0, 1)
    assert world.texts("note") == {"note mended"}
    world.rollback(source="c")
    assert world.texts("note") == {"note old"}


def test_a_quarantined_revision_that_a_rollback_uncovers_displaces_nothing(world):
    world.write("note fact", key="k")
    world.write("note rumour", key="k", kind="email")
    world.write("note bad", key="k", source="bad")
    world.rollback(source="bad")
    assert world.texts("note") == {"note fact"}
    assert world.texts("note", include_untrusted=True) == {"note fact", "note rumour"}


def test_a_summary_is_bound_to_the_revision_that_it_was_made_from(world):
    fact = world.write("note fact", key="k")
    world.write("note early summary", kind="agent", parents=[fact["id"]])
    world.write("note bad", key="k", source="bad")
    world.rollback(source="bad")
    assert world.texts("note") == {"note fact", "note early summary"}


def test_a_rollback_by_writer_starts_at_the_snapshot_and_can_be_undone(world):
    rogue = world.new_agent("rogue")
    rogue.write("note before")
    snapshot = world.snapshot()
    rogue.write("note after")
    world.write("note other")
    done = world.rollback(writer="rogue", to=snapshot)
    assert world.texts("note") == {"note before", "note other"}
    world.rollback(to=done["undo"])
    assert world.texts("note") == {"note before", "note other", "note after"}


def test_lineage_is_followed_across_banks(world):
    poison = world.write("note bad", source="bad")
    world.write("note kept", bank="sales", key="k")
    world.write("note summary", bank="sales", key="k", kind="agent", parents=[poison["id"]])
    world.write("note unrelated", bank="sales", source="bad")
    assert counts(world.rollback("sales", source="bad", dry_run=True)) == (1, 1, 0)
    world.rollback(source="bad")
    assert world.texts("note", bank="sales") == {"note kept", "note unrelated"}


def test_a_diff_gives_the_net_change_a_page_at_a_time(world):
    same, changed = world.write("same")["id"], world.write("old", key="k")["id"]
    removed, erased = world.write("gone", source="a")["id"], world.write(subject="x")["id"]
    first = world.snapshot()
    world.write("new", key="k")
    world.write("came and went", source="a")
    added = world.write("added")["id"]
    world.rollback(source="a")
    second = world.snapshot()
    world.erase("x")

    forwards = {changed: "changed", removed: "removed", added: "added"}
    assert world.diff(first, to=second, limit=1) == forwards
    assert world.diff(second, to=first) == {**forwards, removed: "added", added: "removed"}
    assert world.diff(first) == {**forwards, erased: "removed"}
    assert same not in world.diff(first)


def test_a_rollback_needs_a_target_in_its_own_bank(embedded):
    embedded.write()
    embedded.write(bank="sales")
    with refused(422, "invalid_request"):
        embedded.rollback()
    with refused(404, "not_found"):
        embedded.rollback(to=embedded.snapshot("sales"))
    with refused(404, "not_found"):
        embedded.rollback("typo", source="chat-1")


def test_scheduled_snapshots_are_taken_once_a_period_and_expire(world, days_pass):
    world.write()
    world.write(bank="sales")
    world.admin.schedule_snapshots(TENANT, "daily", every_minutes=24 * 60, keep_days=3)
    world.admin.schedule_snapshots(TENANT, "own", every_minutes=24 * 60, keep_days=1, bank=BANK)
    by_hand = world.snapshot("sales")

    def after_sweeps(days):
        days_pass(days)
        world.sweep()
        world.sweep()
        banks = (world.admin.snapshots(TENANT, bank)["items"] for bank in (BANK, "sales"))
        return [[each["name"] for each in items] for items in banks]

    assert after_sweeps(0) == [["daily", "own"], [None, "daily"]]
    world.admin.unschedule_snapshots(TENANT, "own")
    assert after_sweeps(2) == [["daily", "daily"], [None, "daily", "daily"]]
    world.admin.unschedule_snapshots(TENANT, "daily")
    world.admin.delete_snapshot(TENANT, "sales", by_hand)
    assert after_sweeps(2) == [["daily"], ["daily"]]


def test_undoing_the_rollback_of_a_forget_leaves_it_forgotten_by_the_same_writer(
    embedded, days_pass
):
    embedded.new_agent("thief").client.forget(embedded.write("note good")["id"])
    undo = embedded.admin.undo_rollback
    again = undo(TENANT, undo(TENANT, embedded.rollback(writer="thief")["id"])["id"])
    assert embedded.texts("note") == {"note good"}
    undo(TENANT, again["id"])
    assert embedded.texts("note") == set()
    last = embedded.rollback(writer="thief")
    assert embedded.texts("note") == {"note good"}
    undo(TENANT, last["id"])
    days_pass(8)
    embedded.sweep()
    assert embedded.stored_texts() == set()


def test_an_auditor_sees_what_changed_but_no_text(embedded):
    embedded.write("one\ntwo", key="k")
    since = embedded.snapshot()
    memory = embedded.write("one\n2", key="k")["id"]
    [change] = embedded.admin.diff(TENANT, BANK, since=since, text=True)["items"]
    header = f"diff --git a/{memory} b/{memory}\n--- a/{memory}\n+++ b/{memory}\n"
    assert change["diff"] == f"{header}@@ -1,2 +1,2 @@\n one\n-two\n+2\n"
    token = embedded.admin.create_token(TENANT, name="a", role="auditor")["token"]
    auditor = Client(token=token, transport=embedded.local)
    assert auditor.diff(TENANT, BANK, since=since)["items"][0]["diff"] is None
    with refused(403, "role_forbidden"):
        auditor.diff(TENANT, BANK, since=since, text=True)
