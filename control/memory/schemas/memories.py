import json
from datetime import datetime
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BaseModel, Field

from control.base.inputs import (
    MAX_TEXT_BYTES,
    Identifier,
    Input,
    Label,
    Name,
    Tag,
    Text,
    storable_size,
)
from control.core.revisions.content import Flag
from control.core.revisions.models import MemoryState, Trust
from policies.rules import SourceKind

MAX_METADATA_DEPTH = 16


def _check_nesting(value: object, depth: int) -> None:
    if isinstance(value, str):
        storable_size(value)
    elif isinstance(value, dict | list):
        if depth > MAX_METADATA_DEPTH:
            raise ValueError(f"must be nested at most {MAX_METADATA_DEPTH} deep")
        for inner in [*value, *value.values()] if isinstance(value, dict) else value:
            _check_nesting(inner, depth + 1)


def _storable_metadata(metadata: dict[str, Any]) -> dict[str, Any]:
    try:
        encoded = json.dumps(metadata, ensure_ascii=False, allow_nan=False, separators=(",", ":"))
    except RecursionError:
        raise ValueError(f"must be nested at most {MAX_METADATA_DEPTH} deep") from None
    except ValueError:
        raise ValueError("must hold only finite numbers") from None
    if storable_size(encoded) > MAX_TEXT_BYTES:
        raise ValueError(f"must be at most {MAX_TEXT_BYTES:,} bytes as JSON")
    _check_nesting(metadata, 1)
    return metadata


class Source(Input):
    kind: SourceKind
    id: Identifier = Field(description="What a kill switch or a rollback by source will name.")


class MemoryLabel(Input):
    name: Label
    confidence: float = Field(1.0, ge=0, le=1)


class Scoped(Input):
    bank: Name
    subject: Identifier | None = Field(description="Null for knowledge about nobody.")
    purpose: Name


class Statement(Input):
    """What a write says, and where that came from."""

    text: Text
    source: Source
    category: Tag | None = Field(None, description="For consent and retention.")
    type: Tag | None = Field(None, description="For retention: `episodic`, say.")
    labels: list[MemoryLabel] | None = Field(None, max_length=100)
    explicit: bool | None = Field(None, description="The user asked for this to be remembered.")
    parents: list[Label] | None = Field(
        None,
        max_length=1000,
        description="Ids of the memories that this derives from. `id@3` names one revision.",
    )
    metadata: Annotated[dict[str, Any], AfterValidator(_storable_metadata)] | None = None
    trace_id: Identifier | None = Field(None, description="The turn's, as given to its recalls.")


class Write(Statement, Scoped):
    key: Identifier | None = Field(
        None, description="The same bank, subject and key make a new revision of one memory."
    )


class Observed(BaseModel):
    """What the policy would have done, were it not in observe-only mode."""

    action: Literal["allow", "quarantine", "deny"]
    reasons: list[str]


class Written(BaseModel):
    id: str
    revision: int
    state: MemoryState
    trust: Trust
    text: str = Field(description="What is stored.")
    reasons: list[str]
    metadata: dict[str, Any] = Field(description="As it is stored.")
    flags: list[Flag] = Field(
        description="Earlier memories that this nearly repeats or contradicts."
    )
    observed: Observed | None = None
    status: int = Field(description="201, or 200 for a duplicate.")


class Revision(BaseModel):
    revision: int
    current: bool
    rolled_back: bool
    forgotten_at: datetime | None
    bank: str
    state: MemoryState
    trust: Trust
    purpose: str
    category: str | None
    writer: str
    source: Source | None
    parents: list[str] = Field(description="As `id@revision`.")
    policy_revision: str
    created_at: datetime
    ends_at: datetime | None
    end_cause: str | None
    text: str | None = Field(description="Null if it is swept, restricted or without consent.")
    metadata: dict[str, Any]
    reasons: list[str]
    flags: list[Flag]
