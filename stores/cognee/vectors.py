"""A dataset's Lance tables, each of which keeps all of its earlier versions."""

from collections.abc import Callable, Collection, Iterable, Iterator
from datetime import timedelta
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from stores.cognee.folders import Json, plain
from stores.contract import StoreError

SESSIONS = "SessionQAVector_*"


def can_be_read() -> bool:
    return find_spec("lance") is not None


def rows(table: Path) -> Iterator[Json]:
    """The live ones, without their vectors."""
    for batch in _opened(table).to_batches(columns=["payload"]):
        yield from (each["payload"] for each in batch.to_pylist())


def session_of(row: Json) -> tuple[str, str] | None:
    """The account's id and the session's."""
    tags = (each.split(":", 2) for each in row.get("belongs_to_set") or ())
    return next(((plain(t[1]), t[2]) for t in tags if t[0] == "session" and len(t) == 3), None)


def turns(files: Iterable[Path], is_wanted: Callable[[Json], bool]) -> dict[Path, list[Json]]:
    """Of sessions, by table."""
    found = ((each, list(filter(is_wanted, rows(each)))) for each in tables(files, SESSIONS))
    return {table: its_rows for table, its_rows in found if its_rows}


def forget_turns(files: Iterable[Path], is_doomed: Callable[[Json], bool]) -> None:
    for table, doomed in turns(files, is_doomed).items():
        ids = ", ".join("'{}'".format(each["id"].replace("'", "''")) for each in doomed)
        _opened(table).delete(f"id IN ({ids})")


def drop_old_versions(files: Collection[Path], name: str = "*") -> None:
    for table in map(_opened, tables(files, name)):
        table.optimize.compact_files(materialize_deletions_threshold=0.0)
        table.cleanup_old_versions(older_than=timedelta(0))


def tables(files: Iterable[Path], name: str) -> list[Path]:
    return [each for folder in files for each in folder.glob(f"{name}.lance")]


def _opened(table: Path) -> Any:
    try:
        import lance
    except ImportError:
        raise StoreError("a dataset that several people use needs the extra `cognee`") from None
    return lance.dataset(table)
