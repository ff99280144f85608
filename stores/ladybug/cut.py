"""Works out what goes with some rows of a graph, and deletes it all in one transaction."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from typing import Any

from stores.contract import StoreError
from stores.ladybug.graph import Graph, Part
from stores.ladybug.neighbours import by_table, degrees, edges_of, rows_of, sides
from stores.ladybug.owners import Owners
from stores.ladybug.reader import GraphRow, Node
from stores.rows import batches

EDGES_PER_DELETE = 1000


class Cut:
    """The given nodes and edges, the edges of those nodes, and the entities that this orphans.

    Only an entity that one of those edges reached can be orphaned. It stays if it is someone
    else's, has someone else's edge, or still leads to any node that stays.
    """

    def __init__(self, graph: Graph, owners: Owners, rows: Iterable[GraphRow], tenant: str) -> None:
        self._graph, self._owners, self._tenant = graph, owners, tenant
        self._nodes: list[Node] = []  # in the file's order, in which they go the fastest
        self._edges: dict[Part, dict[int, Any]] = defaultdict(dict)  # each offset's source key
        # The ends of the given edges, and of those from the given nodes to entities.
        self._ends: dict[tuple[Part, int], tuple[Node, ...]] = {}
        for row in rows:
            if row.part.pair:
                self._edges[row.part][row.offset] = row.nodes[0][1]
                self._ends[row.part, row.offset] = row.nodes
            else:
                self._nodes += row.nodes
        for edge in edges_of(graph, self._nodes, towards=owners.entities):
            self._ends[edge.part, edge.offset] = edge.nodes
        reached = {end for ends in self._ends.values() for end in ends if self._is_entity(end)}
        reached.difference_update(self._nodes)
        loose = reached - self._still_mentioned(reached)
        self.orphans = loose - self._anchored(loose)
        self.shared = reached - self.orphans

    @property
    def nodes(self) -> list[Node]:
        return [*self._nodes, *self.orphans]

    def delete(self) -> None:
        doomed = by_table(self.nodes)
        if indexed := sorted(self._graph.indexed_by_extension() & doomed.keys()):
            raise StoreError(
                f"table {indexed[0]} has an extension's index, which memwarden cannot keep whole"
            )
        if not doomed and not self._edges:
            return
        self._graph.run("BEGIN TRANSACTION")  # the engine rolls it back on any error
        for part, edges in self._edges.items():
            self._delete_edges(part, edges)
        # DETACH DELETE would miss the incoming edges of a table that is stored one way only.
        for part, variable, near, _ in sides(self._graph):
            if variable == "b" and near in doomed and self._graph.tables[part.table].one_way:
                list(self._graph.with_keys(part, "b", doomed[near], "DELETE x"))
        for table, keys in doomed.items():
            list(self._graph.with_keys(Part(table), "x", keys, "DETACH DELETE x"))
        self._graph.run("COMMIT")
        if any(rows_of(self._graph, self.orphans)):  # no later read knows of them
            raise StoreError("orphaned entities are still there after their delete")

    def _delete_edges(self, part: Part, edges: dict[int, Any]) -> None:
        for batch in batches(sorted(edges), EDGES_PER_DELETE):
            sources = list({edges[offset] for offset in batch})
            rest = f"AND offset(id(x)) IN {batch} DELETE x"
            list(self._graph.with_keys(part, "a", sources, rest))

    def _is_entity(self, node: Node) -> bool:
        return node[0] in self._owners.entities

    def _still_mentioned(self, entities: set[Node]) -> set[Node]:
        """Those that keep an edge with a node that is no entity. One may have millions."""
        others = self._graph.tables.keys() - self._owners.entities
        mentions = (ends for ends in self._ends.values() if not all(map(self._is_entity, ends)))
        going = Counter(end for ends in mentions for end in ends)
        return set(degrees(self._graph, entities, towards=others) - going)

    def _anchored(self, loose: set[Node]) -> set[Node]:
        """Those that stay for an owner, or for an entity to which they lead."""
        tenant = self._tenant
        rows = rows_of(self._graph, loose)
        waiting = {row.nodes[0] for row in rows if self._owners.is_anothers(row, tenant)}
        links = defaultdict[Node, set[Node]](set)
        for edge in edges_of(self._graph, loose, towards=self._owners.entities):
            if (edge.part, edge.offset) in self._ends:
                continue
            if loose.issuperset(edge.nodes) and not self._owners.is_anothers(edge, tenant):
                for end in edge.nodes:
                    links[end].update(edge.nodes)
            else:
                waiting |= loose.intersection(edge.nodes)
        anchored = set[Node]()
        while waiting:
            anchored.add(node := waiting.pop())
            waiting |= links[node] - anchored
        return anchored
