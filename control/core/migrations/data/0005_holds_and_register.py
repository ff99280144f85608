"""Legal holds, the register of outside places, and erasures that resume."""

import sqlalchemy as sa
from alembic import op

revision = "data_0005"
down_revision = "data_0004"

TIME = sa.DateTime(timezone=True)


def upgrade() -> None:
    op.create_table(
        "holds",
        sa.Column("id", sa.String(), primary_key=True),
        sa.Column(
            "tenant_id", sa.String(), sa.ForeignKey("tenants.id"), nullable=False, index=True
        ),
        sa.Column("scope", sa.String(), nullable=False),
        sa.Column("target", sa.String(), nullable=False),
        sa.Column("sealed", sa.LargeBinary(), nullable=False),
        sa.Column("created_by", sa.String(), nullable=False),
        sa.Column("created_at", TIME, nullable=False),
        sa.Column("released_at", TIME),
    )
    op.create_table(
        "outside_places",
        sa.Column("tenant_id", sa.String(), sa.ForeignKey("tenants.id"), primary_key=True),
        sa.Column("name", sa.String(), primary_key=True),
        sa.Column("kind", sa.String(), nullable=False),
        sa.Column("expires_at", TIME),
        sa.Column("retention_days", sa.Integer()),
        sa.Column("instructions", sa.String()),
    )
    op.add_column(
        "erasures",
        sa.Column("whole_tenant", sa.Boolean(), nullable=False, server_default=sa.false()),
    )
    op.add_column("erasure_steps", sa.Column("until", TIME))
    op.add_column("erasure_steps", sa.Column("resumes_at", TIME))
    op.create_index("ix_erasure_steps_resumes_at", "erasure_steps", ["resumes_at"])
    for table in ("consents", "revisions"):
        op.execute(
            f"UPDATE {table} SET category = lower(trim(category)) WHERE category IS NOT NULL"
        )
