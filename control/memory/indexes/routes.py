from collections.abc import Iterator
from contextlib import contextmanager

from fastapi import APIRouter

from control.access.caller import TENANT, Admin, AnyOperator, Caller
from control.base.errors import Problem
from control.core.embedding.errors import ModelUnavailable
from control.core.vector_databases.backend import IndexUnavailable
from control.memory.indexes import feeding, migration, pinning, shadow, status
from control.memory.indexes.schemas import Backfill, Comparison, Cutover, IndexStatus, NewComparison

router = APIRouter(prefix=TENANT, tags=["Vector index"])


@contextmanager
def _indexed(caller: Caller) -> Iterator[None]:
    if caller.warden.engines.index is None:
        with caller.read():  # an unknown tenant is not found, as everywhere
            raise Problem(409, "no_index", "The config has no [index] block.")
    pinning.ensure(caller.warden, caller.tenant)
    try:
        yield
    except IndexUnavailable as error:
        raise Problem(503, "index_unavailable", f"Try again: {error}.") from None
    except ModelUnavailable as error:
        raise Problem(503, "model_unavailable", str(error)) from None


def _status(caller: Caller) -> IndexStatus:
    with caller.read() as tx:
        return status.report(tx, caller.warden.engines)


@router.get("/index")
def index_status(caller: AnyOperator) -> IndexStatus:
    """Read how the tenant's index stands, for each of its models."""
    with _indexed(caller):
        return _status(caller)


@router.post("/index/rebuild")
def rebuild_index(caller: Admin) -> IndexStatus:
    """Empty the tenant's index and fill it from the ledger. No embedder is called."""
    with _indexed(caller):
        with caller.write() as tx:
            pinning.embedder_of(caller.warden.engines, pinning.of_tenant(tx)[0])
            tx.record("index.rebuild_started")
        feeding.rebuild(caller.warden, caller.tenant)
        return _status(caller)


@router.post("/index/migration")
def start_migration(caller: Admin) -> IndexStatus:
    """Begin to embed each write with the config's next model too."""
    with _indexed(caller):
        migration.start(caller.warden, caller.tenant, caller.principal.actor)
        return _status(caller)


@router.post("/index/migration/backfill")
def backfill_migration(caller: Admin) -> Backfill:
    """Embed stored memories with the next model for about ten seconds. Each sweep does so too."""
    with _indexed(caller):
        return migration.backfill(caller.warden, caller.tenant)


@router.post("/index/migration/comparison")
def compare_models(caller: Admin, body: NewComparison) -> Comparison:
    """Search with both models, and report how far their results overlap."""
    with _indexed(caller):
        return shadow.compare(caller.warden, caller.tenant, caller.principal.actor, body)


@router.post("/index/migration/cutover")
def cut_over(caller: Admin, body: Cutover) -> IndexStatus:
    """Serve recalls with the next model. The previous one is kept up until it is dropped."""
    with _indexed(caller):
        migration.cut_over(caller.warden, caller.tenant, caller.principal.actor, body)
        return _status(caller)


@router.delete("/index/migration")
def end_migration(caller: Admin) -> IndexStatus:
    """Drop the vectors of the model that is not serving. Before a cutover, that is the next."""
    with _indexed(caller):
        migration.drop(caller.warden, caller.tenant, caller.principal.actor)
        return _status(caller)
