"""Disposes of what is hidden for good. It keeps no state: each step finds its work by a query, so
it can be stopped anywhere and run by any number of processes."""

from collections import Counter
from collections.abc import Callable, Collection
from dataclasses import replace
from datetime import timedelta
from functools import partial

from sqlalchemy import ColumnElement, and_, bindparam, exists, func, or_, select

from control.base.db import in_batches
from control.core.revisions.models import lineage, revisions
from control.core.transaction import Actor, Tx
from control.core.warden import Warden
from control.memory.ledger import disposal, history, lasting_names
from control.memory.ledger.snapshot_models import snapshots
from control.memory.ledger.visibility import has_ended
from control.memory.retention import changing, schedule, uses
from control.rules.holds import service as holds
from control.rules.purposes import consent
from control.rules.purposes.models import consents, purposes

REVISIONS_PER_TRANSACTION = 500

_child = revisions.alias("child")
# A superseded revision is emptied early, so one that is empty may still have children to end.
_NEEDS_DISPOSAL = or_(
    ~revisions.c.emptied,
    exists().where(
        lineage.c.parent_id == revisions.c.id,
        _child.c.id == lineage.c.revision_id,
        ~has_ended(_child),
    ),
)


def dispose(warden: Warden, tenant: str, actor: Actor) -> tuple[Counter[str], Counter[str]]:
    """Counts the revisions that were soft-deleted or restored, and those deleted, by cause."""
    uses.settle(warden, tenant)
    changing.resume(warden, tenant, actor)
    step = partial(_run_step, warden, tenant, actor)
    marks = step(_unmarked_withdrawals, _soft_delete) + step(_mistaken_marks, _restore)
    deleted = step(_due_withdrawals, _end_withdrawn) + step(_ended, disposal.dispose_of_ended)
    return marks, deleted + step(_superseded, disposal.dispose_of_superseded)


def backlog(tx: Tx, grace: timedelta) -> dict[str, int]:
    """How many revisions a sweep would have deleted that long ago, by cause."""
    then = replace(tx, now=tx.now - grace)
    withdrawn = _due_withdrawals(then)
    said_since = exists().where(
        consent.covers(consents, *_SUBJECT), consents.c.recorded_at > then.now
    )
    due = {"retention": or_(_ended(then), _superseded(then))}
    # A soft delete's days start with its mark, so one that is never marked never falls due.
    if steps := [each for each in (withdrawn, _unmarked_withdrawals(then)) if each is not None]:
        due["consent"] = and_(or_(*steps), ~said_since)
    stored = select(func.count()).where(~revisions.c.emptied, ~holds.covers_revision(tx))
    values = {"tenant": tx.tenant, "now": then.now}
    return {
        cause: tx.db.execute(stored.where(condition), values).scalar_one()
        for cause, condition in due.items()
    }


def _run_step(
    warden: Warden,
    tenant: str,
    actor: Actor,
    is_due: Callable[[Tx], ColumnElement[bool] | None],
    act: Callable[[Tx, Collection[int]], Counter[str]],
) -> Counter[str]:
    """Looks without the lock, then checks each batch again under it."""

    def due(tx: Tx, *among: ColumnElement[bool]) -> list[int]:
        if (condition := is_due(tx)) is None:
            return []
        query = select(revisions.c.id).where(condition, _NEEDS_DISPOSAL, *among)
        query = query.where(~holds.covers_revision(tx))
        return list(tx.db.scalars(query, {"tenant": tx.tenant, "now": tx.now}))

    with warden.read(tenant) as tx:
        found = due(tx)
    done: Counter[str] = Counter()
    for batch in in_batches(found, REVISIONS_PER_TRANSACTION):
        with warden.write(tenant, actor) as tx:
            if ids := due(tx, revisions.c.id.in_(batch)):
                done += act(tx, ids)
    return done


_OF_TENANT = revisions.c.tenant_id == bindparam("tenant")
_SUBJECT = (revisions.c.key_id, revisions.c.purpose, revisions.c.category)
_ONCE_WITHDREW = revisions.c.key_id.in_(
    select(consents.c.key_id)
    .filter_by(tenant_id=bindparam("tenant"))
    .where(or_(~consents.c.granted, consents.c.expires_at <= bindparam("now")))
)
# Someone who was never asked has withdrawn nothing. Their memories are hidden, but changing a
# purpose's basis by mistake must not destroy them.
_WITHDRAWN = and_(
    revisions.c.purpose.in_(
        select(purposes.c.name).filter_by(tenant_id=bindparam("tenant"), basis="consent")
    ),
    exists().where(consent.covers(consents, *_SUBJECT)),
    ~consent.stands(*_SUBJECT),
)
# The subject may have granted and withdrawn again since the mark, with no sweep in between.
_GRANTED_SINCE = exists().where(
    consent.covers(consents, *_SUBJECT),
    consents.c.granted,
    consents.c.recorded_at > revisions.c.withdrawn_at,
)


def _unmarked_withdrawals(tx: Tx) -> ColumnElement[bool] | None:
    if schedule.current(tx).on_withdrawal != "soft_delete":
        return None
    return and_(_ONCE_WITHDREW, or_(revisions.c.withdrawn_at.is_(None), _GRANTED_SINCE), _WITHDRAWN)


def _mistaken_marks(_: Tx) -> ColumnElement[bool]:
    return and_(_ONCE_WITHDREW, revisions.c.withdrawn_at.is_not(None), ~_WITHDRAWN)


def _due_withdrawals(tx: Tx) -> ColumnElement[bool] | None:
    retention = schedule.current(tx)
    if retention.on_withdrawal == "stop_writes":
        return None
    due = and_(_ONCE_WITHDREW, ~has_ended(revisions), _WITHDRAWN)
    if retention.on_withdrawal == "hard_delete":
        return due
    deadline = tx.now - timedelta(retention.soft_delete_days)
    return and_(due, revisions.c.withdrawn_at <= deadline, ~_GRANTED_SINCE)


def _ended(_: Tx) -> ColumnElement[bool]:
    return and_(_OF_TENANT, has_ended(revisions))


def _superseded(tx: Tx) -> ColumnElement[bool]:
    in_a_snapshot = exists().where(
        snapshots.c.tenant_id == revisions.c.tenant_id,
        snapshots.c.bank == revisions.c.bank,
        snapshots.c.position > revisions.c.position,
        snapshots.c.created_at <= revisions.c.retired_at,
        # Every rollback takes one, which would keep what it undid for ever.
        ~snapshots.c.for_undo,
    )
    grace = timedelta(schedule.current(tx).superseded_days)
    old = revisions.c.retired_at <= tx.now - grace
    return and_(
        _OF_TENANT, ~revisions.c.emptied, old, revisions.c.forgotten_at.is_(None), ~in_a_snapshot
    )


def _soft_delete(tx: Tx, ids: Collection[int]) -> Counter[str]:
    history.change(tx, ids, withdrawn_at=tx.now)
    tx.record("memory.soft_deleted", revisions=len(ids))
    return Counter(soft_deleted=len(ids))


def _restore(tx: Tx, ids: Collection[int]) -> Counter[str]:
    history.change(tx, ids, withdrawn_at=None)
    tx.record("memory.restored", revisions=len(ids))
    return Counter(restored=len(ids))


def _end_withdrawn(tx: Tx, ids: Collection[int]) -> Counter[str]:
    lasting_names.end_for_good(tx, ids, "withdrawn")
    return disposal.dispose_of_ended(tx, ids)
