"""The steps and states that the jobs in Chromium do not pass through."""

import json
import re

import pytest

from control.app.console import lineage, marking
from tests.app.console.visitor import HOME, Visitor
from tests.support.requests import Desk
from tests.support.stores import SqliteTable, notes_of
from tests.support.world import TENANT, open_world, refused


def admin_of(world):
    return Visitor(world.local, world.admin.create_token(TENANT, name="a", role="admin")["token"])


@pytest.fixture
def visitor(embedded):
    return admin_of(embedded)


def every_page(visitor, path):
    page = visitor.open(path)
    yield page
    while later := [given["href"] for _, given in page.elements if given.get("rel") == "next"]:
        yield (page := visitor.open(later[0]))


def test_lists_page_without_a_gap_or_a_repeat(world):
    visitor, days = admin_of(world), [f"2026-03-{n * 7 % 9 + 10}" for n in range(30)]
    asked = {"type": "erase", "regime": "gdpr"}
    items = [
        {**asked, "subject": f"p{n}", "reference": f"R-{n}", "received": day}
        for n, day in enumerate(days)
    ]
    world.admin.open_requests(TENANT, items)

    def listed(path, pattern):
        pages = [re.findall(pattern, page.text) for page in every_page(visitor, path)]
        assert len(pages[0]) == 25
        return [int(each) for page in pages for each in page]

    by_deadline = listed("/requests", r"R-(\d+)")
    assert sorted(by_deadline) == list(range(30))
    assert [days[n] for n in by_deadline] == sorted(days)
    assert sorted(listed("/requests?view=all", r"R-(\d+)")) == list(range(30))
    numbers = listed("/log", r"(\d+) \d+ \w+ \d{4}, ")
    assert numbers == [each["seq"] for each in reversed(world.events())]
    for path in ("/requests?after=x", "/log?from=-1", "/findings?state=x"):
        assert visitor.open(path).status == 422


def test_a_store_that_was_not_read_is_never_shown_as_clean(tmp_path):
    store = SqliteTable(tmp_path).fill(notes_of("alice", "bob"))
    stores = {"kept": store.config(purge=False), "lost": store.config(table="missing")}
    with open_world(tmp_path, stores) as world:
        visitor = admin_of(world)
        assert "kept sql Unchecked None on record" in visitor.page.text
        world.local.audit(TENANT)
        assert re.search(
            r"kept sql Passed \d.*lost sql Unchecked .* None on", visitor.open("").text
        )
        request = Desk(world).carry_out()
        page = visitor.open(f"/requests/{request}")
        assert "Erasure: incomplete" in page.text
        assert re.search(r"kept attached Deleted 3 0 .*lost attached Unchecked \? \?", page.text)
        visitor.press("Close…")
        assert "Left undone at the closing" in visitor.press("Close as partly done").text

        with store.open() as db:
            db.execute("ALTER TABLE notes RENAME TO missing")
        world.local.audit(TENANT, ["stores"])
        kept, lost = world.admin.store_health(TENANT)["items"]
        assert (kept["state"], lost["state"]) == ("unchecked", "passed")
        assert kept["last_good_at"] < kept["checked_at"] == lost["last_good_at"]


def test_a_refused_form_comes_back_with_what_was_typed(visitor):
    visitor.open("/requests/new")
    page = visitor.press("Open the request", subject="alice", regime="uk", aliases="ann@a.example")
    assert (page.status, "write each as a type and a value" in page.text) == (422, True)
    kept = page.form("Open the request").values
    assert (kept["subject"], kept["regime"], kept["aliases"]) == ("alice", "uk", "ann@a.example")
    visitor.open("/requests/import")
    for content in (b"", b"\xff\xfe\x00", b"name\nalice", b"PK\x03\x04"):
        assert visitor.press("Preview", file=content).status == 422


def test_an_access_request_is_entered_extended_and_answered(embedded, visitor):
    embedded.write("Likes green tea")
    visitor.open("/requests/new")
    visitor.press("Open the request", subject="alice", type="access", aliases="id:7")
    visitor.press("Add", alias="email:alice@example.org")
    visitor.press("Remove")
    assert "as extended" in visitor.press("Extend, once", reason="Many stores").text
    visitor.press("Record")
    visitor.press("Record the check")
    visitor.press("Restrict")
    with refused(403, "subject_restricted"):
        embedded.write()
    [request] = embedded.admin.requests(TENANT)["items"]
    assert [each["value"] for each in request["person"]["aliases"]] == ["alice@example.org"]
    visitor.press("Lift", told=request["acknowledged"])
    visitor.press("Approve…")
    page = visitor.press("Make the copy")
    for button in ("Download as a page", "Download as JSON"):
        copy = visitor.send(page.form(button))
        assert (copy.is_file, "Likes green tea" in copy.response.text) == (True, True)


def test_an_approval_is_of_the_preview_that_was_shown(embedded, visitor):
    embedded.write()
    desk = Desk(embedded)
    desk.preview(request := desk.open())
    visitor.open(f"/requests/{request}")
    visitor.press("Approve…")
    desk.api.set_aliases(TENANT, request, [{"type": "id", "value": "bob"}])
    desk.preview(request)
    assert visitor.press("Erase the data").status == 409
    visitor.press("Refuse…", reason="It was withdrawn")
    assert desk.get(request)["state"] == "verified"
    visitor.press("Refuse the request")
    assert "It was withdrawn" in desk.letter(request)
    assert embedded.texts("tea")


