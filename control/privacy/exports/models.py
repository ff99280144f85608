from datetime import datetime

from sqlalchemy import BigInteger

from control.base.rows import Field, Stored


class AccessExportRow(Stored, table=True):
    __tablename__ = "access_exports"

    id: str = Field(primary_key=True)
    tenant_id: str
    request_id: str = Field(foreign_key="requests.id", index=True)
    key_id: int = Field(sa_type=BigInteger)
    expires_at: datetime
    sealed: bytes


exports = Stored.metadata.tables["access_exports"]
