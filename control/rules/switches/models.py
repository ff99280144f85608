from datetime import datetime

from sqlalchemy import Index, and_, bindparam, or_

from control.base.rows import Field, Stored

# The column of a revision that a switch's target is compared with, by scope.
SWITCHED_COLUMN = {
    "source": "source_hash",
    "writer": "writer",
    "memory": "memory_id",
    "bank": "bank",
    "revision": "position",
}


class SwitchRow(Stored, table=True):
    __tablename__ = "switches"
    __table_args__ = (Index("ix_switches_on", "tenant_id", "lifted_at", "scope", "target"),)

    id: str = Field(primary_key=True)
    tenant_id: str = Field(foreign_key="tenants.id")
    scope: str
    target: str  # a source's id is kept as its keyed hash
    sealed: bytes  # empty, but for texts of format 1 that are yet to move to `operator_texts`
    created_by: str
    created_at: datetime
    lifted_at: datetime | None
    ends_at: datetime | None
    # A switch on a domain, a prefix, revisions or turns has a part for each that it names.
    part_of: str | None = Field(index=True)


switches = Stored.metadata.tables["switches"]

# Takes the parameters `tenant` and `now`.
IN_FORCE = and_(
    switches.c.tenant_id == bindparam("tenant"),
    switches.c.lifted_at.is_(None),
    or_(switches.c.ends_at.is_(None), switches.c.ends_at > bindparam("now")),
)
