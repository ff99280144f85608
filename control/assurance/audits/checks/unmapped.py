"""Looks for the places that `memwarden init --from` would add to the config."""

from collections.abc import Iterator
from hashlib import sha256

from control.assurance.audits.observations import Audit, Observation, unchecked
from control.core.jobs import store_lock
from control.erasures.unmapped import configured
from stores.contract import StoreError
from stores.discovery.covered import Configured
from stores.discovery.found import Found
from stores.discovery.revisiting import beside, in_folder

_REMEDY = (
    "Attach it with `memwarden init --tenant TENANT --from PATH_OR_URL`. If it keeps people on "
    "purpose, list it in `retained`, or accept this finding."
)


def check(audit: Audit, readable: list[str]) -> Iterator[Observation]:
    """`readable` are the stores whose preflight could see into them."""
    with audit.warden.data.read() as connection:
        known = configured(audit.config, audit.tenant, connection)
    seen = set[str]()
    for each in (*_beside_stores(audit, known, readable), *_in_folders(audit, known)):
        if each.key not in seen:
            seen.add(each.key)
            yield each


def _beside_stores(audit: Audit, known: Configured, names: list[str]) -> Iterator[Observation]:
    sites = {(audit.attached[e].kind, known.stores[e].site or e): e for e in reversed(names)}
    for name in sorted(sites.values()):  # the stores of one database see the same tables
        try:
            with store_lock(audit.warden, name):
                found = beside(audit.attached[name], audit.tenant, audit.config.base, known)
                yield from [_observed(each, name) for each in found]
        except StoreError as error:
            detail = f"New places beside the store were not looked for: {error}."
            remedy = "Let its login list the tables or collections beside it."
            yield Observation("store_limit", "advice", detail, remedy, name, f"beside {name}")


def _in_folders(audit: Audit, known: Configured) -> Iterator[Observation]:
    for name, folder in audit.config.settings.folders.items():
        if audit.tenant in folder.tenants:
            try:
                found = in_folder(folder.path, audit.tenant, audit.config.base, known)
                yield from (_observed(each, None) for each in found)
            except StoreError as error:
                yield unchecked(f"the folder {name}: {error}", key=f"folder {name}")


def _observed(found: Found, store: str | None) -> Observation:
    detail = f"No store covers {found.place}, which holds people's records."
    evidence = {"kind": found.block["kind"], "place": found.place}
    key = sha256(found.place.encode(errors="replace")).hexdigest()[:32]
    return Observation("place_unmapped", "warning", detail, _REMEDY, store, key, evidence=evidence)
