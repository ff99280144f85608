"""The audit log's tables."""

from sqlalchemy import BigInteger
from sqlmodel import Field, SQLModel


class AuditHead(SQLModel, table=True):
    __tablename__ = "audit_heads"

    tenant_id: str = Field(primary_key=True)
    origin: str
    size: int = Field(sa_type=BigInteger)
    peaks: bytes
    # Counts the transactions that may have barred something. It is kept here because every
    # transaction reads this row, and every change locks it.
    bars: int = Field(sa_type=BigInteger, sa_column_kwargs={"server_default": "0"})


class AuditEvent(SQLModel, table=True):
    __tablename__ = "audit_events"

    tenant_id: str = Field(primary_key=True)
    seq: int = Field(sa_type=BigInteger, primary_key=True)
    entry: bytes  # RFC 8785 JSON: the exact bytes of the leaf
    subtrees: bytes  # the hashes of the full subtrees that end here, from the leaf upwards


class AuditPiece(SQLModel, table=True):
    """Events that are in the archive. See `pieces.Piece`."""

    __tablename__ = "audit_pieces"

    tenant_id: str = Field(primary_key=True)
    stop: int = Field(sa_type=BigInteger, primary_key=True)
    start: int = Field(sa_type=BigInteger)
    root: bytes
    edges: bytes


heads = SQLModel.metadata.tables["audit_heads"]
events = SQLModel.metadata.tables["audit_events"]
pieces = SQLModel.metadata.tables["audit_pieces"]
