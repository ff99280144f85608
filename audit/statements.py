"""in-toto Statements in DSSE envelopes, signed with Ed25519.

securesystemslib is imported on use, since it loads the clients of every KMS that it supports.
"""

import json
from collections.abc import Mapping, Sequence
from typing import Any

import rfc8785
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from audit.keys import Trusted, each_of

PAYLOAD_TYPE = "application/vnd.in-toto+json"
STATEMENT_TYPE = "https://in-toto.io/Statement/v1"


def sign(
    subjects: Sequence[Mapping[str, Any]],
    predicate_type: str,
    predicate: Mapping[str, Any],
    key: Ed25519PrivateKey,
) -> dict[str, Any]:
    from securesystemslib.dsse import Envelope
    from securesystemslib.signer import CryptoSigner

    statement: dict[str, Any] = {
        "_type": STATEMENT_TYPE,
        "subject": subjects,
        "predicateType": predicate_type,
        "predicate": predicate,
    }
    envelope = Envelope(rfc8785.dumps(statement), PAYLOAD_TYPE, {})
    envelope.sign(CryptoSigner(key))
    return envelope.to_dict()


def verify(document: bytes, predicate_type: str, trusted: Trusted) -> dict[str, Any] | None:
    """Raises `VerificationError` unless a trusted key signed it. None if it is of another type."""
    from securesystemslib.dsse import Envelope
    from securesystemslib.signer import SSlibKey

    envelope = Envelope.from_dict(json.loads(document))
    envelope.verify([SSlibKey.from_crypto(key) for key in each_of(trusted)], threshold=1)
    statement: dict[str, Any] = json.loads(envelope.payload)
    types = (envelope.payload_type, statement["_type"], statement["predicateType"])
    return statement if types == (PAYLOAD_TYPE, STATEMENT_TYPE, predicate_type) else None
