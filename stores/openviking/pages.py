"""An account's files, snapshots and uploads, and the server's databases, for the cross-check."""

import json
import re
from collections.abc import Iterator, Sequence
from functools import partial
from io import BytesIO
from pathlib import Path

from stores.coverage import Coverage
from stores.file_pages import Values, file_pages
from stores.openviking import snapshots, uploads
from stores.openviking.workspace import SUMMARIES, Workspace
from stores.pages import Entry, Page, Unread, pages_of
from stores.product_pages import COVERED, Pointer, content_pages, is_leaf, paths_under

WRITTEN = Pointer("written_to")
_PEER = re.compile(r"user/[^/]+/peers/([^/]+)(?=/)")
_UNREAD = (
    Unread("", "the index", "the server locks it, and makes it of the files", blocks=False),
    Unread("", "who wrote a shared file", "OpenViking forgets that after a day", blocks=False),
)


class Pages:
    def __init__(
        self, workspace: Workspace, neighbours: Sequence[Coverage], *, drops_snapshots: bool
    ) -> None:
        self._files, self._neighbours, self._drops = workspace, neighbours, drops_snapshots
        self._users = workspace.users()
        self._owners = set(self._users)
        self._names: dict[str, Entry] = {}

    def __iter__(self) -> Iterator[Page | Unread]:
        yield from _UNREAD
        yield from self._account()
        yield from self._snapshots()
        yield from self._server()
        owners = [Entry({}, each, each) for each in self._owners]
        yield from pages_of("file", ".", [*owners, *self._names.values()], is_mapped=True)

    def _account(self) -> Iterator[Page | Unread]:
        files, summaries, places = self._files, list[Path](), list[tuple[str, str]]()
        for path in paths_under(files.files, self._neighbours):
            name, place = path.relative_to(files.files).as_posix(), self._place(path)
            places.append((place, name))
            if not is_leaf(path) or name == "_system/users.json":
                continue
            owner = self._note(name + "/" * path.is_dir())
            if name == "_system/groups.json":
                yield from pages_of("file", place, self._members(path), is_mapped=False)
            elif path.name in SUMMARIES and not owner:
                summaries.append(path)
            else:
                is_common = not (owner or name.startswith("_system/"))
                entry_of = partial(Entry, subject=owner, is_common=is_common)
                yield from content_pages(path, place, entry_of)
        shared = [(files.files / f, e) for e in self._owners for f in files.shared_folders([e])]
        for path in summaries:  # the delete of a folder below has it written again
            below = [(None, owner) for f, owner in shared if f.is_relative_to(path.parent)]
            entry_of = partial(Entry, is_common=True, also=below)
            yield from content_pages(path, self._place(path), entry_of)
        yield from WRITTEN.pages("file", places)

    def _snapshots(self) -> Iterator[Page | Unread]:
        folder, top = self._files.snapshots, self._place(self._files.snapshots)
        versions = list(snapshots.files(folder))
        # With drop_snapshots, they all go with anyone who has a folder in them.
        folders = {part for name, _ in versions for part in name.split("/")[:-1]}
        also = [(None, each) for each in folders if self._drops]
        for name, path in versions:
            if not self._files.owner(name):  # the exact read finds the others
                place, entry_of = f"{top}/{name}", partial(Entry, is_common=True, also=also)
                self._names[place] = entry_of({}, place=place, name=name)
                content = BytesIO(snapshots.content(path))
                yield from file_pages(content, self._files.files / name, place, entry_of)

    def _server(self) -> Iterator[Page | Unread]:
        """All else, but for other accounts' part of it."""
        root, origins = self._files.root, uploads.origins(self._files)
        traced = {e: it for path, it in origins.items() for e in uploads.with_its_notes(path)}
        apart = {root / each for each in ("viking", ".ovgit", "vectordb")}
        for path in filter(is_leaf, paths_under(root, self._neighbours, apart.__contains__)):
            place = self._place(path)
            if not (origin := traced.get(path)):
                self._names[place] = Entry({}, place=place, name=place)
                yield from content_pages(path, place, self._row)
            elif origin.is_ours:
                entry_of = partial(Entry, subject=origin.owner, is_common=not origin.owner)
                yield from content_pages(path, place, entry_of)

    def _row(self, row: Values) -> Entry:
        if row.get("account_id") not in (None, self._files.files.name):
            return COVERED
        return Entry(row, subject=row["user_id"] if row.get("user_id") in self._users else None)

    def _members(self, path: Path) -> Iterator[Entry]:
        for name, group in json.loads(path.read_bytes())["groups"].items():
            yield Entry({"group": name})
            for user in group["members"]:
                yield Entry({"user_id": user}, subject=user if user in self._users else None)

    def _note(self, name: str) -> str | None:
        """What a user calls a file is that user's text. A peer is a person in its own right."""
        top = self._place(self._files.files)
        if owner := self._files.owner(name):
            self._owners.add(owner)
        if peer := _PEER.match(name):
            self._names[peer[0]] = Entry({}, place=f"{top}/{peer[0]}", name=peer[1])
        elif not owner:
            self._names[name] = Entry({}, place=f"{top}/{name}", name=name)
        return owner

    def _place(self, path: Path) -> str:
        return path.relative_to(self._files.root).as_posix()
