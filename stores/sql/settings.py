import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Self

from pydantic import AfterValidator, SecretStr, model_validator
from sqlalchemy import make_url
from sqlalchemy.exc import ArgumentError

from stores import looking
from stores.contract import Store, StoreError
from stores.guessing import located
from stores.identifiers import SUBJECT
from stores.mapped import MappedSettings
from stores.pages import Column
from stores.section import Section, Text
from stores.settings import Proposal, Reach, without_passwords
from stores.sql import schema, sqlite
from stores.sql.database import Database
from stores.sql.fingerprint import SqlFingerprint
from stores.sql.group import SqlGroup
from stores.sql.parts import MoreTable, Part, parts_of, renamed
from stores.sql.places import places_in
from stores.sql.references import Reference
from stores.sql.store import SqlStore

if TYPE_CHECKING:
    from stores.recipes.recipe import Recipe

# An application's URL often names its driver, as in postgresql+asyncpg://.
_POSTGRESQL = re.compile(r"\Apostgres(ql)?(\+\w+)?://")
_SQLITE = re.compile(r"\Asqlite(\+\w+)?://")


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


class _Naming(Section):
    """What an application calls a recipe's tables."""

    db_schema: Text | None = None
    table_names: dict[Text, Text] = {}  # noqa: RUF012

    def of(self, table: str) -> str:
        name = self.table_names.get(table, table)
        return f"{self.db_schema}.{name}" if self.db_schema and "." not in name else name


class SqlSettings(MappedSettings):
    url: DatabaseUrl
    table: Text
    references: list[Reference] = []  # noqa: RUF012
    more_tables: list[MoreTable] = []  # noqa: RUF012
    bookkeeping: list[Text] = []  # a framework's tables that are about nobody  # noqa: RUF012
    fingerprint: SqlFingerprint | None = None

    @classmethod
    def _with_recipe(cls, keys: dict[str, Any], block: dict[str, Any]) -> dict[str, Any]:
        block = dict(block)
        naming = _Naming(**{key: block.pop(key) for key in _Naming.model_fields if key in block})
        known = SqlFingerprint.model_validate(keys["fingerprint"]).tables
        if unknown := naming.table_names.keys() - known.keys():
            raise ValueError(f"table_names: the recipe has no table {min(unknown)}")
        if "table" in block:
            raise ValueError("table: beside a recipe, give another name in table_names")
        try:
            return super()._with_recipe(renamed(keys, naming.of), block)
        except (AttributeError, KeyError, TypeError):
            raise ValueError("recipe: its block must name each table as a config does") from None

    @model_validator(mode="after")
    def _references_lead_down(self) -> Self:
        parts = self._parts(self.references)
        erased = {name.lower() for each in parts if not each.is_common for name in each.tables}
        if both := sorted(name for name in self.retained if name.lower() in erased):
            raise ValueError(f"retained: {both[0]} is a table that this store erases from")
        return self

    def reaching(self, reach: Reach) -> dict[str, Any] | None:
        if reach.table is None:
            # It does not say in which of several tables another field names the subject.
            is_unclear = self.more_tables and reach.field not in (None, self.fields.subject)
            return None if is_unclear else super().reaching(reach)
        block = table_block(self.url, reach, purge=self.purge)
        if values := self._values_for(reach):
            block["tenant_values"] = values
        return block | self.model_dump(include={"same_users_across"}, exclude_defaults=True)

    def following(self, links: Sequence[tuple[Column, Column]]) -> dict[str, Any] | None:
        references = list(self.references)
        for child, parent in links:
            new = Reference(table=child.table, column=child.field, to=".".join(parent))
            with suppress(ValueError):
                self._parts([*references, new])
                references.append(new)
        listed = [each.model_dump() for each in references]
        return {"references": listed} if references != self.references else None

    def _parts(self, references: Sequence[Reference]) -> list[Part]:
        return parts_of(self.table, self.fields, self.more_tables, references)

    def connector(self, base: Path) -> Store:
        db, kind = _database_at(self.url.get_secret_value(), base)

        def store_of(part: Part) -> SqlStore:
            return kind(db, part.table, part.fields, part.links, purges=self.purge)

        parts = self._parts(self.references)
        if self.more_tables or self.fingerprint or self.bookkeeping:
            return SqlGroup(db, parts, store_of, self.fingerprint, self.bookkeeping)
        return store_of(parts[0])

    @classmethod
    def recognises(cls, address: str, base: Path) -> bool:
        if "://" in address:
            return bool(_POSTGRESQL.match(address) or _SQLITE.match(address))
        return schema.is_database(base / address)

    @classmethod
    def propose(cls, address: str, base: Path) -> list[Proposal]:
        url = url_of(address)
        if _POSTGRESQL.match(url):
            from stores.sql.postgresql.proposal import guess_tables

            guesses = guess_tables(url)
        else:
            guesses = sqlite.guess_tables(sqlite_path(url, base))
        with looking.only():
            return located({"url": url}, guesses)

    @classmethod
    def places_for(cls, recipe: "Recipe", address: str, base: Path) -> Iterator[dict[str, Any]]:
        url = url_of(address)
        db, _ = _database_at(url, base)
        return ({"url": url, **keys} for keys in places_in(db, recipe))


def url_of(address: str) -> str:
    """Of a SQLite file or a PostgreSQL database, as a block spells it."""
    path = address.replace("%", "%25").replace("?", "%3F")
    given = SecretStr(address if "://" in address else f"sqlite:///{path}")
    try:
        return _database_url(given).get_secret_value()
    except ValueError as error:
        raise StoreError(f"the address {error}") from None


def address_in(url: str) -> str:
    """The path in a SQLite file's URL. Any other address stays as it is."""
    with suppress(ArgumentError, ValueError):
        return (_SQLITE.match(url) and make_url(url).database) or url
    return url


def _database_at(url: str, base: Path) -> tuple[Database, type[SqlStore]]:
    if not _POSTGRESQL.match(url):
        return sqlite.SqliteDatabase(sqlite_path(url, base)), sqlite.SqliteStore
    from stores.sql.postgresql.database import PostgresDatabase
    from stores.sql.postgresql.store import PostgresStore

    return PostgresDatabase(url), PostgresStore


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
