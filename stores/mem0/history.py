"""mem0's SQLite file: the history of each memory, and the raw messages of each conversation.

A message names its user. A row of history names only its memory, unless the SDK's wrapper added it.
"""

import json
import sqlite3
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any
from urllib.parse import unquote
from uuid import uuid4

from stores.contract import Record
from stores.rows import Row, batches
from stores.sql import schema
from stores.sql.schema import AMONG

MESSAGE, VERSION = "message:", "history:"  # what their records' ids start with
_TABLES = {
    "history": "id memory_id old_memory new_memory event created_at updated_at is_deleted"
    " actor_id role",
    "messages": "id session_scope role content name created_at",
}
_HAS_CONTENT = "coalesce(old_memory, new_memory, actor_id) IS NOT NULL"


@dataclass(frozen=True)
class Ownerless:
    """The ids of memories whose history has content, but which the vector store does not hold."""

    deleted: set[str]  # by mem0, as their last row says
    unexplained: set[str]  # deleted behind its back, or alive in another collection

    @property
    def ids(self) -> set[str]:
        return self.deleted | self.unexplained


class History:
    def __init__(self, path: Path, db: sqlite3.Connection) -> None:
        self.path, self.db = path, db
        self.unknown = schema.differences(db, _TABLES, "mem0's history")

    def messages(self, subjects: Collection[str] | None = None) -> Iterator[Record]:
        """Of these users, or all."""
        for scopes in batches(self._scopes(subjects)):
            for row in self._rows("messages", "session_scope", scopes):
                user, strings = user_of(row["session_scope"]), Row(row).strings
                id_, text = f"{MESSAGE}{row['id']}", row["content"] or None
                yield Record(
                    id_, user, text, (), (*strings, user or ""), fields=row, table="messages"
                )

    def versions(self, memories: Mapping[str, Record]) -> Iterator[Record]:
        """Each text that one of these memories has had, other than the one it has."""
        seen = {(id_, memory.text) for id_, memory in memories.items()}
        for row in self._rows("history", "memory_id", memories):
            for column in ("old_memory", "new_memory"):
                if row[column] and (version := (row["memory_id"], row[column])) not in seen:
                    seen.add(version)
                    id_, owner = (
                        f"{VERSION}{row['id']}:{column}",
                        memories[row["memory_id"]].subject,
                    )
                    yield Record(
                        id_, owner, row[column], (), Row(row).strings, fields=row, table="history"
                    )

    def among(self, memory_ids: Iterable[str]) -> set[str]:
        """Those that have a row."""
        query = f"SELECT memory_id FROM history WHERE memory_id {AMONG}"
        return {id_ for (id_,) in self.db.execute(query, [json.dumps(list(memory_ids))])}

    def owners(self) -> dict[str, str]:
        """By memory, as the SDK's wrapper noted them."""
        query = "SELECT memory_id, actor_id FROM history WHERE event = 'OWNER' AND actor_id NOTNULL"
        return dict(self.db.execute(query))

    def last_events(self) -> dict[str, bool]:
        """Whether mem0 deleted it, for each memory whose history has content."""
        query = f"""SELECT memory_id, is_deleted FROM history WHERE rowid IN
            (SELECT max(rowid) FROM history GROUP BY memory_id HAVING max({_HAS_CONTENT}))"""
        return {id_: bool(is_deleted) for id_, is_deleted in self.db.execute(query)}

    def delete_messages(self, subjects: Collection[str] | None) -> None:
        self._change("DELETE FROM messages WHERE session_scope", self._scopes(subjects))

    def delete(self, memory_ids: Iterable[str]) -> None:
        self._change("DELETE FROM history WHERE memory_id", memory_ids)

    def blank(self, memory_ids: Iterable[str]) -> None:
        blanks = "old_memory = NULL, new_memory = NULL, actor_id = NULL"
        self._change(f"UPDATE history SET {blanks} WHERE memory_id", memory_ids)

    def note_return(self, memory_ids: Iterable[str]) -> None:
        now = datetime.now(UTC).isoformat()
        with schema.transaction(self.db):
            self.db.executemany(
                "INSERT INTO history(id, memory_id, event, created_at, updated_at, is_deleted)"
                " VALUES (?1, ?2, 'ADD', ?3, ?3, 0)",
                [(str(uuid4()), id_, now) for id_ in memory_ids],
            )

    def _scopes(self, subjects: Collection[str] | None) -> list[str]:
        scopes = self.db.execute("SELECT DISTINCT session_scope FROM messages").fetchall()
        return [scope for (scope,) in scopes if subjects is None or user_of(scope) in subjects]

    def _rows(self, table: str, column: str, values: Iterable[str]) -> list[dict[str, Any]]:
        """Read to the end at once, since a reader of this file makes mem0 wait."""
        query = f"SELECT * FROM {table} WHERE {column} {AMONG} ORDER BY rowid"
        return list(schema.as_dicts(self.db.execute(query, [json.dumps(list(values))])))

    def _change(self, statement: str, values: Iterable[str]) -> None:
        self.db.execute(f"{statement} {AMONG}", [json.dumps(list(values))])


def user_of(scope: str | None) -> str | None:
    """A scope reads `agent_id=a&user_id=b`, with any %, & and = in an id percent-encoded."""
    parts = (part.partition("=") for part in (scope or "").split("&"))
    return next((unquote(value) for name, _, value in parts if name == "user_id"), None)
