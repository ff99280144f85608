"""Whether a subject's data may be used: not while the subject is being erased, is restricted, or
does not give a consent that the purpose needs."""

from sqlalchemy import ColumnElement, FromClause, and_, or_

from control.core.transaction import Tx
from control.rules.fences import fences
from control.rules.purposes import consent
from control.rules.purposes.service import needs_consent
from control.rules.restrictions import service as restrictions


def is_barred(tx: Tx, subject: str, purpose: str, category: str | None) -> bool:
    return (
        fences.is_fenced(tx, subject)
        or restrictions.is_restricted(tx, subject)
        or (needs_consent(tx, purpose) and not consent.is_given(tx, subject, purpose, category))
    )


def bars(revision: FromClause, by_consent: ColumnElement[bool]) -> ColumnElement[bool]:
    """The same, for a revision's owner. It reads only the key, `personal`, purpose and category."""
    row = revision.c
    unconsented = and_(
        by_consent, row.personal, ~consent.stands(row.key_id, row.purpose, row.category)
    )
    return or_(fences.surround(row.key_id), restrictions.cover(row.key_id), unconsented)
