"""Applies past erasures again to an attached store that was restored from a backup."""

from collections.abc import Container, Iterator

from pydantic import BaseModel, Field
from sqlalchemy import select

from control.base.errors import Problem, not_found
from control.base.inert import sendable
from control.base.inputs import Input, Name
from control.base.rows import fetch
from control.core.jobs import in_store
from control.core.keys.keyring import Keyring
from control.core.settings.config import Settings
from control.core.transaction import Actor, Tx
from control.core.warden import Warden
from control.erasures.cases import case, offboarding, resuming, service, spellings
from control.rules.fences.models import ErasureRow, erasures, has_reason, steps
from control.rules.fences.models import fences as fence_rows
from erase.reasons import Why
from stores.contract import Store, StoreError
from stores.whole_tenant import doubts_about


class NewReplay(Input):
    store: Name


class ErasureReplay(BaseModel):
    erasures: list[str] = Field(description="The cases that are running again, or anew.")
    reopened: int = Field(
        description="Identifiers that were passed over, since what is restored of someone who "
        "came back cannot be told from what is new."
    )


def replay(warden: Warden, tenant: str, actor: Actor, name: str) -> ErasureReplay:
    settings = warden.config.settings
    if name not in settings.stores_of(tenant):
        raise not_found("store of that tenant")
    has_key = not warden.key_store.is_wiped(tenant)
    nameless = _recognise_by_hash(warden, tenant, name) if has_key else set()
    with warden.write(tenant, actor) as tx:
        done = (
            _replay_known(tx, settings, name) if has_key else ErasureReplay(erasures=[], reopened=0)
        )
        for subject in nameless:
            if spellings.is_still_erased(tx, subject):
                done.erasures.append(service.open_case(tx, settings, [subject]).id)
        leaving = offboarding.case_of(tx)
        if leaving and resuming.may_delete_again(tx, leaving):
            done.erasures.append(_revisit(tx, settings, leaving, name))
        elif not has_key:
            detail = "The tenant's key is destroyed, and with it whom it had erased. Offboard it."
            raise Problem(409, "key_removed", detail)
        tx.record("erasures.replayed", store=name, cases=len(done.erasures), reopened=done.reopened)
    return done


def _revisit(tx: Tx, settings: Settings, erasure: ErasureRow, name: str) -> str:
    service.freeze_stores(tx, settings, erasure.id)
    resuming.resume(tx, erasure, "replay", [name])
    return erasure.id


def _replay_known(tx: Tx, settings: Settings, name: str) -> ErasureReplay:
    done = ErasureReplay(erasures=[], reopened=0)
    past = select(erasures).filter_by(tenant_id=tx.tenant, dry_run=False, whole_tenant=False)
    for erasure in fetch(tx.db, ErasureRow, past.order_by(erasures.c.id)).all():
        subjects = case.unseal_subjects(tx, erasure)
        fenced = [subject for subject in subjects if spellings.is_still_erased(tx, subject)]
        done.reopened += len(subjects) - len(fenced)
        if fenced and len(fenced) == len(subjects):
            done.erasures.append(_revisit(tx, settings, erasure, name))
        elif fenced:
            done.erasures.append(service.open_case(tx, settings, fenced).id)
    return done


def _recognise_by_hash(warden: Warden, tenant: str, name: str) -> set[str]:
    """After the re-check window only a keyed hash is left, so the store is read through."""
    forgotten = select(fence_rows.c.subject_hash).filter_by(tenant_id=tenant).join(erasures)
    # An id that was found to be shared, and never erased, is not erased now either.
    shared = select(steps.c.erasure_id).filter_by(tenant_id=tenant, store=name, found=0)
    forgotten = forgotten.where(erasures.c.id.not_in(shared.where(has_reason(Why.ID_SHARED))))
    with warden.read(tenant) as tx:
        hashes = set(tx.db.scalars(forgotten.where(erasures.c.sealed_subjects.is_(None))))
    if not hashes:
        return set()
    store = warden.config.store(name)
    try:
        with in_store(warden, name), store.session():
            if doubts := doubts_about(store, tenant):
                raise StoreError(doubts[0])
            return set(owners_among(store, tenant, tx.keys, hashes))
    except StoreError as error:
        raise Problem(503, "store_unavailable", f"The store could not be read: {error}.") from None


def owners_among(store: Store, tenant: str, keys: Keyring, hashes: Container[str]) -> Iterator[str]:
    """The owner of each of the tenant's records, if a spelling of it has one of these hashes."""
    owners = (r.subject for r in store.inventory() if r.tenant in (tenant, None))
    # No request can name a subject that is not valid Unicode.
    named = (each for each in owners if each and sendable(each) == each)
    return (each for each in named if hash_among(keys, each, hashes))


def hash_among(keys: Keyring, owner: str, hashes: Container[str]) -> str:
    """Empty if there is none."""
    return next((each for each in keys.usual_hashes(owner) if each in hashes), "")
