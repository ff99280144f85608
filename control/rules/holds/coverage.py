"""Says whether a record of an attached store is under a hold, whoever's it is."""

from functools import cache

from control.base.errors import Problem
from control.core.warden import Warden
from control.rules.holds import following
from control.rules.holds import service as holds
from stores.contract import ANYONES, IsHeld, Record, nothing_is_held


def coverage(warden: Warden, usual_tenant: str) -> IsHeld:
    """A tenant's holds are read once, so that a delete and the check after it agree. The caller
    has followed those of the usual tenant."""
    with warden.data.read() as connection:
        if not holds.any_tenant_has_one(connection):
            return nothing_is_held

    @cache
    def of(tenant: str) -> IsHeld:
        try:
            if tenant != usual_tenant and following.refresh(warden, tenant):
                return lambda _: True
            with warden.read(tenant) as tx:
                subjects, sources = holds.held_subject_hashes(tx), holds.held_sources(tx)
        except Problem as problem:
            if problem.status != 404:  # a store may have tenants that memwarden does not
                raise
            return nothing_is_held

        def is_held(record: Record) -> bool:
            if record is ANYONES:
                return bool(subjects or sources)
            # A binary name is no text, so no hold gives it.
            name = (record.subject or "").encode(errors="replace").decode()
            hashes = holds.hashes_of(tx.keys, name) if subjects else ()
            return record.source in sources or not subjects.isdisjoint(hashes)

        return is_held

    return lambda record: of(record.tenant or usual_tenant)(record)
