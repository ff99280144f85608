"""Rollbacks and changes of retention take several transactions, and an erasure finds a revision's
terms without reading all of its owner's."""

import sqlalchemy as sa
from alembic import op

revision = "data_0019"
down_revision = "data_0018"


def upgrade() -> None:
    op.create_index("ix_terms_revision_id", "terms", ["revision_id"])
    op.add_column("retentions", sa.Column("applying_since", sa.DateTime(timezone=True)))
    op.add_column(
        "rollbacks", sa.Column("finished", sa.Boolean(), nullable=False, server_default=sa.true())
    )
    op.add_column("rollbacks", sa.Column("spans", sa.String(), nullable=False, server_default="[]"))
    op.execute(
        "UPDATE rollbacks SET spans = '[[' || first_position || ',' || last_position || ']]'"
    )
    op.drop_column("rollbacks", "first_position")
    op.drop_column("rollbacks", "last_position")
