"""Finds privacy requests that have missed a legal deadline."""

from collections.abc import Iterator

from control.audits.observations import MAX_EXAMPLES, Audit, Observation
from control.requests.overdue import overdue_requests


def check(audit: Audit) -> Iterator[Observation]:
    with audit.read() as tx:
        overdue = overdue_requests(tx)
    for missed, kind in (
        ("answer", "request_overdue"),
        ("acknowledgement", "request_unacknowledged"),
    ):
        if late := [each for each in overdue if each.missed == missed]:
            examples = [
                {"id": each.id, "regime": each.regime, "deadline": each.deadline.isoformat()}
                for each in late[:MAX_EXAMPLES]
            ]
            yield Observation(
                kind,
                "critical" if missed == "answer" else "warning",
                f"{len(late):,} request(s) are past the deadline for their {missed}, the earliest "
                f"since {min(each.deadline for each in late)}.",
                "`memwarden requests list --overdue` shows them.",
                amount=len(late),
                evidence={"requests": examples},
            )
