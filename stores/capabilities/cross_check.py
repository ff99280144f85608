"""Giving the cross-check all that the login can read. Without it, a store is never `purged`."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import replace

from stores.capabilities.listing import Listing
from stores.coverage import Coverage
from stores.pages import Entry, Page, Unread, pages_of
from stores.records import entry_of


class CrossChecked(Listing, ABC):
    def coverage(self) -> Coverage:
        """What the mapping covers. It connects to nothing."""
        with self._guard():
            return self._coverage()

    def read_pages(self, neighbours: Sequence[Coverage]) -> Iterator[Page | Unread]:
        """For the cross-check: all that the login can read, mapped or not, of every tenant, less
        what these other stores cover. Called outside a session."""
        with self._guard():
            for page in self._read_pages(neighbours):
                yield self._guarded(page) if isinstance(page, Page) else page

    @abstractmethod
    def _session(self) -> AbstractContextManager[None]: ...

    def _coverage(self) -> Coverage:
        return Coverage()

    def _read_pages(self, neighbours: Sequence[Coverage]) -> Iterator[Page | Unread]:
        yield Unread("", "whatever lies beyond the mapping", "this kind cannot read it", False)
        if type(self)._scan is not Listing._scan:
            with self._session():
                entries = map(entry_of, self.scan(vectors=False, common=True))
                yield from pages_of("the", "records", entries, is_mapped=True)

    def _guarded(self, page: Page) -> Page:
        def entries(positions: Sequence[int]) -> list[Entry]:
            with self._guard():
                return list(page.entries(positions))

        return replace(page, entries=entries)
