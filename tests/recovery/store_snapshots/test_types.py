"""A store whose owners are not subjects, or hold more than the subject."""

import json
from contextlib import contextmanager

import pytest

from control.core.transaction import SYSTEM
from control.erasures.cases import service
from control.erasures.cases.spellings import widened
from control.recovery.scans import runner as scans
from control.rules.fences import fences
from stores.identifiers import name_of
from tests.recovery.store_snapshots.test_erasure import Copies, on_sqlite
from tests.support import backups
from tests.support.applications import EVIL, STORE, Memo, Responder, Table, counts
from tests.support.audits import passes
from tests.support.backups import KEYS
from tests.support.requests import Desk
from tests.support.world import TENANT, body, by_store, refused

installation = backups.site

SESSIONS = {"identifier": "session"}
CARD = "Pays with the card 4111 1111 1111 1111"


class Store(Copies):
    def __init__(self, installation):
        self.installation = installation
        self.app = Table(installation.folder).fill({})

    @contextmanager
    def open(self, audits=None, **settings):
        stores = {STORE: self.app.config(**settings)}
        with self.installation.open(stores=stores, audits=audits or {}) as world:
            yield Responder(world, self.app)

    def live(self):
        return {memo.text for memo in self.app.read().values()}


@pytest.fixture
def store(installation):
    return Store(installation)


def erase(world, *names, run=True):
    with world.warden.write(TENANT, SYSTEM) as tx:
        case, names = service.create(tx, dry_run=False), widened(tx, names)
        service.name_subjects(tx, case, names)
        service.freeze_stores(tx, world.warden.config.settings, case)
        for name in names:
            fences.put_up(tx, name, case)
    if run:
        world.local.run_jobs()
    return world.admin.erasure(TENANT, case)


def session(value):
    return name_of("session", value)


def test_erasing_a_user_leaves_the_session_of_that_number_alone(store):
    store.app.put({1: Memo("Kept", "7"), 2: Memo("Moved out", "7", EVIL)})
    with store.open(**SESSIONS) as site:
        site.world.write(subject="7")
        before, switch = site.snapshot(), site.kill()
        site.world.erase("7")
        assert (site.world.stored_texts(), store.now()) == (set(), {"Kept", "Moved out"})
        assert [each["subject"] for each in site.quarantined()] == ["7"]
        site.lift(switch)
        store.app.drop(1)
        assert [each["subject"] for each in site.diff(before)] == ["7"]
        assert site.roll_back(to=before, dry_run=True)["items"][0]["subject"] == "7"
        site.roll_back(to=before)
        assert store.live() == {"Kept", "Moved out"}


def test_an_erased_session_stays_erased_and_the_user_of_that_number_is_untouched(store):
    store.app.put({1: Memo("Gone", "7"), 2: Memo("Moved out", "7.0", EVIL), 3: Memo("His", "8")})
    with store.open(**SESSIONS) as site:
        site.world.write("note of the user", "7")
        before, switch = site.snapshot(), site.kill()
        assert erase(site.world, session("7"))["status"] == "complete"
        site.lift(switch)
        site.roll_back(to=before)
        assert store.now() == store.live() == {"His"}

        site.world.write("note again", "7")
        assert site.world.texts("note", "7") == {"note of the user", "note again"}
        with refused(404, "not_found"):
            site.admin.reopen(TENANT, "7")
        store.app.put({1: Memo("Late", "7")})
        site.snapshot()
        assert store.now() == {"His"}


@on_sqlite
def test_a_hold_has_no_type(store):
    store.app.put({1: Memo("Held", "7"), 2: Memo("His", "8")})
    with store.open(**SESSIONS) as site:
        before, hold = site.snapshot(), site.world.hold(subject="7.0")
        with refused(409, "held"):
            site.admin.delete_store_snapshot(TENANT, STORE, before)
        assert erase(site.world, session("7"))["status"] == "held"
        assert store.now() == store.live() == {"Held", "His"}
        site.world.release_hold(hold)
        assert store.now() == store.live() == {"His"}


@on_sqlite
def test_scans_and_searches_show_the_bare_value_and_heed_the_type(store):
    store.app.put({1: Memo(CARD, "7"), 2: Memo("Nobody's", " ")})
    with store.open(**SESSIONS) as site:

        def seen():
            found = site.admin.find_in_store(TENANT, STORE, phrase="card")["items"]
            findings = site.admin.scan_findings(TENANT, STORE, scan)["items"]
            matches = [(each["subject"], each["excerpt"]) for each in found]
            return matches, {each["kind"]: each["record"] for each in findings}

        scan = site.admin.start_scan(TENANT, STORE, rate=10_000)["id"]
        for job in scans.waiting(site.world.warden):
            job.run()
        site.world.erase("7")
        assert seen() == ([("7", CARD)], {"pii": "1", "no_owner": "2"})
        erase(site.world, session("7"), run=False)
        assert seen() == ([], {"pii": None, "no_owner": "2"})


@on_sqlite
@pytest.mark.parametrize("then", [SESSIONS, {}])
def test_a_mention_in_a_session_is_shown_bare_and_leaves_its_copies(store, then):
    store.app.put({1: Memo("Owes alice", "7"), 2: Memo("Met alice", "8")})
    with store.open(**then) as site:
        before = site.snapshot()
    with store.open(**SESSIONS) as site:
        site.world.hold(subject="8")
        desk = Desk(site.world)
        request = desk.carry_out()
        assert desk.mentions(request)["Owes alice"]["subject"] == "7"
        assert desk.decide(request, "Owes alice", "delete")["state"] == "deleted"
        assert "legal hold" in desk.decide(request, "Met alice", "delete")["detail"]
        site.roll_back(to=before)
        assert store.now() == store.live() == {"Met alice"}
        assert "\\u0000" not in json.dumps(site.world.events())


