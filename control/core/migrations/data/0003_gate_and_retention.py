"""Gate policies, retention, consent that expires, idempotency keys and vectors."""

from datetime import UTC, datetime, timedelta

import sqlalchemy as sa
from alembic import op

revision = "data_0003"
down_revision = "data_0002"

TIME = sa.DateTime(timezone=True)


def upgrade() -> None:
    _add_tables()
    _add_columns()
    _add_indexes()
    _fill_in()


def _add_tables() -> None:
    op.create_table(
        "policy_versions",
        sa.Column("tenant_id", sa.String(), sa.ForeignKey("tenants.id"), primary_key=True),
        sa.Column("version", sa.Integer(), primary_key=True),
        sa.Column("sealed", sa.LargeBinary(), nullable=False),
        sa.Column("created_by", sa.String(), nullable=False),
        sa.Column("created_at", TIME, nullable=False),
    )
    op.create_table(
        "retentions",
        sa.Column("tenant_id", sa.String(), sa.ForeignKey("tenants.id"), primary_key=True),
        sa.Column("document", sa.String(), nullable=False),
    )
    op.create_table(
        "retries",
        sa.Column("tenant_id", sa.String(), sa.ForeignKey("tenants.id"), primary_key=True),
        sa.Column("key_hash", sa.LargeBinary(), primary_key=True),
        sa.Column("item", sa.Integer(), primary_key=True),
        sa.Column("digest", sa.LargeBinary(), nullable=False),
        sa.Column("memory_id", sa.String(), nullable=False),
        sa.Column("number", sa.Integer(), nullable=False),
        sa.Column("status", sa.Integer(), nullable=False),
        sa.Column("created_at", TIME, nullable=False),
    )
    op.create_table(
        "vectors",
        sa.Column("revision_id", sa.BigInteger(), sa.ForeignKey("revisions.id"), primary_key=True),
        sa.Column("key_id", sa.BigInteger(), nullable=False),
        sa.Column("model", sa.String(), nullable=False),
        sa.Column("sealed", sa.LargeBinary(), nullable=False),
    )


def _add_columns() -> None:
    def number(name: str) -> sa.Column[int]:
        return sa.Column(name, sa.Integer(), nullable=False, server_default="0")

    def switch(name: str) -> sa.Column[bool]:
        return sa.Column(name, sa.Boolean(), nullable=False, server_default=sa.false())

    for table, name in [("changes", "edition"), ("revisions", "edition"), ("memories", "uses")]:
        op.add_column(table, number(name))
    for table, name in [
        ("purposes", "training"),
        ("revisions", "external"),
        ("revisions", "emptied"),
    ]:
        op.add_column(table, switch(name))
    for table, name in [
        ("consents", "expires_at"),
        ("memories", "used_at"),
        ("purposes", "agreement_expires_at"),
        ("revisions", "retired_at"),
        ("revisions", "forgotten_at"),
        ("revisions", "withdrawn_at"),
        ("revisions", "ends_at"),
    ]:
        op.add_column(table, sa.Column(name, TIME))
    for table, name in [
        ("purposes", "agreement_reference"),
        ("revisions", "memory_type"),
        ("revisions", "forgotten_by"),
        ("revisions", "end_cause"),
    ]:
        op.add_column(table, sa.Column(name, sa.String()))
    op.add_column("revisions", sa.Column("content_hash", sa.LargeBinary()))


def _add_indexes() -> None:
    op.create_index("ix_consents_tenant_id", "consents", ["tenant_id"])
    op.create_index("ix_retries_age", "retries", ["tenant_id", "created_at"])
    op.create_index("ix_vectors_key_id", "vectors", ["key_id"])
    op.create_index("ix_revisions_content", "revisions", ["key_id", "content_hash"])
    for column in ("ends_at", "retired_at"):
        pending = sa.text(f"{column} IS NOT NULL")
        op.create_index(
            f"ix_revisions_{column}",
            "revisions",
            ["tenant_id", "emptied", column],
            sqlite_where=pending,
            postgresql_where=pending,
        )


def _fill_in() -> None:
    """Grace periods start now, so that an upgrade ends nothing at once."""
    now = datetime.now(UTC)
    for table in ("changes", "revisions"):
        op.execute(f"UPDATE {table} SET edition = number")
    for statement, time in [
        ("retired_at = :time WHERE NOT live", now),
        ("ends_at = :time, end_cause = 'lapsed' WHERE state = 'quarantined'", now + timedelta(7)),
    ]:
        update = sa.text(f"UPDATE revisions SET {statement}")
        op.execute(update.bindparams(sa.bindparam("time", time, type_=TIME)))
