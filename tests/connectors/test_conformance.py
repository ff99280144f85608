"""What every connector must do. To add one, add its class from `tests.support.stores`."""

import shutil

import pytest

from control.config import load_config
from control.erasures import runner
from control.ledger.store import LedgerStore
from tests.support.stores import ATTACHED, MAPPED, as_contents, notes_of
from tests.support.world import TENANT, body, by_store, open_world, write_config

AWKWARD = [
    "o'brien",
    'say "hi"',
    "back\\slash\\",
    "u%",
    "u_",
    "u*",
    "*",
    "[u]1",
    "{subject}",
    "zo\u00eb",
    'x" or user_id != "',
    "x' OR '1'='1",
    "u1 OR u10",
    "u1 ",
    "42",
    "\U0001f600",
]
NEIGHBOURS = ["u10", "U1", "u", "zoe", "zoe\u0308", "042", "back\\slash", "x"]


class Subject:
    """One store under test, with the installation that erases from it."""

    def __init__(self, kind, folder):
        self.folder, self.store = folder, kind(folder) if kind else None

    def fill(self, notes):
        self.notes, self.tenants = notes, sorted({TENANT, *(note.tenant for note in notes)})
        if self.store:
            self.store.fill(notes)
            return
        with self.open() as world:
            for tenant in self.tenants:
                writes = [body(n.text, n.subject) for n in notes if n.tenant == tenant]
                world.add_tenant(tenant).client.remember_many(writes)

    def open(self):
        stores = {"store": self.store.config(tenants=self.tenants)} if self.store else {}
        return open_world(self.folder, stores)

    def verdict(self, erasure):
        return by_store(erasure)["store" if self.store else "ledger"]

    def erase(self, *subjects, **options):
        with self.open() as world:
            return self.verdict(world.erase(*subjects, **options))

    def contents(self):
        if self.store:
            return self.store.contents()
        with self.open() as world:
            agents = {tenant: world.add_tenant(tenant) for tenant in self.tenants}
            owners = {(note.tenant, note.subject) for note in self.notes}
            return sorted((t, s, text) for t, s in owners for text in agents[t].texts("note", s))

    def connector_class(self):
        if not self.store:
            return LedgerStore
        config = load_config(write_config(self.folder, {"store": self.store.config()}))
        return type(config.settings.stores["store"].connector(config.base))


def name_of(kind):
    return kind.__name__ if kind else "Ledger"


@pytest.fixture(params=[*ATTACHED, None], ids=name_of)
def under_test(request, tmp_path):
    return Subject(request.param, tmp_path)


def summary(verdict):
    return verdict["state"], verdict["found"], verdict["remaining"]


def test_she_is_erased_under_every_alias_and_bystanders_are_untouched(under_test):
    notes = notes_of("u1", "u1@example.org", *NEIGHBOURS, ("acme-corp", "u1"), ("ACME", "u1"))
    hers = [n for n in notes if n.tenant == TENANT and n.subject in ("u1", "u1@example.org")]
    under_test.fill(notes)
    assert under_test.contents() == as_contents(notes)
    assert summary(under_test.erase("u1", "u1@example.org")) == ("purged", 6, 0)
    assert under_test.contents() == as_contents(set(notes) - set(hers))
    assert summary(under_test.erase("u1")) == ("purged", 0, 0)


def test_awkward_subjects_and_tenants_are_erased_exactly(under_test):
    doomed = [(TENANT, name) for name in AWKWARD] + [(name, "u1") for name in AWKWARD]
    kept = ["u1", *NEIGHBOURS, *((name, "u10") for name in AWKWARD)]
    notes = notes_of(*doomed, *kept, each=1)
    under_test.fill(notes)
    with under_test.open() as world:
        opened = [(t, world.admin.start_erasure(t, subject)["id"]) for t, subject in doomed]
        runner.run_waiting(world.warden)
        verdicts = [summary(under_test.verdict(world.admin.erasure(*each))) for each in opened]
    assert verdicts == [("purged", 1, 0)] * len(doomed)
    assert under_test.contents() == as_contents(notes[len(doomed) :])


def test_a_dry_run_counts_and_changes_nothing(under_test):
    notes = notes_of("alice", "bob")
    under_test.fill(notes)
    with under_test.open() as world:
        planned = world.erase("alice", dry_run=True)
        assert world.write("late")["status"] == 201
    assert (planned["status"], under_test.verdict(planned)["found"]) == ("planned", 3)
    assert under_test.contents() == as_contents(notes)


def test_a_delete_that_is_acknowledged_but_not_done_is_remaining(under_test, monkeypatch):
    under_test.fill(notes_of("alice", "bob"))
    monkeypatch.setattr(under_test.connector_class(), "_delete", lambda *_: None)
    assert summary(under_test.erase("alice")) == ("remaining", 3, 3)


def test_a_drivers_error_is_unchecked_and_is_not_quoted(under_test, monkeypatch):
    def fail(_, person):
        raise RuntimeError(f"cannot read {person.subjects}")

    under_test.fill(notes_of("alice", "bob"))
    monkeypatch.setattr(under_test.connector_class(), "_find", fail)
    verdict = under_test.erase("alice")
    assert verdict["state"] == "unchecked"
    assert "alice" not in verdict["detail"]


