"""Each subject's key keeps its owner's name, and is found by any spelling of it."""

import sqlalchemy as sa
from alembic import op

revision = "keys_0005"
down_revision = "keys_0004"


def upgrade() -> None:
    op.add_column("data_keys", sa.Column("value_hash", sa.String(), nullable=True))
    op.add_column("data_keys", sa.Column("sealed_name", sa.LargeBinary(), nullable=True))
    # No key can be opened here, so these are only marked. `keys.naming` does the rest.
    op.execute("UPDATE data_keys SET value_hash = '' WHERE substr(owner, 1, 8) = 'subject:'")
    op.create_index("ix_data_keys_value", "data_keys", ["tenant_id", "value_hash"])
