from sqlalchemy import BigInteger

from control.base.rows import Field, Stored


class JournalMarkRow(Stored, table=True):
    """The last entry of the key store's journal that the tenant's data reflects."""

    __tablename__ = "journal_marks"

    tenant_id: str = Field(primary_key=True)
    seq: int = Field(sa_type=BigInteger)


journal_marks = Stored.metadata.tables["journal_marks"]
