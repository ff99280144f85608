import json
from base64 import b64decode
from datetime import UTC, date, datetime, timedelta

import pytest

from control.privacy.request_state import deadlines
from control.privacy.request_state.overdue import overdue_requests
from tests.support.backups import every_key, opened, site, small, tables_in  # noqa: F401
from tests.support.requests import Desk, alias
from tests.support.stores import Folder, SqliteTable, as_contents, notes_of
from tests.support.world import PLACE, TENANT, open_world, read_tree, refused

HER = "alice.quill@example.org"


def today(days=0):
    return (datetime.now(UTC) + timedelta(days)).date().isoformat()


@pytest.mark.parametrize(
    ("regime", "received", "due", "extended"),
    [
        ("uk", "2026-03-31", "2026-04-30", "2026-06-30"),
        ("uk", "2026-01-31", "2026-03-02", "2026-04-30"),
        ("uk", "2027-02-01", "2027-03-01", "2027-05-04"),
        ("uk", "2026-03-03", "2026-04-07", "2026-06-03"),  # Good Friday and Easter Monday
        ("uk", "2026-11-25", "2026-12-29", "2027-02-25"),  # Boxing Day is made up on the 28th
        ("uk", "2026-07-03", "2026-08-03", "2026-10-05"),  # a holiday in Scotland alone
        ("gdpr", "2026-01-31", "2026-02-28", "2026-04-30"),
        ("gdpr", "2028-01-30", "2028-02-29", "2028-04-30"),
        ("ccpa", "2026-03-02", "2026-04-15", "2026-05-30"),
    ],
)
def test_deadlines(regime, received, due, extended):
    start = date.fromisoformat(received)
    assert str(deadlines.due(regime, start)) == due
    assert str(deadlines.due(regime, start, extended=True)) == extended


@pytest.mark.parametrize(
    ("received", "by"),
    [
        ("2026-03-02", "2026-03-16"),
        ("2026-03-23", "2026-04-06"),  # 31 March is a holiday of the state alone
        ("2026-11-20", "2026-12-07"),  # Thanksgiving is not a business day
    ],
)
def test_california_gives_ten_business_days_to_acknowledge(received, by):
    assert str(deadlines.acknowledge_by("ccpa", date.fromisoformat(received))) == by


def test_only_the_uk_clock_waits_for_proof_and_an_extension_must_be_told_in_time(embedded):
    desk, api = Desk(embedded), embedded.admin
    cases = {r: desk.open(regime=r, received="2025-03-03", verified=False) for r in ("uk", "gdpr")}
    proof = {"method": "document", "id_received": "2025-03-10"}
    dues = [api.check_identity(TENANT, case, **proof)["due"] for case in cases.values()]
    assert dues == ["2025-04-10", "2025-04-03"]
    for told, status, code in (
        ("2025-04-04", 409, "extension_refused"),
        ("2025-03-02", 422, "invalid_request"),
    ):
        with refused(status, code):
            api.extend_request(TENANT, cases["gdpr"], reason="Many stores", told=told)
    late = {"reason": "Many stores", "told": "2025-04-04"}
    assert api.extend_request(TENANT, cases["uk"], **late)["due"] == "2025-06-10"
    with refused(409, "extension_refused"):
        api.extend_request(TENANT, cases["uk"], **late)


def test_overdue_requests_are_those_still_open_past_a_deadline(world):
    desk = Desk(world)
    late = desk.open(received=today(-40))
    silent = desk.open(subject="bob", regime="ccpa", received=today(-25))
    desk.open(subject="carol")
    told = desk.open(subject="dave", regime="ccpa", received=today(-25))
    world.admin.acknowledge_request(TENANT, told)
    ended = desk.open(subject="erin", received=today(-40))
    world.admin.refuse_request(TENANT, ended, ground="withdrawn", reason="She wrote again.")
    with world.warden.read(TENANT) as tx:
        found = [(each.id, each.missed) for each in overdue_requests(tx)]
    assert found == [(late, "answer"), (silent, "acknowledgement")]
    listed = world.admin.requests(TENANT, overdue=True)["items"]
    assert [each["id"] for each in listed] == [late, silent]


def test_the_same_request_twice_is_one_case_and_a_changed_one_is_not_swallowed(embedded):
    desk = Desk(embedded)
    first = desk.open(reference="R-1", verified=False)
    assert desk.open(reference="R-1") == first
    assert desk.get(first)["state"] == "verified"
    with refused(409, "request_differs"):
        desk.open("erase", "alice", "id:u-7", reference="R-1")
    assert desk.open() == desk.open() != first
    assert desk.open(subject="bob", reference="R-1") != first
    assert embedded.count("requests") == 3


