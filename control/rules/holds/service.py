"""A hold hides nothing by itself. Every path that destroys data asks here first.

A hold on a subject or a source covers all its spellings. One on a subject has no type, so it covers
that value under any, and the ids that `following` has saved for it.
"""

import json
from collections.abc import Iterable
from datetime import datetime
from typing import Any, Literal, Self

from pydantic import BaseModel, Field, model_validator
from sqlalchemy import (
    ColumnElement,
    Connection,
    Select,
    Table,
    delete,
    func,
    insert,
    or_,
    select,
    update,
)

from control.base.db import in_batches
from control.base.errors import Problem, invalid, not_found
from control.base.ids import new_id
from control.base.inputs import Identifier, Input, Name, Text, Time
from control.base.paging import Cursor, Page, page_of
from control.base.rows import fetch, fetch_by
from control.core import journalled
from control.core.audit_log import milestones
from control.core.keys.guessing import usual_spellings
from control.core.keys.keyring import Keyring
from control.core.revisions import banks
from control.core.revisions.models import revisions
from control.core.transaction import Tx
from control.rules import spellings
from control.rules.holds.models import EVERYTHING, HoldRow, held_ids, held_memories, holds
from control.rules.incidents import incidents
from control.rules.operator_text import service as texts
from stores.identifiers import canonical, value_of

_TYPED = ("subject", "source")  # the scopes whose `target` is kept as a hash
LINKED = "linked:"  # starts the name of a text that is a subject whom a link has led the hold to


class NewHold(Input):
    subject: Identifier | None = Field(None, description="Any id of the person's, of any type.")
    bank: Name | None = None
    source: Identifier | None = Field(None, description="A `source.id`.")
    reason: Text
    ends_at: Time | None = Field(None, description="When it is released by itself.")

    @model_validator(mode="after")
    def _has_one_target(self) -> Self:
        if [self.subject, self.bank, self.source].count(None) != 2:
            raise ValueError("give one of subject, bank and source")
        return self


class Hold(BaseModel):
    id: str
    scope: Literal["subject", "bank", "source", "incident"]
    target: str | None = Field(description="A subject's name is not kept after the release.")
    reason: str
    created_by: str
    created_at: datetime
    ends_at: datetime | None
    released_at: datetime | None


class Sources(frozenset[str]):
    """Lists the usual spellings of some sources, and is `in` for every spelling."""

    def __contains__(self, source: object) -> bool:
        return bool(self) and isinstance(source, str) and super().__contains__(canonical(source))


def place(tx: Tx, request: NewHold) -> Hold:
    if request.bank:
        banks.require(tx, request.bank)
        scope, name, target = "bank", request.bank, request.bank
    elif request.source:
        scope, name, target = "source", request.source, tx.keys.source_hash(request.source)
    else:
        scope, name = "subject", str(request.subject)
        target = tx.keys.subject_hash(name)
    return _place(tx, scope, target, name, request.reason, request.ends_at, [])


def place_on_evidence(tx: Tx, incident: str, memories: Iterable[str], ends_at: datetime) -> Hold:
    reason = "The evidence of an incident."
    return _place(tx, "incident", incident, incident, reason, ends_at, sorted(memories))


def release(tx: Tx, hold_id: str, action: str = "hold.released") -> None:
    row = _row(tx, hold_id)
    if row.released_at:
        raise not_found("hold in force")
    _mark_released(tx, hold_id)
    move_texts(tx)
    if row.scope == "subject":
        texts.end(tx, (each for each in texts.rows(tx, item_id=hold_id) if each.field != "reason"))
        journalled.execute(tx, delete(held_ids).filter_by(hold_id=hold_id))
    milestones.record(tx, action, hold_id)
    tx.keys.journal("hold_released", id=hold_id)


def release_ended(tx: Tx) -> bool:
    """Returns whether there were any. They ceased to bind at their end."""
    unreleased = select(holds.c.id).filter_by(tenant_id=tx.tenant, released_at=None)
    ended = tx.db.scalars(unreleased.where(holds.c.ends_at <= tx.now)).all()
    for hold_id in ended:
        release(tx, hold_id, "hold.ended")
    return bool(ended)


def get(tx: Tx, hold_id: str) -> Hold:
    return _present(tx, _row(tx, hold_id))


