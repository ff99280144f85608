"""The stores that each tenant has, beginning with those that its past shows."""

import sqlalchemy as sa
from alembic import op

revision = "data_0014"
down_revision = "data_0013"

# Ids sort by age, so a store gets the kind that it had last.
_VISITED = """
INSERT INTO attachments (tenant_id, name, kind, journaled)
SELECT tenant_id, store, kind, false FROM (
    SELECT tenant_id, store, kind,
        row_number() OVER (PARTITION BY tenant_id, store ORDER BY erasure_id DESC) AS age
    FROM erasure_steps WHERE store <> 'ledger' AND kind NOT IN ('backup', 'manual')
) AS visits WHERE age = 1
"""
# A pin does not say which kind of index it was built in.
_INDEXED = """
INSERT INTO attachments (tenant_id, name, kind, journaled)
SELECT DISTINCT tenant_id, 'index', 'index', false FROM index_pins
WHERE built AND tenant_id NOT IN (SELECT tenant_id FROM attachments WHERE name = 'index')
"""


def upgrade() -> None:
    op.create_table(
        "attachments",
        sa.Column("tenant_id", sa.String(), sa.ForeignKey("tenants.id"), primary_key=True),
        sa.Column("name", sa.String(), primary_key=True),
        sa.Column("kind", sa.String(), nullable=False),
        sa.Column("journaled", sa.Boolean(), nullable=False),
        sa.Column("detached_at", sa.DateTime(timezone=True)),
        sa.Column("detached_by", sa.String()),
    )
    op.execute(_VISITED)
    op.execute(_INDEXED)
