"""Reads mem0's collections, what lies beside them, and its history files for the cross-check."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress

from stores.contract import MissingError
from stores.coverage import Coverage
from stores.mem0.history import History, user_of
from stores.mem0.layout import Layout
from stores.mem0.reading import links
from stores.pages import Entry, Page, Unread, pages_of
from stores.rows import Row
from stores.sql.sqlite_pages import database_pages
from stores.sql.table import SqliteTable


def collection_pages(layout: Layout, neighbours: Sequence[Coverage]) -> Iterator[Page | Unread]:
    """Both collections have the same places beside them, which are read once."""
    entities, seen = layout.entities.coverage(), dict[str, None]()
    for page in layout.memories.read_pages([*neighbours, entities]):
        seen[page.place] = None
        yield page
    done = Coverage(entities.site, (*layout.memories.coverage().tables, *seen))
    with suppress(MissingError):  # mem0 makes it when it first needs it
        yield from layout.entities.read_pages([*neighbours, done])


def history_pages(
    layout: Layout, histories: Sequence[History], neighbours: Sequence[Coverage]
) -> Iterator[Page | Unread]:
    owners = _owners_of_memories(layout, histories)
    for history in histories:
        versions = (_version(row, owners) for row in _rows(history, "history"))
        yield from pages_of("table", "history", versions, is_mapped=True, is_child=True)
        yield from pages_of(
            "table", "messages", map(_message, _rows(history, "messages")), is_mapped=True
        )
        theirs = (name for e in neighbours if e.site == str(history.path) for name in e.tables)
        yield from database_pages(history.db, but=["history", "messages", *theirs])


def _owners_of_memories(layout: Layout, histories: Sequence[History]) -> dict[str, str | None]:
    """As an erasure finds them. A live memory's user overrides an entity's or the history's."""
    owners = dict[str, str | None]()
    with suppress(MissingError), layout.entities.session():
        for entity in layout.entities.scan(vectors=False):
            owners.update(dict.fromkeys(links(layout, [entity]), entity.subject))
    for history in histories:
        owners |= history.owners()
    with layout.memories.session():
        return owners | {each.id: each.subject for each in layout.memories.inventory()}


def _rows(history: History, table: str) -> Iterator[Row]:
    return SqliteTable(history.db, table, {}).select({})


def _version(row: Row, owners: Mapping[str, str | None]) -> Entry:
    return Entry(row.values, None, owners.get(row.text_of("memory_id") or ""))


def _message(row: Row) -> Entry:
    user = user_of(row.text_of("session_scope"))
    return Entry(row.values, user, user)
