import json
from base64 import b64decode, b64encode

import pytest
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from cryptography.hazmat.primitives.serialization import load_pem_public_key

from erase.receipt import ReceiptError, verify
from tests.support.world import TENANT


@pytest.fixture
def envelope(embedded):
    embedded.write()
    return embedded.admin.receipt(TENANT, embedded.erase("alice", "a@example.org")["id"])


def signed_bytes(payload):
    return b"DSSEv1 28 application/vnd.in-toto+json %d %b" % (len(payload), payload)


def test_a_receipt_is_plain_dsse_that_needs_none_of_our_code(embedded, envelope):
    key, payload = load_pem_public_key(embedded.admin.signing_key().encode()), envelope["payload"]
    key.verify(b64decode(envelope["signatures"][0]["sig"]), signed_bytes(b64decode(payload)))
    statement = json.loads(b64decode(payload))
    assert statement["_type"] == "https://in-toto.io/Statement/v1"
    assert [each["name"] for each in statement["subject"]] == ["subject", "alias"]
    assert statement["predicate"]["status"] == "complete"
    assert verify(json.dumps(envelope).encode(), key).stores[0].found == 1


@pytest.mark.parametrize(
    ("edit", "even_if_signed_again"),
    [
        (lambda s: s["predicate"]["stores"][0].update(found=9), "about another outcome"),
        (lambda s: s["predicate"]["stores"][0].update(state="remaining"), "does not follow"),
        (lambda s: s["predicate"].update(stores=[]), "does not follow"),
        (lambda s: s["predicate"]["audit"]["event"].update(actor="x"), "not in the tree"),
        (lambda s: s.update(predicateType="urn:other"), "not an erasure receipt"),
    ],
)
def test_an_altered_receipt_is_refused(embedded, envelope, edit, even_if_signed_again):
    key, statement = embedded.warden.signing_key, json.loads(b64decode(envelope["payload"]))
    edit(statement)
    payload = json.dumps(statement).encode()
    envelope["payload"] = b64encode(payload).decode()
    with pytest.raises(ReceiptError, match="altered"):
        verify(json.dumps(envelope).encode(), key.public_key())
    envelope["signatures"][0]["sig"] = b64encode(key.sign(signed_bytes(payload))).decode()
    with pytest.raises(ReceiptError, match=even_if_signed_again):
        verify(json.dumps(envelope).encode(), key.public_key())


def test_an_unsigned_foreign_or_malformed_receipt_is_refused(embedded, envelope):
    with pytest.raises(ReceiptError, match="not signed with this key"):
        verify(json.dumps(envelope).encode(), Ed25519PrivateKey.generate().public_key())
    broken = [{**envelope, key: value} for key in envelope for value in ([], 7, "x", None, [{}])]
    for content in (b"", b"\xff", b"[]", b"[" * 9999, *(json.dumps(b).encode() for b in broken)):
        with pytest.raises(ReceiptError):
            verify(content, embedded.warden.signing_key.public_key())
