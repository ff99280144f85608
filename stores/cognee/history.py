"""Searches, their answers and sessions, which Cognee keeps beside the datasets."""

from collections.abc import Collection, Iterator

from stores.cognee.folders import Folders, Json

_SEARCHES = ("results", "queries")
_SESSIONS = ("cache_qa_entries", "cache_trace_entries", "cache_session_context")

Entry = tuple[str, Json]  # a table, and a row of it


def of_datasets(folders: Folders, ids: Collection[str]) -> Iterator[Entry]:
    for table in _SEARCHES:
        yield from ((table, row) for row in folders.rows(table, dataset_id=ids))
    for session in folders.rows("session_records", dataset_id=ids):
        for table in _SESSIONS:
            yield from ((table, row) for row in folders.rows(table, **_where(session)))


def of_accounts(folders: Folders, ids: Collection[str]) -> Iterator[Entry]:
    for table in (*_SEARCHES, *_SESSIONS):
        yield from ((table, row) for row in folders.rows(table, user_id=ids))


def delete_of_datasets(folders: Folders, ids: Collection[str]) -> None:
    for table in _SEARCHES:
        folders.delete(table, dataset_id=ids)
    tables = set(folders.tables_with("session_id")) & set(folders.tables_with("user_id"))
    for session in folders.rows("session_records", dataset_id=ids):
        for table in sorted(tables, key="session_records".__eq__):  # which leads to the others
            folders.delete(table, **_where(session))


def is_untied(folders: Folders) -> bool:
    """Whether any of it may have drawn on a dataset that it does not name."""
    searches = (row for table in _SEARCHES for row in folders.rows(table))
    sessions = (row["session_id"] for row in folders.rows("session_records"))
    return any(row["dataset_id"] is None for row in searches) or any(
        not each.startswith("default_session_") for each in sessions
    )


def id_of(entry: Entry) -> str:
    table, row = entry
    return f"{table}:{row.get('id') or row.get('qa_id') or row.get('seq')}:{row.get('created_at')}"


def _where(session: Json) -> dict[str, Collection[str]]:
    return {name: [session[name]] for name in ("user_id", "session_id")}
