"""The routes that answer with a file."""

from typing import Any, Literal

from fastapi import APIRouter, Response
from sqlalchemy import select

from control.access.caller import TENANT, Privacy, PrivacyOrAuditor
from control.base.errors import Problem, not_found
from control.base.inputs import Name
from control.core.transaction import Tx
from control.erasures.cases import service as erasures
from control.privacy.exports import keeping, page
from control.privacy.exports.schemas import Copy
from control.privacy.mentions import queue
from control.privacy.request_state import cases
from control.privacy.request_state.models import PrivacyRequestRow
from control.privacy.request_state.schemas import Closing, Record
from control.privacy.requests import bundle, closing, letter
from control.rules.fences.models import receipts
from erase.receipt import AuditProof

router = APIRouter(prefix=TENANT + "/requests/{request_id}", tags=["Requests"])
_TYPES = {
    "json": "application/json",
    "html": "text/html",
    "txt": "text/plain",
    "pdf": "application/pdf",
    "zip": "application/zip",
}


def _answers(extension: str, **more: Any) -> dict[str, Any]:
    content = {_TYPES[extension]: {"schema": {"type": "string", "format": "binary"}}}
    return {"response_class": Response, "responses": {200: {"content": content, **more}}}


def _file(content: bytes | str, request_id: str, name: str) -> Response:
    headers = {
        "Content-Disposition": f'attachment; filename="{request_id}-{name}"',
        "X-Content-Type-Options": "nosniff",
    }
    return Response(content, media_type=_TYPES[name.partition(".")[2]], headers=headers)


@router.get("/export", **_answers("html", model=Copy))
def get_export(
    caller: Privacy,
    request_id: Name,
    format: Literal["json", "html"] = "json",  # noqa: A002
) -> Response:
    """Get the copy of the data that an approved access request made. The read is audited."""
    with caller.write() as tx:
        record = cases.record_of(tx, cases.row_of(tx, request_id))
        cases.require_state(record.state, "started", "closed")
        if record.export is None:
            raise not_found("export")
        copy = keeping.fetch(tx, request_id)
        if record.state == "started" and not record.export.downloaded_at:
            with cases.changing(tx, request_id, "started") as case:
                case.record.export = record.export.model_copy(update={"downloaded_at": tx.now})
    content = page.render(copy) if format == "html" else copy.model_dump_json(indent=2)
    return _file(content, request_id, f"export.{format}")


@router.get("/letter", **_answers("txt"))
def get_letter(caller: Privacy, request_id: Name) -> Response:
    """Get the reply to the person, once the request is closed or refused."""
    with caller.read() as tx:
        row, record, ending = _ended(tx, request_id)
        key, person = cases.key_of(tx, row), cases.person_of(tx, row)
        reasons = queue.reasons_to_keep(tx, request_id, key) if key else []
        if person and ending.ground:
            reasons = [person.notes["refusal"]]
    return _file(letter.write(record, ending, reasons), request_id, "letter.txt")


@router.get("/certificate", **_answers("pdf"))
def get_certificate(caller: PrivacyOrAuditor, request_id: Name) -> Response:
    """Get the certificate, for a regulator to read."""
    with caller.read() as tx:
        return _file(_certificate(tx, request_id), request_id, bundle.CERTIFICATE)


@router.get("/bundle", **_answers("zip"))
def get_bundle(caller: PrivacyOrAuditor, request_id: Name) -> Response:
    """Get the certificate, the receipt and the audit proofs, signed, to be verified offline."""
    key = caller.warden.signing_key
    with caller.read() as tx:
        row, _, ending = _ended(tx, request_id)
        files = {bundle.CERTIFICATE: _certificate(tx, request_id)}
        if erasure := ending.erasure:
            signed = select(receipts).filter_by(erasure_id=erasure.id).order_by(receipts.c.attempt)
            for each in tx.db.execute(signed.where(receipts.c.attempt >= erasure.attempt)):
                name = bundle.RECEIPT if each.attempt == erasure.attempt else bundle.LATER_RECEIPT
                files[name] = each.envelope.encode()
            if bundle.RECEIPT not in files:
                raise Problem(409, "no_receipt", "A restore lost the receipt of its erasure.")
        proof = AuditProof.of(tx.log, _closing_event(row), key)
        packed = bundle.pack(closing.signed_record(tx, row), proof, files, key)
    return _file(packed, request_id, "bundle.zip")


def _ended(tx: Tx, request_id: str) -> tuple[PrivacyRequestRow, Record, Closing]:
    row = cases.row_of(tx, request_id)
    record = cases.record_of(tx, row)
    if record.closing is None:
        raise Problem(409, "request_open", "The request has not been closed or refused yet.")
    return row, record, record.closing


def _closing_event(row: PrivacyRequestRow) -> int:
    assert row.closing_event is not None  # it is written with the closing
    return row.closing_event


def _certificate(tx: Tx, request_id: str) -> bytes:
    from control.privacy.requests import certificate

    row, record, ending = _ended(tx, request_id)
    now = erasures.find(tx, ending.erasure.id) if ending.erasure else None
    later = now if now and ending.erasure and now.attempt > ending.erasure.attempt else None
    digest = bundle.record_digest(closing.signed_record(tx, row))
    evidence = certificate.Evidence(tx.tenant, _closing_event(row), digest, later)
    return certificate.draw(record, ending, evidence)
