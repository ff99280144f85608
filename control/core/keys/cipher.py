"""A secret key's two uses: sealing with AES-256-GCM, and keyed hashing."""

import hmac
import json
import secrets
from typing import Self

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.hmac import HMAC

from control.base.errors import Problem

_FORMAT = b"\x01"  # then a 12-byte nonce, then the ciphertext and its tag
_NONCE_END = 13
_COMPACT = json.JSONEncoder(separators=(",", ":"), check_circular=False)

Context = tuple[str | int, ...]


def key_unavailable(detail: str = "A key is missing, or does not fit its data.") -> Problem:
    return Problem(503, "key_unavailable", detail)


class Key:
    def __init__(self, secret: bytes) -> None:
        self.secret = secret
        self._cipher = AESGCM(hmac.digest(secret, b"seal", "sha256"))
        self._hasher = HMAC(hmac.digest(secret, b"hash", "sha256"), SHA256())

    @classmethod
    def generate(cls) -> Self:
        return cls(secrets.token_bytes(32))

    def seal(self, plain: bytes, context: Context) -> bytes:
        """The result opens only in the same context, so it cannot be moved to another row."""
        nonce = secrets.token_bytes(12)
        bound = _FORMAT + encode_context(context)
        return _FORMAT + nonce + self._cipher.encrypt(nonce, plain, bound)

    def unseal(self, sealed: bytes, context: Context) -> bytes:
        version, nonce, body = sealed[:1], sealed[1:_NONCE_END], sealed[_NONCE_END:]
        try:
            return self._cipher.decrypt(nonce, body, version + encode_context(context))
        except (InvalidTag, ValueError):
            raise key_unavailable() from None

    def digest(self, use: str, value: bytes) -> bytes:
        """Hashes of one value for different uses are unrelated."""
        hasher = self._hasher.copy()  # a third of the cost of keying a new one
        hasher.update(use.encode() + b"\0" + value)
        return hasher.finalize()


def encode_context(context: Context) -> bytes:
    return _COMPACT.encode(context).encode()
