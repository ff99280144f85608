from sqlmodel import Field, SQLModel


class Retention(SQLModel, table=True):
    __tablename__ = "retentions"

    tenant_id: str = Field(primary_key=True, foreign_key="tenants.id")
    document: str


retentions = SQLModel.metadata.tables["retentions"]
