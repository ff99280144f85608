"""The cross-check's reports and the operators' exclusions. A step's prose becomes reasons."""

import json

import sqlalchemy as sa
from alembic import op

revision = "data_0015"
down_revision = "data_0014"

_NOT_YET = "Kept under a legal hold, so this must wait for its release. "
_LOST = "The data was restored from before this erasure."


def _reasons(kind: str, state: str, detail: str) -> str:
    """What later work depends on gets its code. The rest stays as the receipt has it."""
    if state == "held" and kind == "manual":
        detail = detail.removeprefix(_NOT_YET)
    reasons: list[object] = [{"code": "REMARK", "values": {"text": detail}}]
    if state == "held" and "a legal hold on linked data" in detail:
        reasons.append({"code": "TIED"})
    if detail.startswith(_LOST):
        reasons = [{"code": "LOST"}]
    return json.dumps(reasons, separators=(",", ":"))


def upgrade() -> None:
    op.add_column("erasure_steps", sa.Column("cross_check", sa.String(), nullable=True))
    op.execute("ALTER TABLE erasure_steps RENAME COLUMN detail TO reasons")
    db = op.get_bind()
    read = "SELECT erasure_id, store, kind, state, reasons FROM erasure_steps"
    coded = "UPDATE erasure_steps SET reasons = :reasons WHERE erasure_id = :id AND store = :store"
    if steps := db.execute(sa.text(read)).all():
        rows = [{"id": e, "store": store, "reasons": _reasons(*old)} for e, store, *old in steps]
        db.execute(sa.text(coded), rows)
    op.create_table(
        "exclusions",
        sa.Column("erasure_id", sa.String(), sa.ForeignKey("erasures.id"), primary_key=True),
        sa.Column("digest", sa.String(), primary_key=True),
        sa.Column("tenant_id", sa.String(), nullable=False),
        sa.Column("subject_hash", sa.String(), nullable=True, index=True),
    )
