"""The recall log, sources by domain and prefix, snapshot schedules, rollbacks and incidents."""

from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "data_0008"
down_revision = "data_0007"

TIME = sa.DateTime(timezone=True)


def _tenant(**more: Any) -> sa.Column[str]:
    return sa.Column("tenant_id", sa.String(), sa.ForeignKey("tenants.id"), nullable=False, **more)


def upgrade() -> None:
    _containment()
    _recall_log()
    _incidents()


def _containment() -> None:
    op.create_table(
        "source_parts",
        sa.Column("tenant_id", sa.String(), primary_key=True),
        sa.Column("part", sa.BigInteger(), primary_key=True),
        sa.Column("source_hash", sa.String(), primary_key=True),
        sqlite_with_rowid=False,
    )
    op.add_column("switches", sa.Column("ends_at", TIME))
    op.add_column("switches", sa.Column("part_of", sa.String()))
    op.create_index("ix_switches_part_of", "switches", ["part_of"])
    op.add_column("holds", sa.Column("ends_at", TIME))
    op.create_table(
        "held_memories",
        sa.Column("hold_id", sa.String(), sa.ForeignKey("holds.id"), primary_key=True),
        sa.Column("memory_id", sa.String(), primary_key=True),
    )
    op.add_column("snapshots", sa.Column("expires_at", TIME))
    op.create_index("ix_snapshots_expires_at", "snapshots", ["expires_at"])
    op.create_table(
        "snapshot_schedules",
        _tenant(primary_key=True),
        sa.Column("name", sa.String(), primary_key=True),
        sa.Column("bank", sa.String()),
        sa.Column("every_minutes", sa.Integer(), nullable=False),
        sa.Column("keep_days", sa.Integer(), nullable=False),
        sa.Column("last_run_at", TIME),
    )


def _recall_log() -> None:
    op.add_column("revisions", sa.Column("trace_hash", sa.String()))
    op.create_index(
        "ix_revisions_trace", "revisions", ["tenant_id", "trace_hash", "writer", "position"]
    )
    op.create_table(
        "recalls",
        sa.Column("id", sa.String(), primary_key=True),
        sa.Column("tenant_id", sa.String(), nullable=False),
        sa.Column("position", sa.BigInteger(), nullable=False),
        sa.Column("reader", sa.String(), nullable=False),
        sa.Column("person", sa.String()),
        sa.Column("trace_hash", sa.String()),
        sa.Column("final_context_hash", sa.String()),
        sa.Column("created_at", TIME, nullable=False),
        sa.Index("ix_recalls_trace", "tenant_id", "trace_hash"),
        sa.Index("ix_recalls_person", "tenant_id", "person"),
    )
    op.create_table(
        "servings",
        sa.Column("tenant_id", sa.String(), primary_key=True),
        sa.Column("revision_position", sa.BigInteger(), primary_key=True),
        sa.Column("recall_id", sa.String(), primary_key=True),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "departed",
        sa.Column("tenant_id", sa.String(), primary_key=True),
        sa.Column("position", sa.BigInteger(), primary_key=True),
        sa.Column("parent_position", sa.BigInteger(), primary_key=True),
        sa.Column("memory_id", sa.String(), nullable=False),
        sa.Column("number", sa.Integer(), nullable=False),
        sa.Column("bank", sa.String(), nullable=False),
        sa.Column("writer", sa.String(), nullable=False),
        sa.Column("source_hash", sa.String(), nullable=False),
        sa.Column("trace_hash", sa.String()),
        sa.Column("created_at", TIME, nullable=False),
        sa.Index("ix_departed_parent", "tenant_id", "parent_position"),
        sa.Index("ix_departed_source", "tenant_id", "source_hash"),
        sa.Index("ix_departed_trace", "tenant_id", "trace_hash"),
    )


def _incidents() -> None:
    forgotten = sa.text("forgotten_by IS NOT NULL")
    op.create_index(
        "ix_revisions_forgotten_by",
        "revisions",
        ["tenant_id", "emptied", "forgotten_by"],
        sqlite_where=forgotten,
        postgresql_where=forgotten,
    )
    op.create_table(
        "incidents",
        sa.Column("id", sa.String(), primary_key=True),
        _tenant(index=True),
        sa.Column("sealed", sa.LargeBinary(), nullable=False),
        sa.Column("switch_id", sa.String()),
        sa.Column("suspects_switch_id", sa.String()),
        sa.Column("hold_id", sa.String(), nullable=False),
        sa.Column("opened_by", sa.String(), nullable=False),
        sa.Column("aware_at", TIME, nullable=False),
        sa.Column("opened_at", TIME, nullable=False),
        sa.Column("closed_at", TIME),
    )
    op.create_table(
        "rollbacks",
        sa.Column("id", sa.String(), primary_key=True),
        _tenant(index=True),
        sa.Column("incident_id", sa.String(), index=True),
        sa.Column("banks", sa.String(), nullable=False),
        sa.Column("first_position", sa.BigInteger(), nullable=False),
        sa.Column("last_position", sa.BigInteger(), nullable=False),
        sa.Column("created_at", TIME, nullable=False),
        sa.Column("undone_by", sa.String()),
    )
    op.create_table(
        "milestones",
        sa.Column("about", sa.String(), primary_key=True),
        sa.Column("position", sa.BigInteger(), primary_key=True),
        sa.Column("tenant_id", sa.String(), nullable=False),
    )
