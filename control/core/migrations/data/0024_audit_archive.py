"""Old audit events can be archived."""

revision = "data_0024"
down_revision = "data_0023"


def upgrade() -> None:
    pass
