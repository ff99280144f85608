"""A tenant has a counter that tells every replica when to drop its caches."""

import sqlalchemy as sa
from alembic import op

revision = "data_0022"
down_revision = "data_0021"


def upgrade() -> None:
    op.add_column(
        "audit_heads", sa.Column("bars", sa.BigInteger(), nullable=False, server_default="0")
    )
