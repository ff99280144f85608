"""Old events move to a folder or a bucket, and all that reads the log goes on working."""

import gzip
import json
import re
import threading
from base64 import b64decode
from concurrent.futures import ThreadPoolExecutor
from io import BytesIO
from pathlib import Path

import pytest
from sqlalchemy import create_engine
from sqlmodel import SQLModel

import control
from audit import merkle, pieces
from audit.checkpoint import open_checkpoint
from audit.log import AuditLog, create_log
from audit.models import events, heads
from audit.models import pieces as piece_rows
from audit.verify import event_hash
from control.access.identity import history
from control.app.workers.scheduler import archive_all
from control.assurance.audit_log import archiving
from control.assurance.backups.destroyed import Destroyed
from control.base import clock
from control.core.audit_log import places
from control.core.transaction import Tx
from tests.support import tour
from tests.support.audits import audit, passes, tamper
from tests.support.requests import Desk
from tests.support.s3 import S3Bucket, seaweedfs
from tests.support.world import TENANT, open_world, refused

IN_A_FOLDER = {"archive": {"path": "old"}}
VERIFY = f"audit verify --tenant {TENANT}"


@pytest.fixture
def old(tmp_path, monkeypatch):
    monkeypatch.setattr(archiving, "PIECE_EVENTS", 3)
    (tmp_path / "old").mkdir()
    return tmp_path / "old"


@pytest.fixture
def site(tmp_path, old):
    with open_world(tmp_path, audits=IN_A_FOLDER) as world:
        fill(world)
        yield world


def fill(world, notes=5):
    for number in range(notes):
        world.write(f"Note {number}")


def archive(world):
    return world.admin.archive_events(TENANT, before=clock.now().isoformat())


def stored(world):
    with world.warden.read(TENANT) as tx:
        return [each.seq for each in tx.log.stored(0, tx.log.size)]


def test_every_proof_is_the_same_and_reads_only_the_pieces_that_it_is_about():
    size, files, asked = 27, {}, set()

    def read(_tenant, piece):
        asked.add(piece.start)
        return pieces.unpack(piece, files[piece])

    def proofs(log):
        return [
            (log.prove_inclusion(seq, at), log.prove_consistency(seq + 1, at))
            for at in (6, 16, size)
            for seq in range(at)
        ]

    with create_engine("sqlite://").begin() as db:
        SQLModel.metadata.create_all(db, [heads, events, piece_rows])
        create_log(db, TENANT)
        log = AuditLog(db, TENANT, read, lock=True)
        for _ in range(size):
            log.append({})
        before, entries = proofs(log), list(log.entries(0, size))
        for start, stop in ((0, 1), (1, 10), (10, 16), (16, 23)):
            tree = log.frontier(start)
            piece, _ = pieces.grow(tree, entries[start:stop])
            files[piece] = pieces.pack("", tree, entries[start:stop])
            log.give_up(piece, kept=[12])
        assert not asked
        for seq, needed in ((23, set()), (3, {1}), (14, {10}), (18, {16})):
            AuditLog(db, TENANT, read, lock=False).prove_inclusion(seq)
            assert asked == needed
            asked.clear()
        assert proofs(log) == before
        for start in range(size + 1):
            assert list(log.entries(start, 7)) == entries[start : start + 7]
        assert [each.seq for each in log.at([26, 12, 0, 11, 99])] == [0, 11, 12, 26]
        assert [each.seq for each in log.stored(0, size)] == [12, 23, 24, 25, 26]


