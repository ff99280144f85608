"""Runs the same searches in a migration's two indexes, and says how far the results agree."""

from collections.abc import Iterator, Sequence
from statistics import fmean

from sqlalchemy import func

from control.base.rows import fetch
from control.core.embedding.embedders import Vectors
from control.core.engines import Engines
from control.core.revisions.content import sealing_key_id
from control.core.revisions.models import vectors
from control.core.transaction import Actor, Tx
from control.core.vector_databases.backend import entry_id
from control.core.warden import Warden
from control.memory.indexes import feeding, migration, pinning, sealed
from control.memory.indexes.schemas import Comparison, NewComparison
from control.memory.ledger.index_models import PinRow
from control.rules.policy.rulings import Policy

Probe = tuple[str | None, list[Vectors]]  # a sampled memory's own id, and a vector for each pin


def compare(warden: Warden, tenant: str, actor: Actor, request: NewComparison) -> Comparison:
    feeding.drain(warden, tenant)
    index, shares = pinning.index_of(warden.engines), []
    with warden.read(tenant) as tx:
        pair = migration.both(tx, warden.engines)
        if not all(pin.built for pin in pair):
            probes = []
        elif request.queries:
            probes = list(_asked(tx, warden.engines, pair, request.queries))
        else:
            probes = list(_sampled(tx, pair, request.samples))
    for itself, asked in probes:
        results = []
        for pin, vector in zip(pair, asked, strict=True):
            hits = index.nearest(index.space(pin), vector, request.limit + 1)
            results.append(set([hit.id for hit in hits if hit.id != itself][: request.limit]))
        if most := max(map(len, results)):
            shares.append(len(results[0] & results[1]) / most)
    overlap = fmean(shares) if shares else None
    with warden.write(tenant, actor) as tx:
        if pinning.find(tx, model=pair[1].model):
            pinning.change(tx, pair[1].model, overlap=overlap)
        percent = None if overlap is None else round(100 * overlap)
        tx.record("index.compared", queries=len(shares), overlap_percent=percent)
    return Comparison(queries=len(shares), overlap=overlap, least_overlap=min(shares, default=None))


def _asked(tx: Tx, engines: Engines, pair: Sequence[PinRow], queries: list[str]) -> Iterator[Probe]:
    embedders = [pinning.embedder_of(engines, pin) for pin in pair]
    for query in map(Policy.in_force(tx, engines).screen.redact, queries):
        asked = [each.embed_query(query) for each in embedders]
        for pin, vector in zip(pair, asked, strict=True):
            pinning.require_dimensions(pin, vector.size)
        yield None, asked


def _sampled(tx: Tx, pair: Sequence[PinRow], samples: int) -> Iterator[Probe]:
    serving, other = (sealed.of_model(tx, pin.model) for pin in pair)
    query = other.order_by(func.random()).limit(samples)
    for row in fetch(tx.db, sealed.SealedVector, query).all():
        its_twin = serving.where(vectors.c.revision_id == row.revision_id)
        if twin := fetch(tx.db, sealed.SealedVector, its_twin).first():
            key = tx.keys.by_id(sealing_key_id(row))
            yield entry_id(row), [sealed.unseal(tx, key, each) for each in (twin, row)]
