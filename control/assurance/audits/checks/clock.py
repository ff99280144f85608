"""Finds a system clock that has jumped ahead."""

from collections.abc import Iterator

from control.assurance.audits.observations import Audit, Observation
from control.core import clock_notes


def check(audit: Audit) -> Iterator[Observation]:
    if gain := clock_notes.standing_gain(audit.key_store):
        yield Observation(
            "clock_jumped",
            "critical",
            f"A server's clock has jumped {gain.days:,} day(s) ahead. Nothing ends by that time.",
            "Set the clock. If it is right, run `memwarden clock accept TODAY`.",
            amount=gain.days,
        )
