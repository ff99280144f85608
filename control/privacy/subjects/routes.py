from fastapi import APIRouter
from pydantic import BaseModel, Field
from sqlalchemy import func, select

from control.access.caller import TENANT, Privacy
from control.base.inputs import Identifier, Input
from control.core.revisions.models import revisions
from control.core.transaction import Tx
from control.erasures.cases import spellings
from control.rules.fences import fences
from control.rules.holds import service as holds
from control.rules.holds.service import Hold
from control.rules.restrictions import service as restrictions

router = APIRouter(prefix=TENANT, tags=["Requests"])


class Who(Input):
    subject: Identifier


class BankCount(BaseModel):
    bank: str
    purpose: str
    memories: int
    revisions: int = Field(description="That still have content, old and quarantined ones too.")


class Standing(BaseModel):
    erasure_id: str | None = Field(
        description="The erasure that fences the subject, until a reopening."
    )
    restricted: bool
    holds: list[Hold] = Field(
        description="In force on the subject. One on a bank or a source is not."
    )
    banks: list[BankCount]
    stores: list[str] = Field(description="Attached stores, which this does not search.")


@router.post("/subjects/lookup")
def look_up_subject(caller: Privacy, body: Who) -> Standing:
    """Say what binds a person's data, and count their governed memories. The look-up is audited."""
    with caller.write() as tx:
        tx.record("subject.looked_up", subject_hash=tx.keys.subject_hash(body.subject))
        return Standing(
            erasure_id=next((each.erasure_id for each in fences.around(tx, [body.subject])), None),
            restricted=restrictions.is_restricted(tx, body.subject),
            holds=holds.on_person(tx, body.subject),
            banks=_kept(tx, body.subject),
            stores=caller.stores,
        )


def _kept(tx: Tx, subject: str) -> list[BankCount]:
    place = revisions.c["bank", "purpose"]
    counts = func.count(revisions.c.memory_id.distinct()), func.count()
    query = select(*place, *counts).where(~revisions.c.emptied).group_by(*place).order_by(*place)
    key_ids = fences.key_ids(tx, spellings.widened(tx, [subject]))
    rows = tx.db.execute(query.where(revisions.c.key_id.in_(key_ids)))
    return [
        BankCount(bank=row[0], purpose=row[1], memories=row[2], revisions=row[3]) for row in rows
    ]
