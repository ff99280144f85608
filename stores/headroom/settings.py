from itertools import islice
from pathlib import Path

from stores.addresses import (
    quick,
    sqlite_tables,
)
from stores.contract import StoreError
from stores.section import Text
from stores.settings import OneTenantSettings, Proposal

# By file, a table that only Headroom's has.
_MARKS = {"memory.db": "memory_fts", "ccr_store.db": "ccr_entries"}


class HeadroomSettings(OneTenantSettings):
    factory = "stores.headroom.store:HeadroomStore"

    path: Text
    logs: list[Text] = []  # noqa: RUF012
    clear_caches: bool = False

    @classmethod
    @quick
    def recognises(cls, address: str, base: Path) -> bool:
        folder = base / address
        # With a memory for each user or project, there may be none at the top.
        inner = (each.parent for each in islice(folder.glob("memories/*/*/memory.db"), 1))
        homes = (folder, *inner) if folder.is_dir() else ()
        return any(t in sqlite_tables(each / name) for each in homes for name, t in _MARKS.items())

    @classmethod
    def propose(cls, address: str, base: Path) -> list[Proposal]:
        if not cls.recognises(address, base):
            raise StoreError("the folder has none of Headroom's databases")
        return [{"path": address}]
