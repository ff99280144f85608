from pathlib import Path
from typing import Any

from stores.contract import Store
from stores.mapped import MappedSettings
from stores.settings import Text


class MilvusSettings(MappedSettings):
    heavy = True

    uri: Text
    collection: Text

    def connector(self, base: Path) -> Store:
        from stores.milvus.store import MilvusStore

        return MilvusStore(_locate(self.uri, base), self.collection, self.fields, purges=self.purge)

    @classmethod
    def propose(cls, address: str, base: Path) -> list[dict[str, Any]]:
        from stores.milvus.proposal import propose

        return [{"uri": address, **block} for block in propose(_locate(address, base))]


def _locate(uri: str, base: Path) -> Path | str:
    return uri if "://" in uri else (base / uri).resolve()
