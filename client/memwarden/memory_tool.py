"""A backend for Anthropic's memory tool. It keeps nothing: every command asks the server."""

from collections.abc import Callable, Generator, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import KW_ONLY, dataclass
from functools import partial
from typing import Any, Generic, TypeVar

from memwarden import memory_text
from memwarden.base import Json
from memwarden.clients import AsyncClient, Client
from memwarden.errors import ApiError, MemoryToolError, Unreachable
from memwarden.files import Turn

ATTEMPTS = 25  # each one that fails does so because another writer's succeeded

_ARGUMENTS: dict[str, dict[str, type]] = {
    "view": {"path": str},
    "create": {"path": str, "file_text": str},
    "str_replace": {"path": str, "old_str": str, "new_str": str},
    "insert": {"path": str, "insert_line": int, "insert_text": str},
    "delete": {"path": str},
    "rename": {"old_path": str, "new_path": str},
}

AnyClient = TypeVar("AnyClient", Client, AsyncClient)
Result = TypeVar("Result")
# A command yields its requests and is sent their answers, so that both clients share its code.
Steps = Generator[Callable[[], Any], Any, Result]


@dataclass
class _Commands(Generic[AnyClient]):
    client: AnyClient
    _: KW_ONLY
    bank: str
    subject: str | None
    purpose: str
    source: Mapping[str, str]  # what the model is acting on. Set it anew when that changes
    trace_id: str | None = None
    explicit: bool | None = None
    category: str | None = None

    def to_dict(self) -> Any:
        """The tool's entry in a request's `tools`."""
        return {"type": "memory_20250818", "name": "memory"}

    @property
    def _turn(self) -> Turn:
        return Turn(
            bank=self.bank, subject=self.subject, purpose=self.purpose, trace_id=self.trace_id
        )

    def _steps(self, command: object) -> Steps[str]:
        given = _checked(command)
        name = given["command"]
        path = given["old_path" if name == "rename" else "path"]
        client, source = self.client, self.source
        with _explaining(name, path, given.get("new_path")):
            if name == "view":
                found = yield partial(client.read_file, path, **self._turn)
                if found["kind"] == "directory":
                    return memory_text.directory_view(found)
                return memory_text.file_view(found, given.get("view_range"))
            if name == "create":
                written = yield self._write(path, given["file_text"], None)
                return memory_text.outcome(written, f"File created successfully at: {path}")
            if name == "delete":
                yield partial(client.delete_file, path, source=source, **self._turn)
                return f"Successfully deleted {path}"
            if name == "rename":
                yield partial(
                    client.rename_file, path, given["new_path"], source=source, **self._turn
                )
                return f"Successfully renamed {path} to {given['new_path']}"
            return (yield from self._edit(path, given))

    def _edit(self, path: str, given: Json) -> Steps[str]:
        inserting = given["command"] == "insert"
        # The model is not served this read, so it must not make the turn's writes suspect.
        unseen = Turn(bank=self.bank, subject=self.subject, purpose=self.purpose)
        for _ in range(ATTEMPTS):
            file = yield partial(self.client.read_file, path, **unseen)
            if file["kind"] != "file":
                raise ApiError(404, {"code": "not_found"})
            if inserting:
                text = memory_text.inserted(
                    file["text"], given["insert_line"], given["insert_text"]
                )
            else:
                text = memory_text.replaced(file["text"], path, given["old_str"], given["new_str"])
            try:
                written = yield self._write(path, text, file["version"])
            except ApiError as error:
                if error.code != "revision_changed":
                    raise
            else:
                snippet = memory_text.snippet(file["text"], written["text"])
                done = f"The file {path} has been edited." if inserting else snippet
                return memory_text.outcome(written, done)
        raise MemoryToolError(f"Error: Nothing was changed: others keep editing {path}. Try again.")

    def _write(self, path: str, text: str, version: str | None) -> Callable[[], Any]:
        return partial(
            self.client.write_file,
            path,
            text,
            source=self.source,
            if_match=version,
            explicit=self.explicit,
            category=self.category,
            **self._turn,
        )


class MemoryTool(_Commands[Client]):
    def call(self, input: object) -> str:  # noqa: A002
        """Runs the input of a `tool_use` block. Raises `MemoryToolError` with an error's text."""
        step = _resumed(steps := self._steps(input), None)
        while not isinstance(step, str):
            try:
                step = _resumed(steps, step())
            except (ApiError, Unreachable) as error:
                step = _resumed(steps, error)
        return step


class AsyncMemoryTool(_Commands[AsyncClient]):
    async def call(self, input: object) -> str:  # noqa: A002
        step = _resumed(steps := self._steps(input), None)
        while not isinstance(step, str):
            try:
                step = _resumed(steps, await step())
            except (ApiError, Unreachable) as error:
                step = _resumed(steps, error)
        return step


def _resumed(steps: Steps[str], outcome: Any) -> Callable[[], Any] | str:
    """The next request, or the command's answer."""
    try:
        return steps.throw(outcome) if isinstance(outcome, Exception) else steps.send(outcome)
    except StopIteration as done:
        return str(done.value)


def _checked(command: object) -> Json:
    if not isinstance(command, Mapping) or str(command.get("command")) not in _ARGUMENTS:
        raise MemoryToolError(f"Error: `command` must be one of: {', '.join(_ARGUMENTS)}")
    for name, kind in _ARGUMENTS[command["command"]].items():
        if type(command.get(name)) is not kind:
            wanted = "a string" if kind is str else "an integer"
            raise MemoryToolError(f"Error: `{name}` is required, and must be {wanted}")
    span = command.get("view_range")
    if span is not None and not (
        isinstance(span, list | tuple) and [*map(type, span)] == [int, int]
    ):
        raise MemoryToolError("Error: `view_range` must be a list of two integers")
    return dict(command)


@contextmanager
def _explaining(command: str, path: str, new_path: str | None) -> Iterator[None]:
    try:
        yield
    except (ApiError, Unreachable) as error:
        missing = f"The path {path} does not exist"
        advice = f"{missing}. Please provide a valid path."
        match error, command:
            case ApiError(code="not_found"), "view":
                text = advice
            case ApiError(code="not_found"), _:
                text = f"Error: {advice if command == 'str_replace' else missing}"
            case ApiError(code="path_exists"), "create":
                text = f"Error: File {path} already exists"
            case ApiError(code="path_exists"), _:
                text = f"Error: The destination {new_path} already exists"
            case _, "view":
                text = f"Error: The memory could not be read. {error}"
            case ApiError() as refusal, _ if refusal.status < 500:
                text = f"Error: Refused, and nothing was changed. {error}"
            case _:
                text = f"Error: The change may not have been made. View the path to check. {error}"
        raise MemoryToolError(text) from error
