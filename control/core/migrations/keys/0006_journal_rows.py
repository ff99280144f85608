"""An entry of the journal may be about one row, and is then superseded by the next about it."""

import sqlalchemy as sa
from alembic import op

revision = "keys_0006"
down_revision = "keys_0005"


def upgrade() -> None:
    op.add_column("journal", sa.Column("about", sa.String(), nullable=True))
    op.create_index("ix_journal_about", "journal", ["tenant_id", "about"])
    op.create_index("ix_journal_kind", "journal", ["kind"])
