"""The root of the key hierarchy: what a KMS must do, and the one that keeps keys in files."""

import os
from abc import ABC, abstractmethod
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Literal

from control.base import outside
from control.base.errors import invalid
from control.base.ids import new_id
from control.core.keys.cipher import Context, Key, key_unavailable
from control.core.settings.keys import LOCAL
from stores import durable


@dataclass(frozen=True)
class Condition:
    """What a KMS says of a key. `missing` proves nothing: the wrong account says it too."""

    state: Literal["enabled", "disabled", "pending_deletion", "destroyed", "missing"]
    deletion_date: datetime | None = None


class Kms(ABC):
    """Every failure is the problem `key_unavailable`."""

    name: str
    waiting_days = 0  # from `destroy` until the key is gone

    @abstractmethod
    def create_key(self) -> str: ...

    @abstractmethod
    def adopt(self, key_id: str) -> str:
        """Check that someone else's key will do, and give the one id that it always goes by."""

    @abstractmethod
    def wrap(self, key_id: str, secret: bytes, context: Context) -> bytes: ...

    @abstractmethod
    def unwrap(self, key_id: str, wrapped: bytes, context: Context) -> bytes: ...

    @abstractmethod
    def condition(self, key_id: str) -> Condition: ...

    @abstractmethod
    def destroy(self, key_id: str) -> Condition:
        """Can be repeated."""

    def set_enabled(self, key_id: str, enabled: bool) -> None:  # noqa: B027
        """For a KMS that has a switch of its own. The key store's switch holds without it."""


class LocalKms(Kms):
    """Keeps each key in a file that only its owner can read."""

    name = LOCAL

    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def create_key(self) -> str:
        key_id = new_id("kms")
        self._folder.mkdir(mode=0o700, exist_ok=True)
        write_private_file(self._folder / key_id, Key.generate().secret)
        return key_id

    def adopt(self, key_id: str) -> str:
        raise invalid("key_id: a key can be brought only at AWS KMS or Vault")

    def wrap(self, key_id: str, secret: bytes, context: Context) -> bytes:
        return self._key(key_id).seal(secret, context)

    def unwrap(self, key_id: str, wrapped: bytes, context: Context) -> bytes:
        return self._key(key_id).unseal(wrapped, context)

    def condition(self, key_id: str) -> Condition:
        return Condition("enabled" if (self._folder / key_id).exists() else "missing")

    def destroy(self, key_id: str) -> Condition:
        try:
            with suppress(FileNotFoundError):
                durable.remove(self._folder / key_id)
        except OSError as error:
            raise key_unavailable(f"A key's file cannot be removed: {error.strerror}.") from None
        return Condition("destroyed")

    def _key(self, key_id: str) -> Key:
        outside.expect_no_lock("kms")  # so that tests without a remote one show it too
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
