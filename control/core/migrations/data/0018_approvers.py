"""Two-person approval names its approvers. Where it is on, they are those who hold a token now."""

import json

import sqlalchemy as sa
from alembic import op

revision = "data_0018"
down_revision = "data_0017"

_HOLDERS = sa.text(
    "SELECT name FROM tokens WHERE tenant_id = :tenant AND revoked_at IS NULL"
    " AND role IN ('admin', 'privacy') AND name != 'local'"
)
_SAVE = sa.text("UPDATE request_settings SET document = :document WHERE tenant_id = :tenant")


def upgrade() -> None:
    db = op.get_bind()
    saved = db.execute(sa.text("SELECT tenant_id, document FROM request_settings")).all()
    for tenant, document in saved:
        settings = json.loads(document)
        if settings.get("two_person"):
            settings["approvers"] = sorted({"admin", *db.scalars(_HOLDERS, {"tenant": tenant})})
            db.execute(_SAVE, {"tenant": tenant, "document": json.dumps(settings)})
