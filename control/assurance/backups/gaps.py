"""A key store that is restored has a gap in its journal, which a newer backup may later fill."""

import json
import time
from collections.abc import Iterator
from contextlib import contextmanager

from sqlalchemy import Connection, func, insert, select

from control.base import clock
from control.core.keys.models import journal
from control.core.transaction import Tx

_RESTORED, _FOLLOWED = "keys_restored", "followed_until_gap"


@contextmanager
def announcing(keys: Connection, to: set[str]) -> Iterator[None]:
    """Around a restore of keys. Has the data checked against them before it is served."""
    last = keys.scalar(select(func.max(journal.c.seq)).where(journal.c.kind == _RESTORED)) or 0
    earlier = select(func.count()).where(journal.c.seq < last)
    before = keys.scalar(earlier)
    yield
    facts = json.dumps({"fills_a_gap": keys.scalar(earlier) != before})
    entry = {"kind": _RESTORED, "facts": facts, "at": clock.now()}
    # The clock's numbers are past every mark that the lost journal left in any copy of the data.
    end = keys.scalar(select(func.max(journal.c.seq))) or 0
    for seq, tenant in enumerate(sorted(to), max(time.time_ns() // 1_000_000, end + 1)):
        keys.execute(insert(journal).values(**entry, seq=seq, tenant_id=tenant))


def restores_since(keys: Connection, tenant: str, mark: int) -> list[bool]:
    """For each restore of keys that the data has yet to follow, whether it filled a gap."""
    restores = select(journal.c.facts).filter_by(tenant_id=tenant, kind=_RESTORED)
    found = keys.scalars(restores.where(journal.c.seq > mark))
    return [bool(json.loads(facts).get("fills_a_gap")) for facts in found]


def replay_from(tx: Tx, keys: Connection, mark: int, restores: list[bool]) -> int:
    """Where a replay starts: at the mark, or before a skipped gap that is now filled."""
    if any(restores):
        leaps = select(journal.c.facts).filter_by(tenant_id=tx.tenant, kind=_FOLLOWED)
        last = keys.scalar(leaps.where(journal.c.seq <= mark).order_by(journal.c.seq.desc()))
        mark = json.loads(last)["seq"] if last else mark
    if restores:
        tx.keys.journal(_FOLLOWED, seq=mark)
    return mark
