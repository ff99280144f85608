from functools import partial

from fastapi import APIRouter
from pydantic import BaseModel

from control.access.caller import Root
from control.base.errors import not_found
from control.base.inputs import Input, Name
from control.base.paging import Page
from control.core.jobs import in_store
from control.core.settings.config import LINK
from control.erasures.cases.checking import own_places
from stores.contract import Check
from stores.links.preflight import checks
from stores.preflight import preflight

router = APIRouter(tags=["Erasure"])


class Which(Input):
    store: Name | None = None


class StoreChecks(BaseModel):
    name: str
    kind: str
    checks: list[Check]


@router.post("/v1/store-checks")
def check_stores(caller: Root, body: Which) -> Page[StoreChecks]:
    """Say whether each attached store can be read, deleted from and purged, and whether
    each link, as `link:NAME`, can be followed. Changes nothing."""
    config = caller.warden.config
    every = config.settings.stores
    stores = {name: each for name, each in every.items() if body.store in (None, name)}
    links = [name for name in config.settings.links if body.store in (None, name, LINK + name)]
    if body.store and not (stores or links):
        raise not_found("store")
    with caller.warden.data.read() as connection:
        own = own_places(config, connection)
    check = partial(preflight, base=config.base, others=every.values(), own=own)
    items = []
    for name, each in stores.items():
        with in_store(caller.warden, name):
            items.append(StoreChecks(name=name, kind=each.kind, checks=check(each)))
    for name in links:
        items.append(StoreChecks(name=LINK + name, kind="link", checks=checks(config.link(name))))
    return Page(items=items, next=None)
