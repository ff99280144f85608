"""The block of a collection of points, which is in a local folder or on a server."""

from abc import abstractmethod
from collections.abc import Iterator
from pathlib import Path
from pkgutil import resolve_name
from typing import TYPE_CHECKING, ClassVar, Self

from pydantic import model_validator

from stores.addresses import inspecting, is_url
from stores.contract import Store
from stores.guessing import located
from stores.json_api import RefusedKeyError, Server, server_keys
from stores.mapped import MappedSettings
from stores.section import Text
from stores.settings import Proposal, Skipped

if TYPE_CHECKING:  # it loads numpy, which reading a config must not
    from stores.points import PointStore

_NEEDS_KEY = "the server refused the request; give its API key, as in https://:KEY@HOST"


class FolderOrServerSettings(MappedSettings, Server):
    # As `factory`, which builds the store of a server. This one is given the folder, resolved.
    folder_factory: ClassVar[str]

    path: Text | None = None
    collection: Text

    @model_validator(mode="after")
    def _one_address(self) -> Self:
        if (self.path is None) == (self.url is None):
            raise ValueError("give either path or url")
        return self

    def connector(self, base: Path) -> Store:
        if self.path is None:
            return super().connector(base)
        store: Store = resolve_name(self.folder_factory)(self, (base / self.path).resolve())
        return store

    @classmethod
    @abstractmethod
    def _places(cls, address: str, base: Path) -> list[dict[str, str]]:
        """The keys that lead to each collection of a folder or a server."""

    @classmethod
    def collections_at(
        cls, address: str, base: Path
    ) -> Iterator[tuple[dict[str, str], "PointStore"]]:
        """Each one's keys, and a store that reads its rows."""
        from stores.points import PointStore
        from stores.points_guess import UNMAPPED

        common = {"kind": "", "tenants": ["any"], "fields": UNMAPPED, **_keys_of(address)}
        for place in cls._places(address, base):
            store = cls.model_validate(common | place).connector(base)
            assert isinstance(store, PointStore)
            yield place, store

    @classmethod
    def propose(cls, address: str, base: Path) -> list[Proposal]:
        from stores.points_guess import guess_collection

        try:
            with inspecting():
                found = cls.collections_at(address, base)
                return located(_keys_of(address), (guess_collection(s, at) for at, s in found))
        except RefusedKeyError:
            return [Skipped("its collections", _NEEDS_KEY)]


def _keys_of(address: str) -> dict[str, str]:
    return server_keys(address) if is_url(address) else {"path": address}
