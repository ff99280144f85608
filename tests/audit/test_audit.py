from base64 import b64decode
from concurrent.futures import ThreadPoolExecutor

import pytest
import rfc8785

from audit import merkle
from audit.checkpoint import open_checkpoint
from audit.log import AuditLog
from audit.merkle import ProofError
from audit.verify import event_hash, verify_entries
from control.app.cli.proofs import public_key
from tests.support.world import TENANT, refused


def verify_events(events, *checkpoints):
    verify_entries(map(rfc8785.dumps, events), *checkpoints)


def opened(world, answer):
    return open_checkpoint(answer["checkpoint"], public_key(world.admin.signing_key().encode()))


def test_every_change_is_an_event_of_its_own_tenant(world):
    world.add_tenant("acme-corp").write()
    world.write()
    world.recall("tea")
    world.admin.lift(TENANT, world.kill("tenant_writes")["id"])
    world.rollback(source="chat-1")
    world.erase("alice")
    with refused(403, "subject_erased"):
        world.write()
    assert " ".join(event["action"] for event in world.events()) == (
        "tenant.created purpose.declared token.issued memory.written memory.recalled "
        "switch.thrown switch.lifted snapshot.taken rollback.applied memory.compared "
        "erasure.opened ledger.erased subject.key_destroyed erasure.verdict erasure.ended "
        "memory.refused"
    )


def test_a_change_whose_event_cannot_be_written_is_not_made(world, monkeypatch):
    def fail(_):
        raise OSError

    world.write("tea before")
    with monkeypatch.context() as patch:
        patch.setattr(AuditLog, "flush", fail)
        for attempt in (
            lambda: world.write("tea during"),
            lambda: world.recall("tea"),
            lambda: world.kill("source", "chat-1"),
            lambda: world.erase("alice"),
        ):
            with refused(500, "internal_error"):
                attempt()
    assert world.texts("tea") == {"tea before"}


def test_concurrent_writers_leave_a_tree_without_gaps_whose_proofs_hold(world):
    early = opened(world, world.admin.audit_checkpoint(TENANT))
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda number: world.write(f"note {number}"), range(20)))
    events = list(world.admin.every(world.admin.audit_events, TENANT, limit=7))
    assert [event["seq"] for event in events] == list(range(23))

    answer = world.admin.inclusion_proof(TENANT, 11)
    head, proof = opened(world, answer), [b64decode(step) for step in answer["proof"]]
    merkle.verify_inclusion(event_hash(events[11]), 11, head.size, proof, head.root)
    proof = [b64decode(step) for step in world.admin.consistency_proof(TENANT, early.size)["proof"]]
    merkle.verify_consistency(early.size, head.size, proof, early.root, head.root)
    verify_events(events, head, early)


@pytest.mark.parametrize(
    "tamper",
    [
        lambda events: [*events[:2], {**events[2], "actor": "someone else"}, *events[3:]],
        lambda events: events[:1] + events[2:],
        lambda events: [events[1], events[0], *events[2:]],
        lambda events: events[:-1],
    ],
    ids=["edited", "removed", "reordered", "cut off"],
)
def test_a_tampered_log_does_not_match_its_checkpoint(embedded, tamper):
    embedded.write()
    head = opened(embedded, embedded.admin.audit_checkpoint(TENANT))
    verify_events(embedded.events(), head)
    with pytest.raises(ProofError):
        verify_events(tamper(embedded.events()), head)
