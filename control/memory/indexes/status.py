"""How a tenant's indexes stand."""

from control.base.db import in_batches
from control.base.errors import Problem
from control.core.engines import Engines
from control.core.transaction import Tx
from control.core.vector_databases.backend import IndexUnavailable
from control.memory.indexes import dense, pinning, sealed
from control.memory.indexes.schemas import IndexStatus, ModelIndex
from control.memory.ledger import outbox
from control.memory.ledger.index_models import PinRow


def report(tx: Tx, engines: Engines) -> IndexStatus:
    models = [_of_pin(tx, engines, pin) for pin in pinning.of_tenant(tx)]
    return IndexStatus(kind=pinning.index_of(engines).settings.kind, models=models)


def missing(tx: Tx, model: str) -> int:
    return sum(len(dense.in_use(tx, ids)) for ids in in_batches(dense.lacking(tx, model)))


def _of_pin(tx: Tx, engines: Engines, pin: PinRow) -> ModelIndex:
    index, indexed, problem = pinning.index_of(engines), None, None
    try:
        if not pin.built:
            index.ping()
        indexed = index.count(index.space(pin)) if pin.built else 0
        pinning.embedder_of(engines, pin)
    except (IndexUnavailable, Problem) as error:
        problem = str(error)
    return ModelIndex(
        **pin._asdict(),
        collection=index.space(pin).name if pin.dimensions else None,
        vectors=sealed.count(tx, pin.model),
        indexed=indexed,
        waiting=outbox.count(tx, pin),
        missing=missing(tx, pin.model),
        problem=problem,
    )
