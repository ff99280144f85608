"""Proposes config blocks for a Ladybug database."""

from collections.abc import Iterator
from pathlib import Path

from stores.addresses import inspecting, sampled
from stores.guessing import NO_OWNER, guess_block
from stores.ladybug import file
from stores.ladybug.graph import Graph
from stores.ladybug.reader import ROW_ID, Reader
from stores.settings import Proposal, Skipped


def propose(path: Path, memory_mb: int) -> list[Proposal]:
    with inspecting(), file.existing(path, memory_mb) as graph:
        return list(_blocks(graph))


def _blocks(graph: Graph) -> Iterator[Proposal]:
    guesses = {name: _guess(graph, name) for name in graph.tables}
    skipped = [each for each in guesses.values() if isinstance(each, Skipped)]
    ownerless = {each.place for each in skipped if each.reason == NO_OWNER}
    blocks = {name: each for name, each in guesses.items() if isinstance(each, dict)}
    edges = {name: block["fields"] for name, block in blocks.items() if graph.tables[name].pairs}
    pairs = [pair for table in graph.tables.values() for pair in table.pairs]
    for name, block in blocks.items():
        if name not in edges:
            fields = block["fields"]
            neighbours = {other for pair in pairs if name in pair for other in pair}
            owners = {
                edge: {role: own[role] for role in ("subject", "tenant", "text") if role in own}
                for edge, own in edges.items()
                if any(own.get(role) != fields.get(role) for role in ("subject", "tenant"))
            }
            more = {
                "entities": sorted(neighbours & ownerless),
                "edges": sorted(edges),
                "owners": owners,
            }
            yield block | {k: v for k, v in more.items() if v}
    yield from (each for each in skipped if not (blocks and each.place in ownerless))


def _guess(graph: Graph, name: str) -> Proposal:
    table = graph.tables[name]
    key = table.key or ROW_ID
    census = sampled(lambda: Reader(graph, name).select({}), key)
    return guess_block({"table": name}, census, [key], table.types)
