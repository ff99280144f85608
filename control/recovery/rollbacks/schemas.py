from collections.abc import Mapping
from datetime import datetime
from typing import Literal, Self

from pydantic import BaseModel, Field, model_validator

from control.base.inputs import Input, Label, Name
from control.base.paging import Cursor, Ordered
from control.memory.files.reverting import Conflict
from control.recovery.taint.origin import Origin
from control.recovery.taint.spread import Cause

Outcome = Literal["removed", "restored", "conflict", "kept"]


def count_steps(outcomes: Mapping[str, int]) -> dict[str, int]:
    """The counts that a rollback of a bank or of a store answers with."""
    plain = {each: outcomes.get(each, 0) for each in ("removed", "restored", "kept")}
    return {**plain, "conflicts": outcomes.get("conflict", 0)}


class Planning(Input, Cursor):
    """`after` and `limit` page through a dry run's `items`."""

    dry_run: bool = False
    plan: Label | None = Field(
        None, description="A dry run's `plan`. If its memories have changed since, nothing is done."
    )


class Judgement(Input):
    """What a responder has decided about single memories, each as `id` or `id@3`."""

    keep: list[Label] = Field([], max_length=1000, description="Suspects that are good.")
    also: list[Label] = Field([], max_length=1000, description="More to undo: near copies, say.")


class NewRollback(Origin, Judgement, Planning):
    to: Name | None = Field(
        None, description="A snapshot. Alone, the bank returns to it; else it is where to start."
    )
    suspected: bool = Field(False, description="Also undo what was written in tainted turns.")

    @property
    def is_selective(self) -> bool:
        return bool(self.named or self.also)

    @model_validator(mode="after")
    def _says_what_to_undo(self) -> Self:
        if not (self.to or self.is_selective):
            raise ValueError("give to, source, source_domain, source_prefix, writer or also")
        if not self.is_selective and (self.since or self.until or self.keep or self.suspected):
            raise ValueError("since, until, keep and suspected need a source or a writer")
        return self


class Step(BaseModel):
    id: str
    bank: str
    outcome: Outcome
    cause: Cause | None = Field(None, description="How the taint reached it.")
    hidden: bool = Field(
        False, description="It is restored, but a switch, a withdrawal or an erasure still bars it."
    )
    diff: str | None = Field(
        None, description="What changes. In a conflict, from the tainted text to the kept one."
    )
    lines: list[Conflict] = Field([], description="Of a file, those in conflict.")


class Rollback(BaseModel):
    id: str
    dry_run: bool
    plan: str = Field(description="Send it back to apply exactly this.")
    removed: int = Field(description="Memories that lose a current revision and regain none.")
    restored: int = Field(description="Memories in which another revision is current again.")
    conflicts: int = Field(description="Memories whose later, good revision is kept.")
    kept: int = Field(description="Others written since in the same banks, up to 10,000.")
    writes_outside_window: int = Field(
        description="Tainted writes that may have been served in recalls that the log has lost. "
        "Unless it is 0, suspects may be left standing."
    )
    items: list[Step] = Field(description="In the order removed, restored, conflict, kept.")
    next: str | None
    undo: str | None = Field(None, description="A snapshot of the bank just before the rollback.")


class RollbackFilter(Ordered):
    incident: Name | None = None


class PastRollback(BaseModel):
    id: str
    incident: str | None
    banks: list[str]
    created_at: datetime
    finished: bool = Field(description="False while it runs, or if it was cut short: ask again.")
    undone_by: str | None
