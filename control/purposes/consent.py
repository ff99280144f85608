from datetime import datetime
from typing import Any

from pydantic import BaseModel, Field
from sqlalchemy import ColumnElement, false, func, insert, literal, or_, select

from control.erasures import fences
from control.errors import Problem
from control.ids import new_id
from control.inputs import Identifier, Input, Label, Name
from control.keys.keyring import OwnedKey
from control.purposes.models import consents
from control.purposes.service import needs_consent
from control.transaction import Tx


class NewConsent(Input):
    subject: Identifier
    purpose: Name
    category: Label | None = Field(None, description="Without one, it covers every category.")
    granted: bool


class Consent(BaseModel):
    id: str
    subject: str
    purpose: str
    category: str | None
    granted: bool
    recorded_at: datetime


def record(tx: Tx, request: NewConsent) -> Consent:
    needs_consent(tx, request.purpose)
    if request.granted:
        fences.lift(tx, request.subject)
    consent = Consent(id=new_id("con"), recorded_at=tx.now, **request.model_dump())
    facts = consent.model_dump(exclude={"subject", "recorded_at"})
    facts["subject_hash"] = tx.keys.subject_hash(request.subject)
    position = tx.record("consent.recorded", **facts)
    tx.keys.journal("consent", **facts)
    # An erased subject has no grant left to withdraw, and must not be given a key again.
    if not fences.is_fenced(tx, request.subject):
        key = tx.keys.find_or_create(tx.keys.subject_owner(request.subject))
        row = consent.model_dump(exclude={"subject"})
        tx.db.execute(
            insert(consents).values(**row, tenant_id=tx.tenant, key_id=key.id, position=position)
        )
    return consent


def stands(
    key_id: ColumnElement[Any], purpose: ColumnElement[Any], category: ColumnElement[Any]
) -> ColumnElement[bool]:
    latest = (
        select(consents.c.granted)
        .where(consents.c.key_id == key_id, consents.c.purpose == purpose)
        .where(or_(consents.c.category.is_(None), consents.c.category == category))
        .order_by(consents.c.position.desc())
        .limit(1)
    )
    return func.coalesce(latest.correlate_except(consents).scalar_subquery(), false())


def require(tx: Tx, key: OwnedKey | None, purpose: str, category: str | None) -> None:
    if not key or not tx.db.scalar(
        select(
            stands(literal(key.id), literal(purpose), literal(category, consents.c.category.type))
        )
    ):
        raise Problem(403, "consent_required", "The subject has not consented to that purpose.")
