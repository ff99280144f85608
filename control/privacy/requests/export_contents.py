"""Puts together what is held about a person. What is about anyone else is only counted."""

import math
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from datetime import timedelta

from control.base.inert import sendable
from control.core.transaction import Tx
from control.privacy.exports import withholding
from control.privacy.exports.draft import Draft
from control.privacy.exports.schemas import CopiedRecord, CopiedStore, Copy
from control.privacy.personal_data import HOLDERS
from control.privacy.request_state.schemas import Record as Request
from control.privacy.requests.survey import Found
from control.recovery.scans.records import bare
from control.rules.approvals import settings as desk
from control.rules.external_locations import service as register
from control.rules.purposes import service as purposes
from stores.contract import Record
from stores.identifiers import value_of


@dataclass(frozen=True)
class Compiled:
    copy: Copy
    sealed_under: set[int]  # the ids of its memories' keys
    bars: int  # the tenant's counter, from before anything was read


def compile_copy(tx: Tx, request: Request, owners: list[str], found: list[Found]) -> Compiled:
    settings, draft = desk.current(tx), Draft(set(tx.keys.of_subjects(owners)))
    for holder in HOLDERS:
        holder.export(tx, draft)
    bases = {name: purpose.basis for name, purpose in purposes.declared(tx).items()}
    used = {each.purpose for each in draft.memories} | {each.purpose for each in draft.consents}
    copy = Copy(
        request=request.id,
        made_at=tx.now,
        expires_at=tx.now + timedelta(settings.export_days),
        controller=settings.controller,
        contact=settings.contact,
        identifiers=list(dict.fromkeys(map(value_of, owners))),
        purposes={name: bases.get(name) for name in sorted(used)},
        recipients=settings.recipients,
        consents=draft.consents,
        memories=draft.memories,
        stores=[_store(each, draft) for each in found if each.holding.mode == "attached"],
        not_searched=sorted(register.verdicts(tx)),
        withheld_records=sum(each.holding.derived + each.holding.mentions for each in found),
        withheld_numbers=0,
    )
    masked = withholding.masked(copy) if request.regime == "ccpa" else copy
    return Compiled(masked, draft.sealed_under, tx.log.bars)


def _store(found: Found, draft: Draft) -> CopiedStore:
    name = found.holding.name
    copies = {
        (image.id, image.text): Record(image.id, text=image.text, source=image.source)
        for image in draft.copies.get(name, ())
    }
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
