"""Logs as JSON lines on standard error. They hold ids and labels, and no exception's message."""

import sys
import traceback

import structlog


def configure_logging() -> None:
    structlog.configure(
        processors=[
            structlog.processors.add_log_level,
            structlog.processors.TimeStamper(fmt="iso"),
            structlog.processors.JSONRenderer(),
        ],
        logger_factory=lambda: structlog.PrintLogger(sys.stderr),
    )


def log_failure(event: str, error: BaseException) -> None:
    """An exception's message may quote a memory, so only its type and its frames are logged."""
    frames = traceback.extract_tb(error.__traceback__)
    where = [f"{frame.filename}:{frame.lineno} {frame.name}" for frame in frames]
    structlog.get_logger().error(event, error=type(error).__name__, frames=where)
