"""A row with several references, such as an edge, belongs to the record at each of its ends.

If one of them is under a legal hold, so is the row. The others then stay too, because a later
erasure could not find it without them.
"""

from collections import defaultdict
from collections.abc import Iterator

from stores.contract import IsHeld, Record, nothing_is_held
from stores.rows import Fields, Row, Where, batches
from stores.sql.family import Descent, Family


def tied_ids(family: Family, fields: Fields, where: Where, is_held: IsHeld) -> set[str]:
    """The records at the ends of each held row that hangs on those which `where` chooses."""
    if is_held is nothing_is_held or not _joining(family):
        return set()
    edges = held_edges(family, fields, Descent(family, fields, where), is_held)
    return {record.id for ends in edges for record in ends}


def held_edges(
    family: Family, fields: Fields, descent: Descent, is_held: IsHeld
) -> Iterator[set[Record]]:
    """The records at the ends of each row of the descent that hangs on a held record."""
    for table in _joining(family) if is_held is not nothing_is_held else ():
        for rows in batches(row for _, row, _ in descent.rows(table)):
            over = records_over(family, fields, table, rows)
            yield from (ends for ends in over if any(map(is_held, ends)))


def _joining(family: Family) -> list[str]:
    return [table for table in family.children if len(family.links_from(table)) > 1]


def records_over(family: Family, fields: Fields, table: str, rows: list[Row]) -> list[set[Record]]:
    """For each row, the records that it hangs on."""
    if table == family.root:
        return [{fields.owner_of(row)} for row in rows]
    over = [set[Record]() for _ in rows]
    for link in family.links_from(table):
        keys = [row.text_of(link.child.field) for row in rows]
        parents = list(family.holding(link.parent, {key for key in keys if key is not None}))
        above = records_over(family, fields, link.parent.table, parents)
        by_key = defaultdict[str | None, set[Record]](set)
        for parent, records in zip(parents, above, strict=True):
            by_key[parent.text_of(link.parent.field)] |= records
        for records, key in zip(over, keys, strict=True):
            records |= by_key[key]
    return over
