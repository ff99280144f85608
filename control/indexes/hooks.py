"""All that the ledger, erasures and the sweep need to know of the vector index."""

from collections.abc import Iterator
from contextlib import contextmanager

import structlog
from sqlalchemy import ColumnElement

from control.config import Settings
from control.embedding.errors import ModelUnavailable
from control.errors import Problem
from control.indexes import feeding, migration, outbox, pinning
from control.indexes.backend import IndexUnavailable
from control.indexes.store import IndexStore, WholeIndex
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
    return {INDEX: settings.index.kind} if settings.index else {}


def erasure_stores(warden: Warden) -> dict[str, Store]:
    return {INDEX: IndexStore(warden)} if warden.engines.index else {}


def offboarding_stores(warden: Warden) -> dict[str, Store]:
    return {INDEX: WholeIndex(warden)} if warden.engines.index else {}


def tend(warden: Warden, tenant: str) -> int:
    """A sweep's part. Returns how many vectors were made."""
    if warden.engines.index is None:
        return dense.backfill(warden, tenant)
    pinning.ensure(warden, tenant)
    with _postponed():  # first, so that no deletion waits for an embedder
        feeding.mend(warden, tenant)
        feeding.clear_unpinned(warden, tenant)
    made = dense.backfill(warden, tenant)
    with _postponed():
        if migration.under_way(warden, tenant):
            made += migration.backfill(warden, tenant).embedded
        if made:
            feeding.drain(warden, tenant)
    return made


@contextmanager
def _postponed() -> Iterator[None]:
    try:
        yield
    except (IndexUnavailable, ModelUnavailable, Problem) as error:
        structlog.get_logger().warning("indexing postponed", cause=str(error))
