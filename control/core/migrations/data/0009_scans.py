"""Scans of attached stores."""

import sqlalchemy as sa
from alembic import op

revision = "data_0009"
down_revision = "data_0008"

TIME = sa.DateTime(timezone=True)


def upgrade() -> None:
    op.create_table(
        "scans",
        sa.Column("id", sa.String(), primary_key=True),
        sa.Column("tenant_id", sa.String(), sa.ForeignKey("tenants.id"), nullable=False),
        sa.Column("store", sa.String(), nullable=False),
        sa.Column("status", sa.String(), nullable=False, index=True),
        sa.Column("rate", sa.Integer(), nullable=False),
        sa.Column("policy_revision", sa.String()),
        sa.Column("counts", sa.JSON(), nullable=False),
        sa.Column("failure", sa.String()),
        sa.Column("started_at", TIME, nullable=False),
        sa.Column("finished_at", TIME),
    )
    op.create_table(
        "scan_findings",
        sa.Column("id", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), primary_key=True),
        sa.Column("scan_id", sa.String(), sa.ForeignKey("scans.id"), nullable=False, index=True),
        sa.Column("tenant_id", sa.String(), nullable=False),
        sa.Column("kind", sa.String(), nullable=False),
        sa.Column("types", sa.JSON(), nullable=False),
        sa.Column("key_id", sa.BigInteger(), index=True),
        sa.Column("sealed", sa.LargeBinary()),
    )
    op.create_table(
        "scan_marks",
        sa.Column("scan_id", sa.String(), sa.ForeignKey("scans.id"), primary_key=True),
        sa.Column("digest", sa.LargeBinary(), primary_key=True),
        sa.Column("tenant_id", sa.String(), nullable=False),
    )
