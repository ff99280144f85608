"""Privacy requests, with their restrictions, exports and mentions."""

import sqlalchemy as sa
from alembic import op

revision = "data_0010"
down_revision = "data_0009"

TIME = sa.DateTime(timezone=True)


def upgrade() -> None:
    op.create_table(
        "request_settings",
        sa.Column("tenant_id", sa.String(), sa.ForeignKey("tenants.id"), primary_key=True),
        sa.Column("document", sa.String(), nullable=False),
    )
    op.create_table(
        "requests",
        sa.Column("id", sa.String(), primary_key=True),
        sa.Column("tenant_id", sa.String(), sa.ForeignKey("tenants.id"), nullable=False),
        sa.Column("type", sa.String(), nullable=False),
        sa.Column("regime", sa.String(), nullable=False),
        sa.Column("state", sa.String(), nullable=False),
        sa.Column("due", sa.Date(), nullable=False),
        sa.Column("acknowledge_by", sa.Date()),
        sa.Column("acknowledged", sa.Date()),
        sa.Column("closed_at", TIME),
        sa.Column("subject_hash", sa.String(), nullable=False),
        sa.Column("fingerprint", sa.LargeBinary(), nullable=False),
        sa.Column("aliases_hash", sa.LargeBinary(), nullable=False),
        sa.Column("sealed_record", sa.LargeBinary(), nullable=False),
        sa.Column("key_id", sa.BigInteger(), nullable=False),
        sa.Column("sealed_person", sa.LargeBinary()),
        sa.Column("closing_event", sa.BigInteger()),
        sa.Column("hook", sa.String()),
        sa.Column("callback_at", TIME),
        sa.Column("callback_failures", sa.Integer(), nullable=False),
        sa.UniqueConstraint("tenant_id", "fingerprint", name="uq_requests_fingerprint"),
        sa.Index("ix_requests_due", "tenant_id", "closed_at", "due"),
        sa.Index("ix_requests_subject", "tenant_id", "subject_hash"),
    )
    op.create_table(
        "request_identifiers",
        sa.Column("tenant_id", sa.String(), primary_key=True),
        sa.Column("identifier_hash", sa.String(), primary_key=True),
        sa.Column(
            "request_id", sa.String(), sa.ForeignKey("requests.id"), primary_key=True, index=True
        ),
    )
    op.create_table(
        "restrictions",
        sa.Column("request_id", sa.String(), primary_key=True),
        sa.Column("subject_hash", sa.String(), primary_key=True),
        sa.Column("tenant_id", sa.String(), sa.ForeignKey("tenants.id"), nullable=False),
        sa.Column("key_id", sa.BigInteger(), index=True),
        sa.Column("placed_at", TIME, nullable=False),
        sa.Index("ix_restrictions_subject", "tenant_id", "subject_hash"),
    )
    op.create_table(
        "access_exports",
        sa.Column("id", sa.String(), primary_key=True),
        sa.Column("tenant_id", sa.String(), nullable=False),
        sa.Column(
            "request_id", sa.String(), sa.ForeignKey("requests.id"), nullable=False, index=True
        ),
        sa.Column("key_id", sa.BigInteger(), nullable=False),
        sa.Column("expires_at", TIME, nullable=False),
        sa.Column("sealed", sa.LargeBinary(), nullable=False),
    )
    op.create_table(
        "mentions",
        sa.Column("id", sa.String(), primary_key=True),
        sa.Column("tenant_id", sa.String(), nullable=False),
        sa.Column("request_id", sa.String(), sa.ForeignKey("requests.id"), nullable=False),
        sa.Column("store", sa.String(), nullable=False),
        sa.Column("target", sa.String(), nullable=False),
        sa.Column("state", sa.String(), nullable=False),
        sa.Column("proposal", sa.String()),
        sa.Column("proposed", sa.String()),
        sa.Column("decided_by", sa.String()),
        sa.Column("decided_at", TIME),
        sa.Column("sealed_reason", sa.LargeBinary()),
        sa.UniqueConstraint("request_id", "store", "target", name="uq_mentions_target"),
    )
