"""Says, for each table of a graph, which properties name a row's owner."""

from collections.abc import Iterator
from dataclasses import dataclass

from stores.contract import Record, StoreError
from stores.ladybug.graph import Graph
from stores.ladybug.reader import ROW_ID, GraphRow, Reader
from stores.ladybug.settings import LadybugSettings
from stores.rows import Fields, Where


@dataclass(frozen=True)
class Owned:
    """A table that is erased from by owner."""

    reader: Reader
    fields: Fields

    def without_content(self, where: Where) -> Iterator[GraphRow]:
        """The rows, with only what says whose they are."""
        fields = self.fields
        naming = filter(None, (fields.id, fields.subject, fields.tenant, fields.source))
        return self.reader.narrowed(naming).select(where)


class Owners:
    def __init__(self, graph: Graph, settings: LadybugSettings) -> None:
        self._settings = settings
        self._unmapped = settings.fields.model_copy(update={"id": ROW_ID})
        self.entities = frozenset(settings.entities)
        self.tables = {settings.table: Owned(Reader(graph, settings.table), settings.fields)}
        for name in (settings.table, *settings.entities, *settings.edges):
            reader, of_edges = Reader(graph, name), name in settings.edges
            if of_edges != (reader.table.key is None):
                raise StoreError(f"{name} is not a {'relationship' if of_edges else 'node'} table")
            fields = self._fields_of(reader)
            if of_edges or name in settings.owners or reader.has(fields.subject):
                self.tables.setdefault(name, Owned(reader, fields))
        for name, owned in self.tables.items():
            for field in owned.fields.by_role().values():
                if field != ROW_ID and not owned.reader.has(field):
                    raise StoreError(f"table {name} has no property {field}")

    def owner_of(self, row: GraphRow) -> Record:
        return self.fields_for(row).owner_of(row)

    def fields_for(self, row: GraphRow) -> Fields:
        owned = self.tables.get(row.part.table)
        return owned.fields if owned else self._unmapped

    def is_anothers(self, row: GraphRow, tenant: str) -> bool:
        """Whether a row that is not being erased names an owner, or another tenant."""
        fields = self.fields_for(row)
        if row.values.get(fields.subject) not in (None, "", []):
            return True
        return row.text_of(fields.tenant) not in (None, "", tenant)

    def _fields_of(self, reader: Reader) -> Fields:
        if own := self._settings.owners.get(reader.table.name):
            return Fields(id=ROW_ID, **own.model_dump())
        usual = self._settings.fields
        optional = {"text": usual.text, "source": usual.source}
        present = {role: name for role, name in optional.items() if name and reader.has(name)}
        return Fields(id=ROW_ID, subject=usual.subject, tenant=usual.tenant, **present)
