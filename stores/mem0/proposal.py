"""Finds a mem0 by its configuration, or by its history file and the folder that goes with that."""

from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any

from stores.addresses import inspecting, json_in, sqlite_tables
from stores.chroma.settings import ChromaSettings
from stores.contract import StoreError
from stores.mem0.history import History
from stores.mem0.layout import DEFAULT_FOLDERS, read_layout, usual_history
from stores.mem0.settings import Mem0Settings
from stores.points import ID
from stores.points_guess import first_rows, is_a_memory
from stores.qdrant.settings import QdrantSettings
from stores.settings import Proposal, Skipped
from stores.sql import schema

_MOST_NEIGHBOURS = 200
_COLUMNS = {"memory_id", "old_memory", "new_memory"}
_ALONE = (
    "it is mem0's history, and no Qdrant or Chroma folder beside it holds its memories; save what"
    " the application gives to Memory.from_config as a JSON file, and inspect that"
)


def recognises(path: Path) -> bool:
    return _is_config(path) or _is_history(path)


def _is_config(path: Path) -> bool:
    config = json_in(path) if path.suffix == ".json" else {}
    store = config.get("vector_store")
    # Other programs have such a key too, but not in this shape.
    return "history_db_path" in config or (
        isinstance(store, dict) and "provider" in store and set(store) <= {"provider", "config"}
    )


def _is_history(path: Path) -> bool:
    if "history" not in sqlite_tables(path):
        return False
    with schema.connect(path.resolve()) as db:
        columns = db.execute("SELECT name FROM pragma_table_info('history')")
        return _COLUMNS.issubset(name for (name,) in columns)


def propose(address: str, base: Path) -> list[Proposal]:
    with inspecting():
        if _is_config(base / address):
            return [{"config": address}]
        if not _is_history(base / address):
            raise StoreError(
                "the address must be mem0's configuration as JSON, or its history file"
            )
        found: list[Proposal] = [*_configured(Path(address), base)]
        return found or [*_unconfigured(Path(address), base)] or [Skipped("history", _ALONE)]


def _configured(history: Path, base: Path) -> Iterator[dict[str, Any]]:
    """A configuration says more than the folders do, such as that there is a graph too."""
    for file in (each for each in _beside(history, base, "*.json") if _is_config(base / each)):
        with suppress(StoreError):
            settings = Mem0Settings(kind="mem0", config=str(file), tenants=["any"])
            if (base / history).resolve() in read_layout(settings, base).histories:
                yield {"config": str(file)}


def _unconfigured(history: Path, base: Path) -> Iterator[dict[str, Any]]:
    """A collection goes with the history that knows its memories."""
    folders = [history.parent, *_beside(history, base, "*/"), *_beside(history, base, "*/*/")]
    if (base / history).resolve() == usual_history().resolve():
        folders += map(Path, DEFAULT_FOLDERS.values())
    with schema.connect((base / history).resolve()) as db:
        known = History(history, db)
        for folder in dict.fromkeys(map(str, folders)):
            for vectors, ids in _memories_in(folder, base):
                if known.among(ids):
                    yield {"vectors": vectors, "histories": [str(history)]}


def _memories_in(folder: str, base: Path) -> Iterator[tuple[dict[str, str], list[str]]]:
    """Each collection of a folder, with the ids of its first memories."""
    for provider, kind in (("qdrant", QdrantSettings), ("chroma", ChromaSettings)):
        if not kind.recognises(folder, base):
            continue
        for place, store in kind.collections_at(folder, base):
            ids = [row.text_of(ID) or "" for row in first_rows(store) if is_a_memory(row)]
            if set(place) == {"collection"}:  # mem0 uses no other database of Chroma's
                yield {"provider": provider, "path": folder, **place}, ids


def _beside(file: Path, base: Path, pattern: str) -> list[Path]:
    home = (base / file).parent
    inside = (each for each in home.glob(pattern) if each.resolve().is_relative_to(home.resolve()))
    return sorted(file.parent / each.relative_to(home) for each in islice(inside, _MOST_NEIGHBOURS))
