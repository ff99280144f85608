"""The part of a revision that is encrypted, bound to its tenant, memory and number."""

from typing import Any

from pydantic import BaseModel
from sqlalchemy import Row

from control.keys.cipher import Key


class Content(BaseModel):
    text: str
    source_id: str
    subject: str | None
    key: str | None
    explicit: bool
    metadata: dict[str, Any]
    reasons: list[str]


def seal(content: Content, key: Key, tenant: str, memory_id: str, number: int) -> bytes:
    return key.seal(content.model_dump_json().encode(), ("revision", tenant, memory_id, number))


def unseal(revision: Row[Any], key: Key) -> Content:
    context = ("revision", revision.tenant_id, revision.memory_id, revision.number)
    return Content.model_validate_json(key.unseal(revision.sealed, context))
