"""Puts together what is held about a person. What is about anyone else is only counted."""

import math
import re
from collections.abc import Collection, Iterator, Mapping
from datetime import timedelta

from sqlalchemy import exists, select

from control.core.revisions import content
from control.core.revisions.models import lineage, revisions
from control.core.transaction import Tx
from control.memory.ledger import visibility
from control.memory.schemas.memories import Source
from control.privacy.exports import withholding
from control.privacy.exports.schemas import (
    CopiedConsent,
    CopiedMemory,
    CopiedRecord,
    CopiedStore,
    Copy,
)
from control.privacy.request_state.schemas import Record as Request
from control.privacy.request_state.schemas import Scope
from control.privacy.requests.survey import Found
from control.recovery.scans.records import bare, sendable
from control.recovery.store_snapshots import sealing
from control.recovery.store_snapshots.models import COPIES
from control.recovery.taint.showing import status_of
from control.rules.approvals import settings as desk
from control.rules.external_locations import service as register
from control.rules.purposes import service as purposes
from control.rules.purposes.models import consents
from stores.contract import Record
from stores.identifiers import value_of


def compile_copy(
    tx: Tx, request: Request, scope: Scope, found: list[Found]
) -> tuple[Copy, set[int]]:
    """Also gives the ids of the keys that its memories are sealed under."""
    settings, her_keys = desk.current(tx), set(tx.keys.of_subjects(scope.owners))
    memories, sealed_under = _memories(tx, her_keys)
    given = select(consents).where(consents.c.key_id.in_(her_keys)).order_by(consents.c.position)
    decisions = [CopiedConsent(**row._mapping) for row in tx.db.execute(given)]
    bases = {name: purpose.basis for name, purpose in purposes.declared(tx).items()}
    used = {each.purpose for each in memories} | {each.purpose for each in decisions}
    copy = Copy(
        request=request.id,
        made_at=tx.now,
        expires_at=tx.now + timedelta(settings.export_days),
        controller=settings.controller,
        contact=settings.contact,
        identifiers=list(dict.fromkeys(map(value_of, scope.owners))),
        purposes={name: bases.get(name) for name in sorted(used)},
        recipients=settings.recipients,
        consents=decisions,
        memories=memories,
        stores=[_store(tx, each, her_keys) for each in found if each.holding.mode == "attached"],
        not_searched=sorted(register.verdicts(tx)),
        withheld_records=sum(each.holding.derived + each.holding.mentions for each in found),
        withheld_numbers=0,
    )
    return withholding.masked(copy) if request.regime == "ccpa" else copy, sealed_under


def _memories(tx: Tx, her_keys: Collection[int]) -> tuple[list[CopiedMemory], set[int]]:
    """Every revision that can still be read, whether or not an agent could recall it."""
    has_parents = exists().where(lineage.c.revision_id == revisions.c.id).label("has_parents")
    query = select(revisions, has_parents).filter_by(emptied=False).order_by(revisions.c.id)
    rows = tx.db.execute(query.where(revisions.c.key_id.in_(her_keys))).all()
    visible = visibility.for_their_own_purposes(tx, rows)
    memories = [
        CopiedMemory(
            **{name: getattr(row, name) for name in ("bank", "purpose", "category", "ends_at")},
            id=row.memory_id,
            revision=row.number,
            status=status_of(tx, row, is_visible=row.id in visible),
            text=body.text,
            inferred=row.source_kind == "agent" or row.has_parents,
            source=Source(kind=row.source_kind, id=body.source_id),
            key=None if body.blame else body.key,
            labels=list(body.labels),
            metadata={"path": body.key} if body.blame else body.metadata,
            created_at=row.created_at,
        )
        for row, body in content.unseal_each(rows, tx.keys)
    ]
    return memories, set(map(content.sealing_key_id, rows))


def _store(tx: Tx, found: Found, her_keys: Collection[int]) -> CopiedStore:
    name, copies = found.holding.name, {}
    for table in COPIES:
        hers = select(*sealing.outline(table)).where(table.c.key_id.in_(her_keys))
        rows = tx.db.execute(hers.filter_by(store=name).order_by(table.c.id)).all()
        for image in sealing.open_each(tx, table, rows).values():
            copies[image.id, image.text] = Record(image.id, text=image.text, source=image.source)
    for record in found.records:
        copies.pop((record.id, record.text), None)
    return CopiedStore(
        name=name,
        problem=found.holding.problem,
        records=list(map(_record, found.records)),
        copies=list(map(_record, copies.values())),
    )


def _record(record: Record) -> CopiedRecord:
    named = {record.id, bare(record.subject), record.tenant, record.source, record.text}
    others = () if record.fields else record.strings
    return CopiedRecord(
        id=sendable(record.id),
        source=record.source and sendable(record.source),
        text=record.text and sendable(record.text),
        values=[sendable(each) for each in others if each not in named],
        fields={
            sendable(name): _as_json(value)
            for name, value in _outermost(record.fields or {})
            if value is not None and not (isinstance(value, str) and value == record.text)
        },
    )


def _outermost(fields: Mapping[str, object]) -> Iterator[tuple[str, object]]:
    for name, value in fields.items():
        if not any(name[: mark.start()] in fields for mark in re.finditer(r"[.\[]", name)):
            yield name, value


def _as_json(value: object) -> object:
    if isinstance(value, dict):
        return {sendable(str(key)): _as_json(inner) for key, inner in value.items()}
    if isinstance(value, list | tuple):
        return list(map(_as_json, value))
    if isinstance(value, bytes):
        try:
            return value.decode()
        except UnicodeDecodeError:
            return f"({len(value):,} bytes that are not text)"
    is_plain = isinstance(value, int | None) or (isinstance(value, float) and math.isfinite(value))
    return value if is_plain else sendable(str(value))
