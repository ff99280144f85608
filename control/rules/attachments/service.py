"""A store that the config gives a tenant is *attached*. One that an earlier config gave it is
*missing*, until an admin declares it *detached*. A config that names it again attaches it again.

A link is remembered in the same way, as `link:NAME`. No erasure visits it."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Any, Literal

from pydantic import BaseModel, Field
from sqlalchemy import delete, insert, select

from control.base.errors import Problem, not_found
from control.base.paging import Cursor, Page, page_of
from control.base.rows import fetch, fetch_by
from control.core.settings.config import INDEX, LEDGER, LINK, Settings
from control.core.tenants import tenants
from control.core.transaction import SYSTEM, Tx
from control.core.warden import Warden
from control.rules.attachments.models import AttachmentRow, attachments
from control.rules.external_locations.service import KINDS as OUTSIDE

MISSING = (
    "the store is no longer in the config for this tenant. Pass the right --config, or, if it is "
    "gone for good, have an admin run `memwarden stores detach`"
)
MISSING_LINK = (
    "it is no longer in the config for this tenant. Pass the right --config, or, if it is gone for "
    "good, have an admin run `memwarden stores detach link:{}`"
)
_A_LINK = "link"  # in place of a store's kind


class Attachment(BaseModel):
    name: str
    kind: str
    state: Literal["attached", "missing", "detached"] = Field(
        description="A `missing` store has left the config, and is `unchecked` until it is back "
        "or detached."
    )
    detached_at: datetime | None
    detached_by: str | None


def configured(settings: Settings, tenant: str) -> dict[str, str]:
    """The kind of each store beside the ledger that the config gives the tenant, by name."""
    attached = {name: s.kind for name, s in settings.stores_of(tenant).items()}
    return ({INDEX: settings.index.kind} if settings.index else {}) | attached


def missing(tx: Tx, settings: Settings) -> dict[str, str]:
    return {name: kind for name, kind in _absent(tx, settings).items() if kind != _A_LINK}


def missing_links(tx: Tx, settings: Settings) -> list[str]:
    absent = _absent(tx, settings)
    return [name.removeprefix(LINK) for name, kind in absent.items() if kind == _A_LINK]


def has_links(tx: Tx, settings: Settings) -> bool:
    return bool(settings.links_of(tx.tenant) or missing_links(tx, settings))


def _absent(tx: Tx, settings: Settings) -> dict[str, str]:
    present = _with_links(settings, tx.tenant)
    return {r.name: r.kind for r in _rows(tx) if not (r.detached_at or r.name in present)}


def _with_links(settings: Settings, tenant: str) -> dict[str, str]:
    links = {LINK + name: _A_LINK for name in settings.links_of(tenant)}
    return configured(settings, tenant) | links


def missing_attached(tx: Tx, settings: Settings) -> list[str]:
    """Without the vector index, which holds nothing that the ledger does not."""
    return [name for name in missing(tx, settings) if name != INDEX]


def find(tx: Tx, name: str) -> AttachmentRow | None:
    return fetch_by(tx.db, AttachmentRow, tenant_id=tx.tenant, name=name).first()


def remember_everywhere(warden: Warden) -> None:
    """Only reads when nothing is new. The data must be in step with the journal."""
    settings, known = warden.config.settings, defaultdict(list)
    with warden.data.read() as connection:
        everyone = connection.scalars(select(tenants.c.id)).all()
        for row in fetch(connection, AttachmentRow, select(attachments)):
            known[row.tenant_id].append(row)
    for tenant in everyone:
        if _news(known[tenant], _with_links(settings, tenant)):
            with warden.write(tenant, SYSTEM) as tx:
                remember(tx, settings)


def remember(tx: Tx, settings: Settings) -> None:
    for name, kind in _news(_rows(tx), _with_links(settings, tx.tenant)).items():
        _decide(tx, "attached", {"name": name, "kind": kind})


def _news(known: Sequence[AttachmentRow], present: Mapping[str, str]) -> dict[str, str]:
    settled = {row.name: row.kind for row in known if row.journaled and not row.detached_at}
    wanted = {row.name: row.kind for row in known if not row.journaled} | dict(present)
    return {name: kind for name, kind in wanted.items() if settled.get(name) != kind}


def detach(tx: Tx, settings: Settings, name: str) -> Attachment:
    if name in _with_links(settings, tx.tenant):
        detail = "The config still gives the tenant that store. Take it out of the config first."
        raise Problem(409, "store_configured", detail)
    if (row := find(tx, name)) is None:
        raise not_found("store of that tenant")
    if not row.detached_at:
        _decide(tx, "detached", {"name": name, "kind": row.kind, "by": tx.actor.name})
    return _present(find(tx, name), {})


def _decide(tx: Tx, change: Literal["attached", "detached"], store: dict[str, str]) -> None:
    apply(tx, store, tx.now)
    tx.keys.journal(f"store_{change}", store=store)
    tx.record(f"store.{change}", store=store["name"], kind=store["kind"])


def apply(tx: Tx, store: Mapping[str, str], at: datetime) -> None:
    """Make the data reflect an entry of the journal."""
    which, by = {"tenant_id": tx.tenant, "name": store["name"]}, store.get("by")
    detached = {"detached_by": by, "detached_at": at if by else None}
    tx.db.execute(delete(attachments).filter_by(**which))
    tx.db.execute(
        insert(attachments), {**which, **detached, "kind": store["kind"], "journaled": True}
    )


def infer(tx: Tx, visited: Mapping[str, str]) -> None:
    """From the kinds, by name, of a case that a restore has lost. The journal of an earlier
    release has no other word of them."""
    for name, kind in visited.items():
        if name != LEDGER and kind not in OUTSIDE and not find(tx, name):
            row = {"tenant_id": tx.tenant, "name": name, "kind": kind, "journaled": False}
            tx.db.execute(insert(attachments), row)


def listing(tx: Tx, settings: Settings, cursor: Cursor) -> Page[Attachment]:
    query, present = (
        select(attachments).filter_by(tenant_id=tx.tenant),
        _with_links(settings, tx.tenant),
    )
    return page_of(tx.db, query, attachments.c.name, cursor, lambda row: _present(row, present))


def _present(row: Any, present: Mapping[str, str]) -> Attachment:
    if row.name in present:  # a server goes by its own config, whatever another process has said
        attached = {"kind": present[row.name], "detached_at": None, "detached_by": None}
        return Attachment(**row._asdict() | attached, state="attached")
    return Attachment(**row._mapping, state="detached" if row.detached_at else "missing")


def _rows(tx: Tx) -> Sequence[AttachmentRow]:
    query = select(attachments).filter_by(tenant_id=tx.tenant)
    return fetch(tx.db, AttachmentRow, query.order_by(attachments.c.name)).all()
