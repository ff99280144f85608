"""The receipt: an in-toto Statement in a DSSE envelope, signed with Ed25519.

It holds counts, states and keyed hashes, and the audit event that closed the erasure with that
event's proof, so it can be verified with the public key alone.
"""

import hashlib
import json
from base64 import b64decode, b64encode
from collections.abc import Collection
from datetime import datetime
from typing import TYPE_CHECKING, Any, Literal, Self

import rfc8785
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from pydantic import BaseModel, Field
from securesystemslib.exceptions import FormatError, VerificationError

from audit import merkle, statements
from audit.checkpoint import open_checkpoint
from audit.keys import Trusted
from audit.verify import event_hash
from erase.crosscheck.hits import Report
from erase.verdict import State, Status, overall

if TYPE_CHECKING:
    from audit.log import AuditLog

NOTHING_FOUND = "Under the identifiers given, no records were found."
PREDICATE_TYPE = "urn:memwarden:erasure:v1"


class ReceiptError(Exception):
    """The receipt does not verify."""


class StoreResult(BaseModel):
    name: str
    kind: str
    mode: Literal["governed", "attached", "outside"]
    state: State
    found: int = Field(description="How many of the person's records the store held.")
    remaining: int = Field(description="How many are still there.")
    detail: str
    until: datetime | None = Field(None, description="When a lock ends, or a backup lapses.")
    cross_check: Report | None = Field(None, description="What was searched, and what was not.")


class Outcome(BaseModel):
    id: str
    tenant: str
    scope: Literal["person", "tenant"] = "person"
    status: Status
    attempt: int = Field(description="A receipt with a higher number supersedes this one.")
    opened_at: datetime
    finished_at: datetime
    identifiers_kept_until: datetime | None = Field(description="Null while anything is held.")
    stores: list[StoreResult]
    summary: str | None = Field(None, description="Set if nothing was there to erase.")


def summary_of(status: Status, stores: Collection[StoreResult]) -> str | None:
    """So that nobody takes a mistyped id's `complete` for an erasure."""
    is_empty = not any(
        each.found
        or (each.mode == "outside" and each.state == State.ATTESTED)
        or (each.cross_check and each.cross_check.retained)
        for each in stores
    )
    return NOTHING_FOUND if is_empty and status == Status.COMPLETE else None


class AuditProof(BaseModel):
    event: dict[str, Any]
    inclusion: list[str]
    checkpoint: str

    @classmethod
    def of(cls, log: "AuditLog", seq: int, key: Ed25519PrivateKey) -> Self:
        inclusion = [b64encode(step).decode() for step in log.prove_inclusion(seq)]
        return cls(event=log.read(seq, 1)[0], inclusion=inclusion, checkpoint=log.checkpoint(key))

    def verify(self, key: Trusted) -> None:
        """Raises unless the event is in a log that this key vouches for."""
        checkpoint, steps = open_checkpoint(self.checkpoint, key), map(b64decode, self.inclusion)
        leaf, seq = event_hash(self.event), self.event["seq"]
        merkle.verify_inclusion(leaf, seq, checkpoint.size, list(steps), checkpoint.root)


def outcome_digest(outcome: Outcome) -> str:
    """What the closing audit event records of the outcome."""
    return document_digest(outcome.model_dump(mode="json"))


def sign(
    outcome: Outcome, subject_hashes: list[str], proof: AuditProof, key: Ed25519PrivateKey
) -> dict[str, Any]:
    subjects = [
        {"name": "alias" if position else "subject", "digest": {"hmac-sha256": keyed_hash}}
        for position, keyed_hash in enumerate(subject_hashes)
    ]
    predicate = {**outcome.model_dump(mode="json"), "audit": proof.model_dump(mode="json")}
    return statements.sign(subjects, PREDICATE_TYPE, predicate, key)


def verify(receipt: bytes, key: Trusted) -> Outcome:
    """Return what a receipt attests, or raise."""
    try:
        return _verify(receipt, key)
    except VerificationError:
        raise ReceiptError("the receipt was altered, or was not signed with this key") from None
    except merkle.ProofError as error:
        raise ReceiptError(f"the receipt's audit proof fails: {error}") from None
    except json.JSONDecodeError as error:
        raise ReceiptError(f"the file is not valid JSON ({error})") from None
    except (AttributeError, FormatError, KeyError, RecursionError, TypeError, ValueError):
        raise ReceiptError("the file is not an erasure receipt") from None


def _verify(receipt: bytes, key: Trusted) -> Outcome:
    # 1. The key signed this payload.
    statement = statements.verify(receipt, PREDICATE_TYPE, key)

    # 2. The payload is an erasure receipt, and not something else that the key signed.
    if statement is None:
        raise ReceiptError("the signed statement is not an erasure receipt of a known version")
    predicate = statement["predicate"]
    proof = AuditProof.model_validate(predicate.pop("audit"))
    outcome = Outcome.model_validate(predicate)

    # 3. The status follows from the stores' states.
    if outcome.status != overall(store.state for store in outcome.stores):
        raise ReceiptError("the receipt's status does not follow from its stores")

    # 4. The audit log recorded this very outcome.
    if proof.event["facts"]["outcome_sha256"] != document_digest(predicate):
        raise ReceiptError("the receipt's audit event is about another outcome")
    proof.verify(key)
    return outcome


def document_digest(document: dict[str, Any]) -> str:
    return hashlib.sha256(rfc8785.dumps(document)).hexdigest()
