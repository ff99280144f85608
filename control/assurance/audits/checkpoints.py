"""Keeps signed checkpoints in a folder or a bucket. They are only ever added.

A file's name gives the size and the root that it signs, so one listing says what the log must be.
"""

import hashlib
import re
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from control.core.settings.audits import CheckpointSettings
from stores import aws, durable
from stores.contract import StoreError

MAX_NOTE_BYTES = 64 * 1024
_NAME = re.compile(r"([0-9]{12})-([0-9a-f]{64})\.checkpoint")


class Head(NamedTuple):
    size: int
    root: bytes

    @property
    def name(self) -> str:
        return f"{self.size:012}-{self.root.hex()}.checkpoint"


class Shelf(ABC):
    """One tenant's checkpoints. Every failure is a StoreError."""

    def heads(self) -> set[Head]:
        with _explaining():
            matches = filter(None, map(_NAME.fullmatch, self._names()))
            return {Head(int(each[1]), bytes.fromhex(each[2])) for each in matches}

    def read(self, head: Head) -> str:
        with _explaining():
            return self._read(head.name).decode(errors="replace")

    def add(self, head: Head, note: str) -> None:
        with _explaining():
            self._write(head.name, note.encode())

    @abstractmethod
    def _names(self) -> Iterable[str]: ...

    @abstractmethod
    def _read(self, name: str) -> bytes: ...

    @abstractmethod
    def _write(self, name: str, content: bytes) -> None: ...


def shelf_of(settings: CheckpointSettings, base: Path, tenant: str) -> Shelf:
    # Legible, and apart from every other tenant's even where a file system ignores case.
    plain = re.sub(r"[^A-Za-z0-9_-]", "_", tenant)[:64]
    folder = f"{plain}-{hashlib.sha256(tenant.encode()).hexdigest()[:16]}"
    if settings.path:
        return _Folder(base / settings.path, folder)
    with _explaining():
        return _Bucket(settings, folder)


class _Folder(Shelf):
    def __init__(self, root: Path, name: str) -> None:
        # It is never created: a volume that is not mounted would pass for one with no checkpoints.
        if not root.is_dir():
            raise StoreError("the folder in audits.checkpoints.path does not exist")
        self._folder = root / name

    def _names(self) -> list[str]:
        self._folder.mkdir(exist_ok=True)
        return [each.name for each in self._folder.iterdir()]

    def _read(self, name: str) -> bytes:
        with (self._folder / name).open("rb") as file:
            return file.read(MAX_NOTE_BYTES)

    def _write(self, name: str, content: bytes) -> None:
        draft = self._folder / ".partial"
        draft.write_bytes(content)
        durable.replace(self._folder / name, draft=draft)


class _Bucket(Shelf):
    def __init__(self, settings: CheckpointSettings, name: str) -> None:
        self._s3: Any = aws.client("s3", settings)
        self._bucket = settings.bucket
        self._prefix = f"{settings.prefix.strip('/')}/{name}/".lstrip("/")

    def _names(self) -> Iterator[str]:
        listing = self._s3.get_paginator("list_objects_v2")
        for page in listing.paginate(Bucket=self._bucket, Prefix=self._prefix):
            yield from (each["Key"].removeprefix(self._prefix) for each in page.get("Contents", []))

    def _read(self, name: str) -> bytes:
        found = self._s3.get_object(Bucket=self._bucket, Key=self._prefix + name)
        return bytes(found["Body"].read(MAX_NOTE_BYTES))

    def _write(self, name: str, content: bytes) -> None:
        self._s3.put_object(Bucket=self._bucket, Key=self._prefix + name, Body=content)


@contextmanager
def _explaining() -> Iterator[None]:
    try:
        yield
    except Exception as error:
        cause = getattr(error, "strerror", None) or type(error).__name__
        if isinstance(answer := getattr(error, "response", None), dict):
            cause = answer.get("Error", {}).get("Code", cause)
        raise StoreError(f"the place that keeps the checkpoints cannot be used ({cause})") from None
