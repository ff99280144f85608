from pathlib import Path

from stores.contract import Store
from stores.mapped import MappedSettings
from stores.settings import Text


class MilvusSettings(MappedSettings):
    heavy = True

    uri: Text
    collection: Text

    def connector(self, base: Path) -> Store:
        from stores.milvus.store import MilvusStore

        address = self.uri if "://" in self.uri else (base / self.uri).resolve()
        return MilvusStore(address, self.collection, self.fields, purges=self.purge)
