from pathlib import Path

from stores.contract import Store
from stores.json_api import FolderOrServerSettings
from stores.settings import Text


class ChromaSettings(FolderOrServerSettings):
    chroma_tenant: Text = "default_tenant"
    database: Text = "default_database"
    # The operator's word, for where the system cannot tell whether a program has the folder open.
    assume_stopped: bool = False

    def connector(self, base: Path) -> Store:
        from stores.chroma.folder import ChromaFolder
        from stores.chroma.server import ChromaServer

        if self.path is None:
            return ChromaServer(self, base)
        return ChromaFolder(self, (base / self.path).resolve())
