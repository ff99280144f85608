"""Exit statuses."""

from collections.abc import Mapping
from enum import IntEnum
from typing import Any


class Exit(IntEnum):
    CLEAN = 0
    FOUND = 1
    USAGE = 2
    UNCHECKED = 3


class UsageError(Exception):
    """The command cannot be carried out as it was given."""


def of_erasure(erasure: Mapping[str, Any]) -> Exit:
    states = {store["state"] for store in erasure["stores"]}
    if erasure["status"] == "running" or "unchecked" in states:
        return Exit.UNCHECKED
    return Exit.CLEAN if erasure["status"] in {"complete", "planned"} else Exit.FOUND
