"""The time of day, which is read nowhere else.

Holds end and data is destroyed by this time, so the system's clock is not believed once it has
gained more than a day on the process's monotonic one. Time then goes on by the monotonic clock.
`control.assurance.clock_jumps` tells other processes, and lets an admin accept the system's time.
"""

import time
from datetime import UTC, datetime, timedelta

TOLERANCE = timedelta(days=1)
_STEADY = getattr(time, "CLOCK_BOOTTIME", time.CLOCK_MONOTONIC)  # the first counts a sleep too


def system_time() -> datetime:
    return datetime.now(UTC)


def _uptime() -> timedelta:
    return timedelta(seconds=time.clock_gettime(_STEADY))


_booted = system_time() - _uptime()


def read() -> tuple[datetime, timedelta]:
    """The time, and by how much the system's clock is ahead of it."""
    system, steady = system_time(), _booted + _uptime()
    return (steady, system - steady) if system - steady > TOLERANCE else (system, timedelta())


def now() -> datetime:
    return read()[0]


def count_from(present: datetime) -> None:
    """Have the monotonic clock go on from this time."""
    global _booted
    _booted = present - _uptime()
