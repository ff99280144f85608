"""The plain words that the letter and the certificate share."""

import re
from datetime import date

from control.erasures.cases.schemas import StoreProgress
from control.privacy.request_state.schemas import Ground
from erase.crosscheck.hits import Kept, Report

ASKED = {"erase": "erase", "access": "see", "restrict": "restrict the use of"}
GROUNDS: dict[Ground, str] = {
    "identity_unproven": "The identity of the person who asked could not be confirmed.",
    "unfounded": "The request is manifestly unfounded.",
    "excessive": "The request is excessive.",
    "legal_obligation": "The law requires that the data be kept.",
    "legal_claims": "The data is needed to establish, exercise or defend legal claims.",
    "freedom_of_expression": "The data is needed for freedom of expression and information.",
    "public_interest": "The data is needed in the public interest.",
    "rights_of_others": "It would harm the rights of other people.",
    "not_applicable": "The right does not apply to this data.",
    "withdrawn": "The request was withdrawn.",
}
MENTIONS = {
    "redacted": "had the name and identifiers cut out",
    "deleted": "deleted",
    "attested": "changed or deleted by hand",
    "gone": "changed or deleted before the review",
    "kept": "kept",
    "pending": "not reviewed",
}


def day(when: date) -> str:
    return f"{when.day} {when:%B %Y}"


def records(count: int) -> str:
    return f"{count:,} record{'' if count == 1 else 's'}"


def not_erased(kept: Kept) -> str:
    count = f" ({records(kept.records)})" if kept.records else ""
    return f"{kept.place}{count} was not erased. The reason: {kept.reason.rstrip('.')}."


def not_searched(report: Report) -> list[str]:
    waits = ["all that lies beside its mapped records, which the next audit searches"]
    return [*report.not_searched, *waits * report.deferred]


def party(recipient: str) -> str:
    return re.sub("^store:", "the store ", recipient)


def place(store: StoreProgress) -> str:
    if store.mode == "governed":
        return "The assistants' memory" + ("" if store.kind == "ledger" else " (search index)")
    kind = {"backup": "backup", "manual": "system"}.get(store.kind, "store")
    return f"The {kind} {store.name.removeprefix(store.kind + ':')}"
