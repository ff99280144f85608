"""The items of LangGraph's store, with their vectors."""

import json
import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace
from typing import Any

from stores.contract import Person, Record
from stores.langgraph import values
from stores.langgraph.owners import Namespaces
from stores.langgraph.part import Census, Part
from stores.langgraph.schema import ITEMS, VECTORS, Schema
from stores.rows import Row, Where, as_text, batches
from stores.sql.database import Database

Address = tuple[str, str]  # a namespace and a key

MARK = "item:"
# On SQLite LangGraph leaves foreign keys off, so its delete does not take an item's vectors.
_STRAY_VECTORS = f"""
    SELECT DISTINCT prefix, key FROM {VECTORS} v
    WHERE NOT EXISTS (SELECT 1 FROM {ITEMS} s WHERE s.prefix = v.prefix AND s.key = v.key)
"""


def id_of(address: Address) -> str:
    return MARK + json.dumps(address, ensure_ascii=False)


def address_in(record_id: str) -> Address | None:
    try:
        prefix, key = map(str, json.loads(record_id.removeprefix(MARK)))
    except (ValueError, TypeError):
        return None
    return (prefix, key) if id_of((prefix, key)) == record_id else None


def address_of(row: Row) -> Address:
    return row.text_of("prefix") or "", row.text_of("key") or ""


def around(addresses: Collection[Address]) -> Where:
    """Chooses these, and perhaps others."""
    return {"prefix": [*{p for p, _ in addresses}], "key": [*{key for _, key in addresses}]}


class Items(Part):
    noun, mark, column, setting = "namespace", MARK, "prefix", "namespaces"

    def __init__(self, db: Database, schema: Schema, namespaces: Namespaces) -> None:
        has_tenant = not namespaces.patterns or namespaces.has_tenant
        super().__init__(db, schema.dialect, schema.of_items, has_tenant=has_tenant)
        self.owners = namespaces.owners

    def census(self) -> Census:
        return {prefix: self.owners(prefix) for prefix in self.keys()}

    def records(self, census: Census) -> Iterator[Record]:
        for batch in batches(census):
            yield from self._records(self._db.tables[ITEMS].select({"prefix": batch}), vectors=True)
        if census:
            yield from self._strays(each for each in self._stray_addresses() if each[0] in census)

    def with_ids(self, ids: Collection[str], census: Census) -> Iterator[Record]:
        wanted = set(filter(None, map(address_in, ids)))
        for batch in map(set, batches(wanted)):
            rows = self._db.tables[ITEMS].select(around(batch))
            yield from self._records((r for r in rows if address_of(r) in batch), vectors=True)
        if wanted:
            yield from self._strays(wanted.intersection(self._stray_addresses()))

    def scan(self, *, vectors: bool) -> Iterator[Record]:
        # Shared items are given in any case: the residue search must know what they hold.
        yield from self._records(self._db.tables[ITEMS].select({}), vectors=vectors)
        yield from self._strays(self._stray_addresses())

    def record(self, row: Row) -> Record:
        address, value = address_of(row), row.values["value"]
        if self._dialect.stores_json_as_text:
            value = values.decode("json", value)
        strings = values.strings_in(value)
        texts = values.sentences(strings) or values.strings_in(_without_keys(value))
        times = {name: row.values.get(name) for name in ("created_at", "updated_at", "expires_at")}
        bare = self._bare(address)
        return replace(
            bare,
            text=max(texts, key=len, default=None),
            strings=() if isinstance(value, values.Sealed) else (*strings, *bare.strings),
            fields={**(bare.fields or {}), "value": value, **times},
        )

    def _bare(self, address: Address) -> Record:
        owners = self.owners(address[0])
        return Record(
            id_of(address),
            owners.subject,
            strings=(*address[0].split("."), address[1]),
            tenant=owners.tenant,
            fields={"namespace": address[0].split("."), "key": address[1]},
            is_common=owners.is_common,
            table=ITEMS,
        )

    def _records(self, rows: Iterable[Row], *, vectors: bool) -> Iterator[Record]:
        for batch in batches(rows):
            found = self._vectors(list(map(address_of, batch))) if vectors else {}
            for row in batch:
                yield replace(self.record(row), vectors=tuple(found.get(address_of(row), ())))

    def _strays(self, addresses: Iterable[Address]) -> Iterator[Record]:
        for batch in batches(addresses):
            found = self._vectors(batch)
            yield from (replace(self._bare(a), vectors=tuple(found.get(a, ()))) for a in batch)

    def _stray_addresses(self) -> list[Address]:
        rows = self._db.query(_STRAY_VECTORS) if VECTORS in self.tables else ()
        return [(as_text(prefix) or "", as_text(key) or "") for prefix, key in rows]

    def _vectors(self, addresses: list[Address]) -> dict[Address, list[bytes]]:
        """They serve only a search of the files."""
        found = defaultdict[Address, list[bytes]](list)
        if VECTORS in self.tables and self._db.files_id:
            for row in self._db.tables[VECTORS].select(around(addresses)):
                found[address_of(row)] += row.vectors
        return {address: sorted(vectors) for address, vectors in found.items()}

    def _misfits(self, person: Person, others: Census) -> list[str]:
        dotted = [each for each in person.subjects if "." in each]
        respelt = [
            re.compile(rf"(?<![^\W_]){'(?:[._-]|%2[Ee]|)'.join(map(re.escape, parts))}(?![^\W_])")
            for parts in (each.split(".") for each in dotted)
        ]
        if others and len(dotted) == len(person.subjects):
            return ["a label cannot hold a dot, so give the subject's label as an alias"]
        if any(each.search(prefix) for each in respelt for prefix in others):
            return ["a namespace may be the subject's, with the dots spelt another way"]
        return []


def _without_keys(value: Any) -> Any:
    return list(value.values()) if isinstance(value, dict) else value
