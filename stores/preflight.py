"""The checks that every store gets, and then its connector's own."""

from pathlib import Path

from stores.contract import Check, Store, StoreError
from stores.settings import StoreSettings
from stores.whole_tenant import doubts_about

NOT_CHECKED = "Could not be checked: "


def preflight(settings: StoreSettings, base: Path) -> list[Check]:
    checks = []
    try:
        store = settings.attach(base)
        with store.session():
            checks.append(_sight(store, settings.tenants[0]))
            checks += store.check()
    except StoreError as error:
        name = "delete" if checks else "see"
        return [*checks, Check(name, "failed", f"{NOT_CHECKED}{error}.")]
    if not store.purges and all(check.name != "purge" for check in checks):
        detail = f"Without purge = true, bytes stay in {store.leftovers}."
        checks.append(Check("purge", "warning", detail))
    return checks


def _sight(store: Store, tenant: str) -> Check:
    if doubts := doubts_about(store, tenant):
        return Check("see", "failed", f"An empty read would prove nothing: {'; '.join(doubts)}.")
    if not any(record.subject for record in store.inventory()):
        return Check("see", "warning", "It holds nobody's records, so the mapping is untried.")
    return Check("see", "ok", "The mapping finds the records of a person in it.")
