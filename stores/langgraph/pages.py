"""Reads a database for the cross-check: LangGraph's tables with their owners, and all others."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

from stores.coverage import Coverage
from stores.langgraph import values
from stores.langgraph.items import Items
from stores.langgraph.owners import Namespaces, Owners, ThreadOwner
from stores.langgraph.schema import CHECKPOINTS, ITEM_KEY, ITEMS
from stores.langgraph.threads import Threads
from stores.pages import Cells, Entry, Page, Unread, pages_of
from stores.rows import Row, as_text
from stores.sql.database import Database
from stores.sql.pages import Mapped, Values

_SERIALISED = ("checkpoint", "metadata", "blob", "value", "channel", "type")
_SETTINGS = {CHECKPOINTS: Threads.setting, ITEMS: Items.setting}


@dataclass(frozen=True)
class GraphCoverage(Coverage):
    """Two blocks may read the owners of one database in different ways."""

    namespaces: Namespaces | None = None
    threads: ThreadOwner | None = None


def item_pages(items: Items, others: Sequence[GraphCoverage]) -> Iterator[Page | Unread]:
    def entries() -> Iterator[Entry]:
        for record in items.scan(vectors=False):
            content = dict(record.fields or {})
            labels = content.pop("namespace")
            assert isinstance(labels, list)
            if isinstance(value := content.get("value"), values.Sealed):
                content["value"] = value.content
            # A label is a part of the namespace as a folder is of a path.
            path, owner = "/".join(labels), record.subject
            theirs = [
                each.namespaces.owners(".".join(labels)) for each in others if each.namespaces
            ]
            also = [(each.tenant, each.subject) for each in theirs]
            yield Entry(content, owner, owner, record.tenant, path, path, record.is_common, also)

    return pages_of("namespace", ITEMS, entries(), is_mapped=True, id_field=ITEM_KEY)


def table_pages(
    db: Database, threads: Threads | None, others: Sequence[GraphCoverage], but: Sequence[str]
) -> Iterator[Page | Unread]:
    """`threads` is None where they are not mapped."""
    rows = _ThreadRows(db, threads, others) if threads else None
    for page in db.pages(rows.mapped() if rows else [], but):
        if isinstance(page, Page) and page.is_mapped and rows:
            yield from rows.searchable(page)
            continue
        if setting := _SETTINGS.get(page.place):  # rows need not name their owner
            yield Unread("table", page.place, f"its owners are unknown without `{setting}`")
        yield page


class _ThreadRows:
    def __init__(self, db: Database, threads: Threads, others: Sequence[GraphCoverage]) -> None:
        self._db, self._threads = db, threads
        self._others = [each.threads for each in others if each.threads]
        with db.reading():
            self._census = threads.census()

    def mapped(self) -> list[Mapped]:
        return [
            Mapped(table, partial(self._entries, table), is_child=table != CHECKPOINTS)
            for table in reversed(self._threads.tables)
        ]

    def searchable(self, page: Page) -> Iterator[Page | Unread]:
        """The rows of a thread with no owner are decoded before the search, which could not see
        a number or a short name among their bytes. Those of other threads only when picked."""
        ids = page.columns["thread_id"]
        is_unowned = [self._is_unowned(as_text(each) or "") for each in ids]
        if not any(is_unowned):
            yield page
            return
        if rest := [at for at, unowned in enumerate(is_unowned) if not unowned]:
            columns = {n: Cells.of([cells[at] for at in rest]) for n, cells in page.columns.items()}
            chosen = lambda positions: page.entries([rest[at] for at in positions])  # noqa: E731
            yield replace(page, columns=columns, entries=chosen)
        entries = list(page.entries([at for at, unowned in enumerate(is_unowned) if unowned]))
        yield from pages_of("table", page.place, entries, is_mapped=True)
        if any(isinstance(v, values.Sealed) for each in entries for v in each.values.values()):
            reason = "a thread with no owner has values that are encrypted or damaged"
            yield Unread("some of table", page.place, reason, blocks=False)

    def _is_unowned(self, thread: str) -> bool:
        owners = self._census.get(thread)
        return bool(owners and owners.is_unknown and not owners.is_orphan)

    def _entries(self, table: str, rows: list[Values]) -> Iterator[Entry]:
        for stored in rows:
            thread = as_text(stored["thread_id"]) or ""
            owners = self._census.get(thread) or Owners()
            if owners.is_orphan and owners.is_unknown:
                # As the kind `sql` read it, so that it is known for the row that was seen then.
                yield Entry(stored)
                continue
            named = dict(self._threads.named_values(table, self._db.tables[table].row_of(stored)))
            plain = {name: each for name, each in stored.items() if name not in _SERIALISED}
            yield self._entry(thread, owners, Row(named | plain))

    def _entry(self, thread: str, owners: Owners, row: Row) -> Entry:
        """Where a thread's runs name several people, each checkpoint is its own run's."""
        mapping = self._threads.owner
        assert mapping
        subject = row.text_of(mapping.fields.subject) if mapping.subject else None
        subject = subject or min(owners.subjects, default=None)
        tenant = row.text_of(mapping.fields.tenant) or owners.tenant
        owner = thread if mapping.layout and subject else subject
        also = [each.of_thread(thread, owners.metadata) for each in self._others]
        return Entry(row.values, owner, subject, tenant, also=also)
