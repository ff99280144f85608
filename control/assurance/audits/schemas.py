from datetime import datetime
from typing import Any, Literal

from pydantic import BaseModel, Field

from control.base.inputs import Input, Label, Name
from control.base.paging import Cursor

Severity = Literal["critical", "warning", "advice"]
State = Literal["open", "acknowledged", "accepted", "resolved"]
Outcome = Literal["passed", "found", "unchecked", "off"]
Status = Literal["waiting", "running", "clean", "found", "unchecked"]
CheckName = Literal[
    "erasures",
    "audit_log",
    "indexes",
    "gate",
    "requests",
    "retention",
    "keys",
    "stores",
    "recall",
    "recall_log",
    "milvus_capacity",
    "schedule",
    "clock",
    "webhook",
]


class NewRun(Input):
    checks: list[CheckName] = Field([], max_length=100, description="By default, all.")


class Result(BaseModel):
    name: str
    outcome: Outcome = Field(description="Advice alone leaves it at `passed`.")
    detail: str | None = Field(None, description="Why it is `off`.")
    findings: list[str] = []
    stores: list[str] = Field([], description="For the check `stores`, those that it visited.")


class Run(BaseModel):
    id: str
    status: Status = Field(description="Advice and accepted findings leave it at `clean`.")
    tick: datetime | None = Field(description="The time in the schedule, if the clock started it.")
    started_by: str
    created_at: datetime
    started_at: datetime | None
    finished_at: datetime | None
    checks: list[Result]


class AuditFinding(BaseModel):
    id: str
    check: str
    kind: str = Field(description="`unchecked` says that something could not be checked.")
    store: str | None
    severity: Severity
    state: State
    detail: str
    remedy: str
    amount: int = Field(description="Of records, days or whatever else `detail` counts.")
    evidence: dict[str, Any]
    first_seen_at: datetime
    last_seen_at: datetime
    last_run_id: str
    resolved_at: datetime | None
    handled_by: str | None = Field(description="Who acknowledged or accepted it.")
    reason: str | None
    accepted_until: datetime | None


class FindingFilter(Cursor):
    state: State | Literal["unresolved"] | None = Field(None, description="By default, all.")
    run: Name | None = Field(None, description="Only those that this run reported.")


class Acceptance(Input):
    reason: Label = Field(description="Auditors read it, so it should name nobody.")
    days: int | None = Field(None, ge=1, le=3650, description="By default, until it gets worse.")
