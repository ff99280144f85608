"""The key of a revision that derives from another owner's."""

import sqlalchemy as sa
from alembic import op

revision = "data_0007"
down_revision = "data_0006"


def upgrade() -> None:
    op.add_column("revisions", sa.Column("joint_key_id", sa.BigInteger(), nullable=True))
    is_set = sa.text("joint_key_id IS NOT NULL")
    op.create_index(
        "ix_revisions_joint_key",
        "revisions",
        ["joint_key_id"],
        sqlite_where=is_set,
        postgresql_where=is_set,
    )
