from pathlib import Path
from typing import Any

from stores.contract import Store
from stores.json_api import FolderOrServerSettings
from stores.settings import Reach


class QdrantSettings(FolderOrServerSettings):
    def reaching(self, reach: Reach) -> dict[str, Any] | None:
        if reach.table is None:
            return super().reaching(reach)
        return self._block_elsewhere(reach, "id", collection=reach.table)

    def connector(self, base: Path) -> Store:
        from stores.qdrant.folder import QdrantFolder
        from stores.qdrant.server import QdrantServer

        if self.path is None:
            return QdrantServer(self, base)
        path = (base / self.path).resolve()
        return QdrantFolder(path, self.collection, self.fields, purges=self.purge)
