"""The time of day, which is read nowhere else."""

from datetime import UTC, datetime


def now() -> datetime:
    return datetime.now(UTC)
