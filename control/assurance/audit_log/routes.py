import json
from base64 import b64encode
from collections.abc import Callable
from typing import Annotated, Any

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from fastapi import APIRouter, Query
from pydantic import BaseModel, Field

from audit.checkpoint import verifier_key
from audit.log import AuditLog
from audit.merkle import ProofError
from control.access.caller import TENANT, Caller, LogAdmin, LogReader, Paging
from control.assurance.audit_log import archiving, feed
from control.base.errors import invalid
from control.base.inputs import Input, Time
from control.base.paging import Cursor, Page

router = APIRouter(prefix=f"{TENANT}/audit", tags=["Audit log"])

Size = Annotated[int | None, Query(description="That of a checkpoint you hold. Default: now.")]


class Event(BaseModel, extra="allow"):
    """In RFC 8785 form, this object is a leaf of the tenant's Merkle tree."""

    format: int
    seq: int
    time: str
    tenant: str
    actor: str
    token: str | None
    action: str
    facts: dict[str, Any]


class LongPages(Cursor):
    limit: int = Field(100, ge=1, le=5000, description="How many items a page may hold.")


class SignedHead(BaseModel):
    size: int
    checkpoint: str = Field(description="A C2SP signed note.")
    verifier_key: str = Field(description="The public key in the signed note's own notation.")


class Proof(SignedHead):
    proof: list[str] = Field(description="RFC 9162 hashes in base64, up to the checkpoint's root.")


class Archiving(Input):
    before: Time = Field(description="The log is moved up to its first event that is no older.")


@router.get("/events")
def list_events(caller: LogReader, cursor: Paging) -> Page[Event]:
    """List the audit events in order."""
    with caller.read() as tx:
        entries, size = tx.log.entries(cursor.after_number() + 1, cursor.limit), tx.log.size
    events = [Event(**json.loads(each)) for each in entries]
    more = bool(events) and events[-1].seq + 1 < size
    return Page(items=events, next=str(events[-1].seq) if more else None)


@router.get("/entries")
def list_entries(caller: LogReader, cursor: Annotated[LongPages, Query()]) -> Page[str]:
    """List the same events as the exact text of their leaves, for an export."""
    with caller.read() as tx:
        entries, size = tx.log.entries(cursor.after_number() + 1, cursor.limit), tx.log.size
    items = [entry.decode(errors="replace") for entry in entries]
    last = cursor.after_number() + len(items)
    more = bool(items) and last + 1 < size
    return Page(items=items, next=str(last) if more else None)


@router.get("/ocsf")
def list_ocsf_events(caller: LogReader, cursor: Paging) -> feed.Feed:
    """List the same events in OCSF, with a cursor to resume from."""
    return feed.read(caller, cursor)


@router.get("/checkpoint")
def get_checkpoint(caller: LogReader) -> SignedHead:
    """Sign the log's present size and root. Kept elsewhere, it exposes any later rewriting."""
    with caller.read() as tx:
        return _head(caller.warden.signing_key, tx.log, None)


@router.get("/inclusion")
def prove_inclusion(caller: LogReader, seq: int, size: Size = None) -> Proof:
    """Prove that an event is in the log."""
    return _prove(caller, size, lambda log: log.prove_inclusion(seq, size))


@router.get("/consistency")
def prove_consistency(
    caller: LogReader, old_size: Annotated[int, Query(alias="from")], size: Size = None
) -> Proof:
    """Prove that the log extends the one of an earlier size."""
    return _prove(caller, size, lambda log: log.prove_consistency(old_size, size))


@router.post("/archive")
def archive_events(caller: LogAdmin, body: Archiving) -> archiving.Archived:
    """Move old events to the folder or bucket in the config. They can still be read and proved."""
    return archiving.archive(caller.warden, caller.tenant, caller.principal.actor, body.before)


def _prove(caller: Caller, size: int | None, prove: Callable[[AuditLog], list[bytes]]) -> Proof:
    with caller.read() as tx:
        try:
            proof = [b64encode(step).decode() for step in prove(tx.log)]
        except ProofError as error:
            raise invalid(str(error)) from None
        return Proof(**dict(_head(caller.warden.signing_key, tx.log, size)), proof=proof)


def _head(key: Ed25519PrivateKey, log: AuditLog, size: int | None) -> SignedHead:
    return SignedHead(
        size=size or log.size,
        checkpoint=log.checkpoint(key, size),
        verifier_key=verifier_key(log.origin, key.public_key()),
    )
