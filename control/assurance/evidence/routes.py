import tempfile
from collections.abc import Iterator
from contextlib import ExitStack
from typing import Annotated, Self

from fastapi import APIRouter
from fastapi.responses import StreamingResponse
from pydantic import Field, model_validator

from control.access.caller import TENANT, PrivacyOrAuditor
from control.assurance.evidence import building
from control.assurance.evidence.layout import Period
from control.base.inputs import Input, Time

router = APIRouter(prefix=TENANT, tags=["Audit log"])

_ZIP = "application/zip"


class NewPack(Input):
    start: Annotated[Time, Field(alias="from")]
    end: Annotated[Time, Field(alias="to", description="Not included. A later time means now.")]

    @model_validator(mode="after")
    def _is_in_order(self) -> Self:
        if self.start >= self.end:
            raise ValueError("from must be before to")
        return self


@router.post(
    "/evidence-packs",
    response_class=StreamingResponse,
    responses={200: {"content": {_ZIP: {"schema": {"type": "string", "format": "binary"}}}}},
)
def make_evidence_pack(caller: PrivacyOrAuditor, body: NewPack) -> StreamingResponse:
    """Get a period's erasures and histories as a ZIP file that verifies offline."""
    warden, period = caller.warden, Period(start=body.start, end=body.end)
    with ExitStack() as on_failure:
        file = on_failure.enter_context(tempfile.TemporaryFile(dir=warden.config.data_dir))
        building.build(warden, caller.tenant, caller.principal.actor, period, file)
        on_failure.pop_all()

    def content() -> Iterator[bytes]:
        with file:
            file.seek(0)
            while block := file.read(1 << 20):
                yield block

    disposition = 'attachment; filename="evidence.zip"'
    headers = {"Content-Disposition": disposition, "Content-Length": str(file.tell())}
    return StreamingResponse(content(), media_type=_ZIP, headers=headers)