def test_old_events_leave_the_database_and_are_still_read_and_proved(tmp_path, old, databases):
    with open_world(tmp_path, audits=IN_A_FOLDER, **databases()) as world:
        fill(world)
        admin, edge, count = world.admin, clock.now(), len(world.events())
        world.add_tenant("globex").write()
        world.recall("Note")
        logged, others = world.events(), world.events("globex")
        cursor = admin.ocsf_events(TENANT, limit=2)["cursor"]
        early = open_checkpoint(
            admin.audit_checkpoint(TENANT)["checkpoint"], world.warden.public_keys
        )

        done = admin.archive_events(TENANT, before=edge.isoformat())
        assert (done["events"], done["total"], done["more"]) == (count, count, False)
        assert done["files"] == sorted(str(e.relative_to(old)) for e in old.glob("*/*"))
        assert min(stored(world)) == count
        assert [each.stat().st_mode & 0o077 for each in old.iterdir()] == [0]  # as the database
        assert admin.archive_events(TENANT, before=edge.isoformat())["events"] == 0
        assert archive(world)["total"] > len(logged)

        assert (world.events()[: len(logged)], world.events("globex")) == (logged, others)
        feed = admin.ocsf_events(TENANT, after=cursor, limit=4)["items"]
        assert [e["metadata"]["uid"] for e in feed] == [event_hash(e).hex() for e in logged[2:6]]
        proof = list(map(b64decode, admin.inclusion_proof(TENANT, 4, size=early.size)["proof"]))
        merkle.verify_inclusion(event_hash(logged[4]), 4, early.size, proof, early.root)
        assert audit(world).status == "clean"
        tamper(world, "UPDATE revisions SET trust = 'untrusted'", "UPDATE recalls SET reader = 'x'")
        assert audit(world, "recall_log")["recall_log_altered"]["amount"] == 1
        assert audit(world, "gate")["ledger_altered"]["amount"] == 5


def reworded(file):
    file.write_bytes(gzip.compress(gzip.decompress(file.read_bytes()).replace(b"acme", b"acne")))


@pytest.mark.parametrize(
    "spoil",
    [Path.unlink, reworded, lambda file: file.write_bytes(file.read_bytes()[:-5])],
    ids=["missing", "reworded", "cut off"],
)
def test_a_spoilt_file_fails_all_that_needs_it_and_nothing_else(site, old, spoil):
    name = archive(site)["files"][1]
    spoil(old / name)
    for ask in (
        site.events,
        lambda: site.admin.inclusion_proof(TENANT, 4),
        lambda: site.admin.evidence_pack(
            TENANT, BytesIO(), since="2020-01-01T00:00:00Z", until=clock.now().isoformat()
        ),
    ):
        with refused(503, "archive_damaged"):
            ask()
    found = audit(site, "audit_log", "gate")
    assert found["archive_damaged"]["evidence"] == {"files": [name]}
    assert (found.kinds, found.outcomes["gate"]) == (["archive_damaged", "unchecked"], "unchecked")
    assert site.erase("alice")["status"] == "complete"
    tamper(site, f"DELETE FROM audit_events WHERE seq = {stored(site)[-9]}")
    assert "log_damaged" in audit(site, "audit_log").kinds


def test_an_archive_out_of_reach_is_no_pass_and_takes_no_events(site, old, tmp_path):
    archive(site)
    left = stored(site)
    old.rename(tmp_path / "elsewhere")
    with refused(503, "archive_unavailable"):
        site.events()
    assert audit(site, "audit_log").kinds == ["unchecked"]
    old.mkdir()  # as a volume that is not mounted
    with refused(503, "archive_damaged"):
        archive(site)
    assert (stored(site)[: len(left)], list(old.iterdir())) == (left, [])
    with open_world(tmp_path) as unconfigured:
        with refused(503, "archive_unavailable"):
            unconfigured.events()
        with refused(409, "no_archive"):
            archive(unconfigured)


def test_events_stay_until_their_file_is_read_back_and_a_failed_run_is_repeated(site, monkeypatch):
    logged, write = site.events(), places.Place.write
    with monkeypatch.context() as patch, refused(503, "archive_damaged"):
        patch.setattr(places.Place, "write", lambda *given: write(*given[:3], given[3][:-1]))
        archive(site)
    with monkeypatch.context() as patch, refused(500, "internal_error"):
        patch.setattr(Tx, "record", None)  # the transaction dies after its delete
        archive(site)
    assert len(stored(site)) == len(logged)
    monkeypatch.setattr(archiving, "TURN_SECONDS", 0)
    assert archive(site)["more"]
    assert (min(stored(site)), site.events()[: len(logged)]) == (3, logged)


