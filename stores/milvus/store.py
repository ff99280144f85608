"""A store of one Milvus collection, or of one for each tenant."""

import re
from collections.abc import Collection as Ids
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import replace
from pathlib import Path

from pymilvus import MilvusException

from stores import deadline
from stores.capabilities.purge import purge_each
from stores.contract import (
    Check,
    Chunk,
    Image,
    MissingError,
    Person,
    Reading,
    Record,
    Store,
    StoreError,
    Swap,
)
from stores.coverage import Coverage
from stores.mapped import mapping_the_same
from stores.milvus import lite
from stores.milvus.collection import LITE_SERVER_LEFTOVERS, Collection
from stores.milvus.compaction import OUT_OF_REACH
from stores.milvus.connection import connect, explain
from stores.milvus.places import CollectionName
from stores.milvus.rebuild import rebuild
from stores.milvus.settings import MilvusSettings
from stores.pages import Page, Unread


class _SharedError(StoreError):
    pass


class MilvusStore(Store):
    leftovers = "the collection's segments, indexes and logs"
    has_snapshots = True

    def __init__(self, settings: MilvusSettings, base: Path) -> None:
        uri, tenants = settings.uri, settings.tenants
        self._address = uri if "://" in uri else (base / uri).resolve()  # a server, or a folder
        self._token, self._place, self._fields = settings.token, settings.place, settings.fields
        # One for each collection.
        self._tenants = list(dict.fromkeys(tenants if self._place.per_tenant else tenants[:1]))
        self.purges, self.knows_sources = settings.purge, settings.maps_source
        if isinstance(self._address, Path):
            self.files_id = f"{self._address}:{self._place}"

    @contextmanager
    def _session(self) -> Iterator[None]:
        with connect(self._address, self._token) as self._client_of, ExitStack() as self._exits:
            self._opened: dict[CollectionName, Collection] = {}
            if not self._place.per_tenant:
                self._open(self._tenants[0])
            yield

    def _find(self, person: Person) -> list[Record]:
        return self._open(person.tenant).find(person)

    def _survey(self, person: Person, saved_ids: Ids[str], *, vectors: bool) -> Reading:
        return self._open(person.tenant).survey(person, saved_ids, vectors=vectors)

    def _delete(self, person: Person) -> None:
        self._open(person.tenant).delete(person)

    def _delete_tenant(self, tenant: str) -> None:
        self._open(tenant).delete_tenant(tenant)

    def _verify(self, person: Person, saved_ids: Ids[str]) -> Reading:
        return self._open(person.tenant).verify(person, saved_ids)

    def _scan(self, *, vectors: bool) -> Iterator[Record]:
        for collection, tenant in self._collections():
            for record in collection.scan(vectors=vectors):
                yield replace(record, tenant=tenant) if tenant else record

    def _list_owners(self, prefixes: Sequence[str]) -> Iterator[str]:
        for collection, _ in self._collections(but_shared=True):
            yield from collection.owners(prefixes)

    def _coverage(self) -> Coverage:
        paths = (self._address,) if isinstance(self._address, Path) else ()
        return Coverage(
            str(self._address).rstrip("/"), (str(self._place),), self._fields, paths=paths
        )

    def _read_pages(self, neighbours: Sequence[Coverage]) -> Iterator[Page | Unread]:
        others = mapping_the_same(self._coverage(), neighbours)
        with self._session():
            for collection, tenant in self._collections(but_shared=True):
                yield from collection.pages(str(self._place), tenant, others)

    def _collections(self, *, but_shared: bool = False) -> Iterator[tuple[Collection, str | None]]:
        """Each that exists, with its tenant if no field says that. One that is missing or shared
        leaves its own tenant's erasures unchecked, and need not stop another's."""
        by_place = self._place.per_tenant and not self._fields.tenant
        for tenant in self._tenants:
            if not self._place.per_tenant or any(map(self._exists, self._place.of_each([tenant]))):
                with suppress(*[_SharedError] * but_shared), self._visit(tenant) as collection:
                    yield collection, tenant if by_place else None

    def _capture(self, tenant: str, ids: Ids[str] | None) -> Iterator[Image]:
        return self._open(tenant).capture(tenant, ids)

    def _put_back(self, tenant: str, swaps: Sequence[Swap]) -> dict[str, str]:
        return self._open(tenant).put_back(tenant, swaps)

    def _check(self) -> list[Check]:
        checks: list[Check] = []
        for tenant in self._tenants:
            try:
                with self._guard(), self._visit(tenant) as collection:
                    checks += [*collection.check(), self._check_purge(collection)]
                    if collection.was_unloaded and not isinstance(self._address, Path):
                        detail = f"{collection.place} must be loaded for each step of an erasure."
                        checks.append(Check("load", "warning", detail))
            except StoreError as error:
                checks.append(Check("delete", "failed", f"It cannot delete: {error}."))
        failed = {each.name for each in checks if each.outcome == "failed"}
        return [c for c in dict.fromkeys(checks) if c.outcome != "ok" or c.name not in failed]

    def _check_purge(self, collection: Collection) -> Check:
        if not self.purges:
            return Check(
                "purge", "warning", f"Without purge = true, bytes stay in {self.leftovers}."
            )
        if isinstance(self._address, Path):
            return lite.check_purge(
                self._address, collection.place._replace(collection=collection.schema.name)
            )
        where = LITE_SERVER_LEFTOVERS if collection.on_lite else "; ".join(OUT_OF_REACH)
        return Check("purge", "warning", f"Bytes will remain in {where}.")

    def _purge(self) -> list[str]:
        if isinstance(self._address, Path):
            with closing(lite.at_rest(self._address, self._places())) as collections:
                return purge_each(collections, rebuild)
        with connect(self._address, self._token) as self._client_of:
            places = filter(self._exists, self._places())
            unreached = purge_each(places, lambda place: self._collection(place).purge())
        return list(dict.fromkeys(unreached)) or [self.leftovers]

    def _read_files(self) -> Iterator[Chunk]:
        if not isinstance(self._address, Path):
            raise StoreError("a server's files cannot be read")
        with closing(lite.at_rest(self._address, self._places())) as collections:
            for closed in collections:
                yield from lite.read_decoded(closed.folder)

    def _explain(self, error: Exception) -> str:
        return explain(error) or super()._explain(error)

    def _places(self) -> list[CollectionName]:
        return self._place.of_each(self._tenants)

    def _exists(self, place: CollectionName) -> bool:
        client = self._client_of(place.database)
        try:
            return bool(client.has_collection(place.collection, timeout=deadline.seconds()))
        except MilvusException as error:
            if re.search("database.*(not exist|not found)", error.message, re.IGNORECASE):
                return False
            raise

    def _collection(self, place: CollectionName) -> Collection:
        return Collection(self._client_of(place.database), place, self._fields, purges=self.purges)

    def _open(self, tenant: str) -> Collection:
        """The tenant's collection, loaded until the session ends."""
        place = self._place.of(tenant)
        if place not in self._opened:
            self._opened[place] = self._exits.enter_context(self._visit(tenant))
        return self._opened[place]

    @contextmanager
    def _visit(self, tenant: str) -> Iterator[Collection]:
        place = self._place.of(tenant)
        if place in self._opened:
            yield self._opened[place]
            return
        if not self._exists(place):
            raise MissingError(f"collection {place} does not exist")
        collection = self._collection(place)
        if self._place.per_tenant and not self._fields.tenant:
            others = {CollectionName(place.database, name) for name in collection.names()} - {place}
            if others and others.intersection(self._places()):
                raise _SharedError(f"collection {place} is another tenant's too, through an alias")
        with collection.session():
            yield collection
