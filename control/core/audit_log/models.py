from sqlalchemy import BigInteger

from control.base.rows import Field, Stored


class MilestoneRow(Stored, table=True):
    __tablename__ = "milestones"

    about: str = Field(primary_key=True)
    position: int = Field(sa_type=BigInteger, primary_key=True)
    tenant_id: str


milestones = Stored.metadata.tables["milestones"]
