"""The files of one bank, subject and purpose, as an agent may see them in one transaction."""

import json
from collections import defaultdict
from collections.abc import Iterable
from functools import cached_property
from typing import Any

from sqlalchemy import Select, bindparam, select

from control.base.db import in_batches
from control.base.rows import fetch, fetch_by
from control.core.keys.keyring import OwnedKey
from control.core.revisions import content
from control.core.revisions.blame import is_file
from control.core.revisions.content import Content
from control.core.revisions.models import RevisionRow, memories, revisions
from control.core.transaction import Tx
from control.memory.files import paths
from control.memory.files.document import Document, text_of
from control.memory.ledger import history, visibility
from control.memory.schemas.memories import Scoped

# A file's `key_hash` is its id after this, so that one range of an index holds an owner's files.
KEY_PREFIX, _PAST_THE_KEYS = b"file:", b"file;"
_CONFLICT = ".conflict-"

_HEADS = select(revisions).filter_by(purpose=bindparam("purpose"))
_HEADS = _HEADS.where(visibility.is_current(revisions))
_AT = _HEADS.filter_by(key_id=bindparam("owner"), bank=bindparam("bank"))
_AT = _AT.filter_by(fingerprint=bindparam("path"))
_FILES = select(memories.c.id).filter_by(key_id=bindparam("owner"), bank=bindparam("bank"))
_FILES = _FILES.where(memories.c.key_hash.between(KEY_PREFIX, _PAST_THE_KEYS))
_ALL = _HEADS.filter_by(state="active", forgotten_at=None).where(revisions.c.memory_id.in_(_FILES))
_ALLOWED = select(*revisions.c["memory_id", "number", "id"]).where(
    revisions.c.memory_id.in_(bindparam("files")),
    revisions.c.number.in_(bindparam("numbers")),
    ~visibility.is_stopped(revisions),
)


def path_hash(owner: OwnedKey, path: str) -> bytes:
    """The `fingerprint` of a file's revision."""
    return owner.key.digest("path", path.encode())


class File:
    """A file as of one revision, its `head`."""

    def __init__(self, tx: Tx, head: RevisionRow, body: Content) -> None:
        assert body.blame is not None
        self._tx, self.head, self.body, self.path = tx, head, body, str(body.key)
        self.base, self.deleted = body.blame.base, body.blame.deleted
        self.named_by = body.blame.named_by or head.number
        self.origins = {each or head.number for each in body.blame.origins} | {head.number}

    @cached_property
    def document(self) -> Document:
        return Document.of(self.body, self.head.number)

    @cached_property
    def allowed(self) -> dict[int, int]:
        """The ids, by number, of its revisions whose lines may be shown. Age does not bar one: its
        lines last as long as the file does."""
        return _allowed(self._tx, [self])[self.head.memory_id]

    @cached_property
    def text(self) -> str:
        if self.origins <= self.allowed.keys():
            return self.body.text
        return text_of(self.document.shown(self.allowed.keys()))

    @property
    def exists(self) -> bool:
        if self.deleted or self.head.state != "active":
            return False
        return self.named_by in self.allowed or bool(self.text)

    @property
    def version(self) -> str:
        """It also changes with a switch, or a write would drop lines that its writer never saw."""
        seen = json.dumps([self.head.memory_id, self.head.number, self.text])
        return self._tx.keys.index_key.digest("file", seen.encode())[:16].hex()

    def edited_one(self) -> "File | None":
        return revision(self._tx, self.head.memory_id, self.base)


def revision(tx: Tx, memory_id: str, number: int | None) -> File | None:
    """None if its text has ended or is gone."""
    row = fetch_by(tx.db, RevisionRow, memory_id=memory_id, number=number).first()
    readable = [row] if row and not history.is_over(row, tx.now) else []
    return next((File(tx, *each) for each in content.unseal_each(readable, tx.keys)), None)


class Tree:
    def __init__(self, tx: Tx, scope: Scoped) -> None:
        self._tx, self._asked = tx, {**visibility.parameters(tx, scope.purpose), "bank": scope.bank}
        self._owner = tx.keys.find(tx.keys.memory_owner(scope.bank, scope.subject))

    def __len__(self) -> int:
        return len(self._all)

    def file(self, path: str) -> File | None:
        """Unlike `below`, this decrypts only the files that claim the path."""
        claimed = dict.fromkeys([path, path.rpartition(_CONFLICT)[0] or path])
        return next(filter(None, (_named(self._at(each)).get(path) for each in claimed)), None)

    def below(self, folder: str) -> dict[str, File]:
        inside = sorted(path for path in self._all if path.startswith(f"{folder}/"))
        return {path: self._all[path] for path in inside}

    def is_taken(self, path: str) -> bool:
        blocking = self._all.keys() & {path, *paths.folders_above(path)}
        return path == paths.ROOT or bool(blocking or self.below(path))

    def vacated(self, path: str) -> File | None:
        """The file that a new one at this path continues: hidden, deleted or not yet released."""
        for file in self._at(path):
            if file.head.state == "active" or file.base is None:
                return file
        return None

    @cached_property
    def _all(self) -> dict[str, File]:
        files = self._heads(_ALL)
        allowed = _allowed(self._tx, files)
        for file in files:
            file.allowed = allowed[file.head.memory_id]
        return _named(files)

    def _at(self, path: str) -> list[File]:
        return self._heads(_AT, path=self._owner and path_hash(self._owner, path))

    def _heads(self, query: Select[Any], **more: object) -> list[File]:
        """The last written first."""
        if self._owner is None:
            return []
        asked = {**self._asked, "owner": self._owner.id, **more}
        found = fetch(self._tx.db, RevisionRow, query, asked)
        rows = sorted((row for row in found if is_file(row.memory_id)), key=lambda row: -row.id)
        return [File(self._tx, *each) for each in content.unseal_each(rows, self._tx.keys)]


def _allowed(tx: Tx, files: list[File]) -> dict[str, dict[int, int]]:
    found = defaultdict[str, dict[int, int]](dict)
    for batch in in_batches(files, 100):
        asked = visibility.parameters(tx, batch[0].head.purpose)
        asked["files"] = [file.head.memory_id for file in batch]
        for numbers in in_batches(set[int]().union(*(file.origins for file in batch))):
            for row in tx.db.execute(_ALLOWED, {**asked, "numbers": numbers}):
                found[row.memory_id][row.number] = row.id
    return found


def _named(heads: Iterable[File]) -> dict[str, File]:
    """A rollback or a lifted switch can bring a file back to a path that is in use. The last one
    written keeps the path."""
    claims = defaultdict(list)
    for file in heads:
        if file.exists:
            claims[file.path].append(file)
    return {
        f"{path}{_CONFLICT}{file.head.memory_id[-8:]}" if place else path: file
        for path, files in claims.items()
        for place, file in enumerate(files)
    }
