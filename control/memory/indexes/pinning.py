"""Which model, of how many dimensions, each of a tenant's indexes holds."""

from sqlalchemy import delete, func, insert, select, update

from control.base.errors import Problem
from control.base.rows import fetch, fetch_by
from control.core.embedding.embedders import Embedder
from control.core.engines import Engines
from control.core.revisions.content import sealing_key_id
from control.core.revisions.models import vectors
from control.core.transaction import SYSTEM, Tx
from control.core.vector_databases.backend import Backend
from control.core.warden import Warden
from control.memory.indexes import sealed
from control.memory.ledger.index_models import PinRow, Role, pins


def index_of(engines: Engines) -> Backend:
    assert engines.index is not None
    return engines.index


def of_tenant(tx: Tx) -> list[PinRow]:
    """The serving one first."""
    query = select(pins).filter_by(tenant_id=tx.tenant).order_by(pins.c.role.desc())
    return list(fetch(tx.db, PinRow, query))


def find(tx: Tx, **match: str) -> PinRow | None:
    return fetch_by(tx.db, PinRow, tenant_id=tx.tenant, **match).first()


def change(tx: Tx, model: str, **values: object) -> PinRow:
    changed = update(pins).filter_by(tenant_id=tx.tenant, model=model).values(values)
    return fetch(tx.db, PinRow, changed.returning(pins)).one()


def ensure(warden: Warden, tenant: str) -> list[PinRow]:
    """The tenant's pins. Its first is to the model that is configured when it is first needed."""
    with warden.read(tenant) as tx:
        found = of_tenant(tx)
    if found or not (embedder := warden.engines.embedder):
        return found
    with warden.write(tenant, SYSTEM) as tx:
        if not of_tenant(tx):
            add(tx, index_of(warden.engines), embedder.name, "serving")
        return of_tenant(tx)


def add(tx: Tx, index: Backend, model: str, role: Role) -> None:
    """The ledger may have vectors of the model already. The newest decides the dimensions."""
    query = sealed.of_model(tx, model).order_by(vectors.c.revision_id.desc()).limit(1)
    dimensions = None
    if newest := tx.db.execute(query).first():
        dimensions = sealed.unseal(tx, tx.keys.by_id(sealing_key_id(newest)), newest).size
        misfit = func.length(vectors.c.sealed) != len(newest.sealed)
        tx.db.execute(delete(vectors).where(sealed.of_tenant(tx, vectors.c.model == model, misfit)))
    pin = {"tenant_id": tx.tenant, "model": model, "role": role, "dimensions": dimensions}
    isolation = index.settings.isolation(tx.tenant)
    tx.db.execute(insert(pins).values(**pin, isolation=isolation, built=False, foreign_hits=0))
    tx.record("index.pinned", model=model, role=role)


def embedder_of(engines: Engines, pin: PinRow) -> Embedder:
    if embedder := engines.embedders.get(pin.model):
        return embedder
    raise _mismatch(f"The index is pinned to the model {pin.model}, which the config lacks.")


def require_dimensions(pin: PinRow, dimensions: int) -> None:
    if pin.dimensions not in (None, dimensions):
        raise _mismatch(
            f"The index is pinned to {pin.dimensions} dimensions, "
            f"but the model {pin.model} now gives {dimensions}."
        )


def _mismatch(cause: str) -> Problem:
    remedy = "Put the pinned model back, name the new one in [index.next_embedder], and migrate."
    return Problem(409, "index_mismatch", f"{cause} {remedy}")
