"""An open Ladybug database: its catalogue, and its rows."""

import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import ladybug

from stores import looking
from stores.rows import batches

BATCH = 5000
# Most callers want one row. Later pages are large, as the engine rescans what it skips.
FIRST_PAGE, PAGE, PAGE_WITH_VECTORS = 100, 20_000, 4000
BUILT_IN_INDEXES = ("HASH", "ART")


def quoted(name: str) -> str:
    return "`{}`".format(name.replace("`", "``"))


def literal(text: str) -> str:
    return "'{}'".format(text.replace("\\", "\\\\").replace("'", "\\'"))


@dataclass(frozen=True)
class Table:
    name: str
    types: Mapping[str, str]  # by property
    key: str | None  # None for a relationship table
    pairs: tuple[tuple[str, str], ...]  # the node tables that a relationship table connects
    comment: str
    one_way: bool = False  # its edges are stored with their source alone

    @cached_property
    def vectors(self) -> list[str]:
        return [name for name, kind in self.types.items() if kind.startswith(("FLOAT[", "DOUBLE["))]


@dataclass(frozen=True)
class Part:
    """A node table, or the edges of a relationship table between one pair of node tables."""

    table: str
    pair: tuple[str, str] | None = None

    @property
    def pattern(self) -> str:
        """Calls the row `x`, and an edge's ends `a` and `b`."""
        if self.pair is None:
            return f"(x:{quoted(self.table)})"
        source, target = map(quoted, self.pair)
        return f"(a:{source})-[x:{quoted(self.table)}]->(b:{target})"


class Graph:
    def __init__(self, connection: Any) -> None:
        self._connection = connection

    def run(self, query: str, **parameters: Any) -> list[list[Any]]:
        with closing(self._connection.execute(query, parameters)) as result:
            return list(result.get_all())

    def run_script(self, script: str) -> None:
        results = self._connection.execute(script)
        for result in results if isinstance(results, list) else [results]:
            result.close()

    def paged(self, query: str, *, wide: bool = False, **parameters: Any) -> Iterator[list[Any]]:
        """The engine builds a whole result in memory. On one thread, its order is stable."""
        skip, limit = 0, PAGE_WITH_VECTORS if parameters else FIRST_PAGE
        while True:
            page = self.run(f"{query} SKIP {skip} LIMIT {limit}", **parameters)
            yield from page
            if len(page) < limit:
                return
            skip, limit = skip + limit, PAGE_WITH_VECTORS if wide else PAGE

    def with_keys(
        self, part: Part, variable: str, keys: Sequence[Any], rest: str
    ) -> Iterator[list[Any]]:
        """Match the part's pattern with one of these nodes as `variable`, ending in a WHERE."""
        table = part.pair["ab".index(variable)] if part.pair else part.table
        kind = self.tables[table].types[str(self.tables[table].key)].replace("SERIAL", "INT64")
        chosen = f"WHERE {self.key(variable, table)} = wanted"
        match = f"MATCH {part.pattern} {chosen}"
        # That holds all of a part's edges in memory. This does not, but cannot go against the way
        # in which they are stored.
        if part.pair and not (variable == "b" and self.tables[part.table].one_way):
            match = (
                f"MATCH ({variable}:{quoted(table)}) {chosen} "
                f"OPTIONAL MATCH {part.pattern} WITH a, x, b WHERE id(x) IS NOT NULL"
            )
        query = f"UNWIND $keys AS given WITH CAST(given AS {kind}) AS wanted {match} {rest}"
        for batch in batches(keys, BATCH):
            yield from self.run(query, keys=batch)

    def key(self, variable: str, table: str) -> str:
        return f"{variable}.{quoted(str(self.tables[table].key))}"

    def ends(self, part: Part) -> list[str]:
        """The keys of an edge's two nodes."""
        return [self.key(*end) for end in zip("ab", part.pair or (), strict=False)]

    def parts(self, table: str) -> list[Part]:
        found = self.tables[table]
        return [Part(table)] if found.key else [Part(table, pair) for pair in found.pairs]

    @cached_property
    def tables(self) -> dict[str, Table]:
        listed = self.run("CALL show_tables() RETURN id, name, type, comment")
        return {name: self._table(name, kind, note) for _, name, kind, note in sorted(listed)}

    @cached_property
    def indexes(self) -> list[tuple[str, str, str, list[str]]]:
        """Each one's table, name, type and properties."""
        return sorted(tuple(row[:4]) for row in self.run("CALL show_indexes() RETURN *"))

    def partitioned(self) -> list[str]:
        """Each of their partitions is listed as a table too."""
        return [name for name in self.tables if f"{name}_p0" in self.tables]

    def further_graphs(self) -> list[str]:
        return sorted(
            {name for [name] in self.run("CALL show_graphs() RETURN name")} - {*self.tables}
        )

    def indexed_by_extension(self) -> set[str]:
        return {table for table, _, kind, _ in self.indexes if kind not in BUILT_IN_INDEXES}

    def _table(self, name: str, kind: str, comment: str) -> Table:
        properties = self.run(f"CALL table_info({literal(name)}) RETURN *")
        types = {row[1]: row[2] for row in properties}
        if kind == "NODE":
            return Table(name, types, next(row[1] for row in properties if row[4]), (), comment)
        connections = self.run(f"CALL show_connection({literal(name)}) RETURN *")
        pairs = tuple((row[0], row[1]) for row in connections)
        one_way = bool(pairs) and self._is_one_way(name, pairs[0])
        return Table(name, types, None, pairs, comment, one_way)

    def _is_one_way(self, name: str, pair: tuple[str, str]) -> bool:
        source, target = map(quoted, pair)
        try:
            self.run(f"EXPLAIN MATCH (:{source})-[:{quoted(name)}]-(:{target}) RETURN 1")
        except RuntimeError as error:
            if "Undirected rel pattern" not in str(error):
                raise
            return True
        return False


@contextmanager
def opened(path: Path, memory_mb: int) -> Iterator[Graph]:
    """Creates a database that is missing."""
    with (
        ladybug.Database(
            path, buffer_pool_size=memory_mb << 20, max_num_threads=1, read_only=looking.is_on()
        ) as database,
        ladybug.Connection(database) as connection,
    ):
        graph = Graph(connection)
        # A cached plan keeps its hash tables in the buffer pool until the connection closes.
        graph.run("CALL enable_cached_prepared_statement = 'none'")
        yield graph


def parsed(value: Any) -> Any:
    """What a string of JSON holds. The engine itself needs an extension to look inside one."""
    if isinstance(value, str) and value.lstrip().startswith("{"):
        try:
            return json.loads(value)
        except ValueError:
            return value
    return value
