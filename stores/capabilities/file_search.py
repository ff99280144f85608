"""Giving the store's files to the search for what a purge has left."""

from collections.abc import Iterator

from stores.capabilities.guard import Guarded
from stores.records import Chunk, StoreError


class FileSearch(Guarded):
    # Set where `read_files` works. Stores that share files have the same value.
    files_id: str | None = None

    def read_files(self) -> Iterator[Chunk]:
        """The store's files, decoded as far as needed to search them. Called outside a session."""
        with self._guard():
            yield from self._read_files()

    def _read_files(self) -> Iterator[Chunk]:
        raise StoreError("this store's files cannot be read")