def test_an_unverified_request_destroys_and_discloses_nothing_and_blocks_no_other(embedded):
    desk, api = Desk(embedded), embedded.admin
    embedded.write("note hers")
    embedded.write("note by mail", subject=HER)
    embedded.write("note bobs", subject="bob")
    for kind in ("erase", "access", "restrict"):
        forged = desk.open(kind, "alice", "id:bob", verified=False)
        for step in (api.preview_request, api.approve_request, api.restrict, api.retry_request):
            with refused(409, "identity_unverified"):
                step(TENANT, forged)
        for read in (api.access_export, api.mentions, api.close_request):
            with refused(409, "identity_unverified"):
                read(TENANT, forged)
    desk.open("erase", "mallory", f"email:{HER}", verified=False)
    assert embedded.texts("note") == {"note hers"}

    desk.carry_out("erase", "alice", f"email:{HER.title()}")
    assert embedded.stored_texts() == {"note bobs"}


@pytest.mark.parametrize("databases", ["sqlite"], indirect=True)
def test_a_request_approved_40_days_and_a_restart_later_completes(tmp_path, databases, days_pass):
    notes, settings = notes_of("alice", "+442079460958", "bob"), databases()
    table = SqliteTable(tmp_path).fill(notes)
    with open_world(tmp_path, {"app": table.config()}, **settings) as world:
        desk = Desk(world)
        first, _ = desk.two_people(recipients=["tracing"])
        hers = world.write("note hers")
        world.write("note shared", subject=None, kind="agent", parents=[hers["id"]])
        request = desk.open("erase", "alice", "phone:+44 20 7946 0958")
        preview = desk.preview(request)
        counts = [(s["name"], s["own"], s["derived"]) for s in preview["stores"]]
        assert counts == [("ledger", 1, 1), ("app", 6, 0)]
        assert desk.approve(request, preview, first)["state"] == "verified"
        assert table.contents() == as_contents(notes)

    days_pass(40)
    with open_world(tmp_path, {"app": table.config()}, **settings) as world:
        desk = Desk(world)
        world.sweep()
        world.write("note since")
        done = desk.approve(request, preview)
        assert done["erasure"]["status"] == "complete"
        assert table.contents() == as_contents(n for n in notes if n.subject == "bob")
        assert world.stored_texts() == set()
        with refused(409, "request_unfinished"):
            desk.close(request)
        world.admin.note_task(TENANT, request, "tracing", confirmed_by="Their ticket 12")
        assert desk.close(request)["outcome"] == "fulfilled"
        assert world.events()[-1]["facts"]["late"] is True


def test_approval_takes_two_people_and_holds_only_for_what_was_previewed(embedded):
    desk, api = Desk(embedded), embedded.admin
    namesake = desk.officer("first")
    first, second = desk.two_people()
    embedded.write("note hers")
    embedded.write("note bobs", subject="bob")
    with refused(403, "approval_required"):
        embedded.erase("alice")
    request = desk.open()
    with refused(422, "invalid_request"):
        api.approve_request(TENANT, request)
    preview = desk.preview(request)
    desk.approve(request, preview, first)
    for same_person in (first, namesake):
        with refused(409, "second_person_needed"):
            desk.approve(request, preview, same_person)

    assert api.set_aliases(TENANT, request, [alias("id:u-7")])["approvals"] == []
    with refused(409, "preview_outdated"):
        desk.approve(request, preview, second)
    preview = desk.preview(request)
    desk.approve(request, preview, first)
    for number in range(11):
        embedded.write(f"note {number}", subject="u-7")
    with refused(409, "preview_outdated"):
        desk.approve(request, preview, second)

    preview = desk.preview(request)
    assert desk.approve(request, preview, second)["state"] == "verified"
    assert len(embedded.stored_texts()) == 13
    desk.approve(request, preview, first)
    assert embedded.stored_texts() == {"note bobs"}


@pytest.mark.parametrize("step", ["offboard", "destroy_key"])
def test_one_admin_cannot_end_a_tenant_that_wants_two(embedded, days_pass, step):
    desk = Desk(embedded)
    same = desk.officer("first", "admin")
    first, second = desk.two_people("admin")
    embedded.write("note hers")
    with refused(409, "second_person_needed"):
        second.set_request_settings(TENANT, {"two_person": False})
    for admin, days in ((second, 2), (first, 0), (same, 0)):
        with refused(409, "second_person_needed"):
            getattr(admin, step)(TENANT, confirm=TENANT)
        days_pass(days)
    embedded.local.run_jobs()
    assert embedded.stored_texts() == {"note hers"}
    getattr(second, step)(TENANT, confirm=TENANT)
    days_pass(-2)
    embedded.local.run_jobs()
    assert embedded.admin.key(TENANT)["state"] == "destroyed"