def replay(tx: Tx, kind: str, facts: dict[str, Any]) -> None:
    """Apply an entry of the journal to data that may not have it."""
    row = fetch_by(tx.db, HoldRow, tenant_id=tx.tenant, id=facts["id"]).first()
    if kind == "hold_placed" and row is None:
        _insert(tx, facts, bytes.fromhex(facts["sealed"]))
    elif kind == "hold_released" and row and not row.released_at:
        _mark_released(tx, row.id)


def move_texts(tx: Tx) -> int:
    """From `sealed` to `operator_text`. Returns how many holds it has emptied."""
    query = select(holds).filter_by(tenant_id=tx.tenant).where(holds.c.sealed != b"")
    emptied = set()
    for row in fetch(tx.db, HoldRow, query).all():
        hold, value_hash = _present(tx, row), row.value_hash
        if row.scope == "subject" and (name := _name(tx, row)):
            value_hash = tx.keys.value_hash(name)
        given = {"target": hold.target if row.scope in _TYPED else None, "reason": hold.reason}
        texts.keep(tx, row.id, given, [value_hash or row.target] if row.scope == "subject" else [])
        if not _needs_its_name(row):
            this = update(holds).filter_by(id=row.id)
            tx.db.execute(this.values(sealed=b"", value_hash=value_hash))
            emptied.add(row.id)
    texts.drop_from_journal(tx, "hold_placed", emptied)
    return len(emptied)


def in_force(tx: Tx) -> list[Hold]:
    return [_present(tx, row) for row in fetch(tx.db, HoldRow, _in_force(tx)).all()]


def listing(tx: Tx, cursor: Cursor) -> Page[Hold]:
    query = select(holds).filter_by(tenant_id=tx.tenant)
    return page_of(tx.db, query, holds.c.id, cursor, lambda row: _present(tx, row))


def has_any(tx: Tx) -> bool:
    return bool(tx.db.execute(_in_force(tx).limit(1)).first())


def has_one_on_a_subject(tx: Tx) -> bool:
    return bool(tx.db.execute(_targets(tx, "subject").limit(1)).first())


def any_tenant_has_one(db: Connection) -> bool:
    return bool(db.execute(select(holds.c.id).filter_by(released_at=None).limit(1)).first())


def require_none(tx: Tx) -> None:
    if has_any(tx):
        raise Problem(409, "held", "The tenant has a legal hold, which must be released first.")


def released_since(tx: Tx, time: datetime) -> bool:
    released = select(holds.c.id).filter_by(tenant_id=tx.tenant).where(holds.c.released_at >= time)
    return bool(tx.db.execute(released.limit(1)).first())


def tenants_that_released_since(db: Connection, time: datetime) -> set[str]:
    return set(db.scalars(select(holds.c.tenant_id).where(holds.c.released_at >= time)))


def covers_person(tx: Tx, subjects: Iterable[str]) -> bool:
    return bool(_naming(tx, subjects))


def on_person(tx: Tx, subject: str) -> list[Hold]:
    return [get(tx, hold_id) for hold_id in sorted(_naming(tx, [subject]))]


def held_subject_hashes(tx: Tx) -> set[str]:
    """A subject is held if one of its `hashes_of` is among these."""
    return _placed_hashes(tx).union(tx.db.scalars(_linked(tx))) - {EVERYTHING}


def hashes_of(keys: Keyring, subject: str) -> list[str]:
    return [*keys.usual_hashes(value_of(subject)), linked_hash(keys, subject)]


def linked_hash(keys: Keyring, name: str) -> str:
    """A number keeps its type, or a held user's session 12 would put user 12 under the hold."""
    is_a_number = value_of(canonical(name)).isdecimal()
    return keys.canonical_hash(name) if is_a_number else keys.value_hash(name)


def linked_subjects(tx: Tx, hold_id: str) -> list[str]:
    kept = texts.of(tx, hold_id).items()
    return [text for field, text in kept if field.startswith(LINKED) and text != texts.REMOVED]


def is_unfollowed(tx: Tx) -> bool:
    return bool(tx.db.scalar(select(_is_unfollowed(tx))))


