"""An installation from before spellings were told. `make_spellings` says what is in it."""

import shutil
from datetime import UTC, datetime, timedelta

import pytest

from control.erasures.cases.closing import forget_identifiers
from control.erasures.cases.spellings import widened
from tests.formats.make import HERE
from tests.formats.make_spellings import UUID
from tests.support.applications import STORE, Memo, Table
from tests.support.audits import audit, tamper
from tests.support.backups import DATA, KEYS, Site
from tests.support.world import TENANT, by_store, refused, write_config

ALICES = {"alice own", "alice derived"}
CLEAN = ("purged", "deleted")
HELD = ["dave@example.org", "erin@example.org", UUID]


class Old(Site):
    def __init__(self, folder, urls, run):
        self.app = Table(folder)
        shutil.unpack_archive(HERE / "spellings.tar.xz", folder, filter="data")
        super().__init__(folder, urls, run)
        write_config(folder, **urls)

    def open(self):
        return super().open(stores={STORE: self.app.config()})


@pytest.fixture
def old(tmp_path, run):
    return Old(tmp_path, {}, run)


@pytest.fixture
def restored(tmp_path, databases, run):
    """From its backups, so its last two holds come from the journal, without their names."""
    site = Old(tmp_path, databases(), run)
    for file in (tmp_path / "data").glob("*.db*"):
        file.unlink()
    site.do("restore-keys keys.backup --yes")
    site.do("restore data.backup --yes")
    return site


@pytest.fixture
def either(request, databases):
    return request.getfixturevalue(request.param)


each_way = pytest.mark.parametrize(
    ("either", "databases"),
    [
        ("old", "sqlite"),
        ("restored", "sqlite"),
        pytest.param("restored", "postgresql", marks=pytest.mark.slow),
    ],
    indirect=True,
)


@each_way
def test_older_keys_are_found_by_what_they_seal(either, monkeypatch):
    monkeypatch.setattr("control.rules.spellings.KEYS_AT_ONCE", 3)
    with either.open() as world:
        before = world.stored_texts()
        assert by_store(world.erase("alice@example.org"))["ledger"]["state"] in CLEAN
        assert before - world.stored_texts() == ALICES
        assert (world.count("store_versions"), world.count("consents")) == (1, 1)
    assert either.rows(KEYS, "SELECT id FROM data_keys WHERE value_hash = ''") == []


def test_an_older_key_that_names_nobody_is_found_once_it_is_written_under(old):
    with old.open() as world:
        world.erase("someone else")
        world.write("carol", "cArol@example.org")
        assert "carol" in world.stored_texts()
        world.erase("carol@example.org")
        assert "carol" not in world.stored_texts()


def test_a_damaged_row_stops_no_erasure_and_is_read_again_after_a_restore(old):
    with old.open() as world:
        tamper(world, "UPDATE revisions SET sealed = x'0100' WHERE NOT emptied")
        with world.warden.read(TENANT) as tx:
            assert "alIce@example.org" not in widened(tx, ["alice@example.org"])
    old.do("restore data.backup --yes")
    with old.open() as world:
        world.erase("alice@example.org")
        assert world.stored_texts().isdisjoint(ALICES)


@each_way
def test_an_older_hold_covers_the_other_spellings(either):
    with either.open() as world:
        assert [world.erase(name)["status"] for name in HELD] == ["held"] * 3
        assert world.stored_texts() >= {f"held {name[:4]}" for name in HELD}


@each_way
def test_an_older_hold_outranks_the_expiry_of_another_spelling(either, days_pass):
    with either.open() as world:
        world.retain({"strategy": "ttl", "ttl_days": 1})
        days_pass(4000)
        world.sweep()
        left = world.stored_texts()
    assert left >= {"held dave", "held erin", "waiting gIna"}
    assert left.isdisjoint(ALICES)


def test_an_older_case_is_not_complete_while_another_spelling_is_left(old):
    with old.open() as world:
        [hold] = world.admin.look_up_subject(TENANT, "gina@example.org")["holds"]
        case = world.admin.look_up_subject(TENANT, "gina@example.org")["erasure_id"]
        world.release_hold(hold["id"])
        ledger = by_store(world.admin.erasure(TENANT, case))["ledger"]
        assert ledger["state"] == "unchecked"
        assert "ask for the erasure again" in ledger["detail"]
        assert "waiting gIna" in world.stored_texts()
        assert by_store(world.erase("gina@example.org"))["ledger"]["state"] in CLEAN
        assert "waiting gIna" not in world.stored_texts()


@pytest.mark.parametrize("forgotten", [False, True])
def test_one_who_was_reopened_under_one_spelling_is_not_erased_through_the_other(old, forgotten):
    new = {7: Memo("Is back", "fRank@example.org"), 8: Memo("Also", "frank@example.org")}
    old.app.put(new)
    with old.open() as world:
        if forgotten:
            forget_identifiers(world.warden, datetime.now(UTC) + timedelta(9999))
        world.admin.replay_erasures(TENANT, STORE)
        audit(world, "erasures")
        assert "frank is back" in world.stored_texts()
        assert old.app.read().items() >= new.items()

        with refused(403, "subject_erased"):
            world.write(subject="frank@example.org")
        world.admin.reopen(TENANT, "fRank@example.org")
        world.write(subject="frank@example.org")
    assert len(old.rows(DATA, "SELECT * FROM fences")) == 1
