"""Supermemory, where a person is a namespace. Its API is all that there is to go by."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path
from typing import Any

from stores import json_api
from stores.addresses import inspecting, quick
from stores.contract import Check, Person, Reading, Record, Store, StoreError
from stores.coverage import Coverage
from stores.json_api import BEARER, NotFoundError, Server, ServerUrl, api_at, record_of, server_keys
from stores.naming import NamedCoverage, Naming, Template
from stores.naming_guess import guess_template, unnamed
from stores.pages import Entry, Page, Unread, pages_of
from stores.settings import OneTenantSettings, Proposal, Skipped

PAGE = 100
_TEXTS = {"documents": "content", "memories": "memory", "chunks": "content"}
_EVERYTHING = {"include": {"content": True, "forgotten": True}}


class SupermemorySettings(OneTenantSettings, Server):
    url: ServerUrl
    namespace: Template

    def connector(self, base: Path) -> Store:
        return SupermemoryStore(self, base)

    @classmethod
    @quick
    def recognises(cls, address: str, base: Path) -> bool:
        return {"namespaces", "pagination"} <= _first_page(address).keys()

    @classmethod
    def propose(cls, address: str, base: Path) -> list[Proposal]:
        with inspecting():
            names = [each["namespace"] for each in _first_page(address)["namespaces"]]
        if not (template := guess_template(names)):
            return [Skipped("its namespaces", unnamed("namespace"))]
        return [{**server_keys(address), "namespace": template}]


def _first_page(address: str) -> dict[str, Any]:
    with api_at(address, *BEARER) as api:
        return dict(api.call("GET", "ns", page=1, limit=PAGE))


class SupermemoryStore(Store):
    leftovers = "whatever the service keeps that its API does not show"

    def __init__(self, settings: SupermemorySettings, base: Path) -> None:
        self._settings, self._base = settings, base
        self._naming = Naming(settings.namespace, "namespace")

    @contextmanager
    def _session(self) -> Iterator[None]:
        with json_api.connect(self._settings, self._base, *BEARER) as self._api:
            yield

    def _verify(self, person: Person, saved_ids: Collection[str]) -> Reading:
        """A 404 could come from a wrong address, so the list of namespaces must agree."""
        listed, own = self._namespaces(), self._naming.names(person.subjects)
        records = [Record(f"ns:{each}") for each in own if each in listed]
        for namespace in own:
            with suppress(*[NotFoundError] * (namespace not in listed)):
                records += self._records(namespace, _TEXTS)
        is_unseen = not (records or saved_ids)
        return Reading(records, [], self._naming.blindness(listed) * is_unseen)

    def _delete(self, person: Person) -> None:
        for namespace in self._naming.names(person.subjects):
            with suppress(NotFoundError):  # first, or they would bring the documents back
                for each in self._connectors(namespace):
                    self._api.call("DELETE", "ns", namespace, "connectors", each["id"])
            with suppress(NotFoundError):
                self._api.call("DELETE", "ns", namespace)

    def _scan(self, *, vectors: bool) -> Iterator[Record]:
        for namespace in filter(self._naming.subject_in, self._namespaces()):
            yield from self._records(namespace, ["documents", "memories"])

    def _inventory(self) -> Iterator[Record]:
        owners = ((each, self._naming.subject_in(each)) for each in self._namespaces())
        return (Record(f"ns:{namespace}", subject) for namespace, subject in owners if subject)

    def _check(self) -> list[Check]:
        return [Check("delete", "warning", "Whether the key may delete cannot be tried.")]

    def _coverage(self) -> Coverage:
        return NamedCoverage(json_api.site_of(self._settings), namings=(self._naming,))

    def _read_pages(self, neighbours: Sequence[Coverage]) -> Iterator[Page | Unread]:
        yield Unread("", "what the service keeps beyond its lists", "no call shows it", False)
        naming = self._naming.beside(neighbours, self._coverage().site)
        with self._session():
            namespaces = [each for each in self._namespaces() if not naming.is_anothers(each)]
            yield from naming.pages(namespaces)
            for each in namespaces:
                entries = self._entries(each)
                yield from pages_of("object", f"namespace/{each}", entries, is_mapped=False)

    def _entries(self, namespace: str) -> Iterator[Entry]:
        subject = self._naming.subject_in(namespace)
        try:
            for kind in _TEXTS:
                yield from (Entry(each, subject=subject) for each in self._items(namespace, kind))
            yield from (Entry(each, subject=subject) for each in self._connectors(namespace))
        except NotFoundError:
            if namespace in self._namespaces():  # else it was deleted meanwhile
                raise

    def _connectors(self, namespace: str) -> list[Any]:
        return list(self._every("GET", "connectors", "ns", namespace, "connectors"))

    def _items(self, namespace: str, kind: str) -> Iterator[Any]:
        return self._every("POST", kind, "ns", namespace, "list", kind, body=_EVERYTHING)

    def _namespaces(self) -> list[str]:
        return [each["namespace"] for each in self._every("GET", "namespaces", "ns")]

    def _records(self, namespace: str, kinds: Collection[str]) -> Iterator[Record]:
        subject = self._naming.subject_in(namespace)
        for kind in kinds:
            for each in self._items(namespace, kind):
                yield record_of(f"{kind}:{each['id']}", subject, each.get(_TEXTS[kind]), each)

    def _every(self, method: str, key: str, *path: str, body: Any = None) -> Iterator[Any]:
        seen = 0
        for page in count(1):
            answer = self._api.call(method, *path, body=body, page=page, limit=PAGE)
            yield from answer[key]
            seen += len(answer[key])
            if seen >= answer["pagination"]["totalItems"]:
                return
            if not answer[key]:
                raise StoreError("a list has fewer items than its total")
