"""Reads every table of a graph for the cross-check."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

from stores.coverage import Coverage
from stores.ladybug.graph import Graph
from stores.ladybug.neighbours import rows_of
from stores.ladybug.owners import Owners
from stores.ladybug.reader import ROW_ID, GraphRow, Node, Reader
from stores.ladybug.settings import LadybugSettings
from stores.mapped import mapping_the_same, owners_by, unmapped_entry
from stores.pages import Entry, Page, Unread, pages_of

Owner = tuple[str | None, str | None]  # a tenant and a subject


@dataclass(slots=True)
class _GraphEntry(Entry):
    ends: tuple[Node, ...] = ()  # of an edge that names no tenant


class GraphPages:
    def __init__(self, graph: Graph, owners: Owners, settings: LadybugSettings) -> None:
        self._graph, self._owners, self._settings = graph, owners, settings
        self._takers = defaultdict[Node, list[Owner]](list)

    def foresee(self, tenant: str, stored: Iterable[str], nodes: Iterable[Node]) -> None:
        """An erasure of these owners would take these nodes, and so all of their edges."""
        layout = self._settings.owner_layout
        takers = [(tenant, layout.owner(each)[1] if layout else each) for each in stored]
        for node in nodes:
            self._takers[node] += takers

    def read(self, ours: Coverage, neighbours: Sequence[Coverage]) -> Iterator[Page | Unread]:
        elsewhere = {name for each in neighbours if each.site == ours.site for name in each.tables}
        elsewhere.update(self._graph.partitioned())  # read through their partitions
        alike = mapping_the_same(ours, neighbours)
        for name, table in self._graph.tables.items():
            if table.types and (name in ours.tables or name not in elsewhere):
                yield from self._pages(name, alike if name == ours.tables[0] else ())
        for name in self._graph.further_graphs():
            yield Unread("graph", name, "it lies in a file of its own")

    def _pages(self, name: str, others: Collection[Coverage]) -> Iterator[Page | Unread]:
        reader, owned = Reader(self._graph, name), self._owners.tables.get(name)
        rows = reader.select({}, vectors=name != self._settings.table)
        entries = (self._entry(row, others) for row in rows)
        id_field = owned.fields.id if owned else reader.table.key
        is_placed = reader.table.key or not self._settings.fields.tenant
        for page in pages_of("table", name, entries, is_mapped=bool(owned), id_field=id_field):
            yield page if is_placed or isinstance(page, Unread) else self._placed(page)

    def _entry(self, row: GraphRow, others: Collection[Coverage]) -> Entry:
        name, fields = row.part.table, self._owners.fields_for(row)
        # An edge's id is its ends' keys, which are searched where they lie.
        values = {key: value for key, value in unmapped_entry(row).values.items() if key != ROW_ID}
        entry = _GraphEntry(values, ends=() if row.text_of(fields.tenant) else row.nodes)
        if name in self._owners.tables:
            entry.tenant = row.text_of(fields.tenant)
            entry.owner, entry.subject = row.values.get(fields.subject), row.text_of(fields.subject)
        entry.is_common = name in self._owners.entities and entry.subject is None
        takers = (each for node in row.nodes for each in self._takers.get(node, ()))
        entry.also = [*takers, *owners_by(others, row)]
        return entry

    def _placed(self, page: Page) -> Page:
        """An edge that names no tenant has that of its nodes."""

        def entries(positions: Sequence[int]) -> Iterator[Entry]:
            edges = [each for each in page.entries(positions) if isinstance(each, _GraphEntry)]
            ends = rows_of(self._graph, {end for e in edges for end in e.ends})
            tenant_of = {row.nodes[0]: self._owners.owner_of(row).tenant for row in ends}
            for edge in edges:
                named = set(filter(None, map(tenant_of.get, edge.ends)))
                yield replace(edge, tenant=min(named)) if len(named) == 1 else edge

        return replace(page, entries=entries)
