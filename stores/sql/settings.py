import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import AfterValidator, SecretStr, model_validator
from sqlalchemy import make_url
from sqlalchemy.exc import ArgumentError

from stores.contract import Store, StoreError
from stores.guessing import located
from stores.identifiers import SUBJECT
from stores.mapped import MappedSettings
from stores.pages import Column
from stores.section import Text
from stores.settings import Proposal, Reach, without_passwords
from stores.sql import sqlite
from stores.sql.references import Reference, links_of

# An application's URL often names its driver, as in postgresql+asyncpg://.
_POSTGRESQL = re.compile(r"\Apostgres(ql)?(\+\w+)?://")


def _database_url(url: SecretStr) -> SecretStr:
    text = _POSTGRESQL.sub("postgresql://", url.get_secret_value().strip())
    try:
        parsed = make_url(text)
    except (ArgumentError, ValueError):
        raise ValueError("must be a URL such as sqlite:///a.db or postgresql://host/db") from None
    if parsed.get_backend_name() not in ("sqlite", "postgresql") or not parsed.database:
        raise ValueError("must name a SQLite file or a PostgreSQL database")
    # libpq would take a part of such a password for the host, and look it up.
    if "@" in (parsed.host or "") or {"@", "/"} & set(_password(text)):
        raise ValueError("must spell @ and / in a password as %40 and %2F")
    return SecretStr(text)


DatabaseUrl = Annotated[SecretStr, AfterValidator(_database_url)]


class SqlSettings(MappedSettings):
    url: DatabaseUrl
    table: Text
    references: list[Reference] = []  # noqa: RUF012

    @model_validator(mode="after")
    def _references_lead_down(self) -> Self:
        links_of(self.table, self.references)
        erased = {self.table.lower(), *(each.table.lower() for each in self.references)}
        if both := sorted(name for name in self.retained if name.lower() in erased):
            raise ValueError(f"retained: {both[0]} is a table that this store erases from")
        return self

    def reaching(self, reach: Reach) -> dict[str, Any] | None:
        if reach.table is None:
            return super().reaching(reach)
        block = table_block(self.url, reach, purge=self.purge)
        return block | self.model_dump(include={"same_users_across"}, exclude_defaults=True)

    def following(self, links: Sequence[tuple[Column, Column]]) -> dict[str, Any] | None:
        references = list(self.references)
        for child, parent in links:
            new = Reference(table=child.table, column=child.field, to=".".join(parent))
            with suppress(ValueError):
                links_of(self.table, [*references, new])
                references.append(new)
        listed = [each.model_dump() for each in references]
        return {"references": listed} if references != self.references else None

    def connector(self, base: Path) -> Store:
        url, links = self.url.get_secret_value(), links_of(self.table, self.references)
        if _POSTGRESQL.match(url):
            from stores.sql.postgresql.store import PostgresStore

            return PostgresStore(url, self.table, self.fields, links, purges=self.purge)
        db = sqlite.SqliteDatabase(sqlite_path(url, base))
        return sqlite.SqliteStore(db, self.table, self.fields, links, purges=self.purge)

    @classmethod
    def propose(cls, address: str, base: Path) -> list[Proposal]:
        given = SecretStr(address if "://" in address else f"sqlite:///{address}")
        try:
            url = _database_url(given).get_secret_value()
        except ValueError as error:
            raise StoreError(f"the address {error}") from None
        if _POSTGRESQL.match(url):
            from stores.sql.postgresql.proposal import guess_tables

            guesses, url = guess_tables(url), without_passwords(url)
        else:
            guesses = sqlite.guess_tables(sqlite_path(url, base))
        return located({"url": url}, guesses)


def table_block(url: SecretStr, reach: Reach, *, purge: bool) -> dict[str, Any]:
    """A store for another table of a database."""
    block = {
        "kind": "sql",
        "url": without_passwords(url.get_secret_value()),
        "table": reach.table,
        "tenants": [reach.tenant],
        "fields": reach.fields(reach.id_field or reach.field),
        "layout": reach.layout,
        "identifier": reach.identifier if reach.identifier != SUBJECT else None,
        "purge": purge,
    }
    return {name: value for name, value in block.items() if value}


def sqlite_path(url: str, base: Path) -> Path:
    return (base / str(make_url(url).database)).resolve()


def _password(url: str) -> str:
    found = re.match(r"postgresql://[^:/@]*:(?!\d+/)([^?]*)@", url)
    return found[1] if found else ""
