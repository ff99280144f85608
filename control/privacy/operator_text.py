"""Ends what operators typed about a person who is erased, unless a hold keeps it."""

from collections.abc import Callable, Collection
from functools import cache

from sqlalchemy import select, update

from control.core.transaction import Tx
from control.memory.ledger import disposal
from control.memory.ledger.snapshot_models import snapshots
from control.privacy.mentions.terms import Terms, telling_piece
from control.recovery import incident_cases
from control.recovery.snapshots import names as snapshot_names
from control.recovery.snapshots.models import schedules
from control.recovery.store_snapshots.models import snapshots as store_snapshots
from control.recovery.taint.scanning import fold
from control.rules.holds import service as holds
from control.rules.incidents import incidents
from control.rules.operator_text import service as texts
from control.rules.operator_text.models import OperatorTextRow
from control.rules.switches import service as switches
from stores.identifiers import canonical, value_of

SHORTEST_NUMBER = 6  # in digits. A shorter one in a text is likelier a page's or a ticket's
_WITH_THEIR_SWITCHES = select(*incidents.c["id", "switch_id", "suspects_switch_id"])


def end_about(tx: Tx, names: Collection[str]) -> None:
    """A text that names the person goes whole, as the rest of it is about them too. So does the
    reason for an item whose target names them."""
    is_named = _Names(names).are_in
    _move_older(tx)
    _move_older_snapshot_names(tx, is_named)
    standing = [row for row in texts.rows(tx, due=False) if row.sealed]
    naming = _about(tx, standing, is_named, set(map(tx.keys.value_hash, names)))
    items = {row.item_id for row in naming}
    items.update(*tx.db.execute(_WITH_THEIR_SWITCHES.where(incidents.c.id.in_(items))))
    texts.mark_due(
        tx, (r for r in standing if r.item_id in items and (r.field == "reason" or r in naming))
    )
    _end_due(tx)


def sweep(tx: Tx) -> None:
    _move_older(tx)
    _end_due(tx)


def _move_older(tx: Tx) -> None:
    if sum(each.move_texts(tx) for each in (switches, holds, incident_cases)):
        disposal.request_scrub(tx)


def _move_older_snapshot_names(tx: Tx, is_named: Callable[[str], bool]) -> None:
    """Format 1 kept typed names in clear. Only those that must end are moved, as the others
    cannot be told from the many that a deleted schedule gave."""
    is_typed = {
        snapshots: ~snapshots.c.for_undo
        & snapshots.c.name.not_in(select(incidents.c.id))
        & snapshots.c.name.not_in(select(schedules.c.name).filter_by(tenant_id=tx.tenant)),
        store_snapshots: store_snapshots.c.kind == "manual",
    }
    for table, condition in is_typed.items():
        typed = select(*table.c["id", "name"]).filter_by(tenant_id=tx.tenant).where(condition)
        for snapshot_id, name in tx.db.execute(typed).all():
            if name and is_named(name):
                snapshot_names.keep(tx, snapshot_id, name)
                tx.db.execute(update(table).filter_by(id=snapshot_id).values(name=None))
                disposal.request_scrub(tx)


def _end_due(tx: Tx) -> None:
    if not (due := texts.rows(tx, due=True)):
        return
    in_force = holds.in_force(tx)
    held = {each.id for each in in_force}
    held.update(*tx.db.execute(_WITH_THEIR_SWITCHES.where(incidents.c.hold_id.in_(held))))
    is_named = _Names([h.target for h in in_force if h.scope == "subject" and h.target]).are_in
    held.update(row.item_id for row in _about(tx, due, is_named, holds.held_subject_hashes(tx)))
    if free := [row for row in due if row.item_id not in held]:
        texts.end(tx, free)
        tx.record("operator_text.ended", items=sorted({row.item_id for row in free}))


def _about(
    tx: Tx, rows: list[OperatorTextRow], is_named: Callable[[str], bool], hashes: set[str]
) -> list[OperatorTextRow]:
    opened = texts.opened(tx, rows)
    return [row for row, text in opened if is_named(text) or hashes.intersection(row.about.split())]


class _Names:
    def __init__(self, names: Collection[str]) -> None:
        self._whole = {value_of(canonical(each)) for each in names}
        values = {*self._whole, *map(value_of, names)}
        sought = (v for v in values if not v.isdecimal() or len(v) >= SHORTEST_NUMBER)
        # Links give thousands of names, whose patterns would take seconds under the write lock.
        self._pieces = {each: telling_piece(each) for each in sought}
        self._terms = cache(Terms)

    def are_in(self, text: str) -> bool:
        """A name that is too short to be searched for may still be all of a target."""
        folded = fold(text)
        likely = tuple(name for name, piece in self._pieces.items() if piece in folded)
        return self._terms(likely).are_in(text) or canonical(text) in self._whole
