"""The cross-check's reports and the operators' exclusions. A step's cause leaves its wording."""

import sqlalchemy as sa
from alembic import op

revision = "data_0015"
down_revision = "data_0014"

_NOT_YET = "Kept under a legal hold, so this must wait for its release. "
_CAUSES = f"""
UPDATE erasure_steps SET
    cause = CASE
        WHEN state = 'held' AND detail LIKE '%a legal hold on linked data%' THEN 'tied'
        WHEN detail LIKE 'The data was restored from before this erasure.%' THEN 'lost'
    END,
    detail = CASE
        WHEN state = 'held' AND kind = 'manual' THEN substr(detail, {len(_NOT_YET) + 1})
        ELSE detail
    END
"""


def upgrade() -> None:
    op.add_column("erasure_steps", sa.Column("cross_check", sa.String(), nullable=True))
    op.add_column("erasure_steps", sa.Column("cause", sa.String(), nullable=True))
    op.execute(sa.text(_CAUSES))
    op.create_table(
        "exclusions",
        sa.Column("erasure_id", sa.String(), sa.ForeignKey("erasures.id"), primary_key=True),
        sa.Column("digest", sa.String(), primary_key=True),
        sa.Column("tenant_id", sa.String(), nullable=False),
        sa.Column("subject_hash", sa.String(), nullable=True, index=True),
    )
