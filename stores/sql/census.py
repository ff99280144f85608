"""Lets the database do a census's counting."""

from stores.census import Census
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
