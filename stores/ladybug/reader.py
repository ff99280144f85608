"""Reads one table of a graph as rows."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from copy import copy
from dataclasses import dataclass
from decimal import Decimal
from typing import Any
from uuid import UUID

import numpy

from stores.contract import StoreError
from stores.ladybug.graph import Graph, Part, parsed, quoted
from stores.rows import Row, Where, as_integers, flatten, matches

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
        self._names = list(self.table.types)

    def has(self, field: str) -> bool:
        """Whether it is a property, or could lie inside one."""
        kind = self.table.types.get(field.partition(".")[0], "")
        return field in self.table.types or kind.startswith(("STRUCT", "MAP", "JSON", "STRING"))

    def narrowed(self, fields: Iterable[str]) -> "Reader":
        """One whose rows hold only the properties in which these fields lie."""
        wanted = {name for field in fields for name in (field, field.partition(".")[0])}
        narrow = copy(self)
        narrow._names = [name for name in self._names if name in wanted]
        return narrow

    def select(self, where: Where, *, vectors: bool = False) -> Iterator[GraphRow]:
        """The engine narrows the rows where it can, and each is compared again here."""
        for part in self._graph.parts(self.table.name):
            yield from filter(matches(where), self._candidates(part, where, vectors))

    def by_key(self, keys: Sequence[Any]) -> Iterator[GraphRow]:
        return self.around(Part(self.table.name), "x", keys)

    def around(
        self, part: Part, variable: str, keys: Sequence[Any], *, vectors: bool = False
    ) -> Iterator[GraphRow]:
        """The rows of a part in which `variable` is one of these nodes."""
        names = self._properties(vectors)
        found = self._graph.with_keys(part, variable, keys, self._ask(part, names))
        return self._rows(part, names, found)

    def _candidates(self, part: Part, where: Where, vectors: bool) -> Iterator[GraphRow]:
        types, key = self.table.types, self.table.key
        if key and key in where and (read_keys := _KEY_READERS.get(types[key])):
            keys = read_keys(sorted(set(where[key])))
            return self.around(part, "x", keys, vectors=vectors)
        names = self._properties(vectors)
        clauses, parameters = self._filter(where)
        query = f"MATCH {part.pattern} WHERE {clauses} {self._ask(part, names)}"
        wide = vectors and bool(self.table.vectors)
        return self._rows(part, names, self._graph.paged(query, wide=wide, **parameters))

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
        return [name for name in self._names if vectors or name not in self.table.vectors]

    def _ask(self, part: Part, names: list[str]) -> str:
        keys = self._graph.ends(part) or [self._graph.key("x", part.table)]
        columns = ["label(x)", "offset(id(x))", *keys, *(f"x.{quoted(name)}" for name in names)]
        return "RETURN " + ", ".join(f"{each} AS c{n}" for n, each in enumerate(columns))

    def _rows(self, part: Part, names: list[str], found: Iterable[list[Any]]) -> Iterator[GraphRow]:
        table, pair, vector_names = part.table, part.pair, self.table.vectors
        places = list(enumerate(names, 4 if pair else 3))
        for read in found:
            if read[0] != table:
                raise StoreError(f"table {table} is partitioned, which memwarden cannot follow")
            nodes = ((pair[0], read[2]), (pair[1], read[3])) if pair else ((table, read[2]),)
            row_id = f"{table}/{read[2]}/{read[3]}" if pair else f"{table}/{read[2]}"
            values: dict[str, Any] = {ROW_ID: row_id}
            vectors: tuple[bytes, ...] = ()
            for place, name in places:
                value = read[place]
                if type(value) is int or (type(value) is str and "{" not in value):
                    values[name] = value
                elif name not in vector_names:
                    values.update(_spread(name, value))
                elif value and all(isinstance(each, float) for each in value):
                    vectors += (numpy.asarray(value, dtype="<f4").tobytes(),)
            yield GraphRow(values, vectors, part=part, nodes=nodes, offset=read[1])


def _spread(name: str, value: Any) -> Iterator[tuple[str, Any]]:
    if isinstance(inner := parsed(value), (dict, list)):
        yield from flatten(name, inner)
    yield name, str(value) if isinstance(value, (UUID, Decimal)) else value
