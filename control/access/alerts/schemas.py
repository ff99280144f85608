from datetime import datetime

from pydantic import BaseModel, Field

from control.access.watch import Kind
from control.base.paging import Cursor


class Alert(BaseModel):
    id: str
    kind: Kind
    cause: str = Field(description="A token's id, an identity's name, or a source's keyed hash.")
    actor: str = Field(description="Who made the last request. A `writer` switch takes this name.")
    memory_id: str | None = Field(description="One of a burst. Its revisions name the source.")
    revision: int | None
    threshold: int
    window_seconds: int
    raised_at: datetime
    acknowledged_by: str | None
    acknowledged_at: datetime | None


class AlertFilter(Cursor):
    acknowledged: bool | None = Field(None, description="By default, both.")
