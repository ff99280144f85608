"""The log as OCSF events, for a SIEM that must miss none."""

import re
from typing import Any

from pydantic import Field

from audit import merkle, ocsf
from audit.log import AuditLog
from control.base.errors import Problem, invalid
from control.base.paging import Cursor, Page


class Feed(Page[dict[str, Any]]):
    cursor: str | None = Field(description="Save it, and pass it as `after` to resume later.")


def read(log: AuditLog, asked: Cursor) -> Feed:
    start = 0 if asked.after is None else _position(log, asked.after) + 1
    entries = log.entries(start, asked.limit)
    end = start + len(entries)
    cursor = _cursor(end - 1, entries[-1]) if entries else asked.after
    more = bool(entries) and end < log.size
    return Feed(
        items=list(map(ocsf.convert, entries)), next=cursor if more else None, cursor=cursor
    )


def _cursor(seq: int, entry: bytes) -> str:
    """It names the event too, as a restore gives old numbers to new events."""
    return f"{seq}-{merkle.leaf_hash(entry).hex()[:16]}"


def _position(log: AuditLog, cursor: str) -> int:
    if not (parts := re.fullmatch(r"([0-9]{1,18})-[0-9a-f]{16}", cursor)):
        raise invalid("after: is not a cursor of this list")
    seq = int(parts[1])
    if [_cursor(seq, entry) for entry in log.entries(seq, 1)] != [cursor]:
        raise Problem(
            409,
            "cursor_lost",
            "The cursor's event is not in this log, which was restored or is another tenant's. "
            "Start again without a cursor, and drop duplicates by metadata.uid.",
        )
    return seq
