"""The snapshot that a rollback takes is known by a column. It was known by its name."""

import sqlalchemy as sa
from alembic import op

revision = "data_0017"
down_revision = "data_0016"

_NAMED_BY_A_ROLLBACK = "substr(name, 1, 10) = 'before rb_' AND length(name) = 38"


def upgrade() -> None:
    op.add_column(
        "snapshots", sa.Column("for_undo", sa.Boolean(), nullable=False, server_default=sa.false())
    )
    op.execute(f"UPDATE snapshots SET for_undo = true WHERE {_NAMED_BY_A_ROLLBACK}")
