from pathlib import Path
from typing import Any, Self

from pydantic import model_validator

from stores.addresses import (
    is_url,
    quick,
    tables_at,
)
from stores.naming import SUBJECT, Naming, Template
from stores.section import Text
from stores.settings import Proposal, Reach, StoreSettings
from stores.sql.settings import DatabaseUrl, table_block


class HindsightSettings(StoreSettings):
    factory = "stores.hindsight.store:HindsightStore"

    url: DatabaseUrl
    bank: Text
    tag: Template | None = None
    clear_shared: bool = False

    @model_validator(mode="after")
    def _owners_can_be_told(self) -> Self:
        if not self.url.get_secret_value().startswith("postgresql://"):
            raise ValueError("the url must be that of Hindsight's PostgreSQL database")
        if self.bank.count(SUBJECT) != (0 if self.tag else 1):
            raise ValueError(f"{SUBJECT} must stand once, in either bank or tag")
        self._require_one_tenant("tenants of its own")
        return self

    @property
    def namings(self) -> tuple[Naming, Naming]:
        return Naming(self.bank, "bank"), Naming(self.tag or "", "tag")

    def reaching(self, reach: Reach) -> dict[str, Any] | None:
        """Only for an application's own table beside Hindsight's."""
        from stores.hindsight.database import TABLES

        is_a_table = reach.table and reach.field and reach.table not in TABLES
        return table_block(self.url, reach, purge=self.purge) if is_a_table else None

    @classmethod
    @quick
    def recognises(cls, address: str, base: Path) -> bool:
        return is_url(address) and {"banks", "memory_units"} <= tables_at(address, base)

    @classmethod
    def propose(cls, address: str, base: Path) -> list[Proposal]:
        from stores.hindsight.proposal import propose

        return propose(address)
