"""How far each tenant's data has followed the key store's journal."""

import sqlalchemy as sa
from alembic import op

revision = "data_0006"
down_revision = "data_0005"


def upgrade() -> None:
    op.create_table(
        "journal_marks",
        sa.Column("tenant_id", sa.String(), primary_key=True),
        sa.Column("seq", sa.BigInteger(), nullable=False),
    )
