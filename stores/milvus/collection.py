"""Reads and deletes in one Milvus collection, through pymilvus."""

from collections.abc import Collection as Ids
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial

from pymilvus import DataType, MilvusClient

from stores import deadline
from stores.contract import Check, Image, Person, Reading, Record, StoreError, Swap
from stores.coverage import Coverage
from stores.mapped import MappedStore
from stores.milvus import compaction, own_snapshots, snapshots
from stores.milvus.connection import call, explain, is_lite
from stores.milvus.duplicates import hidden_behind
from stores.milvus.entities import as_row
from stores.milvus.filters import Schema, literal
from stores.milvus.loading import fully_loaded
from stores.milvus.places import CollectionName
from stores.milvus.reading import LiteReader, Reader, together
from stores.milvus.writing import Writer
from stores.pages import Entry, Page, Unread, pages_of
from stores.rows import Fields, Row, Where, batches, both, matches

MAX_JSON_COMPARISONS = 50
_LAST = chr(0x10FFFF)  # of all characters
LITE_SERVER_LEFTOVERS = (
    "the collection's files, which Milvus Lite does not compact on request "
    "(stop it and attach its folder)"
)


class Collection(MappedStore):
    def __init__(
        self, client: MilvusClient, place: CollectionName, fields: Fields, *, purges: bool
    ) -> None:
        super().__init__(fields, purges=purges)
        self._client, self.place = client, place
        self.schema = Schema(
            client.describe_collection(place.collection, timeout=deadline.seconds())
        )
        self._call = partial(call, client, place.database)
        self._version: str = client.get_server_version(timeout=deadline.seconds())
        self.on_lite = is_lite(self._version)

    def names(self) -> set[str]:
        """Its own name and its aliases, which Milvus Lite leaves out of a description."""
        name = self.schema.name
        aliases = (
            self._client.list_aliases(name, timeout=deadline.seconds())["aliases"]
            if self.on_lite
            else self.schema.aliases
        )
        return {name, *aliases}

    @contextmanager
    def _session(self) -> Iterator[None]:
        client, schema = self._client, self.schema
        for field in self.fields.by_role().values():
            schema.locate(field)
        partitions = client.list_partitions(schema.name, timeout=deadline.seconds())
        if schema.has_partition_key and not self.on_lite:
            partitions = []  # a server forbids naming them
        self._reader = (LiteReader if self.on_lite else Reader)(self._call, schema, partitions)
        self._writer = Writer(self._call, schema, partitions, self._version)
        with fully_loaded(client, schema.name, partitions) as self.was_unloaded:
            yield

    def _select(
        self, where: Where, *, vectors: bool = False, to_the_end: bool = False
    ) -> Iterator[Row]:
        # Comparing a JSON key with hundreds of saved ids is quicker here than in a filter.
        here = {field: where[field] for field in self._long_json_lists(where)}
        clauses = self.schema.matching({f: texts for f, texts in where.items() if f not in here})
        if clauses is None:
            return
        rows = self._read(clauses, vectors=vectors, to_the_end=to_the_end)
        yield from filter(matches(here), rows) if here else rows

    def _select_all(self, where: Where, *, vectors: bool) -> list[Row]:
        return list(self._select(where, vectors=vectors, to_the_end=True))

    def _survey(self, person: Person, saved_ids: Ids[str], *, vectors: bool) -> Reading:
        reading = self._survey_at_once(person, seen_before=bool(saved_ids), vectors=vectors)
        return replace(reading, remark=self._restorable())

    def _own_snapshots(self) -> list[str]:
        """Milvus Lite's are in its folder, where the purge looks for them."""
        place = (self.place.database, self.schema.name)
        return [] if self.on_lite else own_snapshots.places(self._call, *place)

    def _restorable(self) -> str | None:
        kept = self._own_snapshots()
        return f"Deleted rows can be restored from {kept[0]}." if kept else None

    def _read_back(self, owned: Where, ids: Ids[str]) -> tuple[list[Row], list[Row]]:
        if self.on_lite or not self._ids_are_unique():
            return super()._read_back(owned, ids)
        by_owner = partial(self._select_all, owned, vectors=True)
        rows, any_key = together(by_owner, partial(self._has_any_key, ids))
        return rows, list(self._with_ids(ids, vectors=True)) if any_key else []

    def _has_any_key(self, ids: Ids[str]) -> bool:
        filters = (self.schema.matching({self.fields.id: batch}) for batch in batches(ids))
        return any(clauses and self._reader.count(clauses) for clauses in filters)

    def _ids_are_unique(self) -> bool:
        """Keys can repeat, but such rows are deleted or kept together, so they count as one."""
        return self.fields.id == self.schema.primary_key

    def _scan(self, *, vectors: bool) -> Iterator[Record]:
        for batch in batches(self._read([], vectors=vectors)):
            yield from map(self._record, batch)
            yield from map(self._record, self._hidden_behind(batch, vectors=vectors))

    def _hidden_behind(self, shown: list[Row], *, vectors: bool) -> Iterator[Row]:
        if not self.on_lite:
            owner = [field for field in (self.fields.tenant, self.fields.subject) if field]
            read = partial(self._read, vectors=vectors)
            yield from hidden_behind(shown, owner, self.schema, self._reader, read)

    def pages(
        self, name: str, tenant: str | None, others: Sequence[Coverage]
    ) -> Iterator[Page | Unread]:
        """For the cross-check. `tenant` is whose the rows are, if no field says so."""
        unread = [
            Unread("field", f"{name}.{field}", "its type is not known")
            for field in self.schema.unreadable
            if field not in self.schema.vectors
        ]

        def entries() -> Iterator[Entry]:
            for batch in batches(self._read([], vectors=False)):
                try:
                    batch += list(self._hidden_behind(batch, vectors=False))
                except StoreError as error:
                    unread.append(Unread("rows behind", f"{name}'s repeated keys", str(error)))
                for entry in (self._entry(row, others) for row in batch):
                    entry.tenant = entry.tenant or tenant
                    yield entry

        yield from pages_of("collection", name, entries(), is_mapped=True)
        yield from unread

    def _list_owners(self, prefixes: Sequence[str]) -> Iterator[str]:
        field = self.fields.subject
        if self.schema.locate(field)[1] != DataType.VARCHAR:
            yield from super()._list_owners(prefixes)
            return
        for prefix in prefixes:  # `like` would take a % or a _ in it for a wildcard
            bounds = [f"{field} >= {literal(prefix)}", f"{field} < {literal(prefix + _LAST)}"]
            found = self._reader.entities(bounds, [self.schema.primary_key, field])
            yield from (entity[field] for entity in found if entity[field])

    def _read(self, clauses: list[str], *, vectors: bool, to_the_end: bool = True) -> Iterator[Row]:
        schema = self.schema
        floats = [name for name, kind in schema.types.items() if kind == DataType.FLOAT_VECTOR]
        fields = [*schema.scalars, *floats] if vectors else schema.scalars
        entities = self._reader.entities(clauses, fields, to_the_end=to_the_end)
        return (as_row(each, schema) for each in entities)

    def _long_json_lists(self, where: Where) -> list[str]:
        long = (field for field, texts in where.items() if len(texts) > MAX_JSON_COMPARISONS)
        return list(filter(self.schema.is_json, long))

    def _capture(self, tenant: str, ids: Ids[str] | None) -> Iterator[Image]:
        return self._snapshots(tenant).capture(ids)

    def _put_back(self, tenant: str, swaps: Sequence[Swap]) -> dict[str, str]:
        return self._snapshots(tenant).put_back(swaps)

    def _snapshots(self, tenant: str) -> snapshots.Snapshots:
        return snapshots.Snapshots(self.schema, self.fields, self._reader, self._writer, tenant)

    def _hidden_held_ids(self, person: Person) -> set[str]:
        """A query shows one row for each key, and so may show a free row for a held one."""
        assert self.fields.source
        held = both(self.fields.owned_by(person), {self.fields.source: sorted(person.held_sources)})
        return {self._record(row).id for row in self._select_all(held, vectors=False)}

    def _remove(self, where: Where) -> None:
        if self._remove_unshared(where):
            raise StoreError(
                "other people's rows have the same primary keys, and Milvus would delete those too"
            )

    def _remove_unshared(self, where: Where) -> int:
        """Milvus deletes by key, whatever the filter. Returns how many keys had to be spared."""
        for field in self._long_json_lists(where):
            halves = where[field][::2], where[field][1::2]
            return sum(self._remove_unshared({**where, field: half}) for half in halves)
        clauses = self.schema.matching(where)
        if clauses is None:
            return 0
        if clauses and not self._reader.keys_can_repeat:
            self._send_delete(clauses)
            return 0
        key, spared = self.schema.primary_key, 0
        entities = self._reader.entities(clauses, [key], to_the_end=True)
        for batch in batches(entity[key] for entity in entities):
            own = self._unshared(batch, where, clauses)
            if own:
                self._send_delete([self.schema.among(own), *clauses])
            spared += len(batch) - len(own)
        return spared

    def _unshared(
        self, keys: Sequence[str | int], where: Where, clauses: list[str]
    ) -> Sequence[str | int]:
        """The keys of which every row matches."""
        if not clauses:
            return keys
        among, count = self.schema.among(keys), self._reader.count
        if all(map(self.schema.is_never_null, where)):
            others = count([among, f"(not ({' and '.join(clauses)}))"])
        else:  # a null matches neither a filter nor its negation
            others = count([among]) - count([among, *clauses])
        if not others:
            return keys
        halves = (keys[::2], keys[1::2]) if len(keys) > 1 else ()
        return [key for half in halves for key in self._unshared(half, where, clauses)]

    def _send_delete(self, clauses: list[str]) -> None:
        self._client.delete(
            self.schema.name,
            filter=" and ".join(clauses),
            consistency_level="Strong",
            timeout=deadline.seconds(),
        )

    def _check(self) -> list[Check]:
        self._send_delete([self.schema.nothing])
        checks = [Check("delete", "ok", "A delete that matches nothing was accepted.")]
        if warning := self._restorable():
            checks.append(Check("versions", "warning", warning))
        if reason := snapshots.obstacle(self.schema, self.fields):
            checks.append(Check("snapshots", "warning", f"It can have none: {reason}."))
        elif not self._writer.keeps_keys:
            detail = f"Nothing can be rolled back: {snapshots.AUTOMATIC_KEYS}."
            checks.append(Check("snapshots", "warning", detail))
        return checks

    def _purge(self) -> list[str]:
        if self.on_lite:
            self._client.flush(self.schema.name, timeout=deadline.seconds())
            return [LITE_SERVER_LEFTOVERS]
        with self._session():
            left = compaction.compact(self._client, self.place.database, self.schema, self._reader)
        return [*left, *self._own_snapshots()]

    def _explain(self, error: Exception) -> str:
        return explain(error) or super()._explain(error)
