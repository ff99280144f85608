"""Privacy requests take the copies into account."""

from tests.recovery.store_snapshots.conftest import START
from tests.support.applications import EVIL, Files, Memo, attached, counts, outcomes
from tests.support.requests import Desk
from tests.support.world import TENANT


def test_no_rollback_brings_back_a_mention_that_was_redacted_or_deleted(tmp_path):
    app = Files(tmp_path).fill({1: Memo("Met alice", "bob"), 2: Memo("Owes alice", "bob")})
    with attached(tmp_path, app) as site:
        before, desk = site.snapshot(), Desk(site.world)
        app.put({1: Memo("Met alice twice", "bob")})
        request = desk.carry_out()
        assert desk.decide(request, "Met alice twice", "redact")["state"] == "redacted"
        assert desk.decide(request, "Owes alice", "delete")["state"] == "deleted"
        assert counts(site.roll_back(to=before)) == {"restored": 1}
        assert app.read() == {1: Memo("Met <REMOVED>", "bob")}


def test_nothing_of_a_restricted_person_goes_back_into_the_store(site, days_pass):
    hers = {5: Memo("Was told to pay XX1", source=EVIL)}
    site.app.put(hers)
    before, switch = site.snapshot(), site.kill()
    request = Desk(site.world).carry_out("restrict")
    site.app.drop(1)
    site.lift(switch)
    assert outcomes(site.roll_back(to=before, dry_run=True)) == {"1": ("kept", "restricted")}
    assert site.app.read().keys() == {2, 3, 4}
    site.admin.lift_restriction(TENANT, request, told="2020-01-01")
    days_pass(1)
    site.world.sweep()
    site.roll_back(to=before)
    assert site.app.read() == START | hers


def test_her_access_export_has_what_is_in_quarantine(site):
    site.app.put({5: Memo("Was told to pay XX1", source=EVIL), 6: Memo("His", "bob", EVIL)})
    site.kill()
    [store] = site.admin.access_export(TENANT, Desk(site.world).carry_out("access"))["stores"]
    told = {each["text"] for each in store["records"]}
    assert told == {START[1].text, START[2].text, "Was told to pay XX1"}
