"""The earlier signing keys that each one still trusts."""

import sqlalchemy as sa
from alembic import op

revision = "keys_0004"
down_revision = "keys_0003"


def upgrade() -> None:
    op.add_column("signing_keys", sa.Column("earlier", sa.LargeBinary(), nullable=True))