def held_sources(tx: Tx) -> Sources:
    rows = fetch(tx.db, HoldRow, _in_force(tx).filter_by(scope="source")).all()
    names = filter(None, (_name(tx, row) for row in rows))
    return Sources(each for name in names for each in usual_spellings(name))


def covers_incident(tx: Tx, incident_id: str) -> bool:
    return bool(tx.db.execute(_targets(tx, "incident").filter_by(target=incident_id)).first())


def covers_revision(tx: Tx) -> ColumnElement[bool]:
    of_a_held_subject = revisions.c.key_id.in_(_keys_of(tx, held_subject_hashes(tx)))
    return or_(of_a_held_subject, covers_write(tx, revisions))


def covers_write(tx: Tx, writes: Table) -> ColumnElement[bool]:
    """Whoever it is about, which the trace of a deleted revision no longer says."""
    evidence = _targets(tx, "incident").join(held_memories)
    return or_(
        _is_unfollowed(tx),
        writes.c.bank.in_(_targets(tx, "bank")),
        _from_held_source(tx, writes.c.source_hash),
        writes.c.memory_id.in_(evidence.with_only_columns(held_memories.c.memory_id)),
    )


def covers_recall(tx: Tx, recalls: Table) -> ColumnElement[bool]:
    """Whatever it served."""
    return or_(
        recalls.c.person.in_(_placed_hashes(tx)),
        recalls.c.person.in_(_linked(tx)),
        _is_unfollowed(tx),
        recalls.c.bank.in_(_targets(tx, "bank")),
        (recalls.c.bank == "") & _in_force(tx).exists(),  # an upgrade found its event damaged
    )


def covers_copy(tx: Tx, copies: Table) -> ColumnElement[bool]:
    """For a record of an attached store, in a snapshot or in quarantine."""
    hashes, owner = held_subject_hashes(tx), func.coalesce(copies.c.owner_hash, "")
    covered = [
        copies.c.key_id.in_(_keys_of(tx, hashes) | tx.keys.ids_by_hash(hashes)),
        owner.in_(_placed_hashes(tx)),
        owner.in_(_linked(tx)),
        _is_unfollowed(tx),
        _from_held_source(tx, func.coalesce(copies.c.source_hash, "")),
    ]
    if "switch_id" in copies.c:
        held = select(incidents.c.switch_id).where(incidents.c.id.in_(_targets(tx, "incident")))
        covered.append(copies.c.switch_id.in_(held.where(incidents.c.switch_id.is_not(None))))
    return or_(*covered)


def _naming(tx: Tx, subjects: Iterable[str]) -> list[str]:
    if not has_one_on_a_subject(tx):
        return []
    hashes = {each for subject in subjects for each in hashes_of(tx.keys, subject)}
    found, linked = set[str](), _linked(tx).with_only_columns(held_ids.c.hold_id)
    for some in in_batches(hashes):
        near = or_(holds.c.value_hash.in_(some), holds.c.value_hash.is_(None))
        found.update(hold_id for hold_id, its in _on_subjects(tx, near).items() if its & hashes)
        found.update(tx.db.scalars(linked.where(held_ids.c.id_hash.in_(some))))
    return list(found)


def _placed_hashes(tx: Tx) -> set[str]:
    return {each for hashes in _on_subjects(tx).values() for each in hashes}


def _linked(tx: Tx) -> Select[Any]:
    in_force = held_ids.c.hold_id.in_(_in_force(tx).with_only_columns(holds.c.id))
    return select(held_ids.c.id_hash).filter_by(tenant_id=tx.tenant).where(in_force)


def _is_unfollowed(tx: Tx) -> ColumnElement[bool]:
    return _linked(tx).filter_by(id_hash=EVERYTHING).exists()


def _on_subjects(tx: Tx, *among: ColumnElement[bool]) -> dict[str, set[str]]:
    """For each hold, the hashes of its subject as it was spelt, and of its value.

    An older hold lacks the second. That follows from its name, or from its subject's key where a
    restore has put the hold back without one.
    """
    rows = fetch(tx.db, HoldRow, _in_force(tx).filter_by(scope="subject").where(*among)).all()
    values = {row.target: row.value_hash for row in rows if row.value_hash}
    for row in rows:
        if row.target not in values and (name := _name(tx, row)):
            values[row.target] = tx.keys.value_hash(name)
    if nameless := {row.target for row in rows} - values.keys():
        spellings.name_older_keys(tx)
        values |= tx.keys.values_of(nameless)
    return {row.id: {row.target, values.get(row.target, row.target)} for row in rows}


