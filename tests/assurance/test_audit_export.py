"""The log as a file, and what verifying it with the public key alone detects."""

import json
import tracemalloc
from base64 import b64decode
from hashlib import sha256

import pytest
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey

from audit import export, merkle
from audit.checkpoint import Checkpoint, open_checkpoint
from audit.keys import to_pem
from control.core.transaction import SYSTEM
from tests.support.world import TENANT, open_world, refused

VERIFY = "audit verify log.jsonl --key public.pem"


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    """A log of more than a page, and a checkpoint from before a rotation of the signing key."""
    folder = tmp_path_factory.mktemp("source")
    with open_world(folder) as world:
        world.new_agent(name="bøt\N{LINE SEPARATOR}🍵")
        early = world.admin.audit_checkpoint(TENANT)["checkpoint"]
        world.admin.rotate_signing_key()
        with world.warden.write(TENANT, SYSTEM) as tx:
            for number in range(5100):
                tx.record("snapshot.taken", number=number)
        yield world, folder / "memwarden.toml", early


@pytest.fixture
def lines(source, run, tmp_path):
    world, config, early = source
    assert run(f"audit export log.jsonl --tenant {TENANT} --config {config}")[0] == 0
    (tmp_path / "public.pem").write_text(world.admin.signing_key())
    (tmp_path / "early.txt").write_text(early)
    return (tmp_path / "log.jsonl").read_bytes().splitlines(keepends=True)


def test_an_export_verifies_with_the_public_key_alone(source, lines, run, tmp_path):
    events = source[0].events()
    assert [json.loads(line) for line in lines[1:]] == events
    resaved = b"\xef\xbb\xbf" + b"".join(lines).replace(b"\n", b"\r\n\r\n")
    for content in (b"".join(lines), resaved, b"".join(lines).rstrip()):
        (tmp_path / "log.jsonl").write_bytes(content)
        status, printed, _ = run(f"{VERIFY} --checkpoint early.txt --json")
        assert (status, json.loads(printed)["size"]) == (0, len(events))
    assert not (tmp_path / "memwarden-data").exists()
    assert run(f"{VERIFY} --tenant globex")[0] == 1
    assert run("audit verify log.jsonl")[0] == run("audit verify no.jsonl --key public.pem")[0] == 2
    assert run(f"audit export log.jsonl --tenant nobody --config {source[1]}")[0] == 2
    assert run(VERIFY)[0] == 0  # the export that failed has left the earlier one


def test_an_edited_removed_reordered_added_or_cut_off_event_is_detected(lines, run, tmp_path):
    heading, *events = lines
    size = len(events)
    forged = events[-1].replace(b'"seq":%d' % (size - 1), b'"seq":%d' % size)
    shorter = heading.replace(b"\\n%d\\n" % size, b"\\n%d\\n" % (size - 1))
    for cause, tampered in [
        ("do not match", [*lines[:9], lines[9].replace(b"taken", b"given"), *lines[10:]]),
        ("event 0 is missing", [heading, *events[1:]]),
        ("event 8 is missing", lines[:9] + lines[10:]),
        ("event 8 is missing", [*lines[:9], lines[10], lines[9], *lines[11:]]),
        (f"ends after {size - 1} of", lines[:-1]),
        ("do not match", [*lines[:-1], lines[-1][:-3]]),
        ("more than", [*lines, forged]),
        ("altered", [shorter, *events[:-1]]),
        ("does not start", events),
        ("does not start", []),
        ("does not start", [b"[" * 100_000]),
        ("format", [heading.replace(b"log/1", b"log/2"), *events]),
    ]:
        (tmp_path / "log.jsonl").write_bytes(b"".join(tampered))
        status, printed, _ = run(VERIFY)
        assert (status, cause in printed) == (1, True), printed
    (tmp_path / "log.jsonl").write_bytes(b"".join(lines))
    (tmp_path / "public.pem").write_text(to_pem(Ed25519PrivateKey.generate().public_key()))
    assert run(VERIFY)[0] == 1


def test_a_log_that_was_cut_or_rewritten_and_signed_again_fails_a_kept_checkpoint(
    source, lines, run, tmp_path
):
    world, _, early = source
    entries = [line.strip() for line in lines[1:]]
    for forged in (entries[:2], [entries[0].replace(b"local", b"other"), *entries[1:]]):
        tree = merkle.Frontier()
        for entry in forged:
            tree.append(merkle.leaf_hash(entry))
        head = Checkpoint(early.split("\n")[0], tree.size, tree.root())
        signed = export.lines(head.sign(world.warden.signing_key), forged)
        (tmp_path / "log.jsonl").write_bytes(b"".join(signed))
        assert (run(VERIFY)[0], run(f"{VERIFY} --checkpoint early.txt")[0]) == (0, 1)


def test_verifying_holds_no_more_than_a_few_events(source, lines, tmp_path):
    keys = source[0].warden.public_keys
    with (tmp_path / "log.jsonl").open("rb") as file:
        tracemalloc.start()
        export.verify(*export.read(file), keys)
        _, peak = tracemalloc.get_traced_memory()
        tracemalloc.stop()
    assert peak < sum(map(len, lines)) / 4


def test_a_proof_can_lead_to_a_checkpoint_that_is_already_held(source):
    world, _, early = source
    admin, held = world.admin, open_checkpoint(early, world.warden.public_keys)
    answer = admin.inclusion_proof(TENANT, 1, size=held.size)
    leaf = merkle.leaf_hash(admin.audit_entries(TENANT)["items"][1].encode())
    merkle.verify_inclusion(leaf, 1, held.size, list(map(b64decode, answer["proof"])), held.root)

    answer = admin.consistency_proof(TENANT, held.size, size=777)
    origin, key_id, encoded = answer["verifier_key"].split("+", 2)
    key = b64decode(encoded)
    assert sha256(f"{origin}\n".encode() + key).hexdigest()[:8] == key_id
    later = open_checkpoint(answer["checkpoint"], Ed25519PublicKey.from_public_bytes(key[1:]))
    proof = list(map(b64decode, answer["proof"]))
    merkle.verify_consistency(held.size, 777, proof, held.root, later.root)
    for seq, size in ((0, 0), (0, -1), (0, 10**30), (5, 5), (-1, 5)):
        with refused(422, "invalid_request"):
            admin.inclusion_proof(TENANT, seq, size=size)


@pytest.mark.parametrize(
    "edit",
    [
        "UPDATE audit_events SET entry = 'no JSON' WHERE seq = 1",
        "UPDATE audit_events SET entry = x'ff' WHERE seq = 2",
        "DELETE FROM audit_events WHERE seq = 1",
        "DELETE FROM audit_events WHERE seq = 2",
    ],
)
def test_an_edit_of_the_database_is_a_finding_and_no_crash(embedded, run, edit):
    with embedded.warden.data.write() as db:
        assert db.exec_driver_sql(edit).rowcount == 1
    assert run(f"audit verify --tenant {TENANT}")[0] == 1
