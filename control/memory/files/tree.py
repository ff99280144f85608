"""The files of one bank, subject and purpose, as an agent may see them in one transaction."""

import json
from collections import defaultdict
from collections.abc import Iterable
from functools import cached_property

from sqlalchemy import bindparam, select

from control.base.db import in_batches
from control.base.prepared import Prepared, one_of
from control.base.rows import fetch_by
from control.core.keys.keyring import OwnedKey
from control.core.revisions import content
from control.core.revisions.blame import is_file
from control.core.revisions.content import Content
from control.core.revisions.models import RevisionRow, memories, revisions
from control.core.transaction import Tx
from control.memory.files import paths
from control.memory.files.document import Document, text_of
from control.memory.ledger import history, term_index, visibility
from control.memory.schemas.memories import Scoped

# A file's `key_hash` is its id after this, so that one range of an index holds an owner's files.
KEY_PREFIX, _PAST_THE_KEYS = b"file:", b"file;"
_CONFLICT = ".conflict-"

_HEADS = select(revisions).filter_by(purpose=bindparam("purpose"))
_HEADS = _HEADS.where(visibility.is_current(revisions))
_AT = Prepared(
    _HEADS.filter_by(
        key_id=bindparam("owner"), bank=bindparam("bank"), fingerprint=bindparam("path")
    ),
    RevisionRow,
)
_FILES = select(memories.c.id).filter_by(key_id=bindparam("owner"), bank=bindparam("bank"))
_FILES = _FILES.where(memories.c.key_hash.between(KEY_PREFIX, _PAST_THE_KEYS))
_ALL = Prepared(
    _HEADS.filter_by(state="active", forgotten_at=None)
    .where(revisions.c.memory_id.in_(_FILES))
    .with_only_columns(revisions.c.id)
)
_WITH_IDS = Prepared(select(revisions).where(one_of(revisions.c.id, "ids")), RevisionRow)
_ALLOWED = Prepared(
    select(*revisions.c["memory_id", "number", "id"]).where(
        one_of(revisions.c.memory_id, "files"),
        one_of(revisions.c.number, "numbers"),
        ~visibility.is_stopped(revisions),
    )
)


def path_hash(owner: OwnedKey, path: str) -> bytes:
    """The `fingerprint` of a file's revision."""
    return owner.key.digest("path", path.encode())


def folder_term(folder: str) -> str:
    """A file's revision is indexed under every folder above it."""
    return f"folder:{folder}"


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
    """It remembers what it has read, so it does not show a change that is made after that."""

    def __init__(self, tx: Tx, scope: Scoped) -> None:
        self._tx, self._bank = tx, scope.bank
        self._owner = tx.keys.find(tx.keys.memory_owner(scope.bank, scope.subject))
        place = {"owner": self._owner and self._owner.id, "bank": scope.bank}
        self._asked = {**visibility.parameters(tx, scope.purpose), **place}
        self._claims: dict[str, list[File]] = {}
        self._below: dict[str, dict[str, File]] = {}

    def holds(self, number: int) -> bool:
        """At least that many files."""
        return len(self._ids) >= number and len(self.below(paths.ROOT)) >= number

    def file(self, path: str) -> File | None:
        claimed = dict.fromkeys([path, path.rpartition(_CONFLICT)[0] or path])
        return next(filter(None, (_named(self._at(each)).get(path) for each in claimed)), None)

    def below(self, folder: str) -> dict[str, File]:
        if folder not in self._below:
            ids = self._perhaps_below(folder)
            files = self._heads(_WITH_IDS, ids=list(ids)) if ids else []
            inside = [file for file in files if file.path.startswith(f"{folder}/")]
            allowed = _allowed(self._tx, inside)
            for file in inside:
                file.allowed = allowed[file.head.memory_id]
            self._below[folder] = dict(sorted(_named(inside).items()))
        return self._below[folder]

    def is_taken(self, path: str) -> bool:
        blocking = (each for each in (path, *paths.folders_above(path)) if each != paths.ROOT)
        return path == paths.ROOT or any(map(self.file, blocking)) or bool(self.below(path))

    def vacated(self, path: str) -> File | None:
        """The file that a new one at this path continues: hidden, deleted or not yet released."""
        for file in self._at(path):
            if file.head.state == "active" or file.base is None:
                return file
        return None

    @cached_property
    def _ids(self) -> set[int]:
        """Of the active heads."""
        return set(_ALL.scalars(self._tx.db, self._asked)) if self._owner else set()

    def _perhaps_below(self, folder: str) -> set[int]:
        """The index rules out the heads that it has under other folders, so those are never
        decrypted. It says nothing of one that it lacks, as after a release or a redaction."""
        if self._owner is None or folder == paths.ROOT:
            return self._ids
        root, wanted = folder_term(paths.ROOT), folder_term(folder)
        postings = term_index.look_up(self._tx, self._owner, self._bank, [root, wanted])
        under = defaultdict(set, {term: set(ids.tolist()) for term, ids, _ in postings})
        return self._ids - (under[root] - under[wanted])

    def _at(self, path: str) -> list[File]:
        if self._owner and path not in self._claims:
            self._claims[path] = self._heads(_AT, path=path_hash(self._owner, path))
        return self._claims.get(path, [])

    def _heads(self, query: Prepared[RevisionRow], **more: object) -> list[File]:
        """The last written first."""
        found = query.all(self._tx.db, {**self._asked, **more})
        rows = sorted((row for row in found if is_file(row.memory_id)), key=lambda row: -row.id)
        return [File(self._tx, *each) for each in content.unseal_each(rows, self._tx.keys)]


def _allowed(tx: Tx, files: list[File]) -> dict[str, dict[int, int]]:
    found = defaultdict[str, dict[int, int]](dict)
    for batch in in_batches(files, 100):
        asked = visibility.parameters(tx, batch[0].head.purpose)
        asked["files"] = [file.head.memory_id for file in batch]
        asked["numbers"] = set[int]().union(*(file.origins for file in batch))
        for memory_id, number, revision_id in _ALLOWED.tuples(tx.db, asked):
            found[memory_id][number] = revision_id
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
