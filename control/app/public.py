"""The routes that need no token."""

from typing import Literal

from fastapi import APIRouter, Request
from fastapi.responses import PlainTextResponse
from pydantic import BaseModel, Field

from audit.keys import to_pem
from control.core.migrations.upgrade import require_current
from control.core.warden import Warden
from control.rules.policy.rulings import require_answering

router = APIRouter(tags=["Service"])


class Health(BaseModel):
    status: Literal["ok"] = "ok"


class Readiness(Health):
    policy_revision: str
    detectors: list[str] = Field(description="The content detectors in use.")


@router.get("/healthz")
async def health() -> Health:
    """The process is up."""
    return Health()


@router.get("/readyz")
def readiness(request: Request) -> Readiness:
    """The policy and both databases answer, and neither database is newer than this server."""
    warden: Warden = request.app.state.warden
    require_current(warden.data, "data")
    require_current(warden.key_store.database, "keys")
    engines = warden.engines
    return Readiness(policy_revision=require_answering(engines), detectors=engines.detectors)


@router.get("/v1/signing-key", response_class=PlainTextResponse)
def signing_key(request: Request) -> str:
    """The public key that verifies receipts and checkpoints, as PEM.

    After a rotation, the earlier keys that are still trusted follow it, newest first.
    """
    return to_pem(request.app.state.warden.public_keys)
