from pathlib import Path
from typing import Annotated, Any

from pydantic import AfterValidator
from sqlalchemy import make_url
from sqlalchemy.exc import ArgumentError

from stores.contract import Store, StoreError
from stores.mapped import MappedSettings
from stores.settings import Text
from stores.sql.sqlite import SqliteStore, guess_tables


def _sqlite_url(url: str) -> str:
    try:
        parsed = make_url(url)
    except (ArgumentError, ValueError):
        raise ValueError("must be a URL such as sqlite:///notes.db") from None
    if parsed.get_backend_name() != "sqlite" or not parsed.database:
        raise ValueError("must name a SQLite file; no other database can be attached yet")
    return url


class SqlSettings(MappedSettings):
    url: Annotated[str, AfterValidator(_sqlite_url)]
    table: Text

    def connector(self, base: Path) -> Store:
        path = (base / str(make_url(self.url).database)).resolve()
        return SqliteStore(path, self.table, self.fields, purges=self.purge)

    @classmethod
    def propose(cls, address: str, base: Path) -> list[dict[str, Any]]:
        try:
            url = _sqlite_url(address if "://" in address else f"sqlite:///{address}")
        except ValueError as error:
            raise StoreError(f"the address {error}") from None
        guesses = guess_tables((base / str(make_url(url).database)).resolve())
        return [{"url": url, "table": name, "fields": fields} for name, fields in guesses.items()]
