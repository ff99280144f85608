"""Reads and writes the files that a command is given. A failure is a usage error."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from control.app.cli.status import UsageError


@contextmanager
def reading(path: Path) -> Iterator[IO[bytes]]:
    try:
        file = path.open("rb")
    except OSError as error:
        raise UsageError(f"{path} cannot be read: {error.strerror}.") from None
    with file:
        yield file


def read_text(path: Path) -> str:
    try:
        return read_file(path).decode("utf-8-sig")
    except UnicodeDecodeError:
        raise UsageError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None


def read_file(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        raise UsageError(f"{path} cannot be read: {error.strerror}.") from None


@contextmanager
def writing(path: Path) -> Iterator[IO[bytes]]:
    """The file appears whole or not at all."""
    from stores import durable

    if path.exists() and not path.is_file():
        raise UsageError(f"{path} cannot be written: it is not an ordinary file.")
    try:
        scratch = tempfile.TemporaryDirectory(dir=path.parent, prefix=".memwarden-")
    except OSError as error:
        raise UsageError(f"{path} cannot be written: {error.strerror}.") from None
    with scratch as folder:
        draft = Path(folder, "draft")
        with draft.open("wb") as file:
            yield file
        durable.replace(path, draft=draft)
