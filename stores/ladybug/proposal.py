"""Proposes config blocks for a Ladybug database."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from stores.contract import StoreError
from stores.guessing import guess_fields
from stores.ladybug import file
from stores.ladybug.graph import Graph
from stores.ladybug.reader import ROW_ID, Reader
from stores.ladybug.settings import DEFAULT_MEMORY_MB


def propose(path: Path) -> list[dict[str, Any]]:
    try:
        with file.existing(path, DEFAULT_MEMORY_MB) as graph:
            return list(_blocks(graph))
    except (OSError, RuntimeError) as error:
        raise StoreError(f"the database could not be read ({type(error).__name__})") from error


def _blocks(graph: Graph) -> Iterator[dict[str, Any]]:
    guesses = {
        name: guess_fields(Reader(graph, name).select({}), names=t.types, key=t.key or ROW_ID)
        for name, t in graph.tables.items()
    }
    edges = {
        name: fields for name, fields in guesses.items() if fields and graph.tables[name].pairs
    }
    pairs = [pair for table in graph.tables.values() for pair in table.pairs]
    for name, fields in guesses.items():
        if fields and name not in edges:
            neighbours = {other for pair in pairs if name in pair for other in pair}
            owners = {
                edge: {role: own[role] for role in ("subject", "tenant", "text") if role in own}
                for edge, own in edges.items()
                if any(own.get(role) != fields.get(role) for role in ("subject", "tenant"))
            }
            more = {
                "entities": sorted(other for other in neighbours if not guesses[other]),
                "edges": sorted(edges),
                "owners": owners,
            }
            yield {"table": name, "fields": fields} | {k: v for k, v in more.items() if v}
