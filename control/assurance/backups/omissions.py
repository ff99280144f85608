"""What a backup of the data leaves out, as no erasure could end it there.

A revision under a joint key has its terms and hashes under its owner's key, so that one look-up
finds all of an owner's. That key outlives the other people behind the revision, and would let
guesses at its words be tested. A restore works them out anew (`ledger.rehashing`).
"""

from sqlalchemy import Connection, and_, select

from control.assurance.backups.tables import Row
from control.core.revisions.models import revisions, terms
from control.memory.memories.models import retries
from control.recovery.store_snapshots.models import plans

_IS_JOINT = revisions.c.joint_key_id.is_not(None)
_WRITTEN = and_(*(revisions.c[name] == retries.c[name] for name in ("memory_id", "number")))


class Omissions:
    def __init__(self, data: Connection) -> None:
        self._revisions = set(data.scalars(select(revisions.c.id).where(_IS_JOINT)))
        # Each item of a batch has a hash of the whole request.
        requests = select(retries.c.key_hash).join_from(retries, revisions, _WRITTEN)
        self._requests = set(data.scalars(requests.where(_IS_JOINT)))

    def kept(self, table: str, row: Row) -> Row | None:
        if table == revisions.name and row["id"] in self._revisions:
            return row | {"fingerprint": b"", "content_hash": None}
        is_left_out = (
            (table == terms.name and row["revision_id"] in self._revisions)
            or (table == retries.name and row["key_hash"] in self._requests)
            or table == plans.name  # it names a source as it was typed, and lasts only a day
        )
        return None if is_left_out else row
