"""A switch refuses writes here, and hides memories through the visibility rule."""

import json
from collections.abc import Collection
from datetime import datetime
from functools import lru_cache, partial
from typing import Any, Protocol

from sqlalchemy import func, insert, select, update

from control.base.db import in_batches
from control.base.errors import Problem, invalid, not_found
from control.base.ids import new_id
from control.base.paging import Page, page_of
from control.base.prepared import Prepared, one_of
from control.base.rows import columns_of, fetch
from control.core.audit_log import milestones
from control.core.keys.keyring import Keyring
from control.core.revisions import banks
from control.core.revisions.models import memories, revisions
from control.core.transaction import Tx
from control.rules.operator_text import service as texts
from control.rules.switches import source_index as known_sources
from control.rules.switches import sources
from control.rules.switches.models import IN_FORCE, SWITCHED_COLUMN, SwitchRow, switches
from control.rules.switches.schemas import NewSwitch, Switch, SwitchFilter, ThrownSwitch

WHOLE_TENANT = ""


class _Thrown(Protocol):
    id: str
    scope: str
    target: str


_ON = select(*columns_of(switches, _Thrown)).where(IN_FORCE)
_USUAL = (*SWITCHED_COLUMN, *sources.PATTERN_SCOPES, "tenant_writes", "turn")
_ARE_ON = Prepared(select(*(_ON.filter_by(scope=each).exists().label(each) for each in _USUAL)))
_NAMING = Prepared(
    _ON.where(one_of(switches.c.scope, "scopes"), one_of(switches.c.target, "targets")), _Thrown
)


def throw(tx: Tx, request: NewSwitch) -> ThrownSwitch:
    scope, name = request.scope, request.target or WHOLE_TENANT
    if scope == "bank":
        banks.require(tx, name)
    by_source = scope in sources.SOURCE_SCOPES
    named = (
        known_sources.hashes(tx, known_sources.Sought.of(tx, scope, name)) if by_source else {name}
    )
    matches = _matches(tx, "source" if by_source else scope, named)
    # A source or a writer may be blocked before its first write. A memory must exist.
    if scope == "memory" and not matches:
        raise not_found("memory")
    # No source can join a domain or prefix meanwhile, as its first write is refused.
    parts = {"source": sorted(named)} if scope in sources.PATTERN_SCOPES else {}
    target = tx.keys.source_hash(name) if by_source else name
    source = name if by_source else None
    switch = _throw(tx, scope, target, source, request.reason, request.ends_at, parts)
    return ThrownSwitch(**dict(switch), matches=matches)


def hide(
    tx: Tx,
    scope: str,
    positions: Collection[int],
    turns: Collection[str],
    reason: str,
    ends_at: datetime | None,
) -> Switch:
    """Throw a switch on single revisions, and on further writes under these trace hashes."""
    parts = {"revision": sorted(map(str, positions)), "turn": sorted(turns)}
    return _throw(tx, scope, "", None, reason, ends_at, parts)


def spare(tx: Tx, switch_id: str, positions: Collection[int]) -> None:
    """Lift a switch from some of its revisions. It only allows, and so is not journalled."""
    on = update(switches).filter_by(tenant_id=tx.tenant, lifted_at=None, scope="revision")
    on = on.filter_by(part_of=switch_id).values(lifted_at=tx.now)
    batches = (on.where(switches.c.target.in_(each)) for each in in_batches(map(str, positions)))
    if count := sum(tx.db.execute(batch).rowcount for batch in batches):
        milestones.record(tx, "switch.narrowed", switch_id, revisions=count)


def spared(tx: Tx, switch_id: str) -> set[int]:
    """The positions of the revisions from which it was lifted ahead of the rest."""
    whole = tx.db.scalar(select(switches.c.lifted_at).filter_by(id=switch_id))
    lifted = switches.c.lifted_at < whole if whole else switches.c.lifted_at.is_not(None)
    parts = select(switches.c.target).filter_by(part_of=switch_id, scope="revision").where(lifted)
    return set(map(int, tx.db.scalars(parts)))


def stop_writes(tx: Tx, owner: str, reason: str) -> None:
    """Throw a switch on all writes, with an id that starts with its owner's."""
    _throw(tx, "tenant_writes", WHOLE_TENANT, None, reason, None, {}, prefix=f"sw_{owner}")


