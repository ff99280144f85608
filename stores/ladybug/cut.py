"""Works out what goes with some rows of a graph, and deletes it all in one transaction."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Any

from stores.contract import StoreError
from stores.ladybug.graph import Graph, Part
from stores.ladybug.owners import Owners
from stores.ladybug.reader import GraphRow, Node, Reader

EDGES_PER_DELETE = 1000


class Cut:
    """The given nodes and edges, the edges of those nodes, and the entities that this orphans.

    Only an entity that one of those edges reached can be orphaned. It stays if it is someone
    else's, has someone else's edge, or still leads to any node that stays.
    """

    def __init__(self, graph: Graph, owners: Owners, rows: Iterable[GraphRow], tenant: str) -> None:
        self._graph, self._owners, self._tenant = graph, owners, tenant
        self._nodes = set[Node]()
        self._edges: dict[Part, dict[int, Any]] = defaultdict(dict)  # each offset's source key
        self._reached = set[Node]()
        for row in rows:
            if row.part.pair:
                self._take_edge(row)
            else:
                self._nodes.update(row.nodes)
        for edge in edges_of(self._graph, self._nodes):
            self._take_edge(edge)
        self._reached -= self._nodes
        self.shared = self._anchored()
        self.orphans = self._reached - self.shared

    def delete(self) -> None:
        nodes = self._nodes | self.orphans
        for edge in edges_of(self._graph, self.orphans):
            self._take_edge(edge)
        doomed = _by_table(nodes)
        if indexed := sorted(self._graph.indexed_by_extension() & doomed.keys()):
            raise StoreError(
                f"table {indexed[0]} has an extension's index, which memwarden cannot keep whole"
            )
        if not doomed and not self._edges:
            return
        self._graph.run("BEGIN TRANSACTION")  # the engine rolls it back on any error
        # DETACH DELETE would miss the incoming edges of a table that is stored one way only.
        for part, edges in self._edges.items():
            self._delete_edges(part, edges)
        for table, keys in doomed.items():
            list(self._graph.with_keys(table, keys, "x", Part(table).pattern, "DETACH DELETE x"))
        self._graph.run("COMMIT")
        if any(rows_of(self._graph, self.orphans)):  # no later read knows of them
            raise StoreError("orphaned entities are still there after their delete")

    def _delete_edges(self, part: Part, edges: dict[int, Any]) -> None:
        assert part.pair
        offsets = sorted(edges)
        for start in range(0, len(offsets), EDGES_PER_DELETE):
            batch = offsets[start : start + EDGES_PER_DELETE]
            sources = list({edges[offset] for offset in batch})
            rest = f"AND offset(id(x)) IN {batch} DELETE x"
            list(self._graph.with_keys(part.pair[0], sources, "a", part.pattern, rest))

    def _take_edge(self, edge: GraphRow) -> None:
        self._edges[edge.part][edge.offset] = edge.nodes[0][1]
        self._reached.update(node for node in edge.nodes if node[0] in self._owners.entities)

    def _anchored(self) -> set[Node]:
        reached, tenant = self._reached, self._tenant
        rows = rows_of(self._graph, reached)
        waiting = {row.nodes[0] for row in rows if self._owners.is_anothers(row, tenant)}
        links = defaultdict[Node, set[Node]](set)
        for edge in edges_of(self._graph, reached):
            if edge.offset in self._edges.get(edge.part, ()):
                continue
            if reached.issuperset(edge.nodes) and not self._owners.is_anothers(edge, tenant):
                for end in edge.nodes:
                    links[end].update(edge.nodes)
            else:
                waiting |= reached.intersection(edge.nodes)
        anchored = set[Node]()
        while waiting:
            anchored.add(node := waiting.pop())
            waiting |= links[node] - anchored
        return anchored


def rows_of(graph: Graph, nodes: set[Node]) -> Iterator[GraphRow]:
    for table, keys in _by_table(nodes).items():
        yield from Reader(graph, table).by_key(keys)


def edges_of(graph: Graph, nodes: set[Node]) -> Iterator[GraphRow]:
    keys = _by_table(nodes)
    for name in graph.tables:
        reader = Reader(graph, name)
        for part in graph.parts(name):
            for variable, table in zip("ab", part.pair or (), strict=False):
                yield from reader.around(part, variable, table, keys.get(table, []))


def _by_table(nodes: set[Node]) -> dict[str, list[Any]]:
    keys = defaultdict(list)
    for table, key in nodes:
        keys[table].append(key)
    return keys
