"""Typed ids, spellings and the cross-check's hits, from a request's intake to its letter."""

import json
import shutil
from base64 import b64decode
from io import BytesIO
from pathlib import Path
from zipfile import ZipFile

import pytest

from control.app.local import open_local
from control.core.settings.config import load_config
from control.erasures.cases import checking
from control.privacy.request_state import cases
from memwarden import ApiError
from stores.attached import Attached
from stores.contract import StoreError
from tests.erase.crosscheck.conftest import sqlite  # noqa: F401
from tests.privacy.test_request_evidence import words_of
from tests.support.requests import Desk, alias
from tests.support.stores import Folder, Note
from tests.support.world import TENANT, by_store, open_world, refused, write_config

NOTES = "CREATE TABLE notes(id INTEGER PRIMARY KEY, user_id text, text text);"
INVOICES = "CREATE TABLE invoices(id INTEGER PRIMARY KEY, user_id text, total int);"
TAX = "Kept for ten years under tax law"
UUID = "3f2b8c1e-9a4d-4e7b-8c21-5d6f7a8b9c0d"


@pytest.fixture
def db(sqlite):  # noqa: F811
    return sqlite


def notes(db, *rows, **more):
    values = ", ".join(f"('{owner}', '{text}')" for owner, text in rows)
    db.run(f"{NOTES} INSERT INTO notes(user_id, text) VALUES {values}")
    return db.store("notes", fields={"text": "text"}, **more)


def invoices(db, owner="alice"):
    db.run(f"{INVOICES} INSERT INTO invoices VALUES (901, '{owner}', 30), (902, 'bob', 40)")


def texts(db):
    return set(db.column("SELECT text FROM notes"))


def hits(stores):
    found = (hit for store in stores for hit in store["hits"])
    return {(hit["value"] or hit["place"], hit["outcome"]) for hit in found}


def exported(desk, request):
    copy = desk.api.access_export(TENANT, request)
    records = (each for store in copy["stores"] for each in store["records"])
    return {each["text"] for each in (*copy["memories"], *records)}


def certificate(desk, request):
    return words_of(desk.api.request_certificate(TENANT, request)["content"])


@pytest.fixture
def two_types(db, tmp_path):
    """The subject is user 700 and owns session 120. User 120 and session 700 are other people."""
    users = notes(db, ("700", "Her note"), ("120", "His note"), ("800", "Asked in 120"))
    said = {"120": "Her chat", "700": "His chat", "900": "Went on from 120"}
    chats = Folder(tmp_path).fill([Note(3, TENANT, *each) for each in said.items()])
    with open_world(tmp_path, {"users": users, "chats": chats.config(identifier="session")}) as w:
        w.write("His memory", "120")
        w.write("Bought 120 cups for 700", "800")
        yield w, lambda: texts(db) | {text for *_, text in chats.contents()} | w.stored_texts()


def test_a_typed_id_reaches_only_the_stores_of_its_type(two_types):
    world, everything = two_types
    desk, before = Desk(world), everything()
    copy = desk.carry_out("access", "700", "session:120")
    assert exported(desk, copy) == {"Her note", "Her chat"}
    page = world.admin.access_export(TENANT, copy, format="html")["content"]
    request = desk.open("erase", "700", "session:120")
    counts = {s["name"]: (s["own"], s["mentions"]) for s in desk.preview(request)["stores"]}
    assert counts == {"ledger": (0, 1), "chats": (1, 1), "users": (1, 0)}

    done = desk.approve(request)
    assert done["erasure"]["status"] == "complete"
    assert before - everything() == {"Her note", "Her chat"}
    assert done["person"]["scope"]["typed_owners"] == [{"type": "session", "value": "120"}]
    for text in ("Went on from 120", "Bought 120 cups for 700"):
        assert desk.decide(request, text, "redact")["state"] == "redacted"
    assert everything() - before == {"Went on from <REMOVED>", "Bought 120 cups for <REMOVED>"}
    answers = [done, world.admin.requests(TENANT), world.events(), page.decode()]
    assert "\\u0000" not in json.dumps(answers)


def test_a_bare_number_without_a_type_is_refused_at_intake(two_types, run, tmp_path):
    world, desk = two_types[0], Desk(two_types[0])
    request = desk.open("erase", "700", "id:700", "subject:701")
    for step in (
        lambda: desk.open("erase", "700", "id:120"),
        lambda: world.admin.set_aliases(TENANT, request, [alias("id:120")]),
    ):
        with pytest.raises(ApiError, match=r"chats, users.*--alias session:12.*alias:session"):
            step()
    with pytest.raises(ApiError, match="must be one of subject, session, id"):
        desk.open("erase", "700", "thread:120")
    assert world.count("requests") == 1

    rows = "700,erase,uk,2026-01-02,120,\n701,erase,uk,2026-01-02,,120\n"
    (tmp_path / "r.csv").write_text(f"subject,type,regime,received,alias:session,alias:id\n{rows}")
    answer = json.loads(run(f"requests import r.csv --tenant {TENANT} --json")[1])
    assert [each["subject"] for each in answer["items"]] == ["700"]
    assert [(e["row"], "alias:session" in e["detail"]) for e in answer["errors"]] == [(3, True)]


