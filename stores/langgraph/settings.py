import re
from pathlib import Path
from typing import Any, Self

from pydantic import model_validator

from stores.addresses import quick, tables_at
from stores.langgraph.owners import Namespaces, ThreadOwner
from stores.langgraph.schema import CHECKPOINTS, ITEM_KEY, ITEMS, POSTGRESQL, SQLITE, VECTORS
from stores.section import Text
from stores.settings import Proposal, Reach, StoreSettings
from stores.sql.settings import DatabaseUrl, table_block
from stores.tenant_values import TenantValues


class LangGraphSettings(StoreSettings):
    factory = "stores.langgraph.store:LangGraphStore"

    url: DatabaseUrl
    namespaces: list[Text] = []  # noqa: RUF012
    shared_namespaces: list[Text] = []  # noqa: RUF012
    threads: ThreadOwner | None = None
    tenant_values: dict[Text, Text] = {}  # noqa: RUF012

    @model_validator(mode="after")
    def _owners_can_be_told(self) -> Self:
        namespaces = Namespaces(self.namespaces, self.shared_namespaces)
        if not (self.namespaces or self.threads):
            raise ValueError("give namespaces, threads or both")
        if namespaces.patterns and not namespaces.has_tenant:
            self._require_one_tenant("{tenant} in its namespaces")
        if self.threads and not self.threads.has_tenant:
            self._require_one_tenant("a tenant in its threads")
        if self.tenant_values and (self.tenants[1:] or [*self.tenant_values] != self.tenants):
            raise ValueError("tenant_values: it is for a block with one tenant, and must name that")
        return self

    @property
    def stored_tenants(self) -> TenantValues:
        return TenantValues(self.tenant_values, self.threads.tenant if self.threads else None)

    @property
    def tells_tenants_apart(self) -> bool:
        namespaces = Namespaces(self.namespaces, self.shared_namespaces)
        by_part = [namespaces.has_tenant] if namespaces.patterns else []
        return all([*by_part, not self.threads or self.threads.has_tenant])

    @classmethod
    @quick
    def recognises(cls, address: str, base: Path) -> bool:
        tables = tables_at(address, base)
        marks = ({ITEMS, "store_migrations"}, {*SQLITE.threads}, {*POSTGRESQL.threads})
        return any(map(tables.issuperset, marks))

    @classmethod
    def propose(cls, address: str, base: Path) -> list[Proposal]:
        from stores.langgraph.proposal import propose

        return propose(address, base)

    def reaching(self, reach: Reach) -> dict[str, Any] | None:
        table = reach.table or (ITEMS if reach.id_field == ITEM_KEY else CHECKPOINTS)
        if table in (ITEMS, VECTORS):
            mapping = self._reaching_items(reach)
        elif table in {*SQLITE.threads, *POSTGRESQL.threads}:
            mapping = self._reaching_threads(reach)
        else:
            return table_block(self.url, reach, purge=self.purge)
        if not mapping:
            return None
        block = self._block(
            **dict.fromkeys(["namespaces", "shared_namespaces", "threads"]) | mapping
        )
        try:
            self.model_validate(block)
        except ValueError:  # such as one that would not tell this store's tenants apart
            return None
        return block

    def _reaching_items(self, reach: Reach) -> dict[str, Any] | None:
        if reach.field not in (None, "prefix"):
            return None
        labels = re.split("[./]", (reach.layout or "{subject}").rstrip("/"))
        return {"namespaces": [".".join(self._with_tenant(labels, reach))]}

    def _reaching_threads(self, reach: Reach) -> dict[str, Any] | None:
        tenant = self.threads and self.threads.tenant
        keyed = {"tenant": tenant} if tenant else {}
        if reach.field == "thread_id":
            parts = re.split("([:|/#])", reach.layout or "{subject}")
            return {"threads": {"layout": "".join(self._with_tenant(parts, reach)), **keyed}}
        column, _, key = (reach.field or "").partition(".")
        is_a_key = column == "metadata" and key and "." not in key and not reach.layout
        return {"threads": {"subject": key, **keyed}} if is_a_key else None

    def _with_tenant(self, parts: list[str], reach: Reach) -> list[str]:
        return [
            "{tenant}" if each == reach.tenant and self.tells_tenants_apart else each
            for each in parts
        ]
