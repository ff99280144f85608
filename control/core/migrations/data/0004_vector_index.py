"""The vector index's pins, outbox and due purges, and a vector for each model."""

import sqlalchemy as sa
from alembic import op

revision = "data_0004"
down_revision = "data_0003"


def upgrade() -> None:
    op.create_table(
        "index_pins",
        sa.Column("tenant_id", sa.String(), sa.ForeignKey("tenants.id"), primary_key=True),
        sa.Column("model", sa.String(), primary_key=True),
        sa.Column("role", sa.String(), nullable=False),
        sa.Column("dimensions", sa.Integer(), nullable=True),
        sa.Column("isolation", sa.String(), nullable=False),
        sa.Column("built", sa.Boolean(), nullable=False),
        sa.Column("foreign_hits", sa.Integer(), nullable=False),
        sa.Column("overlap", sa.Float(), nullable=True),
    )
    op.create_table(
        "index_outbox",
        sa.Column("id", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), primary_key=True),
        sa.Column("tenant_id", sa.String(), nullable=False),
        sa.Column("model", sa.String(), nullable=False),
        sa.Column("key_id", sa.BigInteger(), nullable=False),
        sa.Column("memory_id", sa.String(), nullable=False),
        sa.Column("number", sa.Integer(), nullable=False),
        sa.Column("deletion", sa.Boolean(), nullable=False),
    )
    op.create_index("ix_index_outbox_owner", "index_outbox", ["tenant_id", "model", "key_id"])
    op.create_table(
        "index_purges",
        sa.Column("name", sa.String(), primary_key=True),
        sa.Column("database", sa.String(), primary_key=True),
    )
    _key_vectors_by_model()


def _key_vectors_by_model() -> None:
    if op.get_bind().dialect.name == "postgresql":
        op.drop_constraint("vectors_pkey", "vectors")
        op.create_primary_key("vectors_pkey", "vectors", ["revision_id", "model"])
        return
    op.rename_table("vectors", "old_vectors")
    op.create_table(
        "vectors",
        sa.Column("revision_id", sa.BigInteger(), sa.ForeignKey("revisions.id"), primary_key=True),
        sa.Column("key_id", sa.BigInteger(), nullable=False),
        sa.Column("model", sa.String(), primary_key=True),
        sa.Column("sealed", sa.LargeBinary(), nullable=False),
    )
    op.execute("INSERT INTO vectors SELECT revision_id, key_id, model, sealed FROM old_vectors")
    op.drop_table("old_vectors")
    op.create_index("ix_vectors_key_id", "vectors", ["key_id"])
