"""Snapshots, rollbacks and quarantine of attached stores."""

from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "data_0012"
down_revision = "data_0011"

TIME = sa.DateTime(timezone=True)
SERIAL = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


def _required(kind: Any, *names: str) -> list[sa.Column[Any]]:
    return [sa.Column(name, kind, nullable=False) for name in names]


def _tenant(**more: Any) -> sa.Column[str]:
    return sa.Column("tenant_id", sa.String(), sa.ForeignKey("tenants.id"), nullable=False, **more)


def _copy() -> list[sa.Column[Any]]:
    return [
        _tenant(),
        *_required(sa.String(), "store"),
        *_required(sa.LargeBinary(), "record", "digest"),
        sa.Column("key_id", sa.BigInteger(), nullable=False, index=True),
        sa.Column("source_hash", sa.String()),
        *_required(sa.Integer(), "size"),
    ]


def upgrade() -> None:
    _snapshots()
    _rollbacks()
    _quarantine()


def _snapshots() -> None:
    op.add_column("snapshot_schedules", sa.Column("store", sa.String()))
    op.create_table(
        "store_snapshots",
        sa.Column("id", sa.String(), primary_key=True),
        _tenant(),
        *_required(sa.String(), "store", "kind", "state"),
        sa.Column("name", sa.String()),
        *_required(sa.BigInteger(), "position"),
        *_required(sa.Integer(), "records", "unowned", "oversized"),
        *_required(TIME, "created_at"),
        sa.Column("expires_at", TIME),
        sa.Index("ix_store_snapshots_store", "tenant_id", "store", "position"),
    )
    op.create_table(
        "store_versions",
        sa.Column("id", SERIAL, primary_key=True),
        *_copy(),
        *_required(sa.BigInteger(), "since", "until"),
        *_required(sa.LargeBinary(), "sealed"),
        sa.Index("ix_store_versions_record", "tenant_id", "store", "record", "since", "until"),
    )


def _rollbacks() -> None:
    op.create_table(
        "store_plans",
        sa.Column("id", sa.String(), primary_key=True),
        _tenant(),
        *_required(sa.String(), "store", "fingerprint"),
        sa.Column("snapshot_id", sa.String(), nullable=False, index=True),
        *_required(sa.LargeBinary(), "sealed"),
    )
    op.create_table(
        "store_rollbacks",
        sa.Column("id", sa.String(), primary_key=True),
        _tenant(index=True),
        *_required(sa.String(), "store", "before", "after"),
        sa.Column("incident_id", sa.String()),
        *_required(TIME, "created_at"),
        sa.Column("finished_at", TIME),
        *_required(sa.Integer(), "removed", "restored", "kept", "conflicts"),
        sa.Column("undone_by", sa.String()),
    )


def _quarantine() -> None:
    op.create_table(
        "store_moves",
        sa.Column("switch_id", sa.String(), primary_key=True),
        sa.Column("store", sa.String(), primary_key=True),
        _tenant(index=True),
        *_required(sa.Boolean(), "done"),
        *_required(sa.Integer(), "moved", "failed"),
        sa.Column("detail", sa.String()),
    )
    op.create_table(
        "store_quarantine",
        sa.Column("id", sa.String(), primary_key=True),
        *_copy(),
        *_required(sa.String(), "switch_id", "state"),
        sa.Column("detail", sa.String()),
        *_required(TIME, "moved_at"),
        sa.Column("retry_at", TIME),
        *_required(sa.LargeBinary(), "sealed"),
        sa.Index("ix_store_quarantine_record", "tenant_id", "store", "record"),
        sa.Index("ix_store_quarantine_switch", "tenant_id", "switch_id", "state"),
    )
