from datetime import datetime
from typing import Any, Self

from pydantic import BaseModel, Field, model_validator
from sqlalchemy import ColumnElement, FromClause, and_, bindparam, exists, insert, or_, select

from control.base.ids import new_id
from control.base.inputs import Identifier, Input, Name, Tag, Time
from control.base.paging import Cursor, Page, page_of
from control.base.prepared import Prepared
from control.core.transaction import Tx
from control.rules.fences import fences
from control.rules.purposes.models import ConsentRow, consents
from control.rules.purposes.service import require_declared

Value = ColumnElement[Any]


class NewConsent(Input):
    subject: Identifier
    purpose: Name
    category: Tag | None = Field(None, description="Without one, it covers every category.")
    granted: bool
    expires_at: Time | None = Field(None, description="When a grant ends by itself.")

    @model_validator(mode="after")
    def _only_a_grant_expires(self) -> Self:
        if self.expires_at and not self.granted:
            raise ValueError("expires_at: a withdrawal lasts until the next grant")
        return self


class Consent(BaseModel):
    id: str
    subject: str
    purpose: str
    category: str | None
    granted: bool
    recorded_at: datetime
    expires_at: datetime | None


class Whose(Input):
    subject: Identifier
    purpose: Name | None = None


class PastConsent(Consent):
    in_force: bool = Field(
        description="An unexpired grant that nothing has replaced. A later withdrawal of one "
        "category narrows a general grant, but does not end it."
    )


def reopens(tx: Tx, request: NewConsent) -> bool:
    """Whether it ends an erased subject's fence. Ask first, as it refuses an unknown purpose."""
    require_declared(tx, request.purpose)
    return request.granted and not (request.expires_at and request.expires_at <= tx.now)


def record(tx: Tx, request: NewConsent) -> Consent:
    require_declared(tx, request.purpose)
    consent = Consent(id=new_id("con"), recorded_at=tx.now, **request.model_dump())
    facts = consent.model_dump(mode="json", exclude={"subject", "recorded_at"})
    facts["subject_hash"] = tx.keys.subject_hash(request.subject)
    position = tx.record("consent.recorded", **facts)
    tx.keys.journal("consent", **facts)
    # An erased subject has no grant left to withdraw, and must not be given a key again.
    if not fences.is_fenced(tx, request.subject):
        key = tx.keys.subject_key(request.subject)
        row = consent.model_dump(exclude={"subject"})
        tx.db.execute(
            insert(consents).values(**row, tenant_id=tx.tenant, key_id=key.id, position=position)
        )
    return consent


def covers(entry: FromClause, key_id: Value, purpose: Value, category: Value) -> Value:
    in_category = or_(entry.c.category.is_(None), entry.c.category == category)
    return and_(entry.c.key_id == key_id, entry.c.purpose == purpose, in_category)


def _in_force(grant: FromClause, category: Value) -> Value:
    """A grant ends when it expires, is withdrawn, or is replaced by another of the same breadth."""
    later = consents.alias()
    overridden = exists().where(
        covers(later, grant.c.key_id, grant.c.purpose, category),
        later.c.position > grant.c.position,
        or_(~later.c.granted, later.c.category.is_not_distinct_from(grant.c.category)),
    )
    unexpired = or_(grant.c.expires_at.is_(None), grant.c.expires_at > bindparam("now"))
    return and_(grant.c.granted, unexpired, ~overridden.correlate_except(later))


def stands(key_id: Value, purpose: Value, category: Value) -> ColumnElement[bool]:
    grant = consents.alias()
    found = exists().where(covers(grant, key_id, purpose, category), _in_force(grant, category))
    return found.correlate_except(grant)


_STANDS = Prepared(select(stands(bindparam("key"), bindparam("purpose"), bindparam("category"))))


def is_given(tx: Tx, subject: str, purpose: str, category: str | None) -> bool:
    key = tx.keys.find(tx.keys.subject_owner(subject))
    asked = {"purpose": purpose, "category": category, "now": tx.now}
    return bool(key and _STANDS.scalar(tx.db, {**asked, "key": key.id}))


def history(tx: Tx, whose: Whose, cursor: Cursor) -> Page[PastConsent]:
    def present(row: ConsentRow) -> PastConsent:
        return PastConsent(**row._asdict(), subject=whose.subject)

    key = tx.keys.find(tx.keys.subject_owner(whose.subject))
    in_force = _in_force(consents, consents.c.category).label("in_force")
    query = select(consents, in_force).filter_by(key_id=key.id if key else None)
    if whose.purpose:
        query = query.filter_by(purpose=whose.purpose)
    return page_of(tx.db, query.params(now=tx.now), consents.c.position, cursor, present)
