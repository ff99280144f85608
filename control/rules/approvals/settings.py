"""A tenant's settings for requests."""

from collections.abc import Collection
from typing import Annotated, Literal

import re2
from pydantic import AfterValidator, Field
from sqlalchemy import delete, insert, select

from control.base.errors import Problem
from control.base.inputs import Input, Label, Name, Tag
from control.core import journalled
from control.core.transaction import Tx
from control.rules.approvals.models import request_settings
from control.rules.fences import fences

MAX_APPROVERS = 1000


def _compiles(pattern: str) -> str:
    options = re2.Options()
    options.log_errors = False
    try:
        re2.compile(pattern, options)
    except re2.error:
        raise ValueError("must be a pattern in RE2 syntax") from None
    return pattern


class AliasType(Input):
    format: Literal["text", "email", "phone", "name"] = Field(
        "text", description="A `name` owns no records. It is only looked for in other people's."
    )
    case: Literal["exact", "lower", "upper"] = Field("exact", description="As stores spell it.")
    pattern: Annotated[Label, AfterValidator(_compiles)] | None = Field(
        None, description="The whole of that spelling must match."
    )
    region: str | None = Field(
        None, pattern="^[A-Z]{2}$", description="The country of phone numbers that name none."
    )


class Desk(Input):
    two_person: bool = Field(False, description="Destruction needs a request and two approvers.")
    approvers: list[Label] = Field(
        [],
        max_length=MAX_APPROVERS,
        description="Their tokens' or identities' names. By default they stay as they are, and are "
        "at first the caller and whoever has an `admin` or `privacy` token.",
    )
    controller: Label | None = Field(None, description="Who answers, as letters name it.")
    contact: Label | None = Field(None, description="Where the person can reply.")
    recipients: list[Name] = Field([], max_length=100, description="Who else gets people's data.")
    alias_types: dict[Tag, AliasType] = Field({}, max_length=100)
    ccpa_mentions: bool = Field(True, description="Look for mentions under `ccpa` too.")
    export_days: int = Field(30, ge=1, le=365)


def current(tx: Tx) -> Desk:
    saved = tx.db.scalar(select(request_settings.c.document).filter_by(tenant_id=tx.tenant))
    return Desk.model_validate_json(saved or "{}")


def person(actor: str) -> str:
    """Tokens of one name are one person. Whoever has the data folder has the admin's token too."""
    return "admin" if actor == "local" else actor


def save(tx: Tx, desk: Desk) -> Desk:
    journalled.execute(tx, delete(request_settings).filter_by(tenant_id=tx.tenant))
    row = {"tenant_id": tx.tenant, "document": desk.model_dump_json()}
    journalled.execute(tx, insert(request_settings), [row])
    tx.record("request_settings.saved", **desk.model_dump(exclude={"controller", "contact"}))
    return desk


def refuse_if_approval_required(tx: Tx, names: Collection[str]) -> None:
    """For an erasure without a request. One of those who are fenced already is a mere retry."""
    if current(tx).two_person and len(fences.around(tx, names)) < len(names):
        detail = "This tenant erases only through a request that two people approve."
        raise Problem(403, "approval_required", detail)
