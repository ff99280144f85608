from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True, slots=True)
class ImportEntry:
    """One memory of a file: its fields, not yet validated, or why it cannot be read."""

    where: str
    fields: dict[str, Any] | None = None
    error: str | None = None
