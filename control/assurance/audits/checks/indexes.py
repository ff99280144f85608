"""Compares the index of words and the vector index with the ledger, id by id."""

from collections.abc import Iterator
from typing import Any

from sqlalchemy import except_, func, select

from control.assurance.audits.observations import MAX_EXAMPLES, Audit, Observation, unchecked
from control.assurance.audits.schemas import Severity
from control.core.revisions.models import revisions, terms
from control.core.settings.config import INDEX, LEDGER
from control.core.vector_databases.backend import Backend, IndexUnavailable, entry_id
from control.memory.indexes import feeding, pinning, sealed
from control.memory.ledger import outbox
from control.memory.ledger.index_models import PinRow

_REBUILD = "Run `memwarden index rebuild`, and find what else writes to the index."


def check(audit: Audit) -> Iterator[Observation]:
    audit.require_key()
    yield from _words(audit)
    yield from (each for each in audit.missing() if each.store == INDEX)
    if index := audit.engines.index:
        with audit.read() as tx:
            models = [pin.model for pin in pinning.of_tenant(tx) if pin.built]
        try:
            index.ping()
            for model in models:
                yield from _vectors(audit, index, model)
        except IndexUnavailable as error:
            yield unchecked(error, INDEX)


def _words(audit: Audit) -> Iterator[Observation]:
    ours = revisions.c.tenant_id == audit.tenant
    owners = select(revisions.c.key_id).where(ours)
    posted = select(terms.c.revision_id).where(terms.c.key_id.in_(owners))
    with_content = select(revisions.c.id).where(ours, ~revisions.c.emptied)
    differences = (
        except_(with_content.where(revisions.c.term_count > 0), posted),
        except_(posted, with_content),
    )
    with audit.read() as tx:
        missing, strays = (
            tx.db.execute(select(func.count()).select_from(each.subquery())).scalar_one()
            for each in differences
        )
    if missing or strays:
        yield Observation(
            "word_index_differs",
            "warning",
            f"The index of words lacks {missing:,} revision(s), and has {strays:,} that are gone.",
            "The database was changed from outside. Find out how, and restore it from a backup.",
            LEDGER,
            amount=missing + strays,
            evidence={"missing": missing, "strays": strays},
        )


def _vectors(audit: Audit, index: Backend, model: str) -> Iterator[Observation]:
    with feeding.lock(audit.warden):  # so only the outbox can explain a difference
        with audit.read() as tx:
            pin = pinning.find(tx, model=model)
            if not (pin and pin.built):
                return
            names = sealed.of_model(tx, model).with_only_columns(
                *revisions.c["memory_id", "number"]
            )
            expected = set(map(entry_id, tx.db.execute(names)))
            waiting = set(map(entry_id, tx.db.execute(outbox.waiting(pin))))
        present = index.owned_by(index.space(pin), None)

    if strays := present - expected - waiting:
        # Their ids are left out: whoever wrote them chose them.
        detail = f"The index has {len(strays):,} vector(s) that the ledger does not."
        yield _about(pin, "index_strays", "critical", detail, _REBUILD, len(strays))
    if missing := expected - present - waiting:
        detail = f"The index lacks {len(missing):,} of the ledger's vectors."
        examples = sorted(missing)[:MAX_EXAMPLES]
        yield _about(pin, "index_gaps", "warning", detail, _REBUILD, len(missing), ids=examples)
    if waiting:
        detail = f"{len(waiting):,} change(s) have yet to reach the index."
        remedy = "The next sweep sends them. If they stay, the server's log says why."
        yield _about(pin, "index_behind", "advice", detail, remedy, len(waiting))
    if hits := pin.foreign_hits:
        detail = f"Recalls have dropped {hits:,} hit(s) that belonged to someone else."
        remedy = f"{_REBUILD} Then accept this finding; it opens again if the count grows."
        yield _about(pin, "foreign_hits", "warning", detail, remedy, hits)


def _about(
    pin: PinRow, kind: str, severity: Severity, detail: str, remedy: str, amount: int, **more: Any
) -> Observation:
    evidence = {"model": pin.model, **more}
    return Observation(kind, severity, detail, remedy, INDEX, pin.model, amount, evidence)