@pytest.mark.parametrize(
    "statement",
    [
        "UPDATE audit_events SET entry = CAST(entry || ' ' AS BLOB) WHERE seq = 1",
        "DELETE FROM audit_events WHERE seq = 1",
        "UPDATE audit_heads SET peaks = zeroblob(length(peaks))",
    ],
)
def test_a_damaged_log_is_not_archived(site, old, statement):
    tamper(site, statement)
    with refused(503, "log_damaged"):
        archive(site)
    assert not list(old.iterdir())


def test_two_replicas_archive_each_event_once_even_without_their_lock(
    tmp_path, old, databases, monkeypatch
):
    with open_world(tmp_path, audits=IN_A_FOLDER, **databases()) as world:
        logged, both, add = world.events(), threading.Barrier(2), world.warden.archive.add
        monkeypatch.setattr(archiving, "PIECE_EVENTS", 100)
        monkeypatch.setattr(world.warden, "lock", lambda *_: threading.Lock())

        def together(*given, turn=threading.Lock()):  # noqa: B008
            with turn:
                add(*given)
            both.wait(10)

        monkeypatch.setattr(world.warden.archive, "add", together)
        with ThreadPoolExecutor(2) as pool:
            runs = [pool.submit(archive, world) for _ in range(2)]
        assert [each.exception().code for each in runs if each.exception()] == ["still_applying"]
        assert world.events()[:-1] == logged


def test_what_keeps_keys_destroyed_and_starts_a_server_needs_no_archive(tmp_path, old, idp):
    with open_world(tmp_path, audits=IN_A_FOLDER, oidc={"idp": idp.section()}) as world:
        history.note_everywhere(world.warden)
        world.write()
        world.erase("alice")
        logged = {each["action"]: each for each in world.events()}
        ended = logged["subject.key_destroyed"]
        assert archive(world)["total"] > ended["seq"] > logged["roles.mapped"]["seq"]
        assert passes(world, "audit_log")
        old.rename(tmp_path / "elsewhere")
        history.note_everywhere(world.warden)
        with world.warden.data.read() as data:
            born = clock.now().replace(year=2020)
            assert Destroyed(TENANT, data, []).includes(-1, ended["facts"]["owner"], born)
        (tmp_path / "elsewhere").rename(old)
        tamper(world, f"DELETE FROM audit_events WHERE seq = {ended['seq']}")
        assert audit(world, "audit_log").kinds == ["log_damaged"]


def test_a_second_person_agrees_to_a_proposal_that_is_archived(site):
    first, second = Desk(site).two_people("admin")
    with refused(409, "second_person_needed"):
        first.set_request_settings(TENANT, {"two_person": False})
    archive(site)
    assert not second.set_request_settings(TENANT, {"two_person": False})["two_person"]


@pytest.mark.slow
def test_backups_from_before_and_after_restore_beside_one_archive(tmp_path, old, run):
    def opened():
        return open_world(tmp_path, audits=IN_A_FOLDER)

    with opened() as world:
        first = len(world.events())
        assert run("backup create before")[0] == 0
        fill(world, 2)
        world.hold(subject="alice")
        archive(world)
        logged = world.events()
        assert run("backup create after")[0] == 0
    status, out, _ = run("backup restore before --yes --json")
    assert (status, json.loads(out)["discarded"]["audit_events"]) == (0, len(logged) - first)
    with opened() as world:
        assert world.stored_texts() == {"Note 0", "Note 1"}  # held, and their events were archived
        archive(world)  # other events, under the same numbers
        assert audit(world, "audit_log", "gate").status == "clean"
    assert run("backup restore after --yes")[0] == 0
    with opened() as world:
        assert world.events()[: len(logged)] == logged
        assert audit(world, "audit_log", "gate").status == "clean"


