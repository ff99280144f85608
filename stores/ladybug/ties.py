"""An edge is under a legal hold if its owner is, or the node at either end.

Its nodes then stay too, because it would go with them.
"""

from collections.abc import Iterable, Iterator

from stores.contract import IsHeld, nothing_is_held
from stores.ladybug.graph import Graph
from stores.ladybug.neighbours import edges_of, rows_of
from stores.ladybug.owners import Owners
from stores.ladybug.reader import GraphRow
from stores.rows import batches


def tied(
    graph: Graph, owners: Owners, rows: Iterable[GraphRow], is_held: IsHeld
) -> Iterator[GraphRow]:
    """Those of the rows that are such an edge, or one of its nodes."""

    def held(row: GraphRow) -> bool:
        return is_held(owners.owner_of(row))

    if is_held is nothing_is_held:
        return
    for batch in batches(rows):
        nodes = {row.nodes[0]: row for row in batch if not row.part.pair}
        given = [row for row in batch if row.part.pair]
        around = list(edges_of(graph, nodes, towards=graph.tables))
        ends = rows_of(graph, {node for edge in given + around for node in edge.nodes})
        held_ends = {row.nodes[0] for row in ends if held(row)}
        yield from (edge for edge in given if held(edge) or held_ends & set(edge.nodes))
        for edge in around:
            if held(edge) or held_ends & set(edge.nodes):
                yield from (nodes.pop(node) for node in edge.nodes if node in nodes)
