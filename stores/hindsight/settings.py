from pathlib import Path
from typing import Self

from pydantic import model_validator

from stores.contract import Store
from stores.naming import SUBJECT, Template
from stores.settings import StoreSettings, Text
from stores.sql.settings import DatabaseUrl


class HindsightSettings(StoreSettings):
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

    def connector(self, base: Path) -> Store:
        from stores.hindsight.store import HindsightStore

        return HindsightStore(self)