def test_a_session_is_shared_only_with_a_claim_on_that_session(two_types):
    desk = Desk(two_types[0])
    desk.open("access", "120")
    request = desk.open("erase", "700", "session:120")
    assert by_store(desk.preview(request))["chats"]["own"] == 1
    desk.open("access", "800", "session:120")
    desk.approve(request)
    assert "Her chat" in two_types[1]()
    assert desk.mentions(request)["Her chat"]["state"] == "pending"


def test_an_id_whose_meaning_the_config_has_changed_stops_the_request_until_mended(db, tmp_path):
    stores = {"users": notes(db, ("700", "Her note"), ("120", "His note"), ("c-1", "His too"))}
    chats = Folder(tmp_path).fill([Note(3, TENANT, "120", "Her chat")])
    with open_world(tmp_path, stores) as world:
        asked = ("erase", "700", "id:120", "id:121")
        request = Desk(world).open(*asked)
        preview = Desk(world).preview(request)
    with open_world(tmp_path, {**stores, "chats": chats.config(identifier="session")}) as world:
        desk = Desk(world)
        assert desk.open(*asked) == request
        with refused(422, "invalid_request"):
            desk.approve(request, preview)
        world.admin.set_aliases(TENANT, request, [alias("id:120")])
        world.admin.set_aliases(TENANT, request, [alias("session:120"), alias("session:c-1")])
    with (
        open_world(tmp_path, {**stores, "chats": chats.config()}) as world,
        pytest.raises(ApiError, match="no store takes ids of the type session"),
    ):
        Desk(world).preview(request)
    assert len(texts(db)) == 3


def test_a_request_that_the_release_stored_goes_on(tmp_path):
    sample = Path(__file__).parents[1] / "formats" / "installation-1.tar.xz"
    shutil.unpack_archive(sample, tmp_path, filter="data")
    with open_local(load_config(tmp_path / "memwarden.toml")) as local:
        api = local.client()
        closed, waiting = (each["id"] for each in api.requests(TENANT)["items"])
        assert api.request(TENANT, closed)["person"]["scope"]["owners"] == ["carol"]
        assert b"We have erased your data" in api.request_letter(TENANT, closed)["content"]
        api.set_exclusions(TENANT, waiting, excluded=["Alice"])
        preview = api.preview_request(TENANT, waiting)["preview"]
        assert api.approve_request(TENANT, waiting, preview=preview["id"])["state"] == "started"


def test_every_spelling_is_previewed_exported_restricted_and_erased(db, tmp_path):
    hers = [("Alice@Example.org", "Hers, as alice@example.org"), ("aLiCe@example.ORG", "Hers too")]
    store = notes(db, *hers, ("bob@example.org", "His"), ("bob@example.org", UUID.replace("-", "")))
    with open_world(tmp_path, {"app": store}) as world:
        desk, subject = Desk(world), "alice@example.org"
        world.write("note hers", "ALICE@example.org")
        hold, copy = world.hold(subject=subject), desk.carry_out("access", subject)
        world.release_hold(hold)
        assert exported(desk, copy) == {"note hers", *(text for _, text in hers)}
        desk.carry_out("restrict", subject)
        assert world.texts("note", "ALICE@example.org") == set()

        desk.open("access", "carol", "id:Family@Example.org")
        request = desk.open("erase", subject, "id:FAMILY@example.org")
        counts = [(s["own"], s["mentions"]) for s in desk.preview(request)["stores"]]
        assert counts == [(1, 0), (2, 0)]
        assert desk.get(request)["person"]["scope"]["shared"] == ["FAMILY@example.org"]
        assert desk.approve(request)["erasure"]["status"] == "complete"
        assert (len(texts(db)), world.stored_texts()) == (2, set())
        assert desk.preview(desk.open("erase", UUID.upper()))["stores"][1]["mentions"] == 1


@pytest.fixture
def lookalike(db, tmp_path):
    store = notes(db, ("alice", "Hers"), ("alice:quill", "Doubtful"), ("bob", "His"))
    invoices(db)
    with open_world(tmp_path, {"app": store}) as world:
        yield Desk(world)


