from typing import Annotated

from fastapi import APIRouter, Header, Response

from control.access.caller import Agent
from control.base.errors import not_found
from control.memory.files import changing, reading
from control.memory.files.admitting import recording_refusals
from control.memory.files.schemas import (
    AtPath,
    Change,
    Changed,
    Directory,
    FileRead,
    FileWrite,
    FileWritten,
    Move,
)

router = APIRouter(prefix="/v1/files", tags=["Files"])

Version = Annotated[str | None, Header(description="The `version` of the file that you read.")]


@router.post("/read")
def read_file(caller: Agent, body: AtPath, response: Response) -> FileRead | Directory:
    """Read a file without its barred lines, or list a directory. It is logged as a recall."""
    found = caller.commit(lambda tx: reading.read(tx, caller.principal, body))
    if found is None:  # raised within the commit, it would undo the others in its group
        raise not_found("file or directory")
    if isinstance(found, FileRead):
        response.headers["ETag"] = f'"{found.version}"'
    return found


@router.post("/write")
def write_file(caller: Agent, body: FileWrite, if_match: Version = None) -> FileWritten:
    """Create a file, or with If-Match replace its text. The whole text goes through the gate."""
    with recording_refusals(caller, body):
        return changing.write(caller, body, if_match)


@router.post("/rename")
def rename_file(caller: Agent, body: Move) -> Changed:
    """Rename a file or a directory, in one step. An untrusted source is refused."""
    with recording_refusals(caller, body):
        return changing.rename(caller, body)


@router.post("/delete")
def delete_file(caller: Agent, body: Change) -> Changed:
    """Delete a file or a directory. A rollback can undo it. An untrusted source is refused."""
    with recording_refusals(caller, body):
        return changing.delete(caller, body)
