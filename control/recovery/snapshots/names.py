"""A name that an operator gives a snapshot may be about a person, so it is an operator text.

The column `name` is for those that memwarden gives, after a schedule, an incident or a rollback.
"""

from collections.abc import Iterable

from control.core.transaction import Tx
from control.rules.operator_text import service as texts


def keep(tx: Tx, snapshot_id: str, typed: str | None) -> None:
    texts.keep(tx, snapshot_id, {"name": typed})


def of(tx: Tx, snapshot_id: str, column: str | None) -> str | None:
    return texts.of(tx, snapshot_id).get("name", column)


def end(tx: Tx, snapshot_ids: Iterable[str]) -> None:
    for each in snapshot_ids:
        texts.end(tx, (row for row in texts.rows(tx, item_id=each) if row.sealed))
