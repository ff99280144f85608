"""Keeps applications' users apart: user 42 of one is not user 42 of another."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from pathlib import Path

from stores.discovery.covered import ANOTHER_TENANTS, Configured, covers
from stores.discovery.found import Found, Report
from stores.discovery.tables import Tables
from stores.scopes import stem


def settle_scopes(
    report: Report, tables: Tables, configured: Configured, tenants: Sequence[str]
) -> None:
    _settle_folders(report, tenants)
    scoped = [each for each in report.stores if each.settings.tells_tenants_apart]
    # Each application may have a database of its own, so a field's values count across stores.
    everywhere = defaultdict[str, set[str]](set)
    for found in scoped:
        found.scopes = found.scopes or tables.scopes(found)
        found.scopes = found.scopes or sorted({e.tenant for e in found.sample if e.tenant})
        everywhere[stem(_field(found))].update(found.scopes)
    for found in scoped:
        if reason := _settle(found, everywhere[stem(_field(found))], configured, tenants):
            report.drop(found, reason)


def _settle(
    found: Found, everywhere: Collection[str], configured: Configured, tenants: Sequence[str]
) -> str | None:
    """One scope is the tenant. Of several, only one that has the tenant's name is. Gives the
    reason if none of this store's is."""
    field, fields = _field(found), found.block.get("fields", {})
    theirs = {e for old, taken in configured.shared if covers(old, found) for e in taken}
    free = [each for each in found.scopes if each not in theirs]
    ours = configured.scopes.get(stem(field)) or (min(everywhere) if len(everywhere) == 1 else None)
    can_translate = len(tenants) == 1 and hasattr(found.settings, "tenant_values")
    if "tenant" in fields and found.sample and not found.scopes and len(tenants) == 1:
        found.change(fields={role: name for role, name in fields.items() if role != "tenant"})
    elif can_translate and ours and ours not in tenants and (ours in free or not found.scopes):
        found.change(tenant_values={tenants[0]: ours})
        found.notes.append(f"the value {ours} of {field} is taken for the tenant {tenants[0]}")
    elif not (tenants and found.scopes) or set(tenants) & set(free):
        if not tenants or set(found.scopes) != set(tenants):
            note = f"each value of {field} is a tenant, so `tenants` must name those values"
            found.notes.append(f"{note} ({', '.join(free[:10])})" if free else note)
    elif free:
        reason = f"{field} sets users apart, and its values are never merged"
        return f"{reason}: run this for each of {', '.join(free[:10])} as --tenant"
    else:
        return ANOTHER_TENANTS
    return None


def _field(found: Found) -> str:
    return found.settings.stored_tenants.field or "its scope"


def _settle_folders(report: Report, tenants: Sequence[str]) -> None:
    """Of acme/users and globex/users, the second is not acme's."""
    twins = defaultdict[object, dict[str, Found]](dict)
    for found in (e for e in (*report.stores, *report.known) if "://" not in e.address):
        parts, inner = Path(found.address).parts, map(found.block.get, ("kind", "table", "recipe"))
        shape = (*inner, found.block.get("layout"))
        for at, folder in enumerate(parts[:-1]):
            twins[shape, parts[:at], parts[at + 1 :]][folder] = found
    for group in (each for each in twins.values() if len(each) > 1):
        for folder, found in group.items():
            if group.keys().isdisjoint(tenants):
                found.notes.append(
                    "a folder beside it is alike; confirm that they have the same users"
                )
            elif folder not in tenants and found in report.stores:
                report.drop(found, f"it seems to be the tenant {folder}'s")
