from pathlib import Path
from typing import Any

from stores.addresses import (
    is_url,
    json_in,
    quick,
)
from stores.json_api import api_at, greeting
from stores.points_settings import FolderOrServerSettings
from stores.qdrant.catalog import catalog
from stores.settings import Reach


class QdrantSettings(FolderOrServerSettings):
    factory = "stores.qdrant.server:QdrantServer"
    folder_factory = "stores.qdrant.folder:QdrantFolder"

    def reaching(self, reach: Reach) -> dict[str, Any] | None:
        if reach.table is None:
            return super().reaching(reach)
        return self._block_elsewhere(reach, "id", collection=reach.table)

    @classmethod
    @quick
    def recognises(cls, address: str, base: Path) -> bool:
        if is_url(address):
            return "qdrant" in str(greeting(address).json()["title"])
        return {"collections", "aliases"} <= json_in(base / address / "meta.json").keys()

    @classmethod
    def _places(cls, address: str, base: Path) -> list[dict[str, str]]:
        if not is_url(address):
            return [{"collection": name} for name in sorted(catalog(base / address)[0])]
        with api_at(address, "api-key") as api:
            listed = api.call("GET", "collections")["result"]["collections"]
        return [{"collection": name} for name in sorted(each["name"] for each in listed)]
