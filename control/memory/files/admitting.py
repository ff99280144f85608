"""Takes a change to a file through the gate. A request changes all of its files, or none."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

from control.access.alerts import hooks as alerts
from control.access.caller import Caller
from control.access.principal import Principal
from control.base.errors import Problem
from control.core.revisions.content import Content
from control.core.transaction import Tx
from control.memory.files import storing
from control.memory.files.document import Document
from control.memory.files.schemas import Change, FileWritten
from control.memory.files.tree import File
from control.memory.memories import gate
from control.memory.memories.drafts import Submission
from control.memory.memories.writing import labels_for
from control.memory.schemas.memories import MemoryLabel, Write
from control.rules.policy.rulings import Policy
from control.rules.switches import service as switches
from policies.screening import Screened


def as_write(request: Change, file: File | None, new_name: str | None = None) -> Write:
    """A new name is read by the model as the text is, so it is screened, as a label."""
    head = file.head if file else None
    kept: dict[str, Any] = {"category": head.category, "type": head.memory_type} if head else {}
    given = {name: value for name, value in request if value is not None}
    fields = {name: value for name, value in (kept | given).items() if name in Write.model_fields}
    labels = [MemoryLabel.model_construct(name=new_name, confidence=1)] if new_name else None
    return Write.model_construct(None, **{"text": "", "subject": None, **fields}, labels=labels)


@contextmanager
def recording_refusals(caller: Caller, request: Change) -> Iterator[None]:
    try:
        yield
    except Problem as problem:
        if problem.status == 403:
            caller.commit(partial(_record_refusal, caller.principal, request, problem))
        raise


def _record_refusal(agent: Principal, request: Change, problem: Problem, tx: Tx) -> None:
    tx.record("memory.refused", code=problem.code, source_kind=request.source.kind)
    problem.counted = False  # a group that was rolled back has taken its count back
    alerts.refused(tx, agent, problem)


def admit(
    tx: Tx,
    policy: Policy,
    agent: Principal,
    write: Write,
    screened: Screened,
    file: File | None,
    document: Document,
    *,
    may_wait: bool,
) -> FileWritten:
    """Without `may_wait`, what would be quarantined is refused."""
    gate.require_access(tx, agent, write)
    if file:
        switches.require_off(tx, memory=file.head.memory_id)
    admission = gate.judge(tx, policy, agent, write, screened)
    decision = admission.decision
    if decision.action == "deny" or (decision.action == "quarantine" and not may_wait):
        raise admission.refusal()
    # External, since recall would serve the file whole, its hidden lines included.
    labels = labels_for(tx, policy, agent, Submission(write, external=True), admission)
    body = Content(
        text="",
        source_id=write.source.id,
        subject=write.subject,
        key=None,
        explicit=bool(write.explicit),
        metadata={},
        reasons=admission.reasons,
    )
    owner = tx.keys.memory_key(write.bank, write.subject)
    head = file.head if file else None
    slot, _ = storing.append(tx, owner, head, document, labels, body, **admission.facts)
    if labels.state == "quarantined":
        alerts.quarantined(tx, agent, labels.source_hash, slot.memory_id, slot.number)
    return FileWritten(
        path=document.path,
        id=slot.memory_id,
        revision=slot.number,
        state=labels.state,
        text=screened.text,
        reasons=admission.reasons,
        observed=admission.observed,
    )
