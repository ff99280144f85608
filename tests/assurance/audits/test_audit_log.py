"""The audit tree against its events, and against the checkpoints kept outside."""

import shutil

import boto3
import pytest

from audit.checkpoint import open_checkpoint
from control.assurance.audits.checks import audit_log
from tests.support.audits import audit, passes, tamper
from tests.support.kms import running_moto
from tests.support.world import open_world

IN_A_FOLDER = {"checkpoints": {"path": "kept"}}


@pytest.fixture
def kept(tmp_path):
    (tmp_path / "kept").mkdir()
    return tmp_path / "kept"


@pytest.mark.parametrize(
    "statements",
    [
        ["UPDATE audit_events SET entry = CAST(entry || ' ' AS BLOB) WHERE seq = 2"],
        ["UPDATE audit_events SET entry = 'as text' WHERE seq = 2"],
        ["DELETE FROM audit_events WHERE seq = 2"],
        ["DELETE FROM audit_events WHERE seq = (SELECT max(seq) FROM audit_events)"],
        [
            f"UPDATE audit_events SET seq = {new} WHERE seq = {old}"
            for old, new in ((1, 99), (2, 1), (99, 2))
        ],
    ],
    ids=["edited", "edited by hand", "removed", "cut off", "reordered"],
)
def test_a_damaged_log_is_found_and_gets_no_checkpoint(tmp_path, kept, statements, monkeypatch):
    monkeypatch.setattr(audit_log, "EVENTS_PER_READ", 2)
    with open_world(tmp_path, audits=IN_A_FOLDER) as world:
        assert passes(world, "audit_log")
        tamper(world, *statements)
        assert "log_damaged" in audit(world, "audit_log").kinds
    assert len(list(kept.rglob("*.checkpoint"))) == 1


def rewind_and_audit(tmp_path, settings):
    """Puts an earlier database back, whose events and head agree with each other."""
    with open_world(tmp_path, audits=settings) as world:
        assert passes(world, "audit_log")
    shutil.copy(tmp_path / "data/memwarden.db", tmp_path / "earlier.db")
    with open_world(tmp_path, audits=settings) as world:
        world.write()
        assert passes(world, "audit_log")
        world.admin.rotate_signing_key()
    shutil.copy(tmp_path / "earlier.db", tmp_path / "data/memwarden.db")
    with open_world(tmp_path, audits=settings) as world:
        found = audit(world, "audit_log")
        assert (found.kinds, found["log_rewritten"]["amount"]) == (["log_rewritten"], 1)
        for number in range(10):  # past the size that it had
            world.write(f"Note {number}")
        assert audit(world, "audit_log")["log_rewritten"]["amount"] == 1
        world.admin.accept_finding("acme", found["log_rewritten"]["id"], reason="A restore")
        assert audit(world, "audit_log").status == "clean"
        return world.warden.public_keys


def test_a_log_that_was_cut_off_with_its_head_contradicts_the_folder(tmp_path, kept):
    keys = rewind_and_audit(tmp_path, IN_A_FOLDER)
    notes = [path.read_text() for path in kept.rglob("*.checkpoint")]
    assert len({open_checkpoint(note, keys) for note in notes}) == 5


@pytest.mark.slow
def test_a_log_that_was_cut_off_with_its_head_contradicts_the_bucket(tmp_path):
    with running_moto() as aws:
        place = {"bucket": "kept", "prefix": "eu/", **aws.block}
        with open_world(tmp_path, audits={"checkpoints": place}) as world:
            assert "NoSuchBucket" in audit(world, "audit_log")["unchecked"]["detail"]
        s3 = boto3.client("s3", "us-east-1", endpoint_url=place["endpoint_url"])
        s3.create_bucket(Bucket="kept")
        rewind_and_audit(tmp_path, {"checkpoints": place})
        assert s3.list_objects_v2(Bucket="kept", Prefix="eu/acme-")["KeyCount"] == 5


def test_a_missing_folder_is_no_pass_and_a_strangers_checkpoint_is_told_apart(tmp_path):
    with open_world(tmp_path, audits=IN_A_FOLDER) as world:
        assert audit(world, "audit_log").status == "unchecked"
        (tmp_path / "kept").mkdir()
        assert passes(world, "audit_log")
        [folder] = (tmp_path / "kept").iterdir()
        (folder / "README").write_text("Not a checkpoint")
        assert passes(world, "audit_log")
        (folder / f"{1:012}-{'0' * 64}.checkpoint").write_bytes(b"\xff")
        assert audit(world, "audit_log").kinds == ["checkpoint_foreign"]


def test_a_restore_is_named_as_the_likely_cause_and_a_lost_erasure_is_found(tmp_path, kept, run):
    with open_world(tmp_path, audits=IN_A_FOLDER) as world:
        world.write()
        world.write(subject="bob")
        assert run("backup create saved")[0] == 0
        world.erase("alice")
        assert audit(world).status == "clean"
    assert run("backup restore saved --yes")[0] == 0
    with open_world(tmp_path, audits=IN_A_FOLDER) as world:
        found = audit(world)
        world.erase("alice")
        assert passes(world, "erasures")
    assert found.kinds == ["erasure_incomplete", "log_rewritten"]
    assert "a backup was restored" in found["log_rewritten"]["detail"]
