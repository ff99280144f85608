"""Tables whose rows are themselves decisions, such as purposes and requests.

Each change puts the whole row in the journal, in place of its earlier form there, so a restore
brings these tables up to date, and what is deleted from one leaves the journal too.

Old entries are never migrated. So a column that is added to such a table must be nullable or have
a default, and none may change its name or its meaning.
"""

import json
from base64 import b64encode
from collections.abc import Mapping, Sequence
from typing import Any

from pydantic_core import to_jsonable_python
from sqlalchemy import Delete, Insert, RowMapping, Table, Update

from control.core.transaction import Tx

KIND = "row"


def execute(
    tx: Tx, change: Insert | Update | Delete, values: Sequence[Mapping[str, Any]] | None = None
) -> int:
    """The one way to change such a table. It takes others too. Returns how many rows changed."""
    table = change.table
    assert isinstance(table, Table)
    if not table.info.get("journalled"):
        return tx.db.execute(change, values).rowcount
    is_delete = isinstance(change, Delete)
    returning = change.returning(*(table.primary_key if is_delete else table.c))
    rows = tx.db.execute(returning.execution_options(journalled=True), values).mappings().all()
    for row in rows:
        note(tx, table, row, is_deleted=is_delete)
    return len(rows)


def note(tx: Tx, table: Table, row: RowMapping, *, is_deleted: bool = False) -> None:
    cells = {
        name: b64encode(value).decode() if isinstance(value, bytes) else to_jsonable_python(value)
        for name, value in row.items()
        if name not in table.info.get("positions", ())
    }
    facts = {"table": table.name, "row": cells, "deleted": is_deleted}
    tx.keys.journal_latest(about(table, row), KIND, facts)


def about(table: Table, row: RowMapping) -> str:
    return json.dumps([table.name, *(row[each.name] for each in table.primary_key)])
