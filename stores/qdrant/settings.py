from typing import Any

from stores.json_api import FolderOrServerSettings
from stores.settings import Reach


class QdrantSettings(FolderOrServerSettings):
    factory = "stores.qdrant.server:QdrantServer"
    folder_factory = "stores.qdrant.folder:QdrantFolder"

    def reaching(self, reach: Reach) -> dict[str, Any] | None:
        if reach.table is None:
            return super().reaching(reach)
        return self._block_elsewhere(reach, "id", collection=reach.table)
