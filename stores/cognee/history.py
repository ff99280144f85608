"""Searches, their answers and sessions, which Cognee keeps beside the datasets."""

from collections.abc import Collection, Iterable, Iterator

from stores.cognee import vectors
from stores.cognee.folders import Folders, Json, plain

_UNTIED = "untied:"
SEARCHES = ("results", "queries")
SESSIONS = ("cache_qa_entries", "cache_trace_entries", "cache_session_context")

TableRow = tuple[str, Json]  # a table, and a row of it


def of_datasets(folders: Folders, ids: Collection[str]) -> Iterator[TableRow]:
    for table in SEARCHES:
        yield from ((table, row) for row in folders.rows(table, dataset_id=ids))
    for session in folders.rows("session_records", dataset_id=ids):
        for table in SESSIONS:
            yield from ((table, row) for row in folders.rows(table, **_where(session)))


def of_accounts(folders: Folders, ids: Collection[str]) -> Iterator[TableRow]:
    for table in (*SEARCHES, *SESSIONS):
        yield from ((table, row) for row in folders.rows(table, user_id=ids))


def delete_of_datasets(folders: Folders, ids: Collection[str]) -> None:
    for table in SEARCHES:
        folders.delete(table, dataset_id=ids)
    _delete_sessions(folders, folders.rows("session_records", dataset_id=ids))


def untied(folders: Folders, ids: Collection[str]) -> set[str]:
    """The id of each that may have drawn on these datasets, but is filed under another, or none."""
    users = {plain(row["principal_id"]) for row in folders.rows("acls", dataset_id=ids)}
    users |= {plain(row["user_id"]) for row in folders.rows("queries", dataset_id=ids)}
    runs = {row["id"]: row for row in folders.rows("pipeline_runs", user_id=users)}
    used: dict[tuple[str, str], set[str | None]] = {}
    for row in folders.rows("pipeline_run_sessions", pipeline_run_row_id=runs):
        run = runs[row["pipeline_run_row_id"]]
        used.setdefault((run["user_id"], row["session_id"]), set()).add(run["dataset_id"])

    def is_untied(session: Json) -> bool:
        name, dataset = session["session_id"], session["dataset_id"]
        if dataset in ids or (dataset and plain(name) == f"default_session_{dataset}"):
            return False
        datasets = used.get((plain(session["user_id"]), name), {None})
        return None in datasets or not datasets.isdisjoint(ids)

    searches = ((table, row) for table in SEARCHES for row in folders.rows(table, user_id=users))
    found = [(table, row) for table, row in searches if row["dataset_id"] is None]
    for session in filter(is_untied, folders.rows("session_records", user_id=users)):
        found += ((t, row) for t in SESSIONS for row in folders.rows(t, **_where(session)))
    return {_UNTIED + id_of(each) for each in found}


def among(folders: Folders, saved_ids: Collection[str]) -> list[TableRow]:
    """Those that are left of what `untied` gave."""
    wanted = {each for each in saved_ids if each.startswith(_UNTIED)}
    tables = (*SEARCHES, *SESSIONS) if wanted else ()
    entries = ((table, row) for table in tables for row in folders.rows(table))
    return [each for each in entries if _UNTIED + id_of(each) in wanted]


def delete(folders: Folders, entries: Collection[TableRow]) -> None:
    """A turn's whole session is deleted, since later turns had it as their context."""
    for table in SEARCHES:
        folders.delete(table, id=[row["id"] for its, row in entries if its == table])
    turns = (row for table, row in entries if table in SESSIONS)
    sessions = {(plain(row["user_id"]), row["session_id"]): row for row in turns}
    if sessions and vectors.can_be_read():
        every = folders.system.glob("*/*")
        vectors.forget_turns(every, lambda row: vectors.session_of(row) in sessions)
    _delete_sessions(folders, sessions.values())


def _delete_sessions(folders: Folders, sessions: Iterable[Json]) -> None:
    tables = set(folders.tables_with("session_id")) & set(folders.tables_with("user_id"))
    for session in sessions:
        for table in sorted(tables, key="session_records".__eq__):  # which leads to the others
            folders.delete(table, **_where(session))


def id_of(entry: TableRow) -> str:
    table, row = entry
    return f"{table}:{row.get('id') or row.get('qa_id') or row.get('seq')}:{row.get('created_at')}"


def _where(session: Json) -> dict[str, Collection[str]]:
    return {name: [session[name]] for name in ("user_id", "session_id")}
