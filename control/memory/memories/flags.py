"""Points out the earlier memories that a write nearly repeats or contradicts."""

from collections.abc import Collection, Iterator
from typing import Protocol

from sqlalchemy import func, select

from control.base.prepared import Prepared, one_of
from control.base.rows import columns_of
from control.core.revisions import content
from control.core.revisions.content import Flag
from control.core.revisions.models import revisions
from control.core.transaction import Tx
from control.memory.ledger import visibility
from control.memory.words.likeness import Reading, relation

_SMALL_BYTES = 2048  # a batch may keep ten such revisions for each of its writes


class _Earlier(content.Sealed, visibility.Purposed, Protocol): ...


_CURRENT = select(*columns_of(revisions, _Earlier)).where(
    one_of(revisions.c.id, "ids"), visibility.is_current(revisions)
)
_ANY = Prepared(_CURRENT, _Earlier)
_SMALL = Prepared(_CURRENT.where(func.length(revisions.c.sealed) <= _SMALL_BYTES), _Earlier)


class Comparer:
    def __init__(self, tx: Tx, likely: Collection[int]) -> None:
        """It fetches the `likely` revisions ahead, with one query."""
        self._tx = tx
        rows = _SMALL.all(tx.db, {"ids": likely, "now": tx.now}) if likely else []
        self._rows = {row.id: row for row in rows}
        self._readings: dict[int, Reading] = {}

    def flags(self, ids: list[int], purpose: str, reading: Reading, own_id: str) -> list[Flag]:
        """Only what the writer may see is pointed out. Few are related, so that is asked last."""
        related = {
            row.id: (row.memory_id, kind)
            for row, earlier in self._read(ids, purpose)
            if row.memory_id != own_id and (kind := relation(reading, earlier))
        }
        if not related:
            return []
        kinds = dict(related[each] for each in sorted(visibility.among(self._tx, purpose, related)))
        return [Flag(kind=kind, id=memory_id) for memory_id, kind in sorted(kinds.items())]

    def _read(self, ids: list[int], purpose: str) -> Iterator[tuple[_Earlier, Reading]]:
        tx, rows = self._tx, [self._rows[each] for each in ids if each in self._rows]
        if others := [each for each in ids if each not in self._rows]:
            rows += _ANY.all(tx.db, {"ids": others, "now": tx.now})
        rows = [row for row in rows if row.purpose == purpose]
        yield from ((row, self._readings[row.id]) for row in rows if row.id in self._readings)
        if unread := [row for row in rows if row.id not in self._readings]:
            for row, body in content.unseal_each(unread, tx.keys):
                reading = Reading(body.text)
                if row.id in self._rows:
                    self._readings[row.id] = reading
                yield row, reading