def test_releasing_a_hold_warns_of_the_erasure_that_it_lets_through(embedded, visitor):
    embedded.write()
    embedded.hold(subject="alice")
    assert embedded.erase("alice")["status"] == "held"
    visitor.open("/people")
    visitor.press("Look up", subject="alice")
    assert "An erasure is open" in visitor.press("Release…").text
    embedded.local.run_jobs()
    assert embedded.stored_texts()
    visitor.press("Release the hold")
    embedded.local.run_jobs()
    assert not embedded.stored_texts()


def test_a_plan_spares_a_cleared_suspect_and_lapses_with_a_change(embedded, visitor):
    embedded.write("Tea is poison", source="evil")
    embedded.recall("tea", trace_id="turn")
    good = embedded.write("Tea at five", trace_id="turn")["id"]
    incident = embedded.admin.open_incident(TENANT, source="evil", reason="A drill")["id"]
    visitor.open(f"/incidents/{incident}")
    stale = visitor.press("Plan the rollback").form("Apply this plan")
    assert (
        "You cleared 1 suspect" in visitor.press("Plan again without the good ones", keep=good).text
    )
    page = visitor.press("Apply this plan")
    assert embedded.texts("tea") == {"Tea at five"}
    assert visitor.send(stale).status == 409
    assert "Closed." in visitor.send(page.form("Mark as closed")).text


def test_a_rejected_memory_ends_only_after_its_confirmation(embedded, visitor):
    embedded.write(kind="web")
    visitor.open("/quarantine")
    visitor.press("Reject…")
    assert embedded.texts("tea", include_untrusted=True)
    assert "Nothing waits for review" in visitor.press("Reject this memory").text
    assert not embedded.texts("tea", include_untrusted=True)


def test_tokens_and_purposes_are_made_and_ended(embedded, visitor):
    visitor.open("/purposes")
    visitor.press("Declare", name="billing", basis="contract")
    visitor.open("/tokens")
    scope = {"banks": "*", "purposes": "billing\r\nsupport", "subject": "*"}
    issued = visitor.press("Issue", name="clerk", role="agent", **scope)
    http = embedded.http(re.search(r"mw_\S+", issued.text)[0])
    asked = {"bank": "b", "subject": "alice", "purpose": "billing", "query": "tea"}
    assert http.post("/v1/recall", json=asked).status_code == 200
    visitor.open("/purposes")
    visitor.press("Retract…")
    visitor.press("Retract the purpose")
    assert http.post("/v1/recall", json=asked).status_code == 403
    page = visitor.open("/tokens")
    assert "mw_" not in page.text
    assert "clerk" in visitor.send([f for f in page.forms if f.button == "Revoke…"][-1]).text
    visitor.press("Revoke the token")
    assert http.post("/v1/recall", json=asked).status_code == 401


def test_a_key_is_disabled_enabled_and_destroyed_only_by_name(embedded, visitor):
    embedded.write()
    visitor.open("/keys")
    visitor.press("Disable…")
    visitor.press("Disable the key")
    assert visitor.open("").url.path == f"{HOME}/keys"
    visitor.press("Enable")
    visitor.press("Destroy…")
    assert visitor.press("Destroy the key", confirm="globex").status == 422
    assert embedded.texts("tea")
    visitor.press("Destroy…")
    visitor.press("Destroy the key", confirm=TENANT)
    assert embedded.admin.key(TENANT)["state"] == "destroyed"


def test_the_log_is_called_verified_only_after_an_audit_that_passed(embedded, visitor):
    assert "Not verified" in visitor.open("/log").text
    embedded.local.audit(TENANT, ["audit_log"])
    assert "Verified On" in visitor.open("/log").text
    with embedded.warden.data.write() as db:
        db.exec_driver_sql("DELETE FROM audit_events WHERE seq = 1")
    embedded.local.audit(TENANT, ["audit_log"])
    assert "Failed The check" in visitor.open("/log").text


def test_a_fault_shows_a_plain_page_and_logs_no_text(visitor, monkeypatch, capsys):
    monkeypatch.setattr("control.app.console.visit.Visit.page", lambda *_, **__: int("her secret"))
    page = visitor.open("/search")
    assert (page.status, "The page failed" in page.text) == (500, True)
    [logged] = capsys.readouterr().err.splitlines()
    assert (json.loads(logged)["error"], "secret" in logged + page.text) == ("ValueError", False)


def test_overlapping_findings_lose_no_text():
    spans = (("instruction", 2, 6), ("pii", 4, 9), ("secret", 9, 99))
    findings = [{"kind": kind, "start": start, "end": end} for kind, start, end in spans]
    assert marking.marked("0123456789", findings) == [
        ("01", ""),
        ("2345", "instruction"),
        ("678", "pii"),
        ("9", "secret"),
    ]


def test_the_picture_counts_what_it_leaves_out(embedded):
    for number in range(11):
        embedded.write(f"Lie {number}", source="evil")
    picture = lineage.draw({"source": "evil"}, embedded.admin.blast_radius(TENANT, source="evil"))
    assert (len(picture.columns[1]), len(picture.edges), picture.left_out) == (8, 8, 3)
