"""Memory as files under /memories. A model uses them through `memwarden.MemoryTool`."""

from collections.abc import Mapping
from typing import Unpack

from memwarden.agents import Scope
from memwarden.answers import Changed, Directory, FileRead, FileWritten
from memwarden.base import Base, Json, Reply, given, operation


class Turn(Scope, total=False):
    trace_id: str | None


def _body(turn: Turn, source: Mapping[str, str] | None, **more: object) -> Json:
    return given(**turn, **more, source=source and dict(source)) | {"subject": turn["subject"]}


class FileOperations(Base):
    @operation
    def read_file(self, path: str, **turn: Unpack[Turn]) -> Reply[FileRead | Directory]:
        """A file with its `text` and `version`, or a directory with all the `files` below it."""
        return self._send("POST", "/v1/files/read", _body(turn, None, path=path))

    @operation
    def write_file(
        self,
        path: str,
        text: str,
        *,
        source: Mapping[str, str],
        if_match: str | None = None,
        explicit: bool | None = None,
        category: str | None = None,
        **turn: Unpack[Turn],
    ) -> Reply[FileWritten]:
        """Creates a file, or with `if_match` replaces that `version` of it."""
        body = _body(turn, source, path=path, text=text, explicit=explicit, category=category)
        headers = {"If-Match": f'"{if_match}"'} if if_match else None
        return self._send("POST", "/v1/files/write", body, headers=headers)

    @operation
    def rename_file(
        self, path: str, new_path: str, *, source: Mapping[str, str], **turn: Unpack[Turn]
    ) -> Reply[Changed]:
        body = _body(turn, source, path=path, new_path=new_path)
        return self._send("POST", "/v1/files/rename", body)

    @operation
    def delete_file(
        self, path: str, *, source: Mapping[str, str], **turn: Unpack[Turn]
    ) -> Reply[Changed]:
        return self._send("POST", "/v1/files/delete", _body(turn, source, path=path))
