"""Whether a subject's data may be used: not while the subject is being erased, is restricted, or
does not give a consent that the purpose needs."""

from sqlalchemy import ColumnElement, FromClause, and_, or_

from control.base.errors import Problem
from control.core.transaction import Tx
from control.rules import endings
from control.rules.fences import fences
from control.rules.purposes import consent
from control.rules.purposes.service import needs_consent
from control.rules.restrictions import service as restrictions


def is_barred(tx: Tx, subject: str, purpose: str, category: str | None) -> bool:
    return refusal(tx, subject, purpose, category) is not None


def refusal(tx: Tx, subject: str, purpose: str, category: str | None) -> Problem | None:
    consent_based = needs_consent(tx, purpose)
    allowed = ("allowed", tx.keys.subject_hash(subject), purpose, category)
    if tx.cache.get(allowed):
        return None
    if fences.is_fenced(tx, subject):
        return Problem(403, "subject_erased", "The subject was erased and has not been reopened.")
    if restrictions.is_restricted(tx, subject):
        return Problem(403, "subject_restricted", "The use of the subject's data is restricted.")
    if consent_based and not consent.is_given(tx, subject, purpose, category):
        return Problem(403, "consent_required", "The subject has not consented to that purpose.")
    tx.cache.put(allowed, True, until=endings.earliest(tx))
    return None


def bars(revision: FromClause, by_consent: ColumnElement[bool]) -> ColumnElement[bool]:
    """The same, for a revision's owner. It reads only the key, `personal`, purpose and category."""
    row = revision.c
    unconsented = and_(
        by_consent, row.personal, ~consent.stands(row.key_id, row.purpose, row.category)
    )
    return or_(fences.surround(row.key_id), restrictions.cover(row.key_id), unconsented)