def test_a_preview_shows_the_dry_runs_hits_and_approval_reads_no_more(lookalike, monkeypatch):
    desk, passes, real = lookalike, [], checking.preview
    monkeypatch.setattr(checking, "preview", lambda *given: passes.append(1) or real(*given))
    request = desk.open()
    preview = desk.preview(request)
    [shown] = desk.get(request)["person"]["cross_check"]
    assert hits([shown]) == {("alice:quill", "unchecked"), ("invoices", "remaining")}
    assert shown["hits"] == by_store(desk.world.erase("alice", dry_run=True))["app"]["hits"]

    started = desk.approve(request, preview)
    desk.api.retry_request(TENANT, request)
    assert len(passes) == 1
    assert hits(started["erasure"]["stores"]) == hits([shown])
    assert hits(started["person"]["cross_check"]) == set()


@pytest.mark.parametrize("kind", ["erase", "access"])
def test_a_hit_is_in_nothing_that_is_kept_signed_or_shown_to_an_auditor(lookalike, kind):
    desk, auditor = lookalike, lookalike.officer("audit", "auditor")
    request = desk.open(kind)
    desk.preview(request)
    shown = [auditor.request(TENANT, request), desk.api.requests(TENANT)["items"][0]["person"]]
    assert "quill" in json.dumps(desk.approve(request))
    shown += [auditor.request(TENANT, request), desk.close(request, partial=True)]
    shown += [desk.letter(request), certificate(desk, request), desk.world.events()]
    with desk.world.warden.read(TENANT) as tx:
        shown.append(cases.stored_record(tx, cases.row_of(tx, request)))
    with ZipFile(BytesIO(desk.api.request_bundle(TENANT, request)["content"])) as packed:
        envelopes = [json.loads(packed.read(n)) for n in packed.namelist() if n.endswith("json")]
    shown += [b64decode(each["payload"]) for each in envelopes]
    assert "quill" not in str(shown)


def test_exclusions_void_the_preview_and_count_in_the_next_the_erasure_and_a_retry(lookalike, db):
    desk, api, request = lookalike, lookalike.api, lookalike.open()
    officer, _ = desk.two_people()
    desk.approve(request, stale := desk.preview(request), officer)
    with refused(422, "invalid_request"):
        api.set_exclusions(TENANT, request, excluded=["alice"])
    assert api.set_exclusions(TENANT, request, excluded=["alice:quill"])["approvals"] == []
    assert desk.world.events()[-1]["action"] == "request.exclusions_set"
    assert "quill" not in json.dumps(desk.world.events())
    with refused(422, "invalid_request"):
        api.set_aliases(TENANT, request, [alias("id:alice:quill")])
    with refused(409, "preview_outdated"):
        desk.approve(request, stale)

    expected = {("alice:quill", "excluded"), ("invoices", "remaining")}
    first = desk.approve(request, preview := desk.preview(request), officer)
    assert hits(first["person"]["cross_check"]) == expected
    assert hits(desk.approve(request, preview)["erasure"]["stores"]) == expected

    places = [{"store": "app", "place": "invoices"}]
    with refused(409, "request_started"):
        api.set_exclusions(TENANT, request, excluded_places=places)
    api.set_exclusions(TENANT, request, excluded=["alice:quill"], excluded_places=places)
    api.retry_request(TENANT, request)
    desk.world.local.run_jobs()
    assert desk.close(request)["outcome"] == "fulfilled"
    assert texts(db) == {"Doubtful", "His"}
    assert "said of 2 hit(s) that they are not the subject" in certificate(desk, request)
    with refused(409, "request_closed"):
        api.set_exclusions(TENANT, request)


def test_a_copy_says_that_it_may_be_partial_until_its_hits_are_settled(lookalike):
    desk, request = lookalike, lookalike.carry_out("access")
    [store] = desk.api.access_export(TENANT, request)["stores"]
    more = "There may be more in table invoices. There may be more in table notes."
    assert (store["problem"], exported(desk, request)) == (more, {"Hers"})
    with refused(409, "request_unfinished"):
        desk.close(request)

    places = [{"store": "app", "place": "invoices"}]
    desk.api.set_exclusions(TENANT, request, excluded=["alice:quill"], excluded_places=places)
    assert desk.api.retry_request(TENANT, request)["unsearched"] == []
    assert exported(desk, request) == {"Hers"}
    assert desk.close(request)["outcome"] == "fulfilled"
    assert "said of 2 hit(s)" in certificate(desk, request)


def test_a_copy_is_not_whole_if_the_cross_check_failed(lookalike, monkeypatch):
    def fail(*_):
        raise StoreError("the connection was lost")

    monkeypatch.setattr(Attached, "read_pages", fail)
    request = lookalike.carry_out("access")
    assert (exported(lookalike, request), lookalike.get(request)["unsearched"]) == (
        {"Hers"},
        ["app"],
    )


