"""Looks at how each store is set up: its preflight, and whom a regulated tenant shares it with."""

from collections import defaultdict
from collections.abc import Iterator

from control.assurance.audits.checks import unmapped
from control.assurance.audits.observations import UNCHECKED, Audit, Observation, Off, unchecked
from control.assurance.audits.schemas import Severity
from control.core.jobs import store_lock
from control.core.settings.config import INDEX
from control.memory.indexes import pinning
from stores.mapped import MappedSettings
from stores.preflight import NOT_CHECKED, Stopped, preflight
from stores.settings import StoreSettings

_FINDINGS: dict[str, tuple[str, Severity]] = {
    "failed": ("store_unfit", "warning"),
    "warning": ("store_limit", "advice"),
}


def check(audit: Audit) -> Iterator[Observation]:
    index, missing = audit.index_settings, audit.missing()
    watches = any(audit.tenant in each.tenants for each in audit.config.settings.folders.values())
    if not (audit.attached or index or missing or watches):
        raise Off("No store is attached, and there is no vector index.")
    yield from missing
    readable = []
    for name, settings in audit.attached.items():
        yield from (seen := list(_preflight(audit, name, settings)))
        readable += [name] * all(each.kind != UNCHECKED for each in seen)
    yield from unmapped.check(audit, readable)
    if audit.tenant in audit.settings.regulated or (index and audit.tenant in index.regulated):
        yield from _sharing(audit)


def _preflight(audit: Audit, name: str, settings: StoreSettings) -> Iterator[Observation]:
    # Narrowed, or a detail could name another tenant's collection.
    own = settings.model_copy(update={"tenants": [audit.tenant]})
    with store_lock(audit.warden, name):
        checks = preflight(own, audit.config.base)
    alike = defaultdict(list)
    for each in checks:
        alike[each.name, each.outcome].append(each)
    remedy = "`memwarden stores check` shows the same. The store's page in the docs says more."
    for (check_name, outcome), group in alike.items():
        detail, evidence = " ".join(each.detail for each in group), {"preflight": check_name}
        if outcome == "failed" and (check_name == "see" or isinstance(group[0], Stopped)):
            yield unchecked(detail.removeprefix(NOT_CHECKED), name, check_name)
        elif outcome != "ok":
            kind, severity = _FINDINGS[outcome]
            yield Observation(kind, severity, detail, remedy, name, check_name, evidence=evidence)


def _sharing(audit: Audit) -> Iterator[Observation]:
    detail = "The tenant is regulated, but only a filter keeps its records from other tenants'."
    with audit.read() as tx:
        is_shared = any(pin.isolation == "shared" for pin in pinning.of_tenant(tx))
    if is_shared:
        remedy = "List the tenant under [index.regulated], and run `memwarden index rebuild`."
        yield Observation("regulated_shared", "warning", detail, remedy, INDEX)
    for name, settings in audit.attached.items():
        if isinstance(settings, MappedSettings) and _is_shared(settings):
            remedy = "Move them to a collection or table of their own."
            yield Observation("regulated_shared", "warning", detail, remedy, name)


def _is_shared(settings: MappedSettings) -> bool:
    has_own_place = any("{tenant}" in value for _, value in settings if isinstance(value, str))
    return len(set(settings.tenants)) > 1 and not has_own_place
