"""Reads a file of any size for the residue search."""

from collections.abc import Iterator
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
