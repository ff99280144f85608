"""What operators type is sealed under keys of its own. A sweep moves the older texts here.
What a retry knows of a revision is found when that is destroyed."""

import sqlalchemy as sa
from alembic import op

revision = "data_0020"
down_revision = "data_0019"


def upgrade() -> None:
    op.create_table(
        "operator_texts",
        sa.Column("item_id", sa.String(), primary_key=True),
        sa.Column("field", sa.String(), primary_key=True),
        sa.Column("tenant_id", sa.String(), sa.ForeignKey("tenants.id"), nullable=False),
        sa.Column("key_id", sa.BigInteger(), nullable=False),
        sa.Column("sealed", sa.LargeBinary()),
        sa.Column("about", sa.String(), nullable=False),
        sa.Column("due", sa.Boolean(), nullable=False),
    )
    op.create_index("ix_operator_texts_tenant_id", "operator_texts", ["tenant_id"])
    op.create_index("ix_retries_memory_id", "retries", ["memory_id"])
