"""A key store that is older than the data has a gap in its journal.

Nothing is served until a newer backup fills the gap, or an admin accepts it. Where the data goes
back into an accepted gap, decisions are lost after all, so it must be accepted again.
"""

import hashlib
import json
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass

from sqlalchemy import Connection, func, insert, select

from control.base import clock
from control.base.db import continue_numbering
from control.base.errors import SetupError
from control.core.audit_log.mark_models import journal_marks
from control.core.keys.models import journal
from control.core.keys.store import KeyStore
from control.core.transaction import Actor, Tx
from control.core.warden import Warden

_RESTORED, _FOLLOWED = "keys_restored", "followed_until_gap"
_FOUND, _ACCEPTED = "gap_found", "gap_accepted"
_IS_LEAP = journal.c.kind.in_([_RESTORED, _FOUND])


@dataclass(frozen=True)
class Gap:
    name: str
    tenants: list[str]

    def __str__(self) -> str:
        return (
            f"The key store's journal lacks decisions that were made in {', '.join(self.tenants)}, "
            "such as erasures, withdrawals, holds and kill switches. Nothing is served until you "
            "restore a newer key store, or accept that with "
            f"`memwarden backup accept-gap {self.name} --by NAME`."
        )


def notice(key_store: KeyStore, data: Connection) -> None:
    """Before a replay moves the data's marks, or a restore replaces them."""
    marks = data.execute(select(*journal_marks.c["tenant_id", "seq"])).all()
    with key_store.database.read() as keys:
        found = {tenant: _last_lost(keys, tenant, mark) for tenant, mark in marks}
    if lost := {tenant: {"seq": seq} for tenant, seq in found.items() if seq}:
        with key_store.database.write() as keys:
            _leap(keys, _FOUND, lost)


def unaccepted(key_store: KeyStore) -> Gap | None:
    entries = select(journal).where(journal.c.kind.in_([_FOUND, _ACCEPTED])).order_by(journal.c.seq)
    waiting: dict[str, int] = {}
    with key_store.database.read() as keys:
        for entry in keys.execute(entries).all():
            if entry.kind == _ACCEPTED:
                waiting.pop(entry.tenant_id, None)
            elif not _has(keys, entry.tenant_id, json.loads(entry.facts)["seq"]):
                waiting[entry.tenant_id] = entry.seq
    name = hashlib.sha256(json.dumps(sorted(waiting.items())).encode()).hexdigest()[:8]
    return Gap(f"gap_{name}", sorted(waiting)) if waiting else None


def require_none(key_store: KeyStore) -> None:
    if gap := unaccepted(key_store):
        raise SetupError(str(gap))


def accept(warden: Warden, name: str, by: str) -> Gap:
    gap = unaccepted(warden.key_store)
    if gap is None or gap.name != name:
        raise SetupError(f"No gap is called {name}. {gap or 'The journal has none.'}")
    with warden.data.write() as data:  # first, so that none is accepted off the record
        warden.record_everywhere(data, Actor(by), "journal.gap_accepted", gap=name)
    with warden.key_store.database.write() as keys:
        _leap(keys, _ACCEPTED, {tenant: {} for tenant in gap.tenants})
    return gap


def _last_lost(keys: Connection, tenant: str, mark: int) -> int | None:
    """The number of the last entry that the journal lacks and this data has, or would need."""
    later = select(journal.c.facts).filter_by(tenant_id=tenant, kind=_FOUND)
    known = [json.loads(facts)["seq"] for facts in keys.scalars(later.where(journal.c.seq > mark))]
    if mark in known:  # this is the data that showed the gap, or a copy of it
        known = [each for each in known if each > mark]
    else:
        known.append(mark)
    return max((each for each in known if each and not _has(keys, tenant, each)), default=None)


def _has(keys: Connection, tenant: str, seq: int) -> bool:
    return bool(keys.scalar(select(journal.c.seq).filter_by(tenant_id=tenant, seq=seq)))


def _leap(keys: Connection, kind: str, facts: Mapping[str, object]) -> None:
    """The clock's numbers are past every mark that a lost journal left in any copy of the data."""
    end = keys.scalar(select(func.max(journal.c.seq))) or 0
    for seq, tenant in enumerate(sorted(facts), max(time.time_ns() // 1_000_000, end + 1)):
        entry = {"kind": kind, "facts": json.dumps(facts[tenant]), "at": clock.now()}
        keys.execute(insert(journal).values(**entry, seq=seq, tenant_id=tenant))
    continue_numbering(keys, [journal])


@contextmanager
def announcing(keys: Connection, to: set[str]) -> Iterator[None]:
    """Around a restore of keys. Has the data checked against them before it is served."""
    last = keys.scalar(select(func.max(journal.c.seq)).where(_IS_LEAP)) or 0
    earlier = select(func.count()).where(journal.c.seq < last)
    before = keys.scalar(earlier)
    yield
    facts = {"fills_a_gap": keys.scalar(earlier) != before}
    _leap(keys, _RESTORED, dict.fromkeys(to, facts))


def restores_since(keys: Connection, tenant: str, mark: int) -> list[bool]:
    """For each restore of keys that the data has yet to follow, whether it filled a gap."""
    restores = select(journal.c.facts).filter_by(tenant_id=tenant).where(_IS_LEAP)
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
