"""All that the ledger, erasures and the sweep need to know of the vector index."""

from sqlalchemy import ColumnElement

from control.config import Settings
from control.indexes import outbox
from control.recall import dense
from control.transaction import Tx
from control.warden import Warden
from stores.contract import Store

INDEX = "index"


def before_vectors_go(tx: Tx, where: ColumnElement[bool]) -> None:
    """Call it just before any delete from `vectors`, with that delete's WHERE clause."""
    outbox.note(tx, where, deletion=True)


def erasure_kinds(settings: Settings) -> dict[str, str]:
    """The kind of each governed store beside the ledger, by name."""
    return {}


def erasure_stores(warden: Warden) -> dict[str, Store]:
    return {}


def tend(warden: Warden, tenant: str) -> int:
    """A sweep's part. Returns how many vectors were made."""
    return dense.backfill(warden, tenant)
