from sqlalchemy import BigInteger
from sqlmodel import Field, SQLModel


class JournalMark(SQLModel, table=True):
    """The last entry of the key store's journal that the tenant's data reflects."""

    __tablename__ = "journal_marks"

    tenant_id: str = Field(primary_key=True)
    seq: int = Field(sa_type=BigInteger)


journal_marks = SQLModel.metadata.tables["journal_marks"]