def _keys_of(tx: Tx, hashes: set[str]) -> set[int]:
    return spellings.key_ids(tx, hashes) if hashes else set()


def _from_held_source(tx: Tx, source_hash: ColumnElement[Any]) -> ColumnElement[bool]:
    spelt = list(map(tx.keys.source_hash, held_sources(tx)))
    return or_(source_hash.in_(_targets(tx, "source")), source_hash.in_(spelt))


def _targets(tx: Tx, scope: str) -> Select[Any]:
    return _in_force(tx).filter_by(scope=scope).with_only_columns(holds.c.target)


def _in_force(tx: Tx) -> Select[Any]:
    lasts = or_(holds.c.ends_at.is_(None), holds.c.ends_at > tx.now)
    return select(holds).filter_by(tenant_id=tx.tenant, released_at=None).where(lasts)


def _row(tx: Tx, hold_id: str) -> HoldRow:
    if row := fetch_by(tx.db, HoldRow, tenant_id=tx.tenant, id=hold_id).first():
        return row
    raise not_found("hold in force")


def _place(
    tx: Tx,
    scope: str,
    target: str,
    name: str,
    reason: str,
    ends_at: datetime | None,
    memories: list[str],
) -> Hold:
    if ends_at and ends_at <= tx.now:
        raise invalid("ends_at: must be in the future")
    hold_id = new_id("hold")
    facts = {"scope": scope, "target": target, "ends_at": ends_at and ends_at.isoformat()}
    value_hash = tx.keys.value_hash(name) if scope == "subject" else None
    entry = {"id": hold_id, **facts, "memories": memories, "value_hash": value_hash}
    sealed = b""
    if scope == "source":  # see `_needs_its_name`
        sealed = tx.keys.index_key.seal(json.dumps({"target": name}).encode(), ("hold", hold_id))
    _insert(tx, entry, sealed)
    given = {"target": name if scope in _TYPED else None, "reason": reason}
    texts.keep(tx, hold_id, given, filter(None, [value_hash]))
    milestones.record(tx, "hold.placed", hold_id, **facts)
    tx.keys.journal("hold_placed", **entry, sealed=sealed.hex())
    return get(tx, hold_id)


def _insert(tx: Tx, entry: dict[str, Any], sealed: bytes) -> None:
    named = {name: entry.get(name) for name in ("id", "scope", "target", "value_hash")}
    made = {"tenant_id": tx.tenant, "created_by": tx.actor.name, "created_at": tx.now}
    ends_at = entry["ends_at"] and datetime.fromisoformat(entry["ends_at"])
    tx.db.execute(insert(holds).values(**named, **made, ends_at=ends_at, sealed=sealed))
    if held := [{"hold_id": entry["id"], "memory_id": each} for each in entry["memories"]]:
        tx.db.execute(insert(held_memories), held)


def _mark_released(tx: Tx, hold_id: str) -> None:
    tx.db.execute(update(holds).filter_by(id=hold_id).values(released_at=tx.now))


def _present(tx: Tx, row: HoldRow) -> Hold:
    hold = Hold(**row._asdict() | _given(tx, row))
    if row.scope == "subject" and (row.released_at or hold.target == texts.REMOVED):
        hold.target = None
    return hold


def _needs_its_name(row: HoldRow) -> bool:
    """Stores are told a held source's id, to keep its records. So until the release that stays
    under the tenant's key, which no older key store lacks."""
    return row.scope == "source" and not row.released_at


def _given(tx: Tx, row: HoldRow) -> dict[str, Any]:
    given = {
        "target": texts.REMOVED if row.scope in _TYPED else row.target,
        "reason": texts.REMOVED,
    }
    if row.sealed:
        given |= json.loads(tx.keys.index_key.unseal(row.sealed, ("hold", row.id)))
    needed = {"target": given["target"]} if _needs_its_name(row) else {}
    return given | texts.of(tx, row.id) | needed


def _name(tx: Tx, row: HoldRow) -> str | None:
    name = None if tx.keys.is_locked else _given(tx, row)["target"]
    return None if name == texts.REMOVED else name
