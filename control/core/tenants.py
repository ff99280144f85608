from datetime import datetime

from sqlmodel import Field, SQLModel


class Tenant(SQLModel, table=True):
    __tablename__ = "tenants"

    id: str = Field(primary_key=True)
    created_at: datetime


tenants = SQLModel.metadata.tables["tenants"]
