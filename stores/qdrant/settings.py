from pathlib import Path

from stores.contract import Store
from stores.json_api import FolderOrServerSettings


class QdrantSettings(FolderOrServerSettings):
    def connector(self, base: Path) -> Store:
        from stores.qdrant.folder import QdrantFolder
        from stores.qdrant.server import QdrantServer

        if self.path is None:
            return QdrantServer(self, base)
        path = (base / self.path).resolve()
        return QdrantFolder(path, self.collection, self.fields, purges=self.purge)
