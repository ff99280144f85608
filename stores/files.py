"""The kind `files`: a folder or a file for each person under one root. Links are never followed."""

import os
import re
import shutil
import stat
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from itertools import islice
from pathlib import Path
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any, Self

from pydantic import model_validator

from stores import addresses, blobs, file_guess, file_images
from stores.contract import (
    Check,
    Image,
    MisfitError,
    Person,
    Reading,
    Record,
    Store,
    StoreError,
    Swap,
)
from stores.coverage import Coverage
from stores.file_pages import Values, file_pages
from stores.file_tree import FOLDER, DirEntry, NoFolder, Parts, folder_at, look_up, opened, walk
from stores.layout_store import LayoutSettings, LayoutStore
from stores.pages import PAGE_ROWS, Entry, Page, Unread, pages_of
from stores.section import Section, Text
from stores.settings import Reach

if TYPE_CHECKING:
    from stores.recipes.recipe import Recipe

_NOWHERE = "memwarden-erases-nothing/{subject}"  # the layout of a folder that is only watched
_FIRST_NAMES, _FIRST_PEOPLE, _START_BYTES = 1000, 20, 4096
_EMPTY = ("", "[]", "{}")


class FilesStore(LayoutStore):
    purges = True  # a file's bytes go with it, so nothing is locked or rewritten
    leftovers = "other links to the files"
    has_snapshots = True

    def __init__(self, settings: "FilesSettings", base: Path) -> None:
        super().__init__(settings)
        self._root = base / settings.path

    @contextmanager
    def _session(self) -> Iterator[None]:
        if not self._root.is_dir():
            raise StoreError("the root folder does not exist")
        with opened(self._root, FOLDER) as self._root_fd:
            yield

    def _find(self, person: Person) -> list[Record]:
        places = self._places(person)[0]
        if self._layout.is_whole:
            named = self._named(map("/".join, places))
            return [self._record(entry) for entry in named if not entry.is_folder]
        return [self._record(entry) for parts in places for entry in self._files(parts)]

    def _delete(self, person: Person) -> None:
        for parts in self._places(person)[0]:
            with folder_at(self._root_fd, parts[:-1]) as parent:
                if parent is None or not (entry := look_up(parent, parts)):
                    continue
                if not self._layout.is_whole:
                    shutil.rmtree(parts[-1], dir_fd=parent)
                elif not entry.is_folder:
                    os.unlink(parts[-1], dir_fd=parent)
                os.fsync(parent)

    def _delete_tenant(self, tenant: str) -> None:
        prefix, is_its = self._layout.of_tenant(tenant)
        subjects = set()
        for entry in self._below(self._start(prefix)):
            if entry.is_folder and is_its(entry.path + "/"):
                subjects.add(self._layout.owner(entry.path + "/")[1])
            elif not entry.is_folder and is_its(entry.path):
                os.unlink(entry.parts[-1], dir_fd=entry.parent)
        self._delete(Person(tenant, tuple(filter(None, subjects))))

    def _verify(self, person: Person, saved_ids: Collection[str]) -> Reading:
        owned = self._find(person)
        doubts = self._places(person)[1]
        if not (owned or saved_ids or doubts):
            doubts = self._layout.blindness(person, self._keys())
        by_id = [
            self._record(DirEntry(self._root_fd, path.split("/"), os.lstat(self._root / path)))
            for path in saved_ids
            if os.path.lexists(self._root / path)
        ]
        return Reading(owned, by_id, doubts)

    def _purge(self) -> list[str]:
        return []

    def _scan(self, *, vectors: bool) -> Iterator[Record]:
        return (self._record(entry, file_images.text_of(entry)) for entry in self._in_layout())

    def _inventory(self) -> Iterator[Record]:
        return map(self._record, self._in_layout())

    def _capture(self, tenant: str, ids: Collection[str] | None) -> Iterator[Image]:
        prefix, is_its = self._reach(tenant)
        start = self._start(prefix)
        for entry in self._files(start) if ids is None else self._named(filter(is_its, set(ids))):
            subject = self._layout.owner(entry.path)[1]
            if is_its(entry.path) and (image := file_images.image_of(entry, subject)):
                yield image

    def _put_back(self, tenant: str, swaps: Sequence[Swap]) -> dict[str, str]:
        make = partial(file_images.make, self._root_fd)
        return blobs.make_each(swaps, self._reach(tenant)[1], make)

    def with_text(self, image: Image, text: str) -> Image | None:
        return blobs.with_text(image, text)

    def _keys(self) -> Iterator[str]:
        """A folder's path ends with a slash."""
        return (entry.path + "/" * entry.is_folder for entry in self._below([]))

    def _reach(self, tenant: str) -> tuple[str, Callable[[str], bool]]:
        prefix, is_its = self._layout.of_tenant(tenant, for_snapshots=True)
        return prefix, lambda path: _leads_down(path) and is_its(path)

    def _start(self, prefix: str) -> Parts:
        """The deepest folder that holds all paths with this prefix."""
        parts = prefix.split("/")[:-1]
        try:
            with folder_at(self._root_fd, parts):
                return parts
        except NoFolder as cause:
            raise StoreError(str(cause)) from None

    def _places(self, person: Person) -> tuple[list[Parts], list[str]]:
        """The person's folders or files that are safe to touch, and what is wrong with others."""
        (subjects, doubts), places = self._layout.safe_subjects(person), list[Parts]()
        for parts in (self._layout.place(person.tenant, each) for each in subjects):
            try:
                with folder_at(self._root_fd, parts[:-1] if self._layout.is_whole else parts):
                    places.append(parts)
            except ValueError as unsafe:
                doubts.append(f"{unsafe}, so nothing was touched under that name")
        return places, doubts

    def _coverage(self) -> Coverage:
        root = self._root.resolve()
        return Coverage(str(root), layout=self._layout, paths=(root,))

    def _read_pages(self, neighbours: Sequence[Coverage]) -> Iterator[Page | Unread]:
        root = self._root.resolve()
        is_ours = self._uncovered(neighbours)
        # Opening and closing a database of memwarden's own would release this process's locks.
        theirs = {path for each in neighbours for path in each.paths} - {root}
        names = []
        with self._session():
            for entry in walk(self._root_fd, [], lambda parts: root.joinpath(*parts) in theirs):
                path = entry.path + "/" * entry.is_folder
                if not is_ours(path):
                    continue
                inside = _names_in(entry) if entry.is_folder else []
                if inside is None:
                    theirs.add(root / entry.path)
                    yield Unread("file", entry.path, "it may not be read")
                if not inside:  # an empty folder still names its owner, but holds no record
                    names.append(self._layout.entry(path))
                if stat.S_ISREG(entry.status.st_mode):
                    yield from self._content(entry, root)
                elif stat.S_ISLNK(entry.status.st_mode) and not self._layout.owner(path)[1]:
                    yield Unread("", "what symbolic links lead to", "none is followed", False)
                if len(names) == PAGE_ROWS:
                    yield from pages_of("file", ".", names, is_mapped=True)
                    names = []
        yield from pages_of("file", ".", names, is_mapped=True)

    def _content(self, entry: DirEntry, root: Path) -> Iterator[Page | Unread]:
        try:
            descriptor = os.open(entry.parts[-1], file_images.READ, dir_fd=entry.parent)
        except FileNotFoundError:
            return
        except PermissionError:
            yield Unread("file", entry.path, "it may not be read")
            return
        with open(descriptor, "rb") as file:
            owned = partial(self._entry, entry.path)
            yield from file_pages(file, root / entry.path, entry.path, owned)

    def _entry(self, path: str, values: Values) -> Entry:
        return self._layout.entry(path, values)

    def _fits(self, fingerprint: "FilesFingerprint") -> bool:
        """By the files of the first few people."""
        ending = "" if self._layout.is_whole else "/"
        with os.scandir(self._root) as entries:
            names = [each.name for each in islice(entries, _FIRST_NAMES)]
        is_whole = not fingerprint.files
        owned = [self._root / e for e in names if self._layout.owner(e + ending)[1]][:_FIRST_PEOPLE]
        files = owned if is_whole else [e for each in owned for e in each.glob(fingerprint.files)]
        starts = [start for each in files if (start := _start_of(each)).strip() not in _EMPTY]
        if not all(map(fingerprint.pattern.search, starts)):
            raise MisfitError("a person's file is not as the framework writes it")
        return bool(starts)

    def _below(self, parts: Parts) -> Iterator[DirEntry]:
        with folder_at(self._root_fd, parts) as folder:
            if folder is not None:
                yield from walk(folder, parts)

    def _files(self, parts: Parts) -> Iterator[DirEntry]:
        return (entry for entry in self._below(parts) if not entry.is_folder)

    def _in_layout(self) -> Iterator[DirEntry]:
        start = self._layout.start
        return (entry for entry in self._files(self._start(start)) if entry.path.startswith(start))

    def _named(self, paths: Iterable[str]) -> Iterator[DirEntry]:
        for parts in (path.split("/") for path in paths):
            with suppress(NoFolder), folder_at(self._root_fd, parts[:-1]) as folder:
                if folder is not None and (entry := look_up(folder, parts)):
                    yield entry

    def _record(self, entry: DirEntry, text: str | None = None) -> Record:
        caveat = None
        if stat.S_ISLNK(entry.status.st_mode):
            caveat = "the target of a symbolic link, which was removed but not followed"
        elif entry.status.st_nlink > 1:
            caveat = "another hard link to one of the files"
        tenant, subject = self._layout.owner(entry.path)
        return Record(entry.path, subject, text, caveat=caveat, tenant=tenant)

    def _check(self) -> list[Check]:
        if os.access(self._root, os.W_OK | os.X_OK):
            return [Check("delete", "ok", "The folder can be written to.")]
        return [Check("delete", "failed", "The folder cannot be written to.")]


