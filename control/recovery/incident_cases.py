"""An incident as it was opened, which rollbacks of stores read too."""

from dataclasses import dataclass

from pydantic import BaseModel

from control.base.errors import not_found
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
        return spread.written_by(tx, self.given.origin) + spread.at(tx, self.given.places)


def load(tx: Tx, incident_id: str) -> Case:
    row = fetch_by(tx.db, IncidentRow, tenant_id=tx.tenant, id=incident_id).first()
    if row is None:
        raise not_found("incident")
    return case_of(tx, row)


def case_of(tx: Tx, row: IncidentRow) -> Case:
    plain = tx.keys.index_key.unseal(row.sealed, ("incident", row.id))
    return Case(row, Given.model_validate_json(plain))
