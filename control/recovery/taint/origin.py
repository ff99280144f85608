"""Names writes by where and when they came from."""

from typing import Any, Self

from pydantic import Field, model_validator
from sqlalchemy import BindParameter, ColumnElement, FromClause

from control.base.inputs import Identifier, Input, Label, Time
from control.core.transaction import Tx
from control.rules.switches import source_index
from control.rules.switches.sources import SOURCE_SCOPES, Domain


class Origin(Input):
    """A write must match all that is given."""

    source: Identifier | None = Field(None, description="A `source.id`.")
    source_domain: Domain | None = Field(None, description="Its subdomains too.")
    source_prefix: Identifier | None = Field(None, description="How a `source.id` begins.")
    writer: Label | None = Field(None, description="A token's name.")
    since: Time | None = None
    until: Time | None = None

    @model_validator(mode="after")
    def _spans_some_time(self) -> Self:
        if self.since and self.until and self.since > self.until:
            raise ValueError("since must not be later than until")
        return self

    @property
    def named(self) -> dict[str, str]:
        """By the scope of the switch that would stop it."""
        return self.model_dump(include={*SOURCE_SCOPES, "writer"}, exclude_none=True)

    def conditions(self, tx: Tx, writes: FromClause) -> list[ColumnElement[bool]]:
        found = [writes.c.writer == self.writer] if self.writer else []
        found += [writes.c.created_at >= self.since] if self.since else []
        found += [writes.c.created_at <= self.until] if self.until else []
        for scope in self.named.keys() & SOURCE_SCOPES:
            # Written into the statement, as there may be more hashes than it can bind.
            hashes = list(source_index.hashes(tx, self.sought(tx, scope)))
            listed = BindParameter[list[str]](None, hashes, expanding=True, literal_execute=True)
            found.append(writes.c.source_hash.in_(listed))
        return found

    def sought(self, tx: Tx, scope: str) -> source_index.Sought:
        return source_index.Sought.of(tx, scope, self.named[scope])

    def facts(self, tx: Tx) -> dict[str, Any]:
        """For the audit log."""
        plain = self.model_dump(
            mode="json", include={"writer", "since", "until"}, exclude_none=True
        )
        hidden = self.named.keys() & SOURCE_SCOPES
        return plain | {f"{each}_hash": tx.keys.source_hash(self.named[each]) for each in hidden}
