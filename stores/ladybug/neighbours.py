"""Reads given nodes and their edges, in whichever tables they lie."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator
from typing import Any, NamedTuple

from stores.ladybug.graph import Graph, Part
from stores.ladybug.reader import GraphRow, Node, Reader


class Side(NamedTuple):
    """Some edges, seen from one of their ends."""

    part: Part
    variable: str  # that end's name in the part's pattern
    near: str
    far: str


def sides(graph: Graph) -> Iterator[Side]:
    for name, table in graph.tables.items():
        for source, target in table.pairs:
            part = Part(name, (source, target))
            yield from (Side(part, "a", source, target), Side(part, "b", target, source))


def rows_of(graph: Graph, nodes: Iterable[Node]) -> Iterator[GraphRow]:
    for table, keys in by_table(nodes).items():
        yield from Reader(graph, table).by_key(keys)


def edges_of(
    graph: Graph, nodes: Iterable[Node], *, towards: Collection[str]
) -> Iterator[GraphRow]:
    """Those whose other end is in one of these tables."""
    for (part, variable, _, _), keys in _leading(graph, nodes, towards):
        yield from Reader(graph, part.table).around(part, variable, keys)


def degrees(graph: Graph, nodes: Iterable[Node], *, towards: Collection[str]) -> Counter[Node]:
    """How many rows `edges_of` would give for each node."""
    counts = Counter[Node]()
    for (part, variable, near, _), keys in _leading(graph, nodes, towards):
        counting = f"RETURN {graph.key(variable, near)}, count(*)"
        for key, count in graph.with_keys(part, variable, keys, counting):
            counts[near, key] += count
    return counts


def by_table(nodes: Iterable[Node]) -> dict[str, list[Any]]:
    keys = defaultdict(list)
    for table, key in nodes:
        keys[table].append(key)
    return dict(keys)


def _leading(
    graph: Graph, nodes: Iterable[Node], towards: Collection[str]
) -> Iterator[tuple[Side, list[Any]]]:
    keys = by_table(nodes)
    for side in sides(graph):
        if side.near in keys and side.far in towards:
            yield side, keys[side.near]
