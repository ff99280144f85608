from pathlib import Path
from typing import Any

from stores.addresses import (
    is_url,
    quick,
    sqlite_tables,
)
from stores.json_api import api_at, greeting
from stores.points_settings import FolderOrServerSettings
from stores.section import Text
from stores.settings import Reach
from stores.sql import schema

KEY_HEADER = "x-chroma-token"
DEFAULTS = ("default_tenant", "default_database")
PLACE_KEYS = ("chroma_tenant", "database", "collection")


class ChromaSettings(FolderOrServerSettings):
    factory = "stores.chroma.server:ChromaServer"
    folder_factory = "stores.chroma.folder:ChromaFolder"

    chroma_tenant: Text = DEFAULTS[0]
    database: Text = DEFAULTS[1]
    # The operator's word, for where the system cannot tell whether a program has the folder open.
    assume_stopped: bool = False

    @property
    def place(self) -> tuple[str, str, str]:
        return self.chroma_tenant, self.database, self.collection

    @property
    def full_name(self) -> str:
        """What the cross-check calls the collection."""
        return self.collection if self.place[:2] == DEFAULTS else "/".join(self.place)

    def reaching(self, reach: Reach) -> dict[str, Any] | None:
        if reach.table is None:
            return super().reaching(reach)
        given = reach.table.rsplit("/", 2)
        place = dict(zip(PLACE_KEYS, [None, None, *given][-3:], strict=True))
        return self._block_elsewhere(reach, "id", **place)

    @classmethod
    @quick
    def recognises(cls, address: str, base: Path) -> bool:
        if is_url(address):
            return "nanosecond heartbeat" in greeting(address, "api", "v2", "heartbeat").json()
        return "embeddings_queue" in sqlite_tables(base / address / "chroma.sqlite3")

    @classmethod
    def _places(cls, address: str, base: Path) -> list[dict[str, str]]:
        """Of a server, only the default database is listed."""
        from stores.chroma import database

        if is_url(address):
            path = ("api", "v2", "tenants", DEFAULTS[0], "databases", DEFAULTS[1], "collections")
            with api_at(address, KEY_HEADER) as api:
                places = [(*DEFAULTS, each["name"]) for each in api.call("GET", *path)]
        else:
            with schema.connect((base / address / database.FILE).resolve()) as db:
                places = [each.place for each in database.collections(db)]
        keyed = (zip(PLACE_KEYS, each, (*DEFAULTS, None), strict=True) for each in sorted(places))
        return [{key: name for key, name, usual in each if name != usual} for each in keyed]
