from typing import Any

from stores.json_api import FolderOrServerSettings
from stores.section import Text
from stores.settings import Reach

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
