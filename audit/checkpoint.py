"""Signed tree heads, in C2SP's tlog-checkpoint and signed-note formats."""

import hashlib
from base64 import b64decode, b64encode
from dataclasses import dataclass

from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey

from audit.keys import Trusted, each_of
from audit.merkle import ProofError

_SIGNATURE_MARK = "\N{EM DASH}"
_ED25519 = b"\x01"


@dataclass(frozen=True)
class Checkpoint:
    origin: str
    size: int
    root: bytes

    def sign(self, key: Ed25519PrivateKey) -> str:
        text = f"{self.origin}\n{self.size}\n{b64encode(self.root).decode()}\n"
        signature = _key_id(self.origin, key.public_key()) + key.sign(text.encode())
        return f"{text}\n{_SIGNATURE_MARK} {self.origin} {b64encode(signature).decode()}\n"


def open_checkpoint(note: str, trusted: Trusted) -> Checkpoint:
    """What a note says. Raises unless a trusted key signed it. Cosignatures are ignored."""
    try:
        text, signatures = "\n".join(note.strip().splitlines()).split("\n\n")
        origin, size, root = text.split("\n")[:3]
        keys = {_key_id(origin, key): key for key in each_of(trusted)}
        for line in signatures.splitlines():
            mark, name, encoded = line.split(" ")
            signature = b64decode(encoded, validate=True)
            if (mark, name) == (_SIGNATURE_MARK, origin) and (key := keys.get(signature[:4])):
                key.verify(signature[4:], f"{text}\n".encode())
                return Checkpoint(origin, int(size), b64decode(root, validate=True))
    except (ValueError, InvalidSignature) as error:
        raise ProofError("the checkpoint is malformed or was altered") from error
    raise ProofError("the checkpoint is not signed by this key")


def verifier_key(origin: str, key: Ed25519PublicKey) -> str:
    """The key as other programs that read signed notes take it."""
    encoded = b64encode(_ED25519 + key.public_bytes_raw()).decode()
    return f"{origin}+{_key_id(origin, key).hex()}+{encoded}"


def _key_id(name: str, key: Ed25519PublicKey) -> bytes:
    return hashlib.sha256(name.encode() + b"\n" + _ED25519 + key.public_bytes_raw()).digest()[:4]
