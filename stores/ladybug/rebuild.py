"""Copies a database's live rows into a new file, and swaps that in.

The engine's own EXPORT and IMPORT would leave read-only tables, so the rows travel through
Parquet files, table by table. All work is done on a copy, in a private folder. The database
changes in one rename, and only if the new file reads back the same.
"""

import hashlib
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from stores import durable
from stores.contract import StoreError
from stores.ladybug import file, schema
from stores.ladybug.graph import Graph, Part, literal, opened, quoted

# The engine writes these to Parquet wrongly or not at all, and as text exactly.
_AS_TEXT = ("DECIMAL", "INT128", "UINT128", "INTERVAL")


def workshop(path: Path) -> Path:
    return path.with_name(f".{path.name}.purge")


def obstacle(graph: Graph) -> str | None:
    if indexed := graph.indexed_by_extension():
        return f"table {min(indexed)} has an extension's index"
    if partitioned := graph.partitioned():
        return f"table {partitioned[0]} is partitioned, into files of its own"
    if graph.further_graphs():
        return "it has further graphs, in files of their own"
    return None


def rebuild(path: Path, memory_mb: int) -> list[str]:
    """Returns what was out of reach."""
    with file.existing(path, memory_mb) as graph:
        if reason := obstacle(graph):
            raise StoreError(reason)
        graph.run("CHECKPOINT")
    with file.locked(path) as original, _emptied(workshop(path)) as folder:
        if file.log_of(path).exists():  # written since the checkpoint
            raise StoreError(file.IN_USE)
        copy, draft = folder / "old.lbug", folder / "new.lbug"
        with copy.open("wb") as target:
            shutil.copyfileobj(original, target)
        with file.zeroed_memory():
            _copy_database(copy, draft, memory_mb)
        status = os.fstat(original.fileno())
        os.chown(draft, status.st_uid, status.st_gid)
        draft.chmod(status.st_mode)
        durable.replace(path, draft=draft)
    return ["the old file, which has another hard link"] if status.st_nlink > 1 else []


@contextmanager
def _emptied(folder: Path) -> Iterator[Path]:
    if folder.exists():  # left by a purge that was killed
        shutil.rmtree(folder)
    folder.mkdir(mode=0o700)
    try:
        yield folder
    finally:
        shutil.rmtree(folder)


def _copy_database(copy: Path, draft: Path, memory_mb: int) -> None:
    type_names = schema.named_types(copy)
    with opened(copy, memory_mb) as old, opened(draft, memory_mb) as new:
        nodes_first = sorted(old.tables, key=lambda name: old.tables[name].key is None)
        parts = [part for name in nodes_first for part in old.parts(name)]
        files = {part: copy.with_name(f"{number}.parquet") for number, part in enumerate(parts)}
        outline, digests = schema.outline(old), {part: _digest(old, part) for part in parts}
        for part, rows in files.items():
            with _declining(part):
                old.run(f"COPY ({_everything(old, part)}) TO {literal(str(rows))}")
        indexes = schema.copy_schema(old, new, copy.with_name("schema"), type_names)
        for part, rows in files.items():
            with _declining(part):
                _load(new, part, rows)
        if indexes:
            new.run_script(indexes)
        new.run("CHECKPOINT")
    with opened(draft, memory_mb) as new:
        if schema.outline(new) != outline:
            raise StoreError("a copy would not have the same schema, so nothing was changed")
        for part in parts:
            if _digest(new, part) != digests[part]:
                raise StoreError(f"a copy would alter table {part.table}, so nothing was changed")
    if file.log_of(draft).exists():
        raise StoreError("the engine did not finish writing the copy, so nothing was changed")


@contextmanager
def _declining(part: Part) -> Iterator[None]:
    try:
        yield
    except RuntimeError as error:
        if "buffer pool" in str(error):
            raise
        raise StoreError(
            f"the engine could not copy table {part.table}, so nothing was changed"
        ) from error


def _everything(graph: Graph, part: Part, *more: str) -> str:
    columns = [*graph.ends(part)]
    for name, kind in graph.tables[part.table].types.items():
        column = f"x.{quoted(name)}"
        columns.append(f"CAST({column} AS STRING)" if kind.startswith(_AS_TEXT) else column)
    named = (f"{column} AS c{number}" for number, column in enumerate([*columns, *more]))
    return f"MATCH {part.pattern} RETURN {', '.join(named)}"


def _load(graph: Graph, part: Part, rows: Path) -> None:
    # Naming the properties keeps a SERIAL's values.
    table = graph.tables[part.table]
    names = f"({', '.join(map(quoted, table.types))})" if table.types else ""
    pair = " (from={}, to={})".format(*map(literal, part.pair)) if part.pair else ""
    source = f"(LOAD FROM {literal(str(rows))} RETURN *)"
    graph.run(f"COPY {quoted(part.table)}{names} FROM {source}{pair}")


def _digest(graph: Graph, part: Part) -> int:
    """The same for the same rows in any order."""
    table = graph.tables[part.table]
    # Python's times end at microseconds.
    finer = (f"hash(x.{quoted(n)})" for n, kind in table.types.items() if "TIMESTAMP_NS" in kind)
    rows = graph.paged(_everything(graph, part, *finer), wide=bool(table.vectors))
    return sum(int.from_bytes(hashlib.sha256(repr(row).encode()).digest()) for row in rows)