def test_a_verified_request_is_not_swallowed_by_a_refused_one(embedded):
    desk = Desk(embedded)
    first = desk.open(verified=False)
    embedded.admin.refuse_request(TENANT, first, ground="identity_unproven", reason="No answer")
    assert desk.open(verified=False) == first
    with refused(409, "request_closed"):
        desk.open()
    assert desk.get(desk.open(reference="R-2"))["state"] == "verified"


def test_an_audit_names_a_request_that_a_restore_lost(small):  # noqa: F811
    with small.open() as world:
        Desk(world).open(subject="bob")
    small.do("create old.backup")
    with small.open() as world:
        lost = Desk(world).open()
        with world.warden.key_store.database.write() as keys:  # as the first release left it
            keys.exec_driver_sql("UPDATE journal SET about = NULL")
    small.do("restore old.backup --yes")
    with small.open() as world:
        world.local.audit(TENANT, ["requests"])
        [finding] = world.admin.findings(TENANT)["items"]
    assert (finding["kind"], finding["evidence"]) == ("request_lost", {"ids": [lost]})


def test_a_mailbox_that_two_people_claim_goes_to_review_and_is_not_erased(embedded):
    desk = Desk(embedded)
    embedded.write("Ordered a tent", subject="family@example.org")
    desk.open("access", "bob", "email:Family@example.org")
    request = desk.carry_out("erase", "alice", "email:family@example.org")
    assert desk.get(request)["person"]["scope"]["owners"] == ["alice"]
    assert embedded.texts("tent", subject="family@example.org") == {"Ordered a tent"}
    assert desk.mentions(request)["Ordered a tent"]["state"] == "pending"


def test_an_alias_must_fit_its_type(embedded):
    desk = Desk(embedded)
    rules = {
        "crm": {"case": "upper", "pattern": "C[0-9]+"},
        "tel": {"format": "phone", "region": "GB"},
    }
    desk.settle(alias_types=rules)
    for wrong in ("crm:x1", "email:a@x.org, b@x.org", "phone:020 7946 0958", "passport:1"):
        with refused(422, "invalid_request"):
            desk.open("erase", "alice", wrong)
    request = desk.open("erase", "alice", "CRM: c007", "tel:020 7946 0958", "name:Alice Quill")
    desk.preview(request)
    owners = ["alice", "c007", "C007", "020 7946 0958", "+442079460958"]
    assert desk.get(request)["person"]["scope"]["owners"] == owners


def test_a_restriction_hides_her_and_what_derives_from_her_until_it_is_lifted(world):
    desk = Desk(world)
    hers = world.write("note hers")
    world.write("note shared", subject=None, kind="agent", parents=[hers["id"]])
    world.write("note bobs", subject="bob")
    request = desk.carry_out("restrict", "alice", "id:u-7")
    desk.close(request)
    assert world.texts("note") == set()
    assert world.texts("note", subject="bob") == {"note bobs"}
    own_store = world.agent.client.filter([{"text": "Old"}], **PLACE, include_untrusted=True)
    assert own_store["dropped"] == [{"index": 0, "reason": "unavailable"}]
    for subject in ("alice", "u-7"):
        with refused(403, "subject_restricted"):
            world.write("more", subject=subject)
    assert "no longer recalled" in desk.letter(request)
    [listed] = world.admin.restrictions(TENANT)["items"]
    assert (listed["id"], listed["identifiers"]) == (request, 2)

    with refused(422, "invalid_request"):
        world.admin.lift_restriction(TENANT, request, told=today(5))
    world.admin.lift_restriction(TENANT, request, told=today())
    assert world.texts("note") == {"note hers", "note shared"}


def test_a_restriction_while_deciding_gives_way_to_the_erasure(embedded):
    desk = Desk(embedded)
    embedded.write("note hers")
    request = desk.open()
    embedded.admin.restrict(TENANT, request)
    assert embedded.texts("note") == set()
    assert desk.approve(request)["restricted"] is False
    embedded.admin.reopen(TENANT, "alice")
    embedded.write("note anew")


