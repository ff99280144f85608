from pydantic import BaseModel, Field

from control.inputs import Identifier, Input, Name, Text
from control.ledger.models import Trust
from control.memories.schemas import Source


class Query(Input):
    bank: Name
    subject: Identifier | None = Field(description="Null recalls only knowledge about nobody.")
    purpose: Name
    query: Text
    limit: int = Field(10, ge=1, le=1000)
    max_tokens: int | None = Field(
        None, ge=1, description="A budget for `context`, counting four bytes as one token."
    )
    include_untrusted: bool = False
    trace_id: Identifier | None = Field(None, description="Kept in the audit log as a keyed hash.")


class Recalled(BaseModel):
    id: str
    revision: int
    text: str
    trust: Trust
    source: Source
    score: float


class Recall(BaseModel):
    memories: list[Recalled]
    context: str = Field(description="The memories, fenced as data, for a prompt.")
    arms: list[str] = Field(description="The kinds of search that ran.")
