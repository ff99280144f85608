"""A tenant key's state and origin, and the KMS keys that are out of use."""

import sqlalchemy as sa
from alembic import op

revision = "keys_0002"
down_revision = "keys_0001"


def upgrade() -> None:
    for name, default in (("state", "enabled"), ("origin", "default")):
        column = sa.Column(name, sa.String(), server_default=default, nullable=False)
        op.add_column("tenant_keys", column)
    op.create_table(
        "retired_keys",
        sa.Column("kms_key_id", sa.String(), nullable=False),
        sa.Column("kms_provider", sa.String(), nullable=False),
        sa.Column("tenant_id", sa.String(), nullable=False),
        sa.Column("brought", sa.Boolean(), nullable=False),
        sa.Column("state", sa.String(), nullable=False),
        sa.Column("retired_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("deletion_date", sa.DateTime(timezone=True), nullable=True),
        sa.PrimaryKeyConstraint("kms_key_id"),
    )
    op.create_index("ix_retired_keys_tenant_id", "retired_keys", ["tenant_id"])
