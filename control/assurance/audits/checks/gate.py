"""Finds records that the gate never saw: in the ledger, and in stores whose writers should ask."""

import json
import re
from array import array
from collections import defaultdict
from collections.abc import Iterator
from hashlib import blake2b
from typing import Any, Protocol, TypeVar

from sqlalchemy import Select, select

from control.assurance.audits.observations import MAX_EXAMPLES, Audit, Observation, unchecked
from control.base.db import in_batches
from control.base.rows import Shape, fetch
from control.core.revisions import content
from control.core.revisions.models import Named, RevisionRow, revisions
from control.core.settings.config import INDEX, LEDGER
from control.core.transaction import Tx
from control.core.vector_databases.backend import entry_id
from stores.contract import Record, StoreError
from stores.identifiers import SUBJECT, canonical, value_of
from stores.whole_tenant import doubts_about

REVISIONS_PER_READ = 2000
_DECIDED = ("bank", "state", "trust", "purpose", "source_kind", "source_hash")
# A record's id is shown only if it says nothing by itself: a small number, or a UUID.
_OPAQUE = re.compile(r"[0-9]{1,6}|[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")


class _Decided(Named, Protocol):
    tenant_id: str
    position: int


Paged = TypeVar("Paged", _Decided, RevisionRow)


def check(audit: Audit) -> Iterator[Observation]:
    audit.require_key()
    yield from _in_the_ledger(audit)
    yield from (each for each in audit.missing() if each.store != INDEX)
    for name in audit.attached:
        if name in audit.settings.gated_stores:
            try:
                yield from _in_a_store(audit, name)
            except StoreError as error:
                yield unchecked(error, name)
        else:
            yield Observation(
                "store_ungated",
                "advice",
                "It is not compared with the ledger. Kill switches and purposes bind only reads "
                "that pass through memwarden.",
                "Have its writers call `admit`, and list it in audits.gated_stores.",
                name,
            )


def _in_the_ledger(audit: Audit) -> Iterator[Observation]:
    """The gate's decision on each revision is in the audit event at that revision's position."""
    query = select(*revisions.c["tenant_id", "memory_id", "number", "position", *_DECIDED])
    odd = []
    for ids in _batches(audit):
        with audit.read() as tx:
            rows = _page(tx, _Decided, query, ids)
            events = tx.log.at([row.position for row in rows])
        entries = {each.seq: each.entry for each in events}
        odd += [entry_id(row) for row in rows if not _is_as_decided(row, entries.get(row.position))]
    if odd:
        yield Observation(
            "ledger_altered",
            "critical",
            f"{len(odd):,} revision(s) have no audit event, or differ from what the gate decided.",
            "Someone writes to the database. Treat it as an incident, and kill these memories.",
            LEDGER,
            amount=len(odd),
            evidence={"revisions": odd[:MAX_EXAMPLES]},
        )


def _is_as_decided(row: _Decided, entry: bytes | None) -> bool:
    try:
        facts = json.loads(entry or b"")["facts"]
        recorded = [facts[name] for name in ("id", "revision", *_DECIDED)]
    except (KeyError, TypeError, ValueError):
        return False
    return recorded == [getattr(row, name) for name in ("memory_id", "number", *_DECIDED)]


def _in_a_store(audit: Audit, name: str) -> Iterator[Observation]:
    """The store is read first: a record is admitted before it is stored."""
    unknown: dict[bytes, list[str | None]] = defaultdict(list)
    total = textless = 0
    # The ledger knows no sessions or emails, so such a store's records are compared by text alone.
    by_owner = audit.attached[name].identifier == SUBJECT

    def digest(subject: str | None, text: str) -> bytes:
        said = [canonical(subject) if subject and by_owner else None, text.strip()]
        return blake2b(json.dumps(said).encode(), digest_size=16).digest()

    with audit.visiting(name, audit.config.store(name)) as store:
        if doubts := doubts_about(store, audit.tenant):
            raise StoreError("; ".join(doubts))
        for record in store.scan(vectors=False):
            if record.tenant in (audit.tenant, None):
                total += 1
                if record.text is None:
                    textless += 1
                else:
                    unknown[digest(record.subject, record.text)].append(_shown_id(record))
    for batch in _batches(audit) if unknown else ():
        with audit.read() as tx:
            rows = _page(tx, RevisionRow, select(revisions), batch)
            for _, body in content.unseal_each(rows, tx.keys):
                for text in (body.text, body.recalled_text):
                    unknown.pop(digest(body.subject, text), None)

    if ids := [each for same in unknown.values() for each in same]:
        yield Observation(
            "gate_bypassed",
            "warning",
            f"{len(ids):,} of its {total:,} records are not in the ledger: they were never "
            "admitted, were changed since, or have ended there.",
            "Find the writer that does not call `admit`. Admit these records, or delete them.",
            name,
            amount=len(ids),
            evidence={"records": total, "ids": list(filter(None, ids))[:MAX_EXAMPLES]},
        )
    if textless:
        yield unchecked(f"{textless:,} of its records have no text to compare", name)


def _batches(audit: Audit) -> Iterator[list[int]]:
    """The ids of the revisions that have content, for short transactions."""
    of_tenant = select(revisions.c.id).filter_by(tenant_id=audit.tenant, emptied=False)
    with audit.read() as tx:
        ids = array("q", tx.db.scalars(of_tenant.order_by(revisions.c.id)))
    return in_batches(ids, REVISIONS_PER_READ)


def _page(tx: Tx, shape: Shape[Paged], query: Select[Any], ids: list[int]) -> list[Paged]:
    page = query.where(revisions.c.id.in_(ids), ~revisions.c.emptied)
    # SQLite gives a deleted row's id out again, perhaps to another tenant.
    return [row for row in fetch(tx.db, shape, page) if row.tenant_id == tx.tenant]


def _shown_id(record: Record) -> str | None:
    is_its_owner = record.id == value_of(canonical(record.subject or ""))
    return record.id if _OPAQUE.fullmatch(record.id) and not is_its_owner else None
