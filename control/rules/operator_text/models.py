from sqlalchemy import BigInteger

from control.base.rows import JOURNALLED, Field, Stored


class OperatorTextRow(Stored, table=True):
    __tablename__ = "operator_texts"
    __table_args__ = JOURNALLED

    item_id: str = Field(primary_key=True)  # a switch, a hold, an incident or a snapshot
    field: str = Field(primary_key=True)
    tenant_id: str = Field(foreign_key="tenants.id", index=True)
    key_id: int = Field(sa_type=BigInteger)
    sealed: bytes | None  # None once it has ended
    about: str  # the `value_hash` of each subject that the item is on, with spaces between
    due: bool  # whom it is about has been erased, so it ends as soon as no hold keeps it


operator_texts = Stored.metadata.tables["operator_texts"]
