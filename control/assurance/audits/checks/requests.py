"""Finds privacy requests that have missed a legal deadline, or that a restore lost."""

from collections.abc import Iterator

from control.assurance.audits.observations import MAX_EXAMPLES, Audit, Observation
from control.erasures.cases import offboarding
from control.privacy.request_state.overdue import overdue_requests
from control.privacy.requests.forgetting import lost_requests


def check(audit: Audit) -> Iterator[Observation]:
    with audit.write() as tx:  # a new request's key is committed before its row
        overdue = overdue_requests(tx)
        lost = {} if offboarding.case_of(tx) else lost_requests(tx)
    if lost:
        yield Observation(
            "request_lost",
            "warning",
            f"{len(lost):,} request(s) opened from {min(lost.values()):%Y-%m-%d} to "
            f"{max(lost.values()):%Y-%m-%d} are missing, as after a restore of an older backup.",
            "Send that time's requests again, and then accept this finding.",
            amount=len(lost),
            evidence={"ids": sorted(lost)[:MAX_EXAMPLES]},
        )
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
