"""The recall log has a retention, and holds what it used to read from the audit log."""

import json
from contextlib import suppress
from datetime import timedelta

import sqlalchemy as sa
from alembic import op

from control.base import clock

revision = "data_0023"
down_revision = "data_0022"

TIME = sa.DateTime(timezone=True)

_ADDED = ("bank", "purpose", "context_hash", "memories", "positions")
_recalls = sa.table(
    "recalls", *map(sa.column, ("id", "tenant_id", "position", "token_id", *_ADDED))
)
_servings = sa.table("servings", sa.column("recall_id"), sa.column("revision_position"))
_events = sa.table("audit_events", *map(sa.column, ("tenant_id", "seq", "entry")))


def upgrade() -> None:
    db = op.get_bind()
    op.add_column("recalls", sa.Column("token_id", sa.String()))
    for name in _ADDED:
        op.add_column("recalls", sa.Column(name, sa.String(), nullable=False, server_default=""))
        if db.dialect.name != "sqlite":  # so a replica of the last release logs no empty recall
            op.alter_column("recalls", name, server_default=None)
    _copy_events(db)
    _copy_servings(db)
    op.create_index("ix_recalls_age", "recalls", ["tenant_id", "created_at"])
    op.create_table(
        "recall_gaps",
        sa.Column("tenant_id", sa.String(), primary_key=True),
        sa.Column("until", TIME, primary_key=True),
        sa.Column("since", TIME),
    )
    prunings = op.create_table(
        "prunings",
        sa.Column("tenant_id", sa.String(), primary_key=True),
        *(sa.Column(name, TIME) for name in ("spared_until", "passed", "passed_at")),
    )
    # These recalls were logged for good, so their tenants get time to choose a retention.
    logged = sa.select(_recalls.c.tenant_id).distinct()
    db.execute(sa.insert(prunings).from_select(["tenant_id"], logged))
    db.execute(sa.update(prunings).values(spared_until=clock.now() + timedelta(30)))


def _copy_events(db: sa.Connection) -> None:
    its_own = (_events.c.tenant_id == _recalls.c.tenant_id) & (_events.c.seq == _recalls.c.position)
    entry = sa.select(sa.cast(_events.c.entry, sa.LargeBinary)).where(its_own).scalar_subquery()
    page = sa.select(_recalls.c.id, entry).order_by(_recalls.c.id).limit(5000)
    fill = sa.update(_recalls).where(_recalls.c.id == sa.bindparam("recall"))
    last = ""
    while rows := db.execute(page.where(_recalls.c.id > last)).all():
        last, filled = rows[-1].id, []
        for recall, text in rows:
            # A damaged event must not stop the upgrade. `audit verify` reports it.
            with suppress(ValueError, LookupError, TypeError):
                event = json.loads(text)
                facts = {name: str(event["facts"][name]) for name in _ADDED[:3]}
                facts["memories"] = " ".join(event["facts"]["memories"])
                filled.append({**facts, "recall": recall, "token_id": event["token"]})
        if filled:
            db.execute(fill, filled)


def _copy_servings(db: sa.Connection) -> None:
    listed = sa.func.aggregate_strings(sa.cast(_servings.c.revision_position, sa.String), " ")
    query = sa.select(_servings.c.recall_id, listed.label("positions"))
    served = query.group_by(_servings.c.recall_id).subquery()
    fill = sa.update(_recalls).where(_recalls.c.id == served.c.recall_id)
    db.execute(fill.values(positions=served.c.positions))
