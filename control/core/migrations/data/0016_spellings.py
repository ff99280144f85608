"""The hashes by which holds and fences reach beyond one spelling of a subject."""

import sqlalchemy as sa
from alembic import op

revision = "data_0016"
down_revision = "data_0015"


def upgrade() -> None:
    op.add_column("holds", sa.Column("value_hash", sa.String(), nullable=True))
    op.add_column("fences", sa.Column("canonical_hash", sa.String(), nullable=True))
    op.create_index("ix_fences_canonical", "fences", ["tenant_id", "canonical_hash"])
    for copies in ("store_versions", "store_quarantine"):
        op.add_column(copies, sa.Column("owner_hash", sa.String(), nullable=True))
