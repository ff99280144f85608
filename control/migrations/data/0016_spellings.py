"""What a hold or a fence has in common with the other spellings of its subject."""

import sqlalchemy as sa
from alembic import op

revision = "data_0016"
down_revision = "data_0015"


def upgrade() -> None:
    op.add_column("holds", sa.Column("value_hash", sa.String(), nullable=True))
    op.add_column("fences", sa.Column("canonical_hash", sa.String(), nullable=True))
    op.create_index("ix_fences_canonical", "fences", ["tenant_id", "canonical_hash"])
