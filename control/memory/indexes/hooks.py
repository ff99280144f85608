"""All that the ledger, erasures and the sweep need to know of the vector index."""

from collections.abc import Iterator
from contextlib import contextmanager

import structlog
from sqlalchemy import ColumnElement

from control.base.errors import Problem
from control.core.embedding.errors import ModelUnavailable
from control.core.settings.config import Settings
from control.core.transaction import Tx
from control.core.vector_databases.backend import IndexUnavailable
from control.core.warden import Warden
from control.erasures.governed.index import IndexStore, WholeIndex
from control.memory.indexes import dense, feeding, migration, pinning
from control.memory.ledger import outbox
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