def test_a_server_archives_every_log_by_age_and_an_audit_notices_if_not(tmp_path, old, days_pass):
    with open_world(tmp_path, audits={"archive": {"path": "old", "after_days": 30}}) as world:
        world.http("no token").get("/v1/tenants")
        count = len(world.events())
        days_pass(29)
        archive_all(world.warden, 30, threading.Event())
        assert not list(old.iterdir())
        days_pass(4)
        assert audit(world, "audit_log").kinds == ["archive_backlog"]
        archive_all(world.warden, 30, threading.Event())
        assert (min(stored(world)), len(list(old.iterdir()))) == (count, 2)
        assert passes(world, "audit_log")


def use_the_commands(world, run, tmp_path, fetch, remove):
    fill(world)
    count = len(world.events())
    (tmp_path / "key.pem").write_text(run("signing-key")[1])
    (tmp_path / "head").write_text(run(f"audit checkpoint --tenant {TENANT}")[1])
    assert "No event" in run(f"audit archive --tenant {TENANT} --before 90d")[1]
    status, out, errors = run(f"audit archive --tenant {TENANT} --before 0m --json")
    assert status == 0, errors
    done = json.loads(out)
    assert (done["events"], min(stored(world))) == (count, count)
    (tmp_path / "piece.jsonl.gz").write_bytes(fetch(done["files"][1]))
    assert "3 events of acme from number 3" in run("audit verify piece.jsonl.gz --key key.pem")[1]
    reworded(tmp_path / "piece.jsonl.gz")
    assert run("audit verify piece.jsonl.gz --key key.pem")[0] == 1
    for line in (
        f"{VERIFY} --checkpoint head",
        f"audit export log.jsonl --tenant {TENANT}",
        "audit verify log.jsonl --key key.pem --checkpoint head",
        f"evidence pack all.zip --tenant {TENANT} --since 2020-01-01 --until 2999-01-01",
    ):
        assert run(line)[0] == 0
    remove(done["files"][0])
    assert run(VERIFY)[0] == 1
    assert run(f"audit export again.jsonl --tenant {TENANT}")[0] == 3
    assert not (tmp_path / "again.jsonl").exists()


@pytest.mark.slow
@pytest.mark.xdist_group("seaweedfs")
def test_the_commands_work_on_a_bucket(tmp_path, old, run):
    with seaweedfs() as (endpoint, _):
        bucket = S3Bucket(endpoint, versioned=False)
        place = {"bucket": bucket.name, "prefix": "eu", "endpoint_url": endpoint}
        with open_world(tmp_path, audits={"archive": place}) as world:
            use_the_commands(
                world,
                run,
                tmp_path,
                lambda name: bucket.ask("get_object", Key=f"eu/{name}")["Body"].read(),
                lambda name: bucket.ask("delete_object", Key=f"eu/{name}"),
            )
    assert run(VERIFY)[0] == 3


@pytest.mark.slow
def test_every_operation_works_when_all_before_it_is_archived(tmp_path, postgresql_server):
    """A reader that goes round the log finds nothing, and one under a write lock fails the test."""

    class Archiving(tour.Tour):
        def __call__(self, *given, **more):
            archive(self.world)
            answer = super().__call__(*given, **more)
            archive(self.world)  # before the jobs that it may have caused
            return answer

    with (
        tour.settings(tmp_path, postgresql_server) as settings,
        open_world(tmp_path, **settings) as world,
    ):
        Archiving(world).take()
        world.admin.archive_events("globex", before=clock.now().isoformat())  # offboarded
        assert world.events("globex")[0]["action"] == "tenant.created"
        assert audit(world, "audit_log", "gate").kinds == []


def test_only_the_log_reads_the_table_of_events():
    """Anything else would miss those that are archived."""
    named = re.compile(
        r"audit\.models import .*\bevents\b|[\"' ]audit_events[\"' ]|import audit\.models"
    )
    files = (e for e in Path(control.__file__).parent.rglob("*.py") if "migrations" not in e.parts)
    assert [each.name for each in files if named.search(each.read_text())] == ["staying.py"]