def stops_writes(tx: Tx, owner: str) -> bool:
    its_own = _ON.where(switches.c.id.startswith(f"sw_{owner}_", autoescape=True))
    return bool(tx.db.execute(its_own, {"tenant": tx.tenant, "now": tx.now}).first())


def lift(tx: Tx, switch_id: str) -> None:
    if not lift_if_on(tx, switch_id):
        raise not_found("active kill switch")


def lift_if_on(tx: Tx, switch_id: str, action: str = "switch.lifted") -> bool:
    if was_on := _mark_lifted(tx, switch_id, tx.now):
        milestones.record(tx, action, switch_id)
        tx.keys.journal("switch_lifted", id=switch_id)
    return was_on


def lift_ended(tx: Tx) -> None:
    """They ceased to bind at their end. This only puts that on record."""
    ended = select(switches.c.id).filter_by(tenant_id=tx.tenant, lifted_at=None, part_of=None)
    for switch_id in tx.db.scalars(ended.where(switches.c.ends_at <= tx.now)).all():
        lift_if_on(tx, switch_id, "switch.ended")


def replay(tx: Tx, kind: str, facts: dict[str, Any], at: datetime) -> None:
    """Apply an entry of the journal to data that may not have it."""
    if kind == "switch_lifted":
        _mark_lifted(tx, facts["id"], at)
    elif not tx.db.scalar(select(switches.c.id).filter_by(id=facts["id"])):
        _insert(tx, facts, bytes.fromhex(facts["sealed"]), at)


def require_writable(tx: Tx, **targets: str) -> None:
    require_off(tx, tenant_writes=WHOLE_TENANT, **targets)


def require_off(tx: Tx, **targets: str) -> None:
    """Refuse a write if a switch is on for one of these targets, given by scope."""
    if scope := first_on(tx, **targets):
        raise Problem(403, "kill_switch", f"A kill switch of scope {scope} stops this write.")


def first_on(tx: Tx, **targets: str) -> str | None:
    """A `source` is given as its id, which a switch on a domain or a prefix may name too."""
    asked = {"tenant": tx.tenant, "now": tx.now}

    def find_unused() -> frozenset[str]:
        [are_on] = _ARE_ON.tuples(tx.db, asked)
        return frozenset(scope for scope, is_on in zip(_USUAL, are_on, strict=True) if not is_on)

    unused = tx.cache.fetch("unused scopes", find_unused)
    named = {scope: {target} for scope, target in targets.items() if scope not in unused}
    if source_id := targets.get("source"):
        by_source = (scope for scope in sources.SOURCE_SCOPES if scope not in unused)
        named |= {scope: _hashes_naming(tx.keys, scope, source_id) for scope in by_source}
    if not named:
        return None
    wanted = {"scopes": list(named), "targets": list(set[str]().union(*named.values()))}
    rows = _NAMING.all(tx.db, asked | wanted)
    on = (row.scope for row in rows if row.target in named[row.scope])
    return min(on, key=lambda scope: (scope in sources.PATTERN_SCOPES, scope), default=None)


class OnSources:
    """The switches in force that name sources, for the records of attached stores."""

    def __init__(self, tx: Tx) -> None:
        query = _ON.filter_by(part_of=None).where(switches.c.scope.in_(sources.SOURCE_SCOPES))
        rows = fetch(tx.db, _Thrown, query, {"tenant": tx.tenant, "now": tx.now}).all()
        self.ids, self._rows = [row.id for row in rows], rows
        self._hashes = lru_cache(256)(partial(_hashes_naming, tx.keys))

    def naming(self, source: str | None) -> list[str]:
        """Their ids."""
        return [r.id for r in self._rows if source and r.target in self._hashes(r.scope, source)]


def _hashes_naming(keys: Keyring, scope: str, source_id: str) -> set[str]:
    return set(map(keys.source_hash, sources.targets_naming(scope, source_id)))


def move_texts(tx: Tx) -> int:
    """Of format 1, to `operator_text`. Returns how many switches had them."""
    older = select(switches).filter_by(tenant_id=tx.tenant).where(switches.c.sealed != b"")
    rows = fetch(tx.db, SwitchRow, older).all()
    for row in rows:
        given = _older_texts(tx, row)
        source = given["target"] if row.scope in sources.SOURCE_SCOPES else None
        _keep_texts(tx, row.id, row.scope, row.target, source, given["reason"])
        tx.db.execute(update(switches).filter_by(id=row.id).values(sealed=b""))
    texts.drop_from_journal(tx, "switch_thrown", {row.id for row in rows})
    return len(rows)


