from pathlib import Path
from typing import Self

from pydantic import model_validator

from stores.contract import Store
from stores.langgraph.database import Database
from stores.langgraph.owners import Namespaces, ThreadOwner
from stores.langgraph.sqlite import SqliteDatabase
from stores.langgraph.store import LangGraphStore
from stores.settings import StoreSettings, Text
from stores.sql.settings import DatabaseUrl, sqlite_path


class LangGraphSettings(StoreSettings):
    url: DatabaseUrl
    namespaces: list[Text] = []  # noqa: RUF012
    shared_namespaces: list[Text] = []  # noqa: RUF012
    threads: ThreadOwner | None = None

    @model_validator(mode="after")
    def _owners_can_be_told(self) -> Self:
        namespaces = Namespaces(self.namespaces, self.shared_namespaces)
        if not (self.namespaces or self.threads):
            raise ValueError("give namespaces, threads or both")
        if namespaces.patterns and not namespaces.has_tenant:
            self._require_one_tenant("{tenant} in its namespaces")
        if self.threads and not self.threads.has_tenant:
            self._require_one_tenant("a tenant in its threads")
        return self

    def connector(self, base: Path) -> Store:
        namespaces = Namespaces(self.namespaces, self.shared_namespaces)
        return LangGraphStore(self._database(base), namespaces, self.threads)

    def _database(self, base: Path) -> Database:
        url = self.url.get_secret_value()
        if url.startswith("postgresql://"):
            from stores.langgraph.postgresql import PostgresDatabase

            return PostgresDatabase(url, purges=self.purge)
        return SqliteDatabase(sqlite_path(url, base), purges=self.purge)
