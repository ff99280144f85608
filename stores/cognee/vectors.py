"""A dataset's Lance tables, each of which keeps all of its earlier versions."""

from datetime import timedelta
from pathlib import Path
from typing import Any

from stores.contract import StoreError


def forget_sessions(files: list[Path]) -> None:
    for table in _tables(files, "SessionQAVector_*"):
        table.delete("true")


def drop_old_versions(files: list[Path]) -> None:
    for table in _tables(files, "*"):
        table.optimize.compact_files(materialize_deletions_threshold=0.0)
        table.cleanup_old_versions(older_than=timedelta(0))


def _tables(files: list[Path], name: str) -> list[Any]:
    try:
        import lance
    except ImportError:
        raise StoreError("a shared dataset needs the extra `cognee`") from None
    return [lance.dataset(each) for folder in files for each in folder.glob(f"{name}.lance")]