def _names_in(folder: DirEntry) -> list[str] | None:
    """None if they may not be read."""
    try:
        with opened(f"{folder.parts[-1]}/.", FOLDER, folder.parent) as descriptor:
            return os.listdir(descriptor)
    except (PermissionError, FileNotFoundError) as error:
        return None if isinstance(error, PermissionError) else []


def _start_of(path: Path) -> str:
    """Nothing, if it is no regular file or has just been removed."""
    with suppress(OSError), open(os.open(path, file_images.READ), "rb") as file:
        return (file.read(_START_BYTES) or b"").decode(errors="replace")
    return ""


def _leads_down(path: str) -> bool:
    return "\0" not in path and not {"", ".", ".."} & set(path.split("/"))


class FilesFingerprint(Section):
    """What a recipe's files look like."""

    files: Text = ""  # a pattern in a person's folder. Nothing, if a person has one file
    pattern: re.Pattern[str]  # is found in the start of each


class FilesSettings(LayoutSettings):
    of_folders = True

    path: Text
    layout: Text = _NOWHERE
    watch_only: bool = False
    fingerprint: FilesFingerprint | None = None

    @model_validator(mode="after")
    def _has_a_layout_unless_watched(self) -> Self:
        if self.watch_only != (self.layout == _NOWHERE):
            raise ValueError("give either a layout, or watch_only = true")
        return self

    def connector(self, base: Path) -> Store:
        build = resolve_name("stores.watched:WatchedStore") if self.watch_only else FilesStore
        store: Store = build(self, base)
        return store

    def reaching(self, reach: Reach) -> dict[str, Any] | None:
        block = super().reaching(reach)
        return block and {key: each for key, each in block.items() if key != "watch_only"}

    @classmethod
    @addresses.quick
    def recognises(cls, address: str, base: Path) -> bool:
        return bool(cls._evident(address, base))

    @classmethod
    def propose(cls, address: str, base: Path) -> list[dict[str, Any]]:
        with addresses.inspecting():
            blocks = cls._evident(address, base) or [
                {"layout": each} for each in cls._guess_layouts({"path": address}, base, "/")
            ]
        return [{"path": address, **each} for each in blocks]

    @classmethod
    def places_for(cls, recipe: "Recipe", address: str, base: Path) -> Iterable[dict[str, Any]]:
        return [{"path": address}] * os.path.isdir(base / address)

    @staticmethod
    def _evident(address: str, base: Path) -> list[dict[str, Any]]:
        if not (folder := (base / address).resolve()).is_dir():
            return []
        layouts = file_guess.layouts_in(folder, base.resolve())
        if not layouts and file_guess.has_a_faiss_index(folder):
            return [{"watch_only": True}]
        return [{"layout": each} for each in layouts]
