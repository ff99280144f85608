"""What memwarden asks of a vector database. A call is confined to one tenant's entries, unless it
names them by id: no two tenants share an id, and a wrong label must not save one from a delete."""

import hashlib
import re
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import NamedTuple, Protocol

from control.base.outside import Dependency
from control.core.embedding.embedders import Vectors
from control.core.revisions.models import Named
from control.core.settings.indexes import IndexSettings
from stores.contract import Store, StoreError

MAX_HITS = 16_384  # the most that Milvus gives


class IndexUnavailable(StoreError):  # noqa: N818
    """The message goes into receipts and answers, so it never quotes the driver."""


@dataclass(frozen=True)
class Space:
    """Where one tenant's vectors of one model are."""

    tenant: str
    tag: str  # stands for the tenant in the index
    isolation: str
    database: str  # empty for the configured one
    name: str  # of the collection or table
    dimensions: int  # 0 until the first vector, before which no collection is made


class Entry(NamedTuple):
    id: str
    tenant: str  # its tag
    owner: int  # the id of the key that seals it in the ledger


class Pinned(Protocol):
    tenant_id: str
    model: str
    dimensions: int | None
    isolation: str


def entry_id(revision: Named) -> str:
    """Unlike a row's id, it is never given out again."""
    return f"{revision.memory_id}@{revision.number}"


class Backend(ABC):
    """Safe to share between threads. Reads are exact and see every earlier write."""

    leftovers: str  # what no purge reaches

    def __init__(self, settings: IndexSettings) -> None:
        self.settings = settings
        self._server = Dependency("index", settings.retry_seconds, is_failure=lambda _: True)

    @property
    def resting(self) -> bool:
        """It failed just now, so a request should not wait for it again."""
        return self._server.is_paused

    def space(self, pin: Pinned) -> Space:
        prefix, tag = self.settings.prefix, _tag(pin.tenant_id)
        name = f"{prefix}_{_digest(pin.model)[:12]}_{pin.dimensions}"
        return Space(
            tenant=pin.tenant_id,
            tag=tag,
            isolation=pin.isolation,
            database=f"{prefix}_{tag}" if pin.isolation == "database" else "",
            name=name if pin.isolation == "shared" else f"{name}_{tag}",
            dimensions=pin.dimensions or 0,
        )

    def spaces(self, tenant: str) -> Iterator[Space]:
        """Those on the server that could hold the tenant's vectors, whatever its pins say."""
        prefix, tag = self.settings.prefix, _tag(tenant)
        for database in ("", f"{prefix}_{tag}"):
            for name in self._names(database):
                if parts := re.fullmatch(rf"{prefix}_[0-9a-f]{{12}}_(\d+)(_{tag})?", name):
                    isolation = "database" if database else "collection" if parts[2] else "shared"
                    yield Space(tenant, tag, isolation, database, name, int(parts[1]))

    @abstractmethod
    def _names(self, database: str) -> list[str]:
        """Its collections. A database that does not exist has none."""

    @abstractmethod
    def ping(self) -> None: ...

    def exists(self, space: Space) -> bool:
        return space.name in self._names(space.database)

    @abstractmethod
    def create(self, space: Space) -> None:
        """Make whatever of it is missing."""

    @abstractmethod
    def drop(self, space: Space) -> None:
        """Drop the whole collection, with any other tenant's entries."""

    @abstractmethod
    def put(self, space: Space, entries: Sequence[tuple[Entry, Vectors]]) -> None: ...

    @abstractmethod
    def remove(self, space: Space, ids: Collection[str] | None) -> None:
        """None removes all of the tenant's."""

    @abstractmethod
    def count(self, space: Space) -> int: ...

    @abstractmethod
    def present(self, space: Space, ids: Collection[str]) -> set[str]: ...

    @abstractmethod
    def owned_by(self, space: Space, owners: Collection[int] | None) -> set[str]:
        """None stands for all of the tenant's owners."""

    @abstractmethod
    def nearest(
        self, space: Space, vector: Vectors, limit: int, owners: Collection[int] | None = None
    ) -> list[Entry]: ...

    @abstractmethod
    def connector(self, database: str, name: str) -> Store:
        """The collection as an attached store, for its purge."""

    @abstractmethod
    def close(self) -> None: ...

    @contextmanager
    def _guard(self) -> Iterator[None]:
        try:
            with self._server.watching(insist=True):  # requests look at `resting` first
                yield
        except Exception as error:
            raise IndexUnavailable(
                "the index cannot be reached, refused the call or has lost its collection "
                f"({type(error).__name__})"
            ) from error


def _tag(tenant: str) -> str:
    return _digest(tenant)[:16]


def _digest(name: str) -> str:
    return hashlib.sha256(name.encode()).hexdigest()
