"""A hold keeps the keyed hashes of the ids that links have led it to."""

import sqlalchemy as sa
from alembic import op

revision = "data_0021"
down_revision = "data_0020"


def upgrade() -> None:
    op.create_table(
        "held_ids",
        sa.Column("hold_id", sa.String(), primary_key=True),
        sa.Column("id_hash", sa.String(), primary_key=True),
        sa.Column("tenant_id", sa.String(), sa.ForeignKey("tenants.id"), nullable=False),
    )
    op.create_index("ix_held_ids_hash", "held_ids", ["tenant_id", "id_hash"])