def test_the_only_person_can_be_erased_and_an_empty_store_is_clean(under_test):
    under_test.fill(notes_of("alice"))
    assert summary(under_test.erase("alice")) == ("purged", 3, 0)
    assert summary(under_test.erase("bob")) == ("purged", 0, 0)


@pytest.mark.parametrize("kind", ATTACHED, ids=name_of)
def test_her_bytes_leave_the_files(kind, tmp_path, erase):
    notes = notes_of("alice", "bob", each=150)
    store = kind(tmp_path).fill(notes)
    assert store.traces(notes) == notes
    assert summary(erase(store.config(), "alice")) == ("purged", 150, 0)
    assert store.traces(notes) == notes[1::2]


@pytest.mark.parametrize("kind", ATTACHED, ids=name_of)
def test_a_missing_store_is_unchecked_and_is_not_created(kind, tmp_path, erase):
    store = kind(tmp_path)
    if kind not in MAPPED:
        shutil.rmtree(store.folder)
    assert erase(store.config(), "alice")["state"] == "unchecked"
    assert not store.folder.exists() if kind not in MAPPED else not any(store.folder.iterdir())


@pytest.mark.parametrize("kind", MAPPED, ids=name_of)
class TestStoresOfRows:
    def test_what_the_stores_own_delete_left_earlier_is_purged(self, kind, tmp_path, erase):
        notes = notes_of("alice", "bob", each=40)
        store = kind(tmp_path).fill(notes)
        store.delete_natively(notes[::2])
        assert store.traces(notes[::2])
        assert summary(erase(store.config(), "alice")) == ("purged", 0, 0)
        assert store.traces(notes) == notes[1::2]

    def test_without_leave_to_purge_the_state_is_deleted(self, kind, tmp_path, erase):
        notes = notes_of("alice", "bob")
        store = kind(tmp_path).fill(notes)
        verdict = erase(store.config(purge=False), "alice")
        assert summary(verdict) == ("deleted", 3, 0)
        assert "purge = true" in verdict["detail"]
        assert store.contents() == as_contents(notes[1::2])

    def test_a_wrong_mapping_is_never_taken_for_a_clean_store(self, kind, tmp_path):
        notes = notes_of("alice", "bob")
        store = kind(tmp_path).fill(notes)
        place = "table" if store.config()["kind"] == "sql" else "collection"
        wrong = {
            "place": {place: "other"},
            "subject": {"fields": store.fields | {"subject": store.fields["subject"] + "x"}},
            "tenant": {"fields": store.fields | {"tenant": store.fields["tenant"] + "x"}},
            "key": {"fields": store.fields | {"subject": "text.user_id"}},
            "owner": {"fields": store.fields | {"subject": "text"}},
            "tenant-value": {"fields": store.fields | {"tenant": "text"}},
        }
        with open_world(tmp_path, {n: store.config(**w) for n, w in wrong.items()}) as world:
            for dry_run in (True, False):
                verdicts = by_store(world.erase("alice", dry_run=dry_run))
                assert {n: verdicts[n]["state"] for n in wrong} == dict.fromkeys(wrong, "unchecked")
        assert store.contents() == as_contents(notes)

    @pytest.mark.parametrize("role", ["id", "text"])
    def test_a_wrong_field_of_another_role_is_unchecked_too(self, kind, tmp_path, erase, role):
        store = kind(tmp_path).fill(notes_of("alice", "bob"))
        config = store.config(fields=store.fields | {role: "meta.nope"})
        assert erase(config, "alice")["state"] == "unchecked"

    def test_a_purge_that_does_nothing_is_caught_by_the_search(self, kind, tmp_path, monkeypatch):
        under_test, notes = Subject(kind, tmp_path), notes_of("alice", "bob")
        under_test.fill(notes)
        with monkeypatch.context() as patch:
            connector = under_test.connector_class()
            patch.setattr(connector, "_purge", lambda _: [])
            patch.setattr(connector, "_delete", lambda *_: None)
            under_test.erase("alice")
            under_test.store.delete_natively(notes[::2])
            assert summary(under_test.erase("alice")) == ("remaining", 3, 3)
        assert summary(under_test.erase("alice")) == ("purged", 3, 0)

    def test_a_search_that_could_not_see_her_proves_nothing(self, kind, tmp_path, monkeypatch):
        under_test = Subject(kind, tmp_path)
        under_test.fill(notes_of("alice", "bob"))
        monkeypatch.setattr(under_test.connector_class(), "_read_files", lambda _: iter(()))
        assert under_test.erase("alice")["state"] == "deleted"

    def test_words_that_a_survivor_also_holds_are_not_residue(self, kind, tmp_path, erase):
        notes = notes_of("customer-12", "customer-1", "customer-123", each=1)
        said = f'"Zo\u00eb" met customer-12. {notes[0].text}'
        notes = [type(n)(n.number, n.tenant, n.subject, said + "!" * n.number) for n in notes]
        store = kind(tmp_path).fill(notes)
        assert summary(erase(store.config(), "customer-12")) == ("purged", 1, 0)
        assert store.contents() == as_contents(notes[1:])
