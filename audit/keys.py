"""The public keys that a verifier trusts: the one that signs now, and those that signed before."""

import re
from collections.abc import Sequence

from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey
from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat, load_pem_public_key

Trusted = Ed25519PublicKey | Sequence[Ed25519PublicKey]

_BLOCK = re.compile(rb"-----BEGIN PUBLIC KEY-----[^-]*-----END PUBLIC KEY-----")


def each_of(trusted: Trusted) -> Sequence[Ed25519PublicKey]:
    return trusted if isinstance(trusted, Sequence) else [trusted]


def to_pem(trusted: Trusted) -> str:
    """One block for each key. Other programs read the first."""
    blocks = (
        key.public_bytes(Encoding.PEM, PublicFormat.SubjectPublicKeyInfo)
        for key in each_of(trusted)
    )
    return b"".join(blocks).decode()


def from_pem(pem: bytes) -> list[Ed25519PublicKey]:
    """Raises ValueError unless there is a key, and each is an Ed25519 key."""
    try:
        found = [load_pem_public_key(block) for block in _BLOCK.findall(pem)]
    except UnsupportedAlgorithm as error:
        raise ValueError from error
    keys = [key for key in found if isinstance(key, Ed25519PublicKey)]
    if not keys or len(keys) < len(found):
        raise ValueError
    return keys
