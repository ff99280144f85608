"""The sweep's work on the vector index."""

from collections.abc import Iterator
from contextlib import contextmanager

import structlog

from control.base.errors import Problem
from control.core.embedding.errors import ModelUnavailable
from control.core.vector_databases.backend import IndexUnavailable
from control.core.warden import Warden
from control.memory.indexes import dense, feeding, migration, pinning


def tend(warden: Warden, tenant: str) -> int:
    """Returns how many vectors were made."""
    if warden.engines.index is None:
        return dense.backfill(warden, tenant)
    pinning.ensure(warden, tenant)
    with _postponed():  # first, so that no deletion waits for an embedder
        feeding.mend(warden, tenant)
        feeding.clear_unpinned(warden, tenant)
    made = dense.backfill(warden, tenant)
    with warden.read(tenant) as tx:
        is_migrating = pinning.find(tx, role="next") is not None
    with _postponed():
        if is_migrating:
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
