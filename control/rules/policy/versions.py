from datetime import datetime

from pydantic import BaseModel, Field
from sqlalchemy import bindparam, insert, select

from control.base.errors import invalid
from control.base.paging import Cursor, Page, page_of
from control.base.prepared import Prepared
from control.core import journalled
from control.core.engines import Engines
from control.core.transaction import Tx
from control.rules.policy.models import PolicyVersionRow, policy_versions
from policies.rules import SAVED, TenantRules

DOCUMENT = "policy"  # its key in the cache

_OF_TENANT = select(policy_versions).filter_by(tenant_id=bindparam("tenant"))
_LATEST = Prepared(_OF_TENANT.order_by(policy_versions.c.version.desc()).limit(1), PolicyVersionRow)


class PolicyVersion(BaseModel):
    version: int = Field(description="0 until the tenant saves rules of its own.")
    rules: TenantRules
    created_by: str | None = None
    created_at: datetime | None = None


def latest_document(tx: Tx) -> tuple[int, str]:
    found: tuple[int, str] | None = tx.cache.get(DOCUMENT)
    if found is None:
        row = _latest(tx)
        found = (row.version, _unseal(tx, row)) if row else (0, "{}")
        tx.cache.put(DOCUMENT, found, len(found[1]))
    return found


def latest(tx: Tx) -> PolicyVersion:
    row = _latest(tx)
    return _present(tx, row) if row else PolicyVersion(version=0, rules=TenantRules())


def require_runnable(engines: Engines, rules: TenantRules) -> None:
    if rules.pii.names and not engines.finds_names:
        raise invalid("pii.names: needs gate.spacy_model in the server's config")
    try:
        engines.for_rules(rules.model_dump_json())
    except (ValueError, UnicodeError):
        raise invalid("the rules do not compile together; use fewer or simpler patterns") from None


def save(tx: Tx, rules: TenantRules) -> PolicyVersion:
    """Saving what is in force adds no version."""
    if (earlier := latest(tx)).rules == rules:
        return earlier
    version, document = earlier.version + 1, rules.model_dump_json().encode()
    row = {"version": version, "created_by": tx.actor.name, "created_at": tx.now}
    sealed = tx.keys.index_key.seal(document, ("policy", tx.tenant, version))
    journalled.execute(
        tx, insert(policy_versions).values(**row, tenant_id=tx.tenant, sealed=sealed)
    )
    digest = tx.keys.index_key.digest("policy", document).hex()
    tx.record("policy.saved", version=version, mode=rules.mode, digest=digest)
    return latest(tx)


def listing(tx: Tx, cursor: Cursor) -> Page[PolicyVersion]:
    query = _OF_TENANT.params(tenant=tx.tenant)
    return page_of(tx.db, query, policy_versions.c.version, cursor, lambda row: _present(tx, row))


def _latest(tx: Tx) -> PolicyVersionRow | None:
    return _LATEST.first(tx.db, {"tenant": tx.tenant})


def _unseal(tx: Tx, row: PolicyVersionRow) -> str:
    return tx.keys.index_key.unseal(row.sealed, ("policy", tx.tenant, row.version)).decode()


def _present(tx: Tx, row: PolicyVersionRow) -> PolicyVersion:
    rules = TenantRules.model_validate_json(_unseal(tx, row), context=SAVED)
    return PolicyVersion.model_construct(
        version=row.version, rules=rules, created_by=row.created_by, created_at=row.created_at
    )
