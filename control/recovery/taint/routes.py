from typing import Self

from fastapi import APIRouter
from pydantic import Field, model_validator

from control.access.caller import TENANT, Caller, Responder
from control.base.inputs import Label
from control.base.paging import Page
from control.recovery.taint import radius, search, showing, spread, turns
from control.recovery.taint.origin import Origin
from control.recovery.taint.radius import BlastRadius, Sizing
from control.recovery.taint.showing import Shown

router = APIRouter(prefix=TENANT, tags=["Incidents"])


class Suspicion(Origin, Sizing):
    memories: list[Label] = Field([], max_length=1000, description="More bad ones, as `id@3`.")

    @model_validator(mode="after")
    def _names_something(self) -> Self:
        if not (self.named or self.memories):
            raise ValueError("give source, source_domain, source_prefix, writer or memories")
        return self


def record_sizing(caller: Caller, found: BlastRadius, **facts: object) -> BlastRadius:
    ends = filter(None, (found.first_write, found.last_write))
    with caller.write() as tx:
        shown = (*ends, *found.writes.items, *found.near_copies)
        showing.record_reading(tx, "blast_radius.measured", shown, **facts, **dict(found.counts))
    return found


@router.post("/memories/search")
def search_memories(caller: Responder, body: search.MemorySearch) -> Page[Shown]:
    """Find revisions in every bank, oldest first. The read is audited."""
    with caller.read() as tx:
        found = search.find(tx, body)
    with caller.write() as tx:
        showing.record_reading(tx, "memory.searched", found.items, **body.facts(tx))
    return found


@router.post("/traces/lookup")
def look_up_trace(caller: Responder, body: turns.Trace) -> turns.Turn:
    """What was recalled and written under a trace id. The read is audited."""
    with caller.read() as tx:
        turn = turns.look_up(tx, body)
    with caller.write() as tx:
        recalled = (each for recall in turn.recalls for each in recall.memories)
        showing.record_reading(tx, "trace.inspected", (*recalled, *turn.writes))
    return turn


@router.post("/blast-radius")
def measure_blast_radius(caller: Responder, body: Suspicion) -> BlastRadius:
    """Size what an origin has touched, without opening an incident."""
    with caller.read() as tx:
        bad = spread.written_by(tx, body) + spread.named(tx, body.memories)
        found = radius.measure(tx, spread.follow(tx, bad), body, caller.stores)
        facts = body.facts(tx)
    return record_sizing(caller, found, **facts)
