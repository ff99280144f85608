"""Logs as JSON lines on standard error. They hold ids and labels, and no exception's message."""

import logging
import sys
import traceback
from contextlib import suppress
from contextvars import ContextVar

import structlog
from structlog.typing import EventDict

request_id: ContextVar[str | None] = ContextVar("request_id", default=None)


class _Writer(structlog.WriteLogger):
    """A line that a full disk refuses is lost. To raise would end the worker that reports it."""

    def msg(self, message: str) -> None:
        with suppress(OSError):
            super().msg(message)

    debug = info = warning = error = critical = msg


def configure_logging() -> None:
    structlog.configure(
        processors=[
            _add_request_id,
            structlog.processors.add_log_level,
            structlog.processors.TimeStamper(fmt="iso"),
            structlog.processors.JSONRenderer(),
        ],
        # It writes a line in one piece, so the lines of two workers never mix.
        logger_factory=lambda: _Writer(sys.stderr),
    )


def log_failure(event: str, error: BaseException) -> None:
    """An exception's message may quote a memory, so only its type and its frames are logged."""
    frames = traceback.extract_tb(error.__traceback__)
    where = [f"{frame.filename}:{frame.lineno} {frame.name}" for frame in frames]
    structlog.get_logger().error(event, error=type(error).__name__, frames=where)


class Relay(logging.Handler):
    """Brings the web server's own messages into the same log."""

    def __init__(self) -> None:
        super().__init__()
        configure_logging()  # a new worker speaks before it has opened the app

    def emit(self, record: logging.LogRecord) -> None:
        if record.exc_info and record.exc_info[1]:
            log_failure(record.getMessage(), record.exc_info[1])
        else:
            structlog.get_logger().log(record.levelno, record.getMessage())


def _add_request_id(_logger: object, _level: str, line: EventDict) -> EventDict:
    if current := request_id.get():
        line["request_id"] = current
    return line
