from hashlib import sha256
from itertools import islice
from typing import Any

from fastapi import APIRouter
from pydantic import BaseModel, Field

from control.access.caller import Agent
from control.access.http.headers import IdempotencyKey
from control.base.errors import Problem, invalid
from control.base.inputs import Identifier, Input, Name, Tag
from control.memory.imports.entry import ImportEntry
from control.memory.imports.parsing import Format, parse
from control.memory.memories import intake
from control.memory.memories.drafts import Submission
from control.memory.memories.retries import Retry
from control.memory.schemas.memories import Source, Written

router = APIRouter(tags=["Memories"])

MAX_ENTRIES = 10_000
_BOOKKEEPING = {"id", "hash", "score", "created_at", "updated_at"}  # of the store that exported it


class Defaults(Input):
    """For the entries that do not say."""

    bank: Name | None = None
    subject: Identifier | None = None
    shared: bool = Field(False, description="An entry without a subject is about nobody.")
    purpose: Name | None = None
    source: Source | None = Field(None, description="No entry may claim another kind.")
    category: Tag | None = None
    type: Tag | None = None


class Import(Input):
    format: Format
    content: str = Field(description="The file's text.")
    defaults: Defaults = Defaults()


class Stored(BaseModel):
    where: str
    id: str
    revision: int
    state: str
    status: int


class Failed(BaseModel):
    where: str
    code: str
    detail: str


class Imported(BaseModel):
    items: list[Stored]
    errors: list[Failed]


@router.post("/v1/memories/import")
def import_memories(caller: Agent, body: Import, key: IdempotencyKey) -> Imported:
    """Write a file's entries through the gate. One that fails does not stop the others."""
    try:
        entries = list(islice(parse(body.content, body.format), MAX_ENTRIES + 1))
    except ValueError as error:
        raise invalid(f"content: {error}") from None
    if len(entries) > MAX_ENTRIES:
        raise invalid(f"content: holds more than {MAX_ENTRIES:,} entries, so split the file")
    items = [_submission(entry, body) for entry in entries]
    results = intake.take(caller, items, Retry.of(key, "import", body))
    imported = Imported(items=[], errors=[])
    for entry, result in zip(entries, results, strict=True):
        if isinstance(result, Written):
            imported.items.append(Stored(where=entry.where, **dict(result)))
        else:
            imported.errors.append(
                Failed(where=entry.where, code=result.code, detail=result.detail)
            )
    return imported


def _submission(entry: ImportEntry, request: Import) -> Submission | Problem:
    if entry.fields is None:
        return invalid(str(entry.error))
    defaults, source = request.defaults, request.defaults.source
    fields: dict[str, Any] = {"subject": None} if defaults.shared else {}
    fields |= defaults.model_dump(exclude={"shared"}, exclude_none=True)
    # Exporters write null for what they do not know. As a subject, it would make the memory shared.
    given = {name: value for name, value in entry.fields.items() if value is not None}
    if "user_id" in given and "subject" not in given:
        given["subject"] = given.pop("user_id")
    fields |= {name: value for name, value in given.items() if name not in _BOOKKEEPING}
    if request.format == "markdown" and source and fields.get("key"):
        # Two files may have the same heading, and a heading may hold what the gate removes.
        fields["key"] = sha256(f"{source.id}#{fields['key']}".encode()).hexdigest()[:32]
    submission = intake.validated(fields)
    if (
        source
        and isinstance(submission, Submission)
        and submission.write.source.kind != source.kind
    ):
        return invalid("source.kind: differs from the kind that the whole file was given")
    return submission
