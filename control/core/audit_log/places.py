"""A folder or a bucket for files about the logs, which are only ever added."""

import hashlib
import re
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any

from control.core.settings.audits import PlaceSettings
from stores import aws, durable
from stores.contract import StoreError


class NoFileError(StoreError):
    """The place answers, and lacks the file."""


class Place(ABC):
    """Each tenant has a folder in it. Every failure is a StoreError."""

    def __init__(self, holding: str) -> None:
        self._holding = holding

    def names(self, tenant: str) -> list[str]:
        with self._explaining():
            return self._names(folder_of(tenant))

    def read(self, tenant: str, name: str, limit: int) -> bytes:
        with self._explaining():
            return self._read(folder_of(tenant), name, limit)

    def write(self, tenant: str, name: str, content: bytes) -> None:
        with self._explaining():
            self._write(folder_of(tenant), name, content)

    @abstractmethod
    def _names(self, folder: str) -> list[str]: ...

    @abstractmethod
    def _read(self, folder: str, name: str, limit: int) -> bytes: ...

    @abstractmethod
    def _write(self, folder: str, name: str, content: bytes) -> None: ...

    @contextmanager
    def _explaining(self) -> Iterator[None]:
        try:
            yield
        except StoreError:
            raise
        except Exception as error:
            cause = getattr(error, "strerror", None) or type(error).__name__
            if isinstance(answer := getattr(error, "response", None), dict):
                cause = answer.get("Error", {}).get("Code", cause)
            is_absent = isinstance(error, FileNotFoundError) or cause == "NoSuchKey"
            said = f"the place that keeps the {self._holding} cannot be used ({cause})"
            raise (NoFileError if is_absent else StoreError)(said) from error


def place_of(settings: PlaceSettings, base: Path, holding: str) -> Place:
    """`holding` is its key under `[audits]`. Nothing is opened yet."""
    return _Folder(holding, base / settings.path) if settings.path else _Bucket(holding, settings)


def folder_of(tenant: str) -> str:
    """Legible, and apart from every other tenant's even where a file system ignores case."""
    plain = re.sub(r"[^A-Za-z0-9_-]", "_", tenant)[:64]
    return f"{plain}-{hashlib.sha256(tenant.encode()).hexdigest()[:16]}"


class _Folder(Place):
    def __init__(self, holding: str, root: Path) -> None:
        super().__init__(holding)
        self._root = root

    def _path(self, folder: str) -> Path:
        # It is never created: a volume that is not mounted would pass for one with no files.
        if not self._root.is_dir():
            raise StoreError(f"the folder in audits.{self._holding}.path does not exist")
        return self._root / folder

    def _made(self, folder: str) -> Path:
        mode = 0o700 if self._holding == "archive" else 0o777  # checkpoints are for others to read
        (path := self._path(folder)).mkdir(mode, exist_ok=True)
        return path

    def _names(self, folder: str) -> list[str]:
        return [each.name for each in self._made(folder).iterdir()]

    def _read(self, folder: str, name: str, limit: int) -> bytes:
        with (self._path(folder) / name).open("rb") as file:
            return file.read(limit)

    def _write(self, folder: str, name: str, content: bytes) -> None:
        draft = self._made(folder) / f".{name}.partial"
        draft.write_bytes(content)
        durable.replace(draft.with_name(name), draft=draft)
        durable.sync(self._root)  # the tenant's folder may be new


class _Bucket(Place):
    def __init__(self, holding: str, settings: PlaceSettings) -> None:
        super().__init__(holding)
        self._settings, self._bucket = settings, settings.bucket

    @cached_property
    def _s3(self) -> Any:
        return aws.client("s3", self._settings)

    def _key(self, folder: str, name: str = "") -> str:
        return f"{self._settings.prefix.strip('/')}/{folder}/{name}".lstrip("/")

    def _names(self, folder: str) -> list[str]:
        prefix, listing = self._key(folder), self._s3.get_paginator("list_objects_v2")
        pages = listing.paginate(Bucket=self._bucket, Prefix=prefix)
        return [e["Key"].removeprefix(prefix) for page in pages for e in page.get("Contents", [])]

    def _read(self, folder: str, name: str, limit: int) -> bytes:
        found = self._s3.get_object(Bucket=self._bucket, Key=self._key(folder, name))
        if found["ContentLength"] <= limit:
            return bytes(found["Body"].read())  # only this notices an answer that is cut off
        return bytes(found["Body"].read(limit))

    def _write(self, folder: str, name: str, content: bytes) -> None:
        self._s3.put_object(Bucket=self._bucket, Key=self._key(folder, name), Body=content)
