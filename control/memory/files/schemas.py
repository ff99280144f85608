from typing import Annotated, Literal

from pydantic import AfterValidator, BaseModel, Field

from control.base.inputs import MAX_TEXT_BYTES, Identifier, Tag, storable_size
from control.core.revisions.models import MemoryState
from control.memory.files.paths import Path
from control.memory.schemas.memories import Observed, Scoped, Source


def _fits(text: str) -> str:
    if storable_size(text) > MAX_TEXT_BYTES:
        raise ValueError(f"must be at most {MAX_TEXT_BYTES:,} bytes of UTF-8")
    return text


class AtPath(Scoped):
    path: Path
    trace_id: Identifier | None = Field(None, description="Names the turn. Kept as a keyed hash.")


class Change(AtPath):
    source: Source


class Move(Change):
    new_path: Path


class FileWrite(Change):
    text: Annotated[str, AfterValidator(_fits)] = Field(description="The whole file. May be empty.")
    explicit: bool | None = Field(None, description="The user asked for this to be remembered.")
    category: Tag | None = Field(None, description="Set when the file is created.")
    type: Tag | None = None


class FileEntry(BaseModel):
    path: str
    id: str
    size: int = Field(description="In bytes.")


class Directory(BaseModel):
    kind: Literal["directory"] = "directory"
    path: str
    files: list[FileEntry] = Field(description="At every depth.")


class FileRead(BaseModel):
    kind: Literal["file"] = "file"
    path: str
    id: str
    revision: int
    version: str = Field(description="For If-Match.")
    text: str


class FileWritten(BaseModel):
    path: str
    id: str
    revision: int
    state: MemoryState = Field(description="A quarantined edit leaves the file as it was.")
    text: str = Field(description="What was stored, after redaction.")
    reasons: list[str]
    observed: Observed | None = None


class Changed(BaseModel):
    files: int
