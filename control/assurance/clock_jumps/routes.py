from datetime import datetime

from fastapi import APIRouter
from pydantic import BaseModel, Field

from control.access.caller import Root, Staff
from control.assurance.clock_jumps import watching
from control.base import clock
from control.base.inputs import Day, Input
from control.core import clock_notes

router = APIRouter(prefix="/v1/clock", tags=["Audits"])


class Clock(BaseModel):
    time: datetime = Field(description="By which holds end and data expires.")
    system_time: datetime
    ahead_seconds: int = Field(description="How far a server's clock has jumped, or 0.")


class ClockAcceptance(Input):
    today: Day = Field(description="By your own calendar. The system's clock must agree.")


@router.get("")
def get_clock(session: Staff) -> Clock:
    """Say whether the system's clock has jumped ahead, and so is not believed."""
    watching.review(session.warden)
    ahead = round(clock_notes.standing_gain(session.warden.key_store).total_seconds())
    return Clock(time=clock.now(), system_time=clock.system_time(), ahead_seconds=ahead)


@router.post("/accept")
def accept_clock(session: Root, body: ClockAcceptance) -> Clock:
    """Believe the system's clock. All that is due by it then ends or is destroyed."""
    watching.accept(session.warden, session.principal.actor, body.today)
    return get_clock(session)