def get(tx: Tx, switch_id: str) -> Switch:
    query = select(switches).filter_by(tenant_id=tx.tenant, id=switch_id, part_of=None)
    if row := fetch(tx.db, SwitchRow, query).first():
        return _present(tx, row)
    raise not_found("kill switch")


def listing(tx: Tx, wanted: SwitchFilter) -> Page[Switch]:
    query = select(switches).filter_by(tenant_id=tx.tenant, part_of=None)
    if wanted.in_force:
        query = query.where(IN_FORCE).params(tenant=tx.tenant, now=tx.now)
    return page_of(tx.db, query, switches.c.id, wanted, lambda row: _present(tx, row))


def _throw(
    tx: Tx,
    scope: str,
    target: str,
    source: str | None,
    reason: str,
    ends_at: datetime | None,
    parts: dict[str, list[str]],
    prefix: str = "sw",
) -> Switch:
    if ends_at and ends_at <= tx.now:
        raise invalid("ends_at: must be in the future")
    switch_id = new_id(prefix)
    facts = {"scope": scope, "target": target, "ends_at": ends_at and ends_at.isoformat()}
    entry = {"id": switch_id, **facts, "parts": parts}
    _insert(tx, entry, b"", tx.now)
    _keep_texts(tx, switch_id, scope, target, source, reason)
    milestones.record(tx, "switch.thrown", switch_id, **facts)
    tx.keys.journal("switch_thrown", **entry, sealed="")
    return get(tx, switch_id)


def _insert(tx: Tx, entry: dict[str, Any], sealed: bytes, at: datetime) -> None:
    ends_at = entry["ends_at"] and datetime.fromisoformat(entry["ends_at"])
    row = {
        "tenant_id": tx.tenant,
        "created_by": tx.actor.name,
        "created_at": at,
        "ends_at": ends_at,
    }
    whole = {name: entry[name] for name in ("id", "scope", "target")}
    parts = [
        {"id": new_id("sw"), "scope": scope, "target": each, "sealed": b"", "part_of": entry["id"]}
        for scope, targets in entry["parts"].items()
        for each in targets
    ]
    rows = [{**whole, "sealed": sealed, "part_of": None}, *parts]
    tx.db.execute(insert(switches), [row | each for each in rows])


def _mark_lifted(tx: Tx, switch_id: str, at: datetime) -> bool:
    on = update(switches).filter_by(lifted_at=None).values(lifted_at=at)
    if not tx.db.execute(on.filter_by(tenant_id=tx.tenant, id=switch_id, part_of=None)).rowcount:
        return False
    tx.db.execute(on.filter_by(part_of=switch_id))
    return True


def _keep_texts(
    tx: Tx, switch_id: str, scope: str, target: str, source: str | None, reason: str
) -> None:
    about = texts.subjects_of(tx, [target] if scope == "memory" else [])
    texts.keep(tx, switch_id, {"target": source, "reason": reason}, about)


def _older_texts(tx: Tx, row: SwitchRow) -> dict[str, Any]:
    if not row.sealed:
        return {}
    return dict(json.loads(tx.keys.index_key.unseal(row.sealed, ("switch", row.id))))


def _present(tx: Tx, row: SwitchRow) -> Switch:
    target = texts.REMOVED if row.scope in sources.SOURCE_SCOPES else row.target or None
    given = {"target": target, "reason": texts.REMOVED} | _older_texts(tx, row)
    switch = Switch(**row._asdict() | given | texts.of(tx, row.id))
    if switch.ends_at and switch.ends_at <= (switch.lifted_at or tx.now):
        switch.lifted_at = switch.ends_at
    return switch


def _matches(tx: Tx, scope: str, targets: set[str]) -> int:
    if scope not in SWITCHED_COLUMN:
        return 0
    count = select(func.count()).select_from(revisions)
    if scope == "memory":  # with the tenant in the filter, SQLite would read all of its revisions
        ours = select(memories.c.id).filter_by(tenant_id=tx.tenant)
        targets = set(tx.db.scalars(ours.where(memories.c.id.in_(targets))))
    else:
        count = count.filter_by(tenant_id=tx.tenant)
    column = revisions.c[SWITCHED_COLUMN[scope]]
    return sum(tx.db.scalar(count.where(column.in_(each))) or 0 for each in in_batches(targets))
