"""A tenant has a counter that tells every replica when to drop its caches. Indexes say what
has changed under it, and uses are counted later."""

import sqlalchemy as sa
from alembic import op

from control.base.db import SERIAL

revision = "data_0022"
down_revision = "data_0021"


def upgrade() -> None:
    op.add_column(
        "audit_heads", sa.Column("bars", sa.BigInteger(), nullable=False, server_default="0")
    )
    op.drop_index("ix_revisions_owner", "revisions")
    op.create_index("ix_revisions_owner", "revisions", ["key_id", "bank", "fingerprint", "live"])
    op.create_index("ix_revisions_news", "revisions", ["key_id", "bank", "position"])
    op.create_index("ix_consents_expiry", "consents", ["tenant_id", "expires_at"])
    op.create_table(
        "pending_uses",
        sa.Column("id", SERIAL, primary_key=True),
        sa.Column("tenant_id", sa.String(), nullable=False),
        sa.Column("revisions", sa.String(), nullable=False),
        sa.Column("used_at", sa.DateTime(timezone=True), nullable=False),
    )
    op.create_index("ix_pending_uses_order", "pending_uses", ["tenant_id", "id"])
