"""Which keys each joint key joins."""

import sqlalchemy as sa
from alembic import op

revision = "keys_0003"
down_revision = "keys_0002"


def upgrade() -> None:
    op.create_table(
        "key_links",
        sa.Column("parent_id", sa.BigInteger(), primary_key=True),
        sa.Column("key_id", sa.BigInteger(), primary_key=True),
        sa.Column("tenant_id", sa.String(), nullable=False),
    )
