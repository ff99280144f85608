"""Puts on record that the clock has jumped, has returned or was accepted."""

from datetime import date, timedelta

from sqlalchemy import select
from structlog import get_logger

from control.assurance.audits import service as audits
from control.base import clock
from control.base.errors import invalid
from control.core import clock_notes
from control.core.audit_log.installation import INSTALLATION
from control.core.clock_notes import Note
from control.core.tenants import tenants
from control.core.transaction import SYSTEM, Actor
from control.core.warden import Warden


def review(warden: Warden) -> None:
    """A server does this every second."""
    note, (now, gain) = clock_notes.last(warden.key_store), clock.read()
    if gain and note and note.change == "accepted" and note.at > now:
        clock.count_from(min(note.at, clock.system_time()))
        now, gain = clock.read()
    known = note.gain if note and note.change == "jumped" else timedelta()
    # Two replicas may be ahead by different amounts, so each speaks only when its own changes.
    if gain and all(abs(gain - each) > clock_notes.SLACK for each in (known, warden.clock_gain)):
        get_logger().error("the system's clock jumped ahead, and is not believed", days=gain.days)
        _announce(warden, SYSTEM, Note("jumped", now, gain))
    elif known and not gain and warden.clock_gain:  # a replica whose clock is right says nothing
        _announce(warden, SYSTEM, Note("returned", now, gain))
    warden.clock_gain = gain


def accept(warden: Warden, actor: Actor, today: date) -> None:
    system = clock.system_time()
    if abs((today - system.date()).days) > 1:  # the admin's day may not be UTC's
        raise invalid(f"today: the system's clock says {system.date()}, so set the clock instead")
    if gain := clock_notes.standing_gain(warden.key_store):
        _announce(warden, actor, Note("accepted", system, gain))


def _announce(warden: Warden, actor: Actor, note: Note) -> None:
    facts = {"change": note.change, "seconds": round(note.gain.total_seconds())}
    with warden.write(INSTALLATION, actor) as tx:
        tx.record("clock.noted", **facts)
        clock_notes.add(warden.key_store, note)
    if note.change == "accepted":
        clock.count_from(note.at)
    with warden.data.read() as data:
        everyone = data.scalars(select(tenants.c.id)).all()
    for tenant in everyone:
        with warden.write(tenant, actor) as tx:
            tx.record("clock.noted", **facts)
            audits.open_run(tx, ["clock"])  # which raises the finding, or resolves it