def test_a_restore_undoes_no_restriction_redaction_or_deletion(site):  # noqa: F811
    with site.open() as world:
        desk = Desk(world)
        for subject in ("carol", "dave"):
            world.write(f"note {subject}s", subject=subject)
        world.write("note on Alice Quill, and tea", subject="bob", metadata={"by": "alice"})
        world.write("note that alice is ill", subject="bob")
        lifted = desk.carry_out("restrict", "dave")
    site.do("create old.backup")
    with site.open() as world:
        desk = Desk(world)
        restricted = desk.carry_out("restrict", "carol")
        world.admin.lift_restriction(TENANT, lifted, told=today())
        request = desk.carry_out("erase", "alice", "name:Alice Quill")
        desk.decide(request, "note on Alice Quill, and tea\n\nalice", "redact")
        desk.decide(request, "note that alice is ill", "delete")
    site.do("restore old.backup --yes")
    with site.open() as world:
        assert world.texts("note", subject="carol") == set()
        assert world.texts("note", subject="dave") == {"note daves"}
        assert world.texts("note", subject="bob") == {"note on <REMOVED>, and tea"}
        assert Desk(world).get(lifted)["received"] == today()
        world.admin.lift_restriction(TENANT, restricted, told=today())
        assert world.texts("note", subject="carol") == {"note carols"}


def test_an_incomplete_erasure_is_never_closed_as_fulfilled_and_can_be_retried(tmp_path):
    folder = Folder(tmp_path).fill(notes_of("alice", "carol", "bob"))
    with open_world(tmp_path, {"notes": folder.config()}) as world:
        desk, away = Desk(world), tmp_path / "away"
        folder.folder.rename(away)
        requests = [desk.carry_out("erase", subject) for subject in ("alice", "carol")]
        assert desk.get(requests[0])["preview"]["stores"][1]["problem"]
        with refused(409, "request_unfinished"):
            desk.close(requests[0])
        assert desk.close(requests[0], partial=True)["outcome"] == "partial"
        assert "notes: we could not confirm that your data is gone" in desk.letter(requests[0])

        away.rename(folder.folder)
        world.admin.retry_request(TENANT, requests[1])
        with refused(409, "erasure_unfinished"):
            desk.close(requests[1], partial=True)
        world.local.run_jobs()
        assert desk.close(requests[1])["outcome"] == "fulfilled"
        assert {subject for _, subject, _ in folder.contents()} == {"alice", "bob"}


@pytest.mark.parametrize("databases", ["sqlite"], indirect=True)
def test_the_record_outlives_her_and_holds_nothing_of_her(site, days_pass):  # noqa: F811
    def persons(backup):
        keys = every_key(site)
        rows = [row for row in tables_in(backup)["requests"] if row["sealed_person"]]
        sealed = ((row["id"], b64decode(row["sealed_person"])) for row in rows)
        return {json.loads(p)["subject"] for i, s in sealed for p in opened(keys, s, "person", i)}

    with site.open() as world:
        desk = Desk(world)
        request = desk.carry_out("erase", HER, "name:Alice Quill", reference="R-1", channel="post")
        desk.close(request)
        held = desk.open(subject="bob")
        world.admin.refuse_request(TENANT, held, ground="legal_claims", reason="Quill v. Bob")
        assert "defend legal claims. Quill v. Bob" in desk.letter(held)
        hold = world.hold(subject="bob")
        assert desk.officer("audit", "auditor").request(TENANT, request)["person"] is None
        assert "uill" not in json.dumps(world.events())
    assert b"uill" not in read_tree(site.folder / "data")
    site.do("create old.backup")
    assert persons("old.backup") == {HER, "bob"}

    days_pass(730)
    with site.open() as world:
        world.sweep()
        assert persons("old.backup") == {"bob"}
        [record] = world.admin.requests(TENANT, subject=HER)["items"]
        kept = (record[name] for name in ("person", "reference", "channel", "received"))
        assert (*kept, record["closing"]["outcome"]) == (None, "R-1", "post", today(), "fulfilled")
        assert world.admin.request_certificate(TENANT, request)["content"].startswith(b"%PDF")
        world.release_hold(hold)
        world.sweep()
        assert persons("old.backup") == set()
        assert Desk(world).get(held)["closing"]["ground"] == "legal_claims"


def test_offboarding_reaches_requests_and_spares_other_tenants(world):
    desk = Desk(world)
    desk.settle(controller="Acme Ltd")
    world.write("note on carol", subject="bob")
    for kind, subject in (("access", "alice"), ("restrict", "bob"), ("erase", "carol")):
        desk.carry_out(kind, subject)
    world.add_tenant("other")
    theirs = world.admin.open_request("other", "alice", type="erase", regime="uk")["id"]
    with refused(404, "not_found"):
        desk.get(theirs)
    tables = [
        "request_identifiers",
        "request_settings",
        "restrictions",
        "access_exports",
        "mentions",
    ]
    assert all(map(world.count, tables))
    world.admin.offboard(TENANT, confirm=TENANT)
    world.local.run_jobs()
    assert not any(map(world.count, tables))
    assert world.count("requests") == 1
