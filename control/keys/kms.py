"""The root of the key hierarchy."""

import os
from pathlib import Path
from typing import Protocol

from control.ids import new_id
from control.keys.cipher import Context, Key, key_unavailable


class Kms(Protocol):
    provider: str

    def create_key(self) -> str: ...
    def wrap(self, key_id: str, secret: bytes, context: Context) -> bytes: ...
    def unwrap(self, key_id: str, wrapped: bytes, context: Context) -> bytes: ...


class LocalKms:
    """Keeps each key in a file that only its owner can read."""

    provider = "local"

    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def create_key(self) -> str:
        key_id = new_id("kms")
        self._folder.mkdir(mode=0o700, exist_ok=True)
        write_private_file(self._folder / key_id, Key.generate().secret)
        return key_id

    def wrap(self, key_id: str, secret: bytes, context: Context) -> bytes:
        return self._key(key_id).seal(secret, context)

    def unwrap(self, key_id: str, wrapped: bytes, context: Context) -> bytes:
        return self._key(key_id).unseal(wrapped, context)

    def _key(self, key_id: str) -> Key:
        try:
            return Key((self._folder / key_id).read_bytes())
        except OSError:
            raise key_unavailable() from None


def write_private_file(path: Path, content: bytes) -> None:
    """Create a file for its owner alone, and return once it would survive a power cut."""
    with open(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "wb") as file:
        file.write(content)
        file.flush()
        os.fsync(file.fileno())
    folder = os.open(path.parent, os.O_RDONLY)
    try:
        os.fsync(folder)
    finally:
        os.close(folder)
