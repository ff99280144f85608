from datetime import datetime
from typing import Literal, Self

from pydantic import BaseModel, Field, model_validator

from control.base.inputs import Identifier, Input, Label, Text
from control.base.paging import Cursor
from control.privacy.mentions.models import State

Action = Literal["redact", "delete", "keep", "attest"]


class MentionFilter(Cursor):
    state: State | None = None


class Mention(BaseModel):
    id: str
    store: str
    state: State
    proposed: Action | None = Field(description="What waits for a second person.")
    decided_by: str | None
    decided_at: datetime | None
    reason: str | None
    record: str | None = Field(None, description="Its id in the store.")
    subject: str | None = Field(None, description="Whose record it is.")
    text: str | None = Field(None, description="As it is now. Null if it is gone or unreadable.")


class Decision(Input):
    mentions: list[Label] = Field(min_length=1, max_length=1000)
    action: Action = Field(description="`attest` says that it was dealt with in the store itself.")
    reason: Text | None = Field(None, description="Needed to keep. It goes into the letter.")
    also: list[Identifier] = Field([], max_length=100, description="More phrases to redact.")

    @model_validator(mode="after")
    def _fits_its_action(self) -> Self:
        if self.action == "keep" and not self.reason:
            raise ValueError("reason: a mention is kept only with a reason")
        if self.also and self.action != "redact":
            raise ValueError("also: only a redaction takes phrases")
        return self


class Decided(BaseModel):
    id: str
    state: State
    detail: str | None = Field(None, description="Why the decision has not taken effect.")


class Decisions(BaseModel):
    items: list[Decided]
