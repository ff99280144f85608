"""The config block of each kind of store. A store's client is imported only when it is used."""

from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator
from sqlalchemy import make_url
from sqlalchemy.exc import ArgumentError

from stores.contract import Store
from stores.files import FilesStore
from stores.layout import Layout
from stores.rows import Fields
from stores.settings import StoreSettings, Text
from stores.sql.sqlite import SqliteStore


class MappedSettings(StoreSettings):
    fields: Fields

    @model_validator(mode="after")
    def _tenants_can_be_told_apart(self) -> Self:
        if self.fields.tenant is None:
            self._require_one_tenant("a tenant field")
        return self


class MilvusSettings(MappedSettings):
    heavy = True

    kind: Literal["milvus"]
    uri: Text
    collection: Text

    def connector(self, base: Path) -> Store:
        from stores.milvus.store import MilvusStore

        address = self.uri if "://" in self.uri else (base / self.uri).resolve()
        return MilvusStore(address, self.collection, self.fields, purges=self.purge)


def _sqlite_url(url: str) -> str:
    try:
        parsed = make_url(url)
    except (ArgumentError, ValueError):
        raise ValueError("must be a URL such as sqlite:///notes.db") from None
    if parsed.get_backend_name() != "sqlite" or not parsed.database:
        raise ValueError("must name a SQLite file; no other database can be attached yet")
    return url


class SqlSettings(MappedSettings):
    kind: Literal["sql"]
    url: Annotated[str, AfterValidator(_sqlite_url)]
    table: Text

    def connector(self, base: Path) -> Store:
        path = (base / str(make_url(self.url).database)).resolve()
        return SqliteStore(path, self.table, self.fields, purges=self.purge)


class FilesSettings(StoreSettings):
    kind: Literal["files"]
    path: Text
    layout: Text

    @model_validator(mode="after")
    def _layout_is_safe(self) -> Self:
        if not Layout(self.layout).has_tenant:
            self._require_one_tenant("{tenant} in its layout")
        return self

    def connector(self, base: Path) -> Store:
        return FilesStore(base / self.path, Layout(self.layout))


def _kind_in_any_case(block: object) -> object:
    if isinstance(block, dict) and isinstance(block.get("kind"), str):
        return {**block, "kind": block["kind"].strip().lower()}
    return block


AnyStoreSettings = Annotated[
    FilesSettings | MilvusSettings | SqlSettings,
    Field(discriminator="kind"),
    BeforeValidator(_kind_in_any_case),
]
