"""Indexes for the lists of requests."""

from alembic import op

revision = "data_0013"
down_revision = "data_0012"


def upgrade() -> None:
    op.create_index("ix_requests_order", "requests", ["tenant_id", "id"])
    op.create_index("ix_requests_state", "requests", ["tenant_id", "state", "id"])
    op.drop_index("ix_requests_due", "requests")
    deadlines = ["due", "id", "acknowledge_by", "acknowledged"]
    op.create_index("ix_requests_due", "requests", ["tenant_id", "closed_at", *deadlines])
