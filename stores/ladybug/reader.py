"""Reads one table of a graph as rows."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from decimal import Decimal
from typing import Any
from uuid import UUID

import numpy

from stores.contract import StoreError
from stores.ladybug.graph import Graph, Part, parsed, quoted
from stores.rows import Row, Where, as_integers, flatten

# An edge has no key, so this field of its row stands for one. No property may have the name.
ROW_ID = "_ID"

_UUID = re.compile("[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")
# By a primary key's type, those of some texts that could be such a key.
_KEY_READERS: dict[str, Callable[[list[str]], Sequence[Any]]] = {
    "STRING": list,
    "INT64": as_integers,
    "SERIAL": as_integers,
    "UUID": lambda texts: list(filter(_UUID.fullmatch, texts)),
}

Node = tuple[str, Any]  # a table and a primary key


@dataclass(slots=True, kw_only=True)
class GraphRow(Row):
    part: Part
    nodes: tuple[Node, ...]  # the node itself, or an edge's two ends
    offset: int  # its place in the part, until the next purge


class Reader:
    def __init__(self, graph: Graph, name: str) -> None:
        if name not in graph.tables:
            raise StoreError(f"table {name} does not exist")
        self.table = graph.tables[name]
        self._graph = graph

    def has(self, field: str) -> bool:
        """Whether it is a property, or could lie inside one."""
        kind = self.table.types.get(field.partition(".")[0], "")
        return field in self.table.types or kind.startswith(("STRUCT", "MAP", "JSON", "STRING"))

    def select(self, where: Where, *, vectors: bool = False) -> Iterator[GraphRow]:
        """The engine narrows the rows where it can, and each is compared again here."""
        wanted = {field: set(texts) for field, texts in where.items()}
        for part in self._graph.parts(self.table.name):
            for row in self._candidates(part, where, vectors):
                if all(row.text_of(field) in texts for field, texts in wanted.items()):
                    yield row

    def by_key(self, keys: Sequence[Any]) -> Iterator[GraphRow]:
        return self.around(Part(self.table.name), "x", self.table.name, keys)

    def around(
        self, part: Part, variable: str, table: str, keys: Sequence[Any], *, vectors: bool = False
    ) -> Iterator[GraphRow]:
        """The rows of a part in which `variable` is one of these nodes of `table`."""
        names = self._properties(vectors)
        found = self._graph.with_keys(table, keys, variable, part.pattern, self._ask(part, names))
        return (self._row(part, names, each) for each in found)

    def _candidates(self, part: Part, where: Where, vectors: bool) -> Iterator[GraphRow]:
        types, key = self.table.types, self.table.key
        if key and key in where and (read_keys := _KEY_READERS.get(types[key])):
            keys = read_keys(sorted(set(where[key])))
            yield from self.around(part, "x", self.table.name, keys, vectors=vectors)
            return
        names = self._properties(vectors)
        clauses, parameters = self._filter(where)
        query = f"MATCH {part.pattern} WHERE {clauses} {self._ask(part, names)}"
        for found in self._graph.paged(query, wide=vectors, **parameters):
            yield self._row(part, names, found)

    def _filter(self, where: Where) -> tuple[str, dict[str, Any]]:
        """Keeps at least the wanted rows, by reading the column itself.

        An equality would use a secondary index, which loses a row for good when its change is
        rolled back, and lists one twice after a MERGE.
        """
        clauses, parameters = ["true"], dict[str, Any]()
        for number, (field, texts) in enumerate(where.items()):
            kind = self.table.types.get(field, "")
            if kind in ("STRING", "UUID", "SERIAL") or kind.removeprefix("U")[3:].isdigit():
                clauses.append(f"CAST(x.{quoted(field)} AS STRING) IN $texts{number}")
                parameters[f"texts{number}"] = list(texts)
        return " AND ".join(clauses), parameters

    def _properties(self, vectors: bool) -> list[str]:
        return [name for name in self.table.types if vectors or name not in self.table.vectors]

    def _ask(self, part: Part, names: list[str]) -> str:
        keys = self._graph.ends(part) or [self._graph.key("x", part.table)]
        columns = ["label(x)", "offset(id(x))", *keys, *(f"x.{quoted(name)}" for name in names)]
        return "RETURN " + ", ".join(f"{each} AS c{n}" for n, each in enumerate(columns))

    def _row(self, part: Part, names: list[str], found: list[Any]) -> GraphRow:
        label, offset, *rest = found
        if label != part.table:
            raise StoreError(f"table {part.table} is partitioned, which memwarden cannot follow")
        nodes = tuple(zip(part.pair or [part.table], rest, strict=False))
        values: dict[str, Any] = {ROW_ID: "/".join([label, *(str(key) for _, key in nodes)])}
        vectors, vector_names = [], self.table.vectors
        for name, value in zip(names, rest[len(nodes) :], strict=True):
            if name not in vector_names:
                if isinstance(inner := parsed(value), (dict, list)):
                    values.update(flatten(name, inner))
                values[name] = str(value) if isinstance(value, (UUID, Decimal)) else value
            elif value and all(isinstance(each, float) for each in value):
                vectors.append(numpy.asarray(value, dtype="<f4").tobytes())
        return GraphRow(values, tuple(vectors), part=part, nodes=nodes, offset=offset)
