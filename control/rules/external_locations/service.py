from datetime import timedelta
from typing import Any, Literal, Self

from pydantic import Field, model_validator
from sqlalchemy import delete, insert, or_, select

from control.base.errors import invalid, not_found
from control.base.inputs import Input, Label, Time
from control.base.paging import Cursor, Page, page_of
from control.base.rows import fetch
from control.core.transaction import Tx
from control.rules.external_locations.models import OutsidePlaceRow, outside_places
from erase.reasons import Why
from erase.verdict import State, Verdict

KINDS = ("backup", "manual")


class NewPlace(Input):
    kind: Literal["backup", "manual"]
    expires_at: Time | None = Field(None, description="When a single backup is destroyed.")
    retention_days: int | None = Field(
        None, ge=1, le=36500, description="How long each backup of a series is kept."
    )
    instructions: Label | None = Field(
        None, description="What a person must do. It is in receipts."
    )

    @model_validator(mode="after")
    def _fits_its_kind(self) -> Self:
        dates = sum(each is not None for each in (self.expires_at, self.retention_days))
        if self.kind == "backup" and (dates != 1 or self.instructions):
            raise ValueError("a backup takes either expires_at or retention_days")
        if self.kind == "manual" and (dates or not self.instructions):
            raise ValueError("a manual step takes instructions alone")
        return self


class Location(NewPlace):
    name: str


def save(tx: Tx, name: str, request: NewPlace) -> Location:
    place = Location(**dict(request), name=name)
    taken = select(outside_places.c.kind).filter_by(tenant_id=tx.tenant, name=name)
    if (kind := tx.db.scalar(taken)) not in (None, place.kind):
        raise invalid(f"name: is taken by an entry of the kind {kind}")
    _put(tx, place)
    tx.keys.journal("place_registered", place=place.model_dump(mode="json"))
    tx.record("register.saved", **place.model_dump(mode="json", exclude={"instructions"}))
    return place


def remove(tx: Tx, name: str) -> None:
    if not _take_out(tx, name):
        raise not_found("entry in the register")
    tx.keys.journal("place_removed", name=name)
    tx.record("register.removed", name=name)


def replay(tx: Tx, kind: str, facts: dict[str, Any]) -> None:
    """After a restore. An erasure that missed an entry would call itself complete too soon."""
    if kind == "place_removed":
        _take_out(tx, facts["name"])
    else:
        _put(tx, Location(**facts["place"]))


def _put(tx: Tx, place: Location) -> None:
    _take_out(tx, place.name)
    tx.db.execute(insert(outside_places).values(**dict(place), tenant_id=tx.tenant))


def _take_out(tx: Tx, name: str) -> bool:
    entry = delete(outside_places).filter_by(tenant_id=tx.tenant, name=name)
    return bool(tx.db.execute(entry).rowcount)


def listing(tx: Tx, cursor: Cursor) -> Page[Location]:
    def present(row: OutsidePlaceRow) -> Location:
        return Location(**{name: getattr(row, name) for name in Location.model_fields})

    query = select(outside_places).filter_by(tenant_id=tx.tenant)
    return page_of(tx.db, query, outside_places.c.name, cursor, present)


def verdicts(tx: Tx) -> dict[str, tuple[str, Verdict]]:
    """By the name that it has in an erasure, each place's kind and how it stands now."""
    expiry = outside_places.c.expires_at
    query = select(outside_places).filter_by(tenant_id=tx.tenant)
    rows = fetch(tx.db, OutsidePlaceRow, query.where(or_(expiry.is_(None), expiry > tx.now)))
    return {f"{row.kind}:{row.name}": (row.kind, _verdict(tx, row)) for row in rows}


def _verdict(tx: Tx, place: OutsidePlaceRow) -> Verdict:
    if place.kind == "manual":
        return Verdict(
            State.UNCHECKED, 0, 0, [Why.MANUAL_STEP(instructions=str(place.instructions))]
        )
    if (until := place.expires_at) is None:
        assert place.retention_days is not None  # a backup is registered with one or the other
        until = tx.now + timedelta(place.retention_days)
    return Verdict(State.EXPIRING, 0, 0, [Why.BACKUP(day=f"{until:%Y-%m-%d}")], until)
