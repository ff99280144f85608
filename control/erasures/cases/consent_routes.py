"""A consent is recorded here, as only an erasure's case knows which ids a grant reopens."""

from fastapi import APIRouter

from control.access.caller import TENANT, Privacy
from control.erasures.cases import service
from control.rules.fences import fences
from control.rules.purposes import consent
from control.rules.purposes.consent import Consent, NewConsent

router = APIRouter(prefix=TENANT, tags=["Purposes and consent"])


@router.post("/consents", status_code=201)
def record_consent(caller: Privacy, body: NewConsent) -> Consent:
    """Record a grant or a withdrawal. A grant also reopens an erased subject."""
    with caller.write() as tx:
        if consent.reopens(tx, body) and fences.is_fenced(tx, body.subject):
            service.reopen(tx, caller.warden.config.settings, body.subject)
        return consent.record(tx, body)
