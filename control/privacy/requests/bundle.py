"""The evidence of a closed request, as a ZIP file that verifies with the public key alone.

`request.json` is a DSSE envelope around an in-toto Statement. Its subjects are the hashes of the
other files. Its predicate is the request's record, and the audit event that closed it with a proof.
"""

import hashlib
import json
import zlib
from dataclasses import dataclass
from io import BytesIO
from typing import Any
from zipfile import ZIP_DEFLATED, BadZipFile, ZipFile

import rfc8785
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from securesystemslib.exceptions import FormatError, VerificationError

from audit import merkle, statements
from audit.keys import Trusted
from control.base import zips
from erase import receipt
from erase.receipt import AuditProof, Outcome, ReceiptError

PREDICATE_TYPE = "urn:memwarden:request:v1"
STATEMENT, CERTIFICATE = "request.json", "certificate.pdf"
RECEIPT, LATER_RECEIPT = "receipt.json", "receipt-later.json"
MAX_BYTES = 50_000_000


@dataclass(frozen=True)
class Verified:
    tenant: str
    record: dict[str, Any]
    erasure: Outcome | None  # by the latest receipt


def record_digest(record: dict[str, Any]) -> str:
    return hashlib.sha256(rfc8785.dumps(record)).hexdigest()


def pack(
    record: dict[str, Any], proof: AuditProof, files: dict[str, bytes], key: Ed25519PrivateKey
) -> bytes:
    predicate = {"request": record, "audit": proof.model_dump(mode="json")}
    envelope = statements.sign(_subjects(files), PREDICATE_TYPE, predicate, key)
    packed = BytesIO()
    with ZipFile(packed, "w", ZIP_DEFLATED) as archive:
        for name, content in {**files, STATEMENT: json.dumps(envelope).encode()}.items():
            archive.writestr(name, content)
    return packed.getvalue()


def verify(packed: bytes, key: Trusted) -> Verified:
    """Return what a bundle attests, or raise."""
    try:
        return _verify(_unpack(packed), key)
    except VerificationError:
        raise ReceiptError("the bundle was altered, or was not signed with this key") from None
    except merkle.ProofError as error:
        raise ReceiptError(f"the bundle's audit proof fails: {error}") from None
    except (BadZipFile, EOFError, RuntimeError, zlib.error):
        raise ReceiptError("the ZIP file is damaged or encrypted") from None
    except (AttributeError, FormatError, KeyError, TypeError, ValueError):
        raise ReceiptError("the file is not a request's bundle") from None


def _unpack(packed: bytes) -> dict[str, bytes]:
    with zips.opened(BytesIO(packed)) as archive:
        names = archive.namelist()
        # Of two files with one name, a reader might be shown the one that was not checked.
        if len(set(names)) < len(names) or sum(f.file_size for f in archive.filelist) > MAX_BYTES:
            raise ValueError
        return {name: zips.read(archive, name) for name in names}


def _verify(files: dict[str, bytes], key: Trusted) -> Verified:
    # 1. The key signed this statement, as one about a request.
    statement = statements.verify(files.pop(STATEMENT), PREDICATE_TYPE, key)
    if statement is None:
        raise ReceiptError("the signed statement is not a request's, of a known version")

    # 2. The other files are exactly those that it names.
    if statement["subject"] != _subjects(files):
        raise ReceiptError("a file of the bundle was altered, added or removed")

    # 3. The audit log recorded this very closing.
    record = statement["predicate"]["request"]
    proof = AuditProof.model_validate(statement["predicate"]["audit"])
    if proof.event["facts"]["record_sha256"] != record_digest(record):
        raise ReceiptError("the bundle's audit event is about another closing")
    proof.verify(key)

    # 4. The receipts are genuine, and are those of the request's erasure.
    outcomes = [receipt.verify(files[n], key) for n in (RECEIPT, LATER_RECEIPT) if n in files]
    if any(outcome.id != record["erasure_id"] for outcome in outcomes):
        raise ReceiptError("a receipt in the bundle is of another erasure")
    return Verified(proof.event["tenant"], record, outcomes[-1] if outcomes else None)


def _subjects(files: dict[str, bytes]) -> list[dict[str, Any]]:
    return [
        {"name": name, "digest": {"sha256": hashlib.sha256(files[name]).hexdigest()}}
        for name in sorted(files)
    ]
