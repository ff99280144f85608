"""A backup's file: one line with the format and a signature, then gzipped JSON Lines.

The first JSON line is the `Heading`. The installation's Ed25519 key signs the SHA-256 of all that
follows the signature, so nothing in the file is believed before all of it is.
"""

import gzip
import hashlib
import re
import zlib
from collections.abc import Iterable, Iterator
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import IO, Any

from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from pydantic import BaseModel
from pydantic_core import from_json, to_json

from audit.keys import Trusted, each_of
from control.base.errors import SetupError
from control.core.migrations.versions import Chain

FORMAT = 1
_FIRST_LINE = re.compile(rb"memwarden-backup (\d+) (data|keys) ([0-9a-f]{128})\n")
_LONGEST_FIRST_LINE = 200
_LONGEST_LINE = 1 << 28
_COMMAND = {"data": "restore", "keys": "restore-keys"}


class Heading(BaseModel):
    revision: str  # of the schema
    created_at: datetime


def refusal() -> SetupError:
    return SetupError(
        "The backup is truncated, altered or of another installation, or its signing key is "
        "revoked or newer than the key store. Nothing was changed."
    )


def write(
    file: IO[bytes], chain: Chain, heading: Heading, lines: Iterable[Any], key: Ed25519PrivateKey
) -> None:
    start = file.write(_first_line(chain, bytes(64)))
    # Most of it is ciphertext, so a higher level would only be slower.
    with gzip.GzipFile("", "wb", compresslevel=1, fileobj=file) as packed:
        packed.write(to_json(heading) + b"\n")
        for line in lines:
            packed.write(to_json(line) + b"\n")
    file.seek(start)
    signature = key.sign(_statement(file, chain))
    file.seek(0)
    file.write(_first_line(chain, signature))
    file.flush()


def verify(file: IO[bytes], chain: Chain, trusted: Trusted) -> None:
    if not is_signed(file, chain, trusted):
        raise refusal()


def is_signed(file: IO[bytes], chain: Chain, trusted: Trusted) -> bool:
    signature, statement = _signature(file, chain), _statement(file, chain)
    for key in each_of(trusted):
        with suppress(InvalidSignature):
            key.verify(signature, statement)
            return True
    return False


def read(file: IO[bytes], chain: Chain) -> tuple[Heading, Iterator[Any]]:
    _signature(file, chain)
    lines = _lines(file)
    try:
        return Heading.model_validate(next(lines, None)), lines
    except ValueError:
        raise refusal() from None


def kind_of(path: Path) -> str | None:
    with path.open("rb") as file:
        found = _FIRST_LINE.fullmatch(file.readline(_LONGEST_FIRST_LINE))
    return found[2].decode() if found else None


def _lines(file: IO[bytes]) -> Iterator[Any]:
    try:
        with gzip.GzipFile(fileobj=file, mode="rb") as packed:
            while line := packed.readline(_LONGEST_LINE):
                yield from_json(line)
    except (gzip.BadGzipFile, EOFError, zlib.error, ValueError):
        raise refusal() from None


def _first_line(chain: Chain, signature: bytes) -> bytes:
    return f"memwarden-backup {FORMAT} {chain} {signature.hex()}\n".encode()


def _signature(file: IO[bytes], chain: Chain) -> bytes:
    file.seek(0)
    found = _FIRST_LINE.fullmatch(file.readline(_LONGEST_FIRST_LINE))
    if not found:
        raise SetupError("The file is not a memwarden backup, or is damaged. Nothing was changed.")
    version, kind, signature = (part.decode() for part in found.groups())
    if version != str(FORMAT):
        raise SetupError("The backup's format is from a newer memwarden. Nothing was changed.")
    if kind != chain:
        raise SetupError(f"This backup holds the {kind}. Use `memwarden backup {_COMMAND[kind]}`.")
    return bytes.fromhex(signature)


def _statement(file: IO[bytes], chain: Chain) -> bytes:
    """Worded so that it can be taken for no receipt or checkpoint, which the same key signs."""
    digest = hashlib.sha256()
    while block := file.read(1 << 20):
        digest.update(block)
    return f"memwarden-backup {FORMAT} {chain} sha256:{digest.hexdigest()}".encode()
