"""Changes a tenant's embedding model. All its state is the pins' roles and which vectors exist,
so any step can be stopped and asked for again."""

import time

from sqlalchemy import delete

from control.base.db import in_batches
from control.base.errors import Problem
from control.core.engines import Engines
from control.core.revisions.models import vectors
from control.core.transaction import Actor, Tx
from control.core.warden import Warden
from control.memory.indexes import dense, feeding, pinning, sealed, status
from control.memory.indexes.schemas import Backfill, Cutover
from control.memory.ledger import outbox
from control.memory.ledger.index_models import PinRow, pins

STEP_SECONDS = 10


def start(warden: Warden, tenant: str, actor: Actor) -> None:
    """From here on, each write is embedded by both models."""
    if (target := warden.engines.next_embedder) is None:
        raise _conflict("Name the new model in [index.next_embedder] of the config first.")
    with warden.write(tenant, actor) as tx:
        if pinning.find(tx, model=target.name, role="next"):
            return
        serving, *others = pinning.of_tenant(tx)
        if serving.model == target.name:
            raise _conflict("The tenant is already served by the model in [index.next_embedder].")
        if others:
            raise _conflict("An earlier migration still has two models. Drop one first.")
        pinning.add(tx, pinning.index_of(warden.engines), target.name, "next")


def backfill(warden: Warden, tenant: str) -> Backfill:
    """One step of it, at no more than the configured rate."""
    rate = pinning.index_of(warden.engines).settings.backfill_per_second
    began, done = time.monotonic(), 0
    with warden.read(tenant) as tx:
        embedder = pinning.embedder_of(warden.engines, _two(tx)[1])
        lacking = dense.lacking(tx, embedder.name)
    for ids in in_batches(lacking, min(int(rate), dense.TEXTS_PER_TRANSACTION)):
        # Hidden memories never get a vector, so a step goes on until it has embedded something.
        if done and time.monotonic() - began >= STEP_SECONDS:
            return Backfill(embedded=done, finished=False)
        done += dense.embed_batch(warden, tenant, embedder, ids)
        feeding.drain_a_little(warden, tenant)
        time.sleep(max(0, began + done / rate - time.monotonic()))
    return Backfill(embedded=done, finished=True)


def cut_over(warden: Warden, tenant: str, actor: Actor, request: Cutover) -> None:
    """Asking again changes nothing."""
    feeding.drain(warden, tenant)
    with warden.write(tenant, actor) as tx:
        serving, other = both(tx, warden.engines)
        if other.role != ("previous" if request.back else "next"):
            return
        if (missing := status.missing(tx, other.model)) > request.allow_missing:
            raise _conflict(f"{missing} memories have no vector of {other.model}. Backfill first.")
        if other.role == "next" and other.overlap is None and sealed.count(tx, serving.model) > 1:
            raise _conflict("The two models have not been compared yet.")
        pinning.change(tx, serving.model, role="next" if request.back else "previous")
        pinning.change(tx, other.model, role="serving")
        tx.record("index.cut_over", model=other.model, previous=serving.model, missing=missing)


def drop(warden: Warden, tenant: str, actor: Actor) -> None:
    """Destroy the vectors of the model that is not serving, which ends or cancels a migration."""
    with feeding.lock(warden):
        with warden.read(tenant) as tx:
            pin = _two(tx)[1]
        feeding.vacate(warden, pin)
        with warden.write(tenant, actor) as tx:
            if _two(tx)[1].model != pin.model:
                raise _conflict("A cutover happened meanwhile. Nothing was lost.")
            outbox.forget(tx, pin)
            tx.db.execute(delete(vectors).where(sealed.of_tenant(tx, vectors.c.model == pin.model)))
            tx.db.execute(delete(pins).filter_by(tenant_id=tenant, model=pin.model))
            tx.record("index.dropped", model=pin.model)


def both(tx: Tx, engines: Engines) -> list[PinRow]:
    """The serving pin and the other, whose model must be configured."""
    found = _two(tx)
    pinning.embedder_of(engines, found[1])
    return found


def _two(tx: Tx) -> list[PinRow]:
    if len(found := pinning.of_tenant(tx)) < 2:
        raise _conflict("No migration is under way.")
    return found


def _conflict(detail: str) -> Problem:
    return Problem(409, "migration_conflict", detail)
