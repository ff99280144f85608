"""What the SDK raises."""

from typing import Any


class MemwardenError(Exception):
    """The base of every error of the SDK."""


class Unreachable(MemwardenError):  # noqa: N818
    """No answer came. A write may or may not have been made."""


class MemoryToolError(MemwardenError):
    """A command of the memory tool failed. Give the model its text, with `is_error`."""


class ApiError(MemwardenError):
    """The server answered with a problem. `code` is stable; `detail` is for people.
    `retry_after` is the number of seconds to wait, where waiting helps."""

    def __init__(self, status: int, problem: dict[str, Any]) -> None:
        super().__init__(status, problem)
        self.status = status
        self.code = str(problem.get("code", "unexpected_answer"))
        self.detail = str(problem.get("detail", f"The server answered with status {status}."))
        self.retry_after: int | None = problem.get("retry_after")
        self.problem = problem

    def __str__(self) -> str:
        return f"{self.detail} ({self.code})"
