"""Old audit events can be archived."""

import sqlalchemy as sa
from alembic import op

revision = "data_0024"
down_revision = "data_0023"


def upgrade() -> None:
    op.create_table(
        "audit_pieces",
        sa.Column("tenant_id", sa.String(), primary_key=True),
        sa.Column("stop", sa.BigInteger(), primary_key=True),
        sa.Column("start", sa.BigInteger(), nullable=False),
        sa.Column("root", sa.LargeBinary(), nullable=False),
        sa.Column("edges", sa.LargeBinary(), nullable=False),
    )
