"""A `files` store from which nothing is erased. Only the cross-check looks for a subject in it."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace

from stores.contract import Check, Person, Reading, Record, StoreError
from stores.coverage import Coverage
from stores.file_pages import Values
from stores.file_tree import DirEntry
from stores.files import FilesStore
from stores.guessing import likeliest
from stores.pages import Entry, Page, Unread, page_of
from stores.rows import as_text

MAX_OWNERS = 1000
_BY_HAND = (
    "This folder is only watched. If a file in it names the subject, have the application delete "
    "those records and save the file anew, as LangChain's FAISS does with delete and save_local, "
    "and erase again."
)


class WatchedStore(FilesStore):
    has_snapshots = False

    def _find(self, person: Person) -> list[Record]:
        return []

    def _verify(self, person: Person, saved_ids: Collection[str]) -> Reading:
        return Reading([], [], [], remark=_BY_HAND)

    def _delete(self, person: Person) -> None:
        """The cross-check then finds all that is the subject's, which is `remaining`."""

    def _delete_tenant(self, tenant: str) -> None:
        if any(self._in_layout()):
            raise StoreError("the folder is only watched, so empty it by hand")

    def _in_layout(self) -> Iterator[DirEntry]:
        return self._files([])

    def _coverage(self) -> Coverage:
        """In a folder that holds more than indexes, other stores are still to be found."""
        is_all_ours = all(each.suffix in (".faiss", ".pkl") for each in self._root.glob("*"))
        return replace(super()._coverage(), layout=None if is_all_ours else self._layout)

    def _read_pages(self, neighbours: Sequence[Coverage]) -> Iterator[Page | Unread]:
        """Also shows what the files' owners look like, since a search for an email proves nothing
        where all are UUIDs."""
        self._owners = set[str]()
        yield from super()._read_pages(neighbours)
        if owners := [Entry({}, each) for each in self._owners]:
            page = page_of("file", ".", owners, [b""] * len(owners), is_mapped=True)
            yield replace(page, columns={"": page.columns[""]})  # they were searched where they lie

    def _entry(self, path: str, values: Values) -> Entry:
        field = likeliest("subject", list(values)) if len(self._owners) < MAX_OWNERS else None
        if field and (owner := as_text(values[field])):
            self._owners.add(owner)
        return super()._entry(path, values)

    def _check(self) -> list[Check]:
        return [Check("delete", "warning", "The folder is only watched, so nothing is deleted.")]
