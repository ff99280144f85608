"""Lets the database do a census's counting."""

from collections.abc import Collection
from functools import cached_property
from itertools import islice

from stores.census import Census, varying_in
from stores.mapping_checks import SAMPLE_SIZE
from stores.scopes import Scopes
from stores.sql.database import Table


class SqlCensus(Census):
    def __init__(self, table: Table) -> None:
        super().__init__(lambda: table.select({}))
        self._table = table

    def identifies(self, field: str, within: str | None) -> bool:
        repeats = "tenant, value HAVING count(*) > 1 OR value IS NULL"
        return self._table.is_unique(field) or not self._table.any_group(field, within, repeats)

    def varying(self, scopes: Scopes, within: str | None) -> list[str]:
        names = {name for row in self.sample(SAMPLE_SIZE) for name in row.values}
        varies = "tenant HAVING min(nullif(value, '')) <> max(value)"
        return [e for e in scopes.among(names) if self._table.any_group(e, within, varies)]


class QuickCensus(SqlCensus):
    """For a proposal, whose time must not grow with the table. Of a large one it reads the start,
    and assumes of the rest whatever keeps people apart."""

    def __init__(self, table: Table, sure_ids: Collection[str]) -> None:
        super().__init__(table)
        self._sure_ids = sure_ids

    @cached_property
    def _is_small(self) -> bool:
        return not any(islice(self._rows(), SAMPLE_SIZE, None))

    def identifies(self, field: str, within: str | None) -> bool:
        if self._table.is_unique(field) or self._is_small:
            return super().identifies(field, within)
        if field not in self._sure_ids:
            return False
        # A key of SQLite's may yet be null.
        return "," in field or all(row.text_of(field) for row in self.sample(SAMPLE_SIZE))

    def varying(self, scopes: Scopes, within: str | None) -> list[str]:
        if self._is_small:
            return super().varying(scopes, within)
        seen = varying_in(self.sample(SAMPLE_SIZE), scopes, within)
        if seen or within:
            return seen
        rows = self.sample(SAMPLE_SIZE)
        return scopes.among({name for row in rows for name in row.values if row.text_of(name)})