def test_an_owner_in_another_case_is_only_shown_and_a_retained_place_is_named(db, tmp_path):
    store = notes(db, ("alice", "Hers"), ("Alice", "Another"), ("alice ", "A third"))
    invoices(db)
    with open_world(tmp_path, {"app": {**store, "retained": {"invoices": TAX}}}) as world:
        desk = Desk(world)
        request = desk.carry_out("access")
        shown = {("Alice", "unchecked"), ("alice ", "unchecked"), ("invoices", "retained")}
        assert hits(desk.get(request)["person"]["cross_check"]) == shown
        assert exported(desk, request) == {"Hers"}
        assert desk.api.access_export(TENANT, request)["not_searched"] == ["table invoices of app"]
        assert desk.close(request)["outcome"] == "fulfilled"


@pytest.mark.parametrize("owner", ["alice", "carol"])
def test_a_letter_names_a_retained_place_and_never_says_that_everything_went(db, tmp_path, owner):
    store = notes(db, (owner, "A note"), ("bob", "His"), retained={"invoices": TAX})
    invoices(db)
    with open_world(tmp_path, {"app": store}) as world:
        desk = Desk(world)
        request = desk.carry_out()
        assert desk.close(request)["outcome"] == "fulfilled"
        letter, page = desk.letter(request), certificate(desk, request)
    for each in (letter, page):
        assert f"table invoices (1 record) was not erased. The reason: {TAX}." in each
    assert ("We have erased part of your data" in letter) == (owner == "alice")
    assert "store app: we found no record of yours." not in letter
    assert not [each for each in ("erased your data", "no records were found") if each in letter]
    assert "Some of the data was kept on purpose" in page


def test_a_letter_says_that_no_records_were_found_and_who_vouched_for_a_store(db, tmp_path):
    with open_world(tmp_path, {"app": notes(db, (UUID, "His"))}) as world:
        desk = Desk(world)
        world.admin.register_place(TENANT, "old", kind="backup", expires_at="2090-05-01T00:00:00Z")
        assert "no id given looks like" in desk.preview(desk.open("access"))["stores"][1]["problem"]
        request = desk.carry_out("erase", "alice@example.org")
        world.admin.attest(TENANT, desk.get(request)["erasure_id"], store="app", by="Dana")
        world.local.run_jobs()
        assert desk.close(request)["outcome"] == "fulfilled"
        letter, page = desk.letter(request), certificate(desk, request)
    assert "no records were found" in letter
    assert "no records were found" in page
    assert "app: our staff confirmed that you have no id there" in letter
    assert not [each for each in ("erased", "went", "again", "disconnected") if each in letter]


def test_the_letter_and_the_certificate_say_what_was_not_searched(db, tmp_path):
    store = notes(db, ("alice", "Hers"), ("bob", "His"), cross_check="audit")
    with open_world(tmp_path, {"app": store}) as world:
        desk = Desk(world)
        desk.close(request := desk.carry_out(), partial=True)
        left_out = "all that lies beside its mapped records"
        assert f"What we did not search - The store app: {left_out}" in desk.letter(request)
        assert f"app: Only the mapping. Not searched: {left_out}" in certificate(desk, request)


def test_the_commands_print_each_hit_with_options_that_a_request_takes(db, run, tmp_path):
    def do(line, status=0):
        ended, printed, errors = run(f"requests {line} --tenant {TENANT}")
        assert ended == status, errors
        return printed

    rows = [("alice", "Hers"), ("alice:(chat)", "Hers too"), ("alice|x", "His"), ("bob", "Bob")]
    write_config(tmp_path, {"app": notes(db, *rows)})
    invoices(db)
    assert run("init")[0] == 0
    request = do("create --subject alice --type erase --regime uk").strip()
    do(f"identify {request} --method email")
    printed = do(f"preview {request}", 3)
    add, exclude = "--alias 'id:alice:(chat)'", "--exclude 'alice|x'"
    for said in (add, exclude, "--exclude-place app=invoices", 'table = "invoices"', "retained"):
        assert said in printed
    do(f"aliases {request} {add}")
    do(f"exclude {request} {exclude} --exclude-place app=invoices")
    do(f"exclude {request} --remove app=other", 2)
    assert "app=invoices" not in do(f"exclude {request} --remove app=invoices")
    preview = json.loads(do(f"preview {request} --json"))["preview"]["id"]
    printed = do(f"approve {request} --preview {preview}", 1)
    assert "memwarden erasures decide era_" in printed
    assert texts(db) == {"His", "Bob"}
