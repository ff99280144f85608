"""Brings the journalled tables up to the rows that the journal has."""

import json
from collections import Counter
from collections.abc import Iterator
from typing import Any

import structlog
from sqlalchemy import Connection, Select, Table, delete, insert, select, update
from sqlalchemy.exc import IntegrityError

from control.assurance.backups import tables
from control.core import journalled
from control.core.copies.models import quarantine
from control.core.keys.models import journal
from control.core.transaction import Tx
from control.privacy.mentions.models import mentions
from control.privacy.request_state.models import identifiers, requests
from control.recovery.store_snapshots.models import moves
from control.rules.approvals.models import request_settings
from control.rules.holds.models import held_ids
from control.rules.incidents import incidents
from control.rules.operator_text.models import operator_texts
from control.rules.policy.models import policy_versions
from control.rules.purposes.models import purposes

# Each comes after those that it refers to.
TABLES = (
    *(purposes, policy_versions, request_settings, incidents, operator_texts, quarantine, moves),
    *(requests, identifiers, mentions, held_ids),
)
_REPLAYING = {"journalled": True}


def replay(tx: Tx, keys: Connection, since: Select[Any]) -> Counter[str]:
    """Counts the entries by table. A row has one entry, so their order does not matter."""
    applied: Counter[str] = Counter()
    for table in reversed(TABLES):
        for row in _rows(keys, since, table, deleted=True):
            tx.db.execute(delete(table).filter_by(**row), execution_options=_REPLAYING)
            applied[table.name] += 1
    for table in TABLES:
        for row in _rows(keys, since, table, deleted=False):
            applied[table.name] += _save(tx, table, row)
    return +applied


def note_older_quarantine(tx: Tx) -> None:
    """Records that left their store before the quarantine was journalled have no entry yet."""
    with tx.keys.store.database.read() as keys:
        noted = set(keys.scalars(_of_table(select(journal.c.about), quarantine)))
    ours = select(quarantine.c.id).filter_by(tenant_id=tx.tenant)
    for row in tx.db.execute(ours).mappings().all():
        if journalled.about(quarantine, row) not in noted:
            whole = tx.db.execute(select(quarantine).filter_by(**row)).mappings().one()
            journalled.note(tx, quarantine, whole)
    tx.keys.flush()  # and the data's mark stays, as it may be behind the journal


def _of_table(entries: Select[Any], table: Table) -> Select[Any]:
    return entries.where(journal.c.about.startswith(f'["{table.name}",', autoescape=True))


def _rows(
    keys: Connection, since: Select[Any], table: Table, *, deleted: bool
) -> Iterator[tables.Row]:
    entries = _of_table(since, table).order_by(journal.c.seq).execution_options(yield_per=50)
    for entry in keys.execute(entries):
        if (facts := json.loads(entry.facts))["deleted"] == deleted:
            yield tables.decoded(table, facts["row"])


def _save(tx: Tx, table: Table, row: tables.Row) -> bool:
    this = update(table).filter_by(**{each.name: row[each.name] for each in table.primary_key})
    try:
        with tx.db.begin_nested():
            if not tx.db.execute(this, row, execution_options=_REPLAYING).rowcount:
                tx.db.execute(insert(table), row, execution_options=_REPLAYING)
    except IntegrityError:  # its request was never journalled, or the data has it by another id
        structlog.get_logger().warning("journalled row does not fit", table=table.name)
        return False
    return True
