"""The log as OCSF events, for a SIEM that must miss none."""

import re
from typing import Any

from pydantic import Field

from audit import merkle, ocsf
from control.access.caller import Caller
from control.base.errors import Problem, invalid
from control.base.paging import Cursor, Page


class Feed(Page[dict[str, Any]]):
    cursor: str | None = Field(description="Save it, and pass it as `after` to resume later.")


def read(caller: Caller, asked: Cursor) -> Feed:
    seen = 0 if asked.after is None else 1  # the cursor's own event is read too
    start = 0 if asked.after is None else _position(asked.after) + 1
    with caller.read() as tx:
        found, size = tx.log.entries(start - seen, asked.limit + seen), tx.log.size
    if seen and _cursor(start - 1, next(found, b"")) != asked.after:
        raise Problem(
            409,
            "cursor_lost",
            "The cursor's event is not in this log, which was restored or is another tenant's. "
            "Start again without a cursor, and drop duplicates by metadata.uid.",
        )
    entries = list(found)
    end = start + len(entries)
    cursor = _cursor(end - 1, entries[-1]) if entries else asked.after
    more = bool(entries) and end < size
    return Feed(
        items=list(map(ocsf.convert, entries)), next=cursor if more else None, cursor=cursor
    )


def _cursor(seq: int, entry: bytes) -> str:
    """It names the event too, as a restore gives old numbers to new events."""
    return f"{seq}-{merkle.leaf_hash(entry).hex()[:16]}"


def _position(cursor: str) -> int:
    if not (parts := re.fullmatch(r"([0-9]{1,18})-[0-9a-f]{16}", cursor)):
        raise invalid("after: is not a cursor of this list")
    return int(parts[1])