@on_sqlite
def test_a_mention_in_a_held_chat_is_not_deleted(store):
    store.app.put({1: Memo("Owes alice", "bob:chat1")})
    with store.open(layout="{subject}:") as site:
        site.world.hold(subject="bob:chat1")
        desk = Desk(site.world)
        [text] = desk.mentions(request := desk.carry_out())
        assert "legal hold" in desk.decide(request, text, "delete")["detail"]
        assert store.live() == {"Owes alice"}


@on_sqlite
def test_a_sessions_record_that_was_admitted_for_its_user_passes_the_gate_check(store):
    with store.open({"gated_stores": [STORE]}, **SESSIONS) as site:
        store.app.put({1: Memo(site.world.agent.client.admit(**body())["text"], "7")})
        assert passes(site.world, "gate")
        store.app.put({2: Memo("Never admitted", "7")})
        assert not passes(site.world, "gate")


# The settings that are added, whom to erase, two of their stored owners, and a bystander's.
ADDED = [
    (SESSIONS, session("12"), "12", "12.0", "120"),
    ({"layout": "{subject}:"}, "alice", "alice:chat1", "alice:chat2", "alice2:chat1"),
    ({"layout": "user_{subject}"}, "alice", "user_alice", "user_alice", "user_alice2"),
    ({"layout": "{subject}:", **SESSIONS}, session("12"), "12:a", "12:b", "1:12"),
]


@pytest.mark.parametrize(("added", "name", "one", "another", "bystander"), ADDED)
def test_copies_from_before_the_settings_go_but_not_a_bystanders_under_the_same_id(
    store, installation, added, name, one, another, bystander
):
    store.app.put({1: Memo("His, earlier", bystander), 2: Memo("Deleted since", another)})
    store.app.put({3: Memo("Moved out", another, EVIL), 4: Memo("His", bystander)})
    with store.open() as site:
        first = site.snapshot()
        store.app.drop(2)
        store.app.put({1: Memo("Live", one)})
        second, switch = site.snapshot(), site.kill()
        installation.do("create old.bak")
    his = {"His", "His, earlier"}
    with store.open(**added) as site:
        erasure = erase(site.world, name)
        assert (erasure["status"], by_store(erasure)["ledger"]["found"]) == ("complete", 3)
        assert store.now() == store.in_backup("old.bak") == his
        site.lift(switch)
        site.roll_back(to=second)
        assert store.live() == {"His"}
        site.roll_back(to=first)
        assert store.live() == his
    installation.do("restore old.bak --yes")
    assert store.now() == his


@on_sqlite
def test_the_key_of_earlier_copies_stays_for_the_user_of_that_number(store, installation):
    store.app.put({1: Memo("Gone", "12"), 2: Memo("His", "8")})
    with store.open() as site:
        site.world.write("note of the user", "12")
        before = site.snapshot()
        installation.do("create old.bak")
    with store.open(**SESSIONS) as site:
        assert erase(site.world, session("12"))["status"] == "complete"
        assert (store.now(), site.world.texts("note", "12")) == ({"His"}, {"note of the user"})
    installation.do("restore old.bak --yes")
    with store.open(**SESSIONS) as site:
        assert (store.now(), counts(site.roll_back(to=before))) == ({"His"}, {})
        assert store.live() == {"His"}


@on_sqlite
@pytest.mark.parametrize("held", [{"source": "evidence"}, {"subject": "alice:chat1"}])
@pytest.mark.parametrize("then", [{}, {"layout": "{subject}:"}])
def test_a_hold_keeps_one_chats_copies_until_its_release(store, installation, held, then):
    store.app.put({1: Memo("Held", "alice:chat1", "evidence"), 2: Memo("Free", "alice:chat2")})
    store.app.put({3: Memo("His", "bob:chat1")})
    with store.open(**then) as site:
        site.snapshot()
        store.app.drop(1)
    with store.open(layout="{subject}:") as site:
        hold = site.world.hold(**held)
        erasure = site.world.erase("alice")
        assert (erasure["status"], store.now()) == ("held", {"Held", "His"})
        site.world.release_hold(hold)
        assert site.admin.erasure(TENANT, erasure["id"])["status"] == "complete"
        assert store.now() == {"His"}
    assert len(installation.rows(KEYS, "SELECT id FROM data_keys WHERE value_hash > ''")) == 1


@on_sqlite
def test_a_subject_who_is_named_like_a_stored_owner_keeps_their_copies(store):
    store.app.put({1: Memo("Gone", "user_bob"), 2: Memo("Another's", "user_user_bob")})
    with store.open() as site:
        site.snapshot()
    with store.open(layout="user_{subject}") as site:
        before = site.snapshot()
        site.world.erase("bob")
        store.app.drop(2)
        site.roll_back(to=before)
        assert store.now() == store.live() == {"Another's"}


@on_sqlite
def test_an_earlier_copy_of_a_restricted_subject_does_not_go_back(store):
    store.app.put({1: Memo("Restricted", "alice:chat1"), 2: Memo("His", "bob:chat1")})
    with store.open() as site:
        before = site.snapshot()
    with store.open(layout="{subject}:") as site:
        Desk(site.world).carry_out("restrict")
        store.app.drop(1)
        assert counts(site.roll_back(to=before)) == {"kept": 1}
        assert store.live() == {"His"}
