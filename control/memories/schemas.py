import json
from datetime import datetime
from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, Field

from control.inputs import MAX_TEXT_BYTES, Identifier, Input, Label, Name, Text, storable_size
from control.ledger.models import MemoryState, Trust
from control.tokens.principal import SourceKind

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


class Write(Input):
    bank: Name
    subject: Identifier | None = Field(description="Null for knowledge about nobody.")
    purpose: Name
    text: Text
    source: Source
    category: Label | None = None
    explicit: bool | None = Field(None, description="The user asked for this to be remembered.")
    key: Identifier | None = Field(
        None, description="The same bank, subject and key make a new revision of one memory."
    )
    parents: list[Label] | None = Field(
        None,
        max_length=1000,
        description="Ids of the memories that this derives from. `id@3` names one revision.",
    )
    metadata: Annotated[dict[str, Any], AfterValidator(_storable_metadata)] | None = None


class Written(BaseModel):
    id: str
    revision: int
    state: MemoryState
    trust: Trust
    text: str = Field(description="What is stored.")
    reasons: list[str]
    status: int = Field(description="201, or 200 if this very write was stored already.")


class Revision(BaseModel):
    revision: int
    current: bool
    rolled_back: bool
    bank: str
    state: MemoryState
    trust: Trust
    purpose: str
    category: str | None
    writer: str
    source: Source
    parents: list[str] = Field(description="As `id@revision`.")
    policy_revision: str
    created_at: datetime
    text: str
    metadata: dict[str, Any]
