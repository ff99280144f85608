"""Reads a file of any size for the residue search."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from stores.contract import Chunk

CHUNK_SIZE = 8 << 20
OVERLAP = 256  # longer than anything searched for, so that no match falls between two chunks


def read_raw(path: Path, place: str) -> Iterator[Chunk]:
    with path.open("rb") as file:
        tail = b""
        while block := file.read(CHUNK_SIZE):
            yield Chunk(place, tail + block)
            tail = block[-OVERLAP:]


def read_present(paths: Iterable[Path], place: str) -> Iterator[Chunk]:
    """Skips those that do not exist, as a running program's files come and go."""
    for path in paths:
        with suppress(FileNotFoundError):
            yield from read_raw(path, place)
