from typing import Self

from pydantic import BaseModel, Field, model_validator

from control.inputs import Identifier, Input, Label, Name


class NewRollback(Input):
    to: Name | None = Field(
        None, description="A snapshot. Alone, the bank returns to it; else it is where to start."
    )
    source: Identifier | None = Field(None, description="Undo this source's writes.")
    writer: Label | None = Field(
        None, description="Undo this writer's writes. With `source`, those that match both."
    )
    dry_run: bool = False

    @model_validator(mode="after")
    def _says_what_to_undo(self) -> Self:
        if not (self.to or self.source or self.writer):
            raise ValueError("give to, source or writer")
        return self


class Rollback(BaseModel):
    id: str
    dry_run: bool
    removed: int = Field(description="Memories that lose a current revision and regain none.")
    restored: int = Field(description="Memories in which another revision is current again.")
    conflicts: int = Field(description="Memories whose later, good revision is kept.")
    undo: str | None = Field(description="A snapshot of the bank just before the rollback.")
