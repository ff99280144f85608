"""An incident as it was opened, which rollbacks of stores read too."""

from contextlib import suppress
from dataclasses import dataclass

from pydantic import BaseModel

from control.base.errors import Problem, not_found
from control.base.rows import fetch_by
from control.core.transaction import Tx
from control.recovery.taint import spread
from control.recovery.taint.origin import Origin
from control.recovery.taint.spread import Write
from control.rules.incidents import IncidentRow


class Given(BaseModel):
    origin: Origin
    memories: list[str]
    places: list[tuple[str, int]]  # of the revisions that `memories` named when it was opened
    reason: str


@dataclass(frozen=True)
class Case:
    row: IncidentRow
    given: Given

    def bad_writes(self, tx: Tx) -> list[Write]:
        found = spread.at(tx, self.given.places)
        # A restore gives new positions to the evidence that it carries over.
        for reference in self.given.memories if len(found) < len(self.given.places) else ():
            with suppress(Problem):
                named = spread.named(tx, [reference])
                found += (w for w in named if w.created_at <= self.row.opened_at and w not in found)
        return spread.written_by(tx, self.given.origin) + found


def load(tx: Tx, incident_id: str) -> Case:
    row = fetch_by(tx.db, IncidentRow, tenant_id=tx.tenant, id=incident_id).first()
    if row is None:
        raise not_found("incident")
    return case_of(tx, row)


def case_of(tx: Tx, row: IncidentRow) -> Case:
    plain = tx.keys.index_key.unseal(row.sealed, ("incident", row.id))
    return Case(row, Given.model_validate_json(plain))
