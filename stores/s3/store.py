"""Erases every version, delete marker and unfinished upload under a person's prefix."""

import json
import re
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property, partial
from itertools import chain, groupby, islice
from pathlib import Path
from typing import Any

from botocore.exceptions import ClientError, NoCredentialsError

from stores import aws, blobs
from stores.contract import Check, Image, Lock, Person, Reading, Record, StoreError, Swap
from stores.coverage import Coverage
from stores.layout_store import LayoutStore
from stores.pages import Page, Unread, pages_of
from stores.rows import batches
from stores.s3 import preflight
from stores.s3.bucket import BATCH, Bucket, Item, code_of
from stores.s3.objects import Objects, side_by_side
from stores.s3.settings import S3Settings

# Each read by id is a request of its own, so only so many saved ids, spread evenly, get one.
MAX_READS_BY_ID = 50


class S3Store(LayoutStore):
    purges = True  # nothing is locked or rewritten, so every version goes whatever `purge` says
    leftovers = preflight.SERVICE_STORAGE
    has_snapshots = True

    def __init__(self, settings: S3Settings, base: Path) -> None:
        super().__init__(settings)
        self._settings, self._name = settings, settings.bucket

    @contextmanager
    def _session(self) -> Iterator[None]:
        self._bucket = Bucket(self._client, self._name)
        self._objects = Objects(self._client, self._name)
        self._may_lock = self._bucket.configuration("get_object_lock_configuration") != {}
        self._locks: dict[Item, Lock | None] = {}
        yield

    @cached_property
    def _client(self) -> Any:
        """Kept between sessions, since a client takes longer to build than most erasures do."""
        return aws.client("s3", self._settings)

    def _keys(self) -> Iterator[str]:
        return (item.key for item in self._listing([""], bool))

    def _find(self, person: Person) -> list[Record]:
        return list(self._records(self._of_subject(person)))

    def _records(self, items: Iterable[Item]) -> Iterator[Record]:
        for history in self._histories(items):
            if history[0].kind == "marker" and any(map(self._lock_on, history)):
                del history[0]  # it holds nothing, and stays to hide what is locked
            yield from (self._record(item, self._lock_on(item)) for item in history)
            self._locks.clear()

    def _delete(self, person: Person) -> None:
        self._remove(self._of_subject(person))

    def _delete_tenant(self, tenant: str) -> None:
        prefix, is_its = self._layout.of_tenant(tenant)
        self._remove(self._listing([prefix], is_its, thorough=True))

    def _survey(self, person: Person, saved_ids: Collection[str], *, vectors: bool) -> Reading:
        return self._verify(person, saved_ids)  # no other owner can have one of these keys

    def _verify(self, person: Person, saved_ids: Collection[str]) -> Reading:
        owned = self._find(person)
        prefixes, doubts = self._layout.prefixes(person)
        listed = {record.id: record for record in owned}
        by_id = [listed[each] for each in saved_ids if each in listed]
        try:
            by_id += self._unlisted(sorted(set(saved_ids) - listed.keys()))
            doubts += self._reads_by_id_are_blind(listed)
        except ClientError as error:
            doubts.append(f"a read by id was refused ({code_of(error)})")
        for prefix in prefixes:
            doubts += self._beside(prefix)
        if not owned and not saved_ids:
            firsts = (self._bucket.first_key(prefix) or "" for prefix in prefixes)
            if any(self._layout.takes_in(prefixes, key) for key in firsts):
                doubts.append("the listing of versions lacks an object that the bucket has")
            doubts = doubts or self._layout.blindness(person, self._keys())
        doubts += [] if self._settings.accept_unlisted_uploads else preflight.doubts(self._bucket)
        return Reading(owned, by_id, doubts)

    def _purge(self) -> list[str]:
        bucket = Bucket(self._client, self._name)
        copies = [*preflight.replicas(bucket), *preflight.logs(bucket)]
        return [self.leftovers, *preflight.unlisted(bucket), *copies]

    def _scan(self, *, vectors: bool) -> Iterator[Record]:
        for image in self._images(self._objects.keys(self._layout.start), tags=False):
            tenant = self._layout.owner(image.id)[0]
            yield Record(image.id, image.subject, image.text, tenant=tenant)

    def _dependents(self, person: Person) -> list[Record]:
        def read(item: Item) -> Record:
            text = self._objects.text_of_version(item.key, item.id)
            name = f"{item.key} (earlier version {item.id})"
            return replace(self._record(item), id=name, text=text)

        prefixes = self._layout.prefixes(person)[0]
        versions = chain(*map(self._bucket.versions, prefixes))
        listed = (item for item in versions if self._layout.takes_in(prefixes, item.key))
        earlier = (item for history in self._histories(listed) for item in history[1:])
        return list(side_by_side(read, filter(_has_data, earlier)))

    def _inventory(self) -> Iterator[Record]:
        return self._records(self._listing([self._layout.start], bool))

    def _capture(self, tenant: str, ids: Collection[str] | None) -> Iterator[Image]:
        prefix, is_its = self._layout.of_tenant(tenant, for_snapshots=True)
        keys = self._objects.keys(prefix) if ids is None else filter(_stays_put, set(ids))
        return self._images(filter(is_its, keys), tags=True)

    def _put_back(self, tenant: str, swaps: Sequence[Swap]) -> dict[str, str]:
        is_its = self._layout.of_tenant(tenant, for_snapshots=True)[1]
        return blobs.make_each(
            swaps, lambda key: is_its(key) and _stays_put(key), self._objects.make
        )

    def with_text(self, image: Image, text: str) -> Image | None:
        return blobs.with_text(image, text)

    def _images(self, keys: Iterable[str], *, tags: bool) -> Iterator[Image]:
        for image, _ in side_by_side(partial(self._objects.read, tags=tags), keys):
            yield replace(image, subject=self._layout.owner(image.id)[1])

    def _coverage(self) -> Coverage:
        return Coverage(f"s3 {self._settings.endpoint_url} {self._name}", layout=self._layout)

    def _read_pages(self, neighbours: Sequence[Coverage]) -> Iterator[Page | Unread]:
        is_ours = self._uncovered(neighbours)
        yield Unread("", "the content of objects", "only their names are read", False)
        with self._session():
            keys = (key for key, _ in groupby(self._keys()))
            entries = map(self._layout.entry, filter(is_ours, keys))
            yield from pages_of("object", ".", entries, is_mapped=True)

    def _check(self) -> list[Check]:
        return preflight.checks(self._bucket, self._layout.unused_prefixes(self._tenants))

    def _explain(self, error: Exception) -> str:
        if isinstance(error, ClientError):
            return f"the service answered {error.operation_name} with {code_of(error)}"
        if isinstance(error, NoCredentialsError):
            return "no AWS credentials were found; a machine's role needs instance_metadata = true"
        return super()._explain(error)

    def _of_subject(self, person: Person) -> Iterator[Item]:
        prefixes = tuple(self._layout.prefixes(person)[0])
        return self._listing(prefixes, partial(self._layout.takes_in, prefixes), thorough=True)

    def _listing(
        self, prefixes: Iterable[str], wanted: Callable[[str], bool], *, thorough: bool = False
    ) -> Iterator[Item]:
        items = self._bucket.items(prefixes, thorough=thorough)
        return (item for item in items if wanted(item.key))

    def _histories(self, items: Iterable[Item]) -> Iterator[list[Item]]:
        return (list(history) for _, history in groupby(items, lambda item: item.key))

    def _lock_on(self, item: Item) -> Lock | None:
        if self._may_lock and item.kind == "version" and item not in self._locks:
            self._locks[item] = self._bucket.lock_on(item)
        return self._locks.get(item)

    def _remove(self, items: Iterable[Item]) -> None:
        refusals, folders = Counter[str](), list[Item]()

        def unlocked() -> Iterator[Item]:
            for history in self._histories(items):
                if any(map(self._lock_on, history)):
                    if history[0].kind == "marker":
                        del history[0]
                    else:
                        refusals.update(self._bucket.cover(history[0].key))
                # The current version goes last, so that an older one never shows through.
                free = [item for item in reversed(history) if not self._lock_on(item)]
                self._locks.clear()
                if free and free[0].key.endswith("/"):
                    folders.extend(free)
                else:
                    yield from free
            # A service that keeps real folders deletes only empty ones.
            yield from sorted(folders, key=lambda item: item.key, reverse=True)

        for batch in batches(unlocked(), BATCH):
            refusals.update(self._bucket.remove(batch))
        if refusals:
            counts = ", ".join(f"{code} for {count:,}" for code, count in sorted(refusals.items()))
            raise StoreError(f"the service answered {counts} of the objects")

    def _unlisted(self, ids: list[str]) -> list[Record]:
        """What can still be read by id although the listing lacks it."""
        items = (Item(*json.loads(each)) for each in ids[:: len(ids) // MAX_READS_BY_ID + 1])

        def read(item: Item) -> Record | None:
            return self._record(item) if self._bucket.holds(item) else None

        return list(side_by_side(read, filter(_has_data, items)))

    def _reads_by_id_are_blind(self, listed: Iterable[str]) -> list[str]:
        items = (Item(*json.loads(each)) for each in listed)
        some = list(
            islice((each for each in items if each.kind == "version" and _has_data(each)), 3)
        )
        if some and not any(map(self._bucket.holds, some)):
            return ["a read by id misses what the listing shows"]
        return []

    def _beside(self, prefix: str) -> list[str]:
        """Doubts about keys that seem to be the subject's, but lie just outside the prefix."""
        if "\\" in prefix and any(self._bucket.versions(re.sub(r"[\\/]+", "/", prefix))):
            return ["the service may have stored a backslash in the subject or tenant as a slash"]
        return []

    def _record(self, item: Item, lock: Lock | None = None) -> Record:
        tenant, subject = self._layout.owner(item.key)
        return Record(json.dumps(item), subject, tenant=tenant, lock=lock)


def _stays_put(key: str) -> bool:
    """Some services resolve a key as a path, which could lead out of the tenant's prefix."""
    return ".." not in re.split(r"[\\/]", key)


def _has_data(item: Item) -> bool:
    return item.kind != "marker" and not item.key.endswith("/")
