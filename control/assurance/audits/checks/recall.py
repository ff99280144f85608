"""Tries each part of recall that needs a model, and looks at which models made the vectors."""

from collections.abc import Iterator

from sqlalchemy import func, select

from control.assurance.audits.observations import Audit, Observation, Off
from control.assurance.audits.schemas import Severity
from control.core.embedding.errors import ModelUnavailable
from control.core.revisions.models import revisions, vectors
from control.memory.indexes import pinning, status
from control.memory.ledger.index_models import PinRow

_TRIAL = "A trial."


def check(audit: Audit) -> Iterator[Observation]:
    audit.require_key()
    engines, ours = audit.engines, revisions.c.tenant_id == audit.tenant
    # Vectors of one name and two lengths come from two models as well.
    kinds = (vectors.c.model, func.length(vectors.c.sealed))
    counted = select(*kinds, func.count()).join(revisions).where(ours).group_by(*kinds)
    with audit.read() as tx:
        if not tx.db.scalar(select(revisions.c.id).where(ours, ~revisions.c.external).limit(1)):
            raise Off("The tenant has no governed memory to recall.")
        pins = pinning.of_tenant(tx) if engines.index else []
        stored = [(model, count) for model, _, count in tx.db.execute(counted.order_by(*kinds))]
    serving = pins[0].model if pins else engines.embedder and engines.embedder.name

    if serving:
        yield from _dense_arm(audit, serving, pins[0] if pins else None)
        yield from _mixture(stored, {pin.model for pin in pins} or {serving})
    else:
        severity: Severity = "warning" if stored else "advice"
        yield _off("dense", "No embedder is configured.", "Add [embedder] to the config.", severity)
    if engines.reranker:
        try:
            engines.reranker.score(_TRIAL, [_TRIAL])
        except ModelUnavailable as error:
            yield _off("rerank", str(error), "Mend the model in [reranker].")


def _dense_arm(audit: Audit, model: str, pin: PinRow | None) -> Iterator[Observation]:
    migrate = "Put the pinned model back, name the new one in [index.next_embedder], and migrate."
    if (embedder := audit.engines.embedders.get(model)) is None:
        yield _off("dense", f"The index is pinned to {model}, which the config lacks.", migrate)
        return
    try:
        size = embedder.embed_query(_TRIAL).size
    except ModelUnavailable as error:
        yield _off("dense", str(error), "Mend the model in [embedder].")
        return
    if pin and pin.dimensions not in (None, size):
        yield _off("dense", f"{model} gives {size} dimensions, not {pin.dimensions}.", migrate)
    elif pin and pin.dimensions and not pin.built:
        yield _off("index", "The index is not built.", "Run `memwarden index rebuild`.")
    with audit.read() as tx:
        missing = status.missing(tx, model)
    if missing:
        detail = f"{missing:,} memories have no vector of {model}, so only their words find them."
        remedy = "Run `memwarden retention sweep`, which embeds them."
        yield Observation("vectors_missing", "advice", detail, remedy, amount=missing)


def _mixture(stored: list[tuple[str, int]], expected: set[str]) -> Iterator[Observation]:
    evidence = {"vectors": [{"model": model, "count": count} for model, count in stored]}
    models = {model for model, _ in stored}
    if models - expected or len(models) < len(stored):
        detail = "The vectors are not all from the model in use, and cannot be compared."
        remedy = "Run `memwarden retention sweep`, which replaces those of another model's name."
        yield Observation("mixed_models", "warning", detail, remedy, evidence=evidence)
    elif len(expected) > 1:
        detail = "A change of embedding model is under way, so two sets of vectors are kept."
        remedy = "Cut over, and end the migration. See `memwarden index --help`."
        yield Observation("mixed_models", "advice", detail, remedy, evidence=evidence)


def _off(arm: str, cause: str, remedy: str, severity: Severity = "warning") -> Observation:
    detail = f"Recall runs without its {arm} arm. {cause}"
    return Observation("arm_off", severity, detail, remedy, key=arm, evidence={"arm": arm})
