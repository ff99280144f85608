from datetime import datetime
from typing import Any, Self

from pydantic import BaseModel, Field, model_validator

from control.base.inputs import Identifier, Label, Text
from control.core.revisions.content import Flag
from control.core.revisions.models import Trust
from control.memory.schemas.memories import MemoryLabel, Scoped, Source


class ReadRequest(Scoped):
    subject: Identifier | None = Field(description="Null reads only knowledge about nobody.")
    max_tokens: int | None = Field(
        None, ge=1, description="A budget for `context`, counting four bytes as one token."
    )
    include_untrusted: bool = False
    trace_id: Identifier | None = Field(None, description="Names the turn. Kept as a keyed hash.")


class Selection(ReadRequest):
    limit: int = Field(10, ge=1, le=1000)


class Query(Selection):
    query: Text
    hops: int | None = Field(
        None,
        ge=0,
        le=2,
        description="Steps from memory to memory through shared entities. By default 1 with an "
        "embedder, and 0 without.",
    )
    recency: float = Field(0.05, ge=0, le=1, description="The weight of age; keywords weigh 1.")
    rerank: bool = Field(True, description="Use the reranker, if there is one.")


class Lookup(Selection):
    key: Identifier | None = None
    label: Label | None = None
    min_confidence: float = Field(0, ge=0, le=1, description="Of the label.")

    @model_validator(mode="after")
    def _says_what_to_find(self) -> Self:
        if self.key is None and self.label is None:
            raise ValueError("give key, label or both")
        return self


class Memory(BaseModel):
    id: str
    revision: int
    text: str = Field(description="Instructions are stripped from an untrusted memory.")
    trust: Trust
    source: Source
    key: str | None
    category: str | None
    type: str | None
    labels: list[MemoryLabel]
    metadata: dict[str, Any]
    flags: list[Flag]
    created_at: datetime


class Recalled(Memory):
    score: float
    scores: dict[str, float] = Field(description="What each arm that found it made of it.")


class Logged(BaseModel):
    recall_id: str = Field(description="Of the entry in the recall log.")
    context_hash: str = Field(description="The keyed hash under which the context is logged.")


class Recall(Logged):
    memories: list[Recalled]
    context: str = Field(description="The memories, fenced as data, for a prompt.")
    arms: list[str] = Field(description="The kinds of search that ran.")
    arms_off: dict[str, str] = Field(
        {}, description="Those that did not, and why: `not_configured` or `unavailable`, say."
    )
