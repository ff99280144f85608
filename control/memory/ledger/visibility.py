"""The one rule that decides what an agent may see, or build on.

A revision is visible if it is a head of its memory, was written for the purpose at hand, and
neither it nor anything that it derives from is barred. It is barred if it is

- under a kill switch,
- about a subject who is being erased, or is restricted,
- without the consent that its purpose needs,
- rolled back or forgotten, or
- past its end: expired, lapsed in quarantine or rejected.

The rule reads the current state, so each of those holds from the next request.
"""

from collections.abc import Callable, Collection, Iterable, Mapping
from contextlib import suppress
from typing import Any, Protocol

from sqlalchemy import (
    Boolean,
    ColumnElement,
    FromClause,
    Select,
    String,
    and_,
    bindparam,
    cast,
    exists,
    or_,
    select,
)

from control.base.db import in_batches
from control.base.errors import Problem
from control.core.revisions.models import lineage, revisions
from control.core.transaction import Tx
from control.memory.ledger.descent import with_ancestors, with_descendants
from control.rules import subject_status
from control.rules.purposes.service import needs_consent
from control.rules.switches.models import IN_FORCE, SWITCHED_COLUMN, switches

RevisionFilter = Callable[[FromClause], ColumnElement[bool]]


def parameters(tx: Tx, purpose: str) -> dict[str, Any]:
    """What a statement built on `visible` must be run with. Raises for an undeclared purpose."""
    consent_based = needs_consent(tx, purpose)
    return {"tenant": tx.tenant, "now": tx.now, "purpose": purpose, "needs_consent": consent_based}


def has_ended(revision: FromClause) -> ColumnElement[bool]:
    return and_(revision.c.ends_at.is_not(None), revision.c.ends_at <= bindparam("now"))


def is_current(revision: FromClause) -> ColumnElement[bool]:
    """A head that has content and has not ended. `visible` decides whether it may be seen."""
    return and_(revision.c.live, ~revision.c.emptied, ~has_ended(revision))


def among(tx: Tx, purpose: str, revision_ids: Iterable[int]) -> set[int]:
    given = parameters(tx, purpose)
    batches = (tx.db.scalars(_AMONG, {**given, "ids": ids}) for ids in in_batches(revision_ids))
    return {each for batch in batches for each in batch}


class Purposed(Protocol):
    id: int
    purpose: str


def for_their_own_purposes(tx: Tx, rows: Collection[Purposed]) -> set[int]:
    """The ids of those that someone could recall. That excludes a purpose no longer declared."""
    found: set[int] = set()
    for purpose in {row.purpose for row in rows}:
        with suppress(Problem):
            found |= among(tx, purpose, (row.id for row in rows if row.purpose == purpose))
    return found


def as_heads(tx: Tx, rows: Collection[Purposed], standing: Mapping[int, bool]) -> set[int]:
    """The same for a plan: if they were heads, and the revisions in `standing` stood or not."""
    barred = or_(_is_killed(revisions), _is_withheld(revisions), has_ended(revisions))
    query = select(*revisions.c["id", "standing", "emptied"], barred.label("bars"))
    found: set[int] = set()
    for purpose in {row.purpose for row in rows}:
        with suppress(Problem):
            given, ids = parameters(tx, purpose), {r.id for r in rows if r.purpose == purpose}
            batches = (revisions.c.id.in_(each) for each in in_batches(with_ancestors(tx, ids)))
            line = [row for each in batches for row in tx.db.execute(query.where(each), given)]
            stopped = (row.id for row in line if row.bars or not standing.get(row.id, row.standing))
            found |= ids - with_descendants(tx, stopped) - {row.id for row in line if row.emptied}
    return found


def visible(scope: RevisionFilter) -> Select[Any]:
    """The visible revisions among those that `scope` picks."""
    return _visible_but_for_their_owners(scope).where(~_is_withheld(revisions))


def visible_in_groups(scope: RevisionFilter) -> Select[Any]:
    """The same, for aggregates over many. What concerns their owner is asked once for a group."""
    alike = revisions.c["key_id", "personal", "purpose", "category"]
    return _visible_but_for_their_owners(scope).group_by(*alike).having(~_is_withheld(revisions))


def _visible_but_for_their_owners(scope: RevisionFilter) -> Select[Any]:
    child, parent = revisions.alias("child"), revisions.alias("parent")
    edges = select(lineage).join(child, child.c.id == lineage.c.revision_id).where(scope(child))
    ancestry = edges.cte("ancestry", recursive=True)
    ancestry = ancestry.union(
        select(lineage).join(ancestry, lineage.c.revision_id == ancestry.c.parent_id)
    )
    barred = or_(is_stopped(parent), has_ended(parent))
    # As a join, SQLite would go through every revision once there are some dozens of ids.
    under_barred = exists().where(parent.c.id == ancestry.c.parent_id, barred)
    tainted = select(ancestry.c.revision_id).where(under_barred).cte("tainted", recursive=True)
    tainted = tainted.union(
        select(lineage.c.revision_id).join(tainted, lineage.c.parent_id == tainted.c.revision_id)
    )
    return select(revisions.c.id).where(
        scope(revisions),  # no filter on the tenant: the keys and ids in it are the tenant's
        is_current(revisions),
        revisions.c.purpose == bindparam("purpose"),
        ~_is_killed_or_undone(revisions),
        revisions.c.id.not_in(select(tainted.c.revision_id)),
    )


def is_stopped(revision: FromClause) -> ColumnElement[bool]:
    """Barred, whatever its age."""
    return or_(_is_killed_or_undone(revision), _is_withheld(revision))


def _is_killed_or_undone(revision: FromClause) -> ColumnElement[bool]:
    return or_(_is_killed(revision), ~revision.c.standing)


def _is_killed(revision: FromClause) -> ColumnElement[bool]:
    targets = select(switches.c.target).where(IN_FORCE)
    named = (
        cast(revision.c[column], String).in_(targets.filter_by(scope=scope))
        for scope, column in SWITCHED_COLUMN.items()
    )
    return and_(targets.exists(), or_(*named))  # most of the time no switch is on


def _is_withheld(revision: FromClause) -> ColumnElement[bool]:
    return subject_status.bars(revision, bindparam("needs_consent", type_=Boolean))


_AMONG = visible(lambda revision: revision.c.id.in_(bindparam("ids")))
