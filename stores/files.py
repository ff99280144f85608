"""The kind `files`: a folder for each person under one root. Links are never followed."""

import os
import shutil
import stat
from collections.abc import Collection, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from stores.contract import Check, Person, Reading, Record, Store, StoreError
from stores.layout import Layout, LayoutSettings
from stores.layout_guess import guess_layouts
from stores.layout_sight import blindness
from stores.settings import Text

_FOLDER = os.O_RDONLY | os.O_DIRECTORY
Parts = Sequence[str]


class FilesStore(Store):
    purges = True  # a file's bytes go with it, so nothing is locked or rewritten
    leftovers = "other links to the files"

    def __init__(self, root: Path, layout: Layout) -> None:
        self._root = root
        self._layout = layout

    @contextmanager
    def _session(self) -> Iterator[None]:
        if not self._root.is_dir():
            raise StoreError("the root folder does not exist")
        with _opened(self._root, _FOLDER) as self._root_fd:
            yield

    def _find(self, person: Person) -> list[Record]:
        records = []
        for parts in self._folders(person)[0]:
            with self._parent_of(parts) as parent:
                if parent is not None:
                    entries = _walk(parent, parts)
                    records += [self._record(*entry) for entry in entries if _is_record(entry[1])]
        return records

    def _delete(self, person: Person) -> None:
        for parts in self._folders(person)[0]:
            with self._parent_of(parts) as parent:
                if parent is not None:
                    shutil.rmtree(parts[-1], dir_fd=parent)
                    os.fsync(parent)

    def _delete_tenant(self, tenant: str) -> None:
        _, is_its = self._layout.of_tenant(tenant)
        super()._delete_tenant(tenant)
        for record in self._scan(vectors=False):  # what lies beside its people's folders
            if is_its(record.id):
                os.unlink(record.id, dir_fd=self._root_fd)

    def _verify(self, person: Person, saved_ids: Collection[str]) -> Reading:
        owned = self._find(person)
        doubts = self._folders(person)[1]
        if not (owned or saved_ids or doubts):
            doubts = blindness(self._layout, person, self.paths())
        by_id = [
            self._record(path.split("/"), os.lstat(self._root / path))
            for path in saved_ids
            if os.path.lexists(self._root / path)
        ]
        return Reading(owned, by_id, doubts)

    def _purge(self) -> list[str]:
        return []

    def _scan(self, *, vectors: bool) -> Iterator[Record]:
        return (self._record(*entry) for entry in self._everything() if _is_record(entry[1]))

    def paths(self) -> Iterator[str]:
        """The path of everything under the root. A folder's ends with a slash."""
        with self._guard():
            for parts, status in self._everything():
                yield "/".join(parts if _is_record(status) else [*parts, ""])

    def _folders(self, person: Person) -> tuple[list[Parts], list[str]]:
        """The person's folders that are safe to touch, and what is wrong with the others."""
        folders, doubts = list[Parts](), set()
        for subject in person.subjects:
            try:
                parts = self._layout.place(person.tenant, subject)
                with self._parent_of(parts):
                    folders.append(parts)
            except ValueError as unsafe:
                doubts.add(f"{unsafe}, so nothing was touched under that name")
        return folders, sorted(doubts)

    @contextmanager
    def _parent_of(self, parts: Parts) -> Iterator[int | None]:
        """Open the folder that holds a person's folder, or give None if she has none."""
        with ExitStack() as stack:
            parent = current = self._root_fd
            for name in parts:
                # By listing, because a file system may ignore case or accents when it opens.
                if name not in os.listdir(current):
                    yield None
                    return
                if not stat.S_ISDIR(os.lstat(name, dir_fd=current).st_mode):
                    raise ValueError("the layout leads to a link or a file instead of a folder")
                parent = current
                current = stack.enter_context(_opened(name, _FOLDER | os.O_NOFOLLOW, parent))
            yield parent

    def _everything(self) -> Iterator[tuple[Parts, os.stat_result]]:
        for name in os.listdir(self._root_fd):
            yield from _walk(self._root_fd, [name])

    def _record(self, parts: Parts, status: os.stat_result) -> Record:
        caveat = None
        if stat.S_ISLNK(status.st_mode):
            caveat = "the target of a symbolic link, which was removed but not followed"
        elif status.st_nlink > 1:
            caveat = "another hard link to one of the files"
        tenant, subject = self._layout.owner("/".join(parts))
        return Record("/".join(parts), subject, caveat=caveat, tenant=tenant)

    def _check(self) -> list[Check]:
        if os.access(self._root, os.W_OK | os.X_OK):
            return [Check("delete", "ok", "The folder can be written to.")]
        return [Check("delete", "failed", "The folder cannot be written to.")]


def _is_record(status: os.stat_result) -> bool:
    return not stat.S_ISDIR(status.st_mode)


@contextmanager
def _opened(path: Path | str, flags: int, parent: int | None = None) -> Iterator[int]:
    descriptor = os.open(path, flags, dir_fd=parent)
    try:
        yield descriptor
    finally:
        os.close(descriptor)


def _walk(parent: int, parts: Parts) -> Iterator[tuple[Parts, os.stat_result]]:
    """An entry and all below it. Unlike `os.walk`, an unreadable folder is an error."""
    status = os.lstat(parts[-1], dir_fd=parent)
    yield parts, status
    if stat.S_ISDIR(status.st_mode):
        with _opened(parts[-1], _FOLDER | os.O_NOFOLLOW, parent) as folder:
            for name in os.listdir(folder):
                yield from _walk(folder, [*parts, name])


class FilesSettings(LayoutSettings):
    of_folders = True

    path: Text

    def connector(self, base: Path) -> Store:
        return FilesStore(base / self.path, self.parsed_layout)

    @classmethod
    def propose(cls, address: str, base: Path) -> list[dict[str, Any]]:
        store = FilesStore(base / address, Layout("{subject}/"))
        with store.session():
            layouts = guess_layouts(store.paths(), "/")
        return [{"path": address, "layout": layout} for layout in layouts]
