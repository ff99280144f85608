"""An incident as it was opened, which rollbacks of stores read too."""

from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from pydantic import BaseModel, Field
from sqlalchemy import exists, select, update

from control.base.errors import Problem, not_found
from control.base.rows import fetch, fetch_by
from control.core import journalled
from control.core.transaction import Tx
from control.recovery.taint import spread
from control.recovery.taint.origin import Origin
from control.recovery.taint.spread import Write
from control.rules.incidents import IncidentRow, incidents
from control.rules.operator_text import service as texts
from control.rules.operator_text.models import operator_texts
from control.rules.switches.source_index import Sought
from control.rules.switches.sources import SOURCE_SCOPES


class Given(BaseModel):
    origin: Origin
    memories: list[str]
    places: list[tuple[str, int]]  # of the revisions that `memories` named when it was opened
    reason: str = texts.REMOVED
    sources: dict[str, Sought] = {}  # the origin's, by scope. Format 1 has none


class _Stored(Origin):
    """It goes by hashes, as its text may have ended with the erasure of a person."""

    sources: dict[str, Sought] = Field(exclude=True)

    def sought(self, tx: Tx, scope: str) -> Sought:
        return self.sources.get(scope) or super().sought(tx, scope)


@dataclass(frozen=True)
class Case:
    row: IncidentRow
    given: Given

    def bad_writes(self, tx: Tx) -> list[Write]:
        found = spread.at(tx, self.given.places)
        # A restore gives new positions to the evidence that it carries over.
        for reference in self.given.memories if len(found) < len(self.given.places) else ():
            with suppress(Problem):
                named = spread.named(tx, [reference])
                found += (w for w in named if w.created_at <= self.row.opened_at and w not in found)
        return spread.written_by(tx, self.given.origin) + found


def load(tx: Tx, incident_id: str) -> Case:
    row = fetch_by(tx.db, IncidentRow, tenant_id=tx.tenant, id=incident_id).first()
    if row is None:
        raise not_found("incident")
    return case_of(tx, row)


def case_of(tx: Tx, row: IncidentRow) -> Case:
    given, typed = _unseal(tx, row), texts.of(tx, row.id)
    sources = given.sources
    given.reason = typed.pop("reason", given.reason)
    origin: dict[str, Any] = dict(given.origin) | dict.fromkeys(sources, texts.REMOVED) | typed
    given.origin = _Stored.model_construct(**origin, sources=sources)
    return Case(row, given)


def seal(tx: Tx, incident_id: str, given: Given) -> bytes:
    """Also keeps its texts."""
    origin = given.origin
    typed = origin.model_dump(include=set(SOURCE_SCOPES), exclude_none=True)
    about = texts.subjects_of(tx, {memory_id for memory_id, _ in given.places})
    texts.keep(tx, incident_id, typed | {"reason": given.reason}, about)
    given = given.model_copy(update={"sources": {s: origin.sought(tx, s) for s in typed}})
    plain = given.model_dump_json(exclude={"reason": True, "origin": set(typed)})
    return tx.keys.index_key.seal(plain.encode(), ("incident", incident_id))


def move_texts(tx: Tx) -> int:
    """Of format 1, to `operator_text`. Returns how many incidents had them."""
    has_texts = exists().where(operator_texts.c.item_id == incidents.c.id)
    query = select(incidents).filter_by(tenant_id=tx.tenant).where(~has_texts)
    older = fetch(tx.db, IncidentRow, query).all()
    for row in older:
        sealed = seal(tx, row.id, _unseal(tx, row))
        journalled.execute(tx, update(incidents).filter_by(id=row.id).values(sealed=sealed))
    return len(older)


def _unseal(tx: Tx, row: IncidentRow) -> Given:
    return Given.model_validate_json(tx.keys.index_key.unseal(row.sealed, ("incident", row.id)))
