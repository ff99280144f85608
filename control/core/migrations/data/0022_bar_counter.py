"""A tenant has a counter that tells every replica when to drop its caches."""

revision = "data_0022"
down_revision = "data_0021"


def upgrade() -> None:
    pass
