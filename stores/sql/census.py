"""Lets the database do a census's counting."""

from collections.abc import Iterator
from typing import Protocol

from stores.census import Census
from stores.rows import Row, Where
from stores.scopes import Scopes
from stores.sight import SAMPLE_SIZE


class Countable(Protocol):
    def select(self, where: Where) -> Iterator[Row]: ...
    def is_unique(self, field: str) -> bool: ...

    def any_group(self, field: str, within: str | None, grouping: str) -> bool:
        """Whether a GROUP BY clause leaves any group of these fields, as `value` and `tenant`."""


class SqlCensus(Census):
    def __init__(self, table: Countable) -> None:
        super().__init__(lambda: table.select({}))
        self._table = table

    def identifies(self, field: str, within: str | None) -> bool:
        repeats = "tenant, value HAVING count(*) > 1 OR value IS NULL"
        return self._table.is_unique(field) or not self._table.any_group(field, within, repeats)

    def varying(self, scopes: Scopes, within: str | None) -> list[str]:
        names = {name for row in self.sample(SAMPLE_SIZE) for name in row.values}
        varies = "tenant HAVING min(nullif(value, '')) <> max(value)"
        return [e for e in scopes.among(names) if self._table.any_group(e, within, varies)]
