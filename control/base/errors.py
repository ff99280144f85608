"""The errors that the service explains to its callers. No message may quote what was sent."""

import re
from collections.abc import Iterable, Mapping
from itertools import islice
from typing import Any

MAX_REPORTED_ERRORS = 5


class Problem(Exception):  # noqa: N818
    """An RFC 9457 problem. `code` is stable, and `detail` is for people."""

    def __init__(self, status: int, code: str, detail: str, retry_after: int | None = None) -> None:
        super().__init__(detail)
        self.status = status
        self.code = code
        self.detail = detail
        self.retry_after = retry_after  # seconds
        self.counted = False  # towards an alert
        self.recorded = False  # in the audit log

    def __reduce__(self) -> tuple[Any, ...]:  # so that it can leave a child process
        return Problem, (self.status, self.code, self.detail, self.retry_after)


class SetupError(Exception):
    """The config or the data folder cannot be used as it is."""


def not_found(what: str) -> Problem:
    """The one answer for what does not exist and for what belongs to someone else."""
    return Problem(404, "not_found", f"There is no such {what}.")


def unauthenticated(detail: str = "Send a valid token as Authorization: Bearer.") -> Problem:
    return Problem(401, "unauthenticated", detail)


def invalid(detail: str) -> Problem:
    return Problem(422, "invalid_request", detail)


def describe(errors: Iterable[Mapping[str, Any]]) -> str:
    """Turn pydantic's errors into one line that names fields and causes, but no values."""
    rest = iter(errors)
    first = "; ".join(map(_line, islice(rest, MAX_REPORTED_ERRORS)))
    return first + (f"; and {more} more" if (more := sum(1 for _ in rest)) else "")


def _line(error: Mapping[str, Any]) -> str:
    # An unknown key is the sender's own text, so it is shown only if it looks like a field name.
    parts = (part if re.fullmatch(r"[\w-]{1,40}", str(part)) else "?" for part in error["loc"])
    cause = "unknown key" if error["type"] == "extra_forbidden" else error["msg"]
    return f"{'.'.join(map(str, parts))}: {cause.removeprefix('Value error, ')}".removeprefix(": ")
