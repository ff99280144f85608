"""The recall log has a retention."""

revision = "data_0023"
down_revision = "data_0022"


def upgrade() -> None:
    pass
