"""The kind `files`: a folder for each person under one root. Links are never followed."""

import os
import re
import shutil
import stat
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Self

from pydantic import model_validator

from stores.contract import Check, Person, Reading, Record, Store, StoreError
from stores.layout import Layout
from stores.settings import StoreSettings, Text

_FOLDER = os.O_RDONLY | os.O_DIRECTORY
_MISPLACED = "something is named after the subject outside the layout's place"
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

    def _verify(self, person: Person, saved_ids: Collection[str]) -> Reading:
        owned = self._find(person)
        doubts = self._folders(person)[1]
        if not (owned or saved_ids or doubts):
            doubts = self._blindness(person)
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
        tenant, subject = self._layout.owner(parts[:-1]) or (None, None)
        return Record("/".join(parts), subject, caveat=caveat, tenant=tenant)

    def _check(self) -> list[Check]:
        if os.access(self._root, os.W_OK | os.X_OK):
            return [Check("delete", "ok", "The folder can be written to.")]
        return [Check("delete", "failed", "The folder cannot be written to.")]

    def _blindness(self, person: Person) -> list[str]:
        """Nothing of this person was ever found. Show that it would have been, or say why not."""
        names = "|".join(re.escape(each) for each in person.subjects if each != person.tenant)
        as_a_word = re.compile(rf"(?<![^\W_])(?:{names or '(?!)'})(?![^\W_])")
        owners: dict[str | None, set[str]] = defaultdict(set)
        has_files = False
        for parts, status in self._everything():
            is_folder = stat.S_ISDIR(status.st_mode)
            has_files |= not is_folder
            owner = self._layout.owner(parts if is_folder else parts[:-1])
            if owner and is_folder and len(parts) == self._layout.depth:
                owners[owner[0]].add(owner[1])
                if as_a_word.fullmatch(owner[0] or ""):
                    return [_MISPLACED]
            elif (is_folder and as_a_word.fullmatch(parts[-1])) or (
                not is_folder and not owner and as_a_word.search(parts[-1])
            ):
                return [_MISPLACED]
        if has_files and not owners:
            return ["no folder fits the layout, yet there are files"]
        own = owners.pop(person.tenant if self._layout.has_tenant else None, set())
        if not own and any(not others.isdisjoint(person.subjects) for others in owners.values()):
            return ["this tenant has no folders, yet the subject has one under another name"]
        if _share_a_frame(own, as_a_word):
            return ["every folder's name has a prefix or suffix that the layout lacks"]
        return []


def _share_a_frame(folders: set[str], her_name: re.Pattern[str]) -> bool:
    """Whether her name is in `user_alice` while the others are `user_bob` and so on."""
    shown = [name for name in folders if not name.startswith(".")]
    frames = (
        (name[: found.start()], name[found.end() :])
        for name in shown
        if (found := her_name.search(name)) and found[0] != name
    )
    return any(
        all(name.startswith(before) and name.endswith(after) for name in shown)
        and not all(map(her_name.search, shown))
        for before, after in frames
    )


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


class FilesSettings(StoreSettings):
    path: Text
    layout: Text

    @model_validator(mode="after")
    def _layout_is_safe(self) -> Self:
        if not Layout(self.layout).has_tenant:
            self._require_one_tenant("{tenant} in its layout")
        return self

    def connector(self, base: Path) -> Store:
        return FilesStore(base / self.path, Layout(self.layout))
