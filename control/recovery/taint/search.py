"""Finds revisions by phrase and origin: old, quarantined and killed ones too."""

from collections.abc import Iterator
from itertools import islice
from typing import Any, Self

from pydantic import Field, model_validator
from sqlalchemy import select

from control.base.inputs import Identifier, Name, Text
from control.base.paging import Cursor, Page
from control.core.revisions import banks
from control.core.revisions.models import revisions
from control.core.transaction import Tx
from control.memory.ledger.withholding import withheld
from control.recovery.taint import scanning, showing
from control.recovery.taint.origin import Origin
from control.recovery.taint.showing import Shown
from control.rules.fences import fences


class MemorySearch(Origin, Cursor):
    phrase: Text | None = Field(None, description="In the text or the metadata, in any case.")
    bank: Name | None = None
    subject: Identifier | None = None

    @model_validator(mode="after")
    def _says_what_to_find(self) -> Self:
        if not self.model_dump(exclude={"after", "limit"}, exclude_none=True):
            raise ValueError("give a phrase, a source, a writer, a time, a bank or a subject")
        if self.phrase and not scanning.fold(self.phrase):
            raise ValueError("the phrase must hold a visible character")
        return self


def find(tx: Tx, search: MemorySearch) -> Page[Shown]:
    ours = revisions.c.tenant_id == tx.tenant if search.named else scanning.in_order_of_writing(tx)
    conditions = [ours, revisions.c.id > search.after_number(), *search.conditions(tx, revisions)]
    if search.bank:
        banks.require(tx, search.bank)
        conditions.append(revisions.c.bank == search.bank)
    if search.subject:
        conditions.append(revisions.c.key_id.in_(tx.keys.of_subjects([search.subject])))
    if search.phrase:
        phrase, read = scanning.fold(search.phrase), scanning.contents(tx, *conditions)
        ids = _first_readable(
            tx, (at for at, body in read if _says(body, phrase)), search.limit + 1
        )
        read.close()
    else:
        query = select(revisions.c.id).where(*conditions, ~fences.surround(revisions.c.key_id))
        # A tenant's ids rise with their positions, in which the indexes of origins are ordered.
        order = revisions.c["position", "id"] if search.named else [revisions.c.id]
        ids = list(tx.db.scalars(query.order_by(*order).limit(search.limit + 1)))
    page = ids[: search.limit]
    shown = showing.show(tx, page)
    return Page(items=[shown[at] for at in page], next=str(page[-1]) if ids != page else None)


def _first_readable(tx: Tx, matches: Iterator[int], count: int) -> list[int]:
    """Withheld revisions are left out, since a match would reveal what their text says."""
    found: list[int] = []
    while len(found) < count and (batch := set(islice(matches, count))):
        found += sorted(batch - withheld(tx, batch))
    return found


def _says(body: dict[str, Any], phrase: str) -> bool:
    if phrase in scanning.fold(scanning.own_text(body)):
        return True
    others = body["metadata"] or body["labels"] or body["key"]
    return bool(others) and any(
        phrase in scanning.fold(each)
        for each in _strings([body["metadata"], list(body["labels"]), body["key"]])
    )


def _strings(value: object) -> Iterator[str]:
    if isinstance(value, dict | list):
        for inner in [*value, *value.values()] if isinstance(value, dict) else value:
            yield from _strings(inner)
    elif value is not None:
        yield str(value)
