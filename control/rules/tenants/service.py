from datetime import datetime

import structlog
from pydantic import BaseModel
from sqlalchemy import insert, select
from sqlalchemy.exc import IntegrityError

from audit.log import create_log
from control.access.identity import history
from control.access.tenant_keys import changes
from control.access.tenant_keys.minting import first_pair
from control.access.tenant_keys.schemas import KeyChoice
from control.base import clock
from control.base.db import EVERY_TENANT, Database
from control.base.errors import Problem, invalid
from control.base.inputs import Input, Name
from control.base.paging import Cursor, Page, page_of
from control.core.audit_log.installation import INSTALLATION
from control.core.settings.config import Settings
from control.core.tenants import tenants
from control.core.transaction import SYSTEM, Actor
from control.core.warden import Warden
from control.rules.attachments import service as attachments


class NewTenant(Input):
    id: Name
    key: KeyChoice | None = None


class Tenant(BaseModel):
    id: str
    created_at: datetime


def create(warden: Warden, actor: Actor, tenant_id: str, key: KeyChoice | None = None) -> Tenant:
    if tenant_id in {INSTALLATION, EVERY_TENANT}:
        raise invalid(f"id: {tenant_id} is reserved")
    why = (
        ", as a store in the config names it"
        if tenant_id in _configured(warden.config.settings)
        else ""
    )
    exists = Problem(409, "tenant_exists", f"That tenant exists already{why}.")
    with warden.data.read() as connection:
        if connection.execute(select(tenants).filter_by(id=tenant_id)).first():
            raise exists
    tenant = Tenant(id=tenant_id, created_at=clock.now())
    with (
        first_pair(warden.key_store, tenant_id, key or KeyChoice()) as values,
        warden.data.write() as connection,
    ):
        try:
            connection.execute(insert(tenants).values(tenant.model_dump()))
        except IntegrityError:
            raise exists from None
        create_log(connection, tenant_id)
        with warden.within(connection, tenant_id, actor) as tx:
            tx.record("tenant.created", **changes.add(tx, values) if values else {})
            history.note(tx, warden.config.settings)
            attachments.remember(tx, warden.config.settings)
    return tenant


def create_configured(warden: Warden) -> None:
    """A tenant that a store names exists from then on."""
    with warden.data.read() as connection:
        missing = _configured(warden.config.settings) - set(
            connection.scalars(select(tenants.c.id))
        )
    for tenant in sorted(missing):
        try:
            create(warden, SYSTEM, tenant)
        except Problem as problem:
            if problem.code == "key_unavailable":  # the other tenants need not wait for its KMS
                structlog.get_logger().error("tenant not created", id=tenant, cause=problem.detail)
            elif problem.code != "tenant_exists":  # another process may be starting too
                raise


def _configured(settings: Settings) -> set[str]:
    return {tenant for store in settings.stores.values() for tenant in store.tenants}


def listing(data: Database, cursor: Cursor) -> Page[Tenant]:
    with data.read() as connection:
        return page_of(
            connection, select(tenants), tenants.c.id, cursor, lambda row: Tenant(**row._mapping)
        )
