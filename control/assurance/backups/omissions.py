"""What a backup of the data leaves out, as no erasure could end it there.

A revision under a joint key has its terms and hashes under its owner's key, so that one look-up
finds all of an owner's. That key outlives the other people behind the revision, and would let
guesses at its words be tested. A restore works them out anew (`ledger.rehashing`).
"""

from sqlalchemy import Connection, select

from control.assurance.backups.tables import Row
from control.core.revisions.models import revisions, terms
from control.memory.ledger.retry_models import OF_JOINT_REVISIONS, retries
from control.recovery.store_snapshots.models import plans

_IS_JOINT = revisions.c.joint_key_id.is_not(None)


class Omissions:
    def __init__(self, data: Connection) -> None:
        self._revisions = set(data.scalars(select(revisions.c.id).where(_IS_JOINT)))
        # Each item of a batch has a hash of the whole request.
        self._requests = set(data.scalars(OF_JOINT_REVISIONS))

    def kept(self, table: str, row: Row) -> Row | None:
        if table == revisions.name and row["id"] in self._revisions:
            return row | {"fingerprint": b"", "content_hash": None}
        is_left_out = (
            (table == terms.name and row["revision_id"] in self._revisions)
            or (table == retries.name and row["key_hash"] in self._requests)
            or table == plans.name  # it names a source as it was typed, and lasts only a day
        )
        return None if is_left_out else row
