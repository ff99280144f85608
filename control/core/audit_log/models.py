from sqlalchemy import BigInteger
from sqlmodel import Field, SQLModel


class Milestone(SQLModel, table=True):
    __tablename__ = "milestones"

    about: str = Field(primary_key=True)
    position: int = Field(sa_type=BigInteger, primary_key=True)
    tenant_id: str


milestones = SQLModel.metadata.tables["milestones"]
