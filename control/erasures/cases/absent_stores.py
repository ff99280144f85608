"""Gives a case its verdicts on the stores that the config does not give its tenant."""

from control.core.settings.config import LEDGER
from control.core.warden import Warden
from control.rules.attachments import service
from erase.reasons import Why
from erase.verdict import State, Verdict
from erase.visit import Case


def settle_absent(warden: Warden, case: Case) -> None:
    """Call it before the workflow. Such a store may still be in the config for other tenants, and
    what it holds is then no longer this tenant's to delete."""
    tenant = case.person.tenant
    present = {LEDGER, *service.configured(warden.config.settings, tenant)}
    for name in [each for each in case.waiting if each not in present]:
        with warden.read(tenant) as tx:
            row = service.find(tx, name)
        found = case.load(name).count
        if row and row.detached_at:
            detached = Why.DETACHED(by=str(row.detached_by), day=f"{row.detached_at:%Y-%m-%d}")
            verdict = Verdict(State.ATTESTED, found, 0, [detached])
        else:
            # A process that has the right config may take the case up.
            again = tx.now + case.retry_after if case.retry_after and not case.dry_run else None
            missing = Why.NOT_CHECKED(doubts=[service.MISSING])
            verdict = Verdict(State.UNCHECKED, found, 0, [missing], resumes_at=again)
        case.settle(name, verdict)
        case.waiting.remove(name)
