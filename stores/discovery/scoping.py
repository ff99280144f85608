"""Keeps applications' users apart: user 42 of one is not user 42 of another."""

import re
from collections import defaultdict
from collections.abc import Collection, Sequence

from stores.discovery.covered import ANOTHER_TENANTS, Configured, covers, plain
from stores.discovery.found import Found, Report, shown
from stores.discovery.tables import Tables
from stores.scopes import stem

_ALIKE = "a place beside it is alike; confirm that they have the same users"


def settle_scopes(
    report: Report, tables: Tables, configured: Configured, tenants: Sequence[str]
) -> None:
    _settle_twins(report, tenants)
    scoped = [each for each in report.stores if each.settings.tells_tenants_apart]
    # Each application may have a database of its own, so a field's values count across stores.
    everywhere = defaultdict[str, set[str]](set)
    for found in scoped:
        found.scopes = found.scopes or tables.scopes(found)
        found.scopes = found.scopes or sorted({e.tenant for e in found.sample if e.tenant})
        everywhere[stem(_field(found))].update(found.scopes)
    for found in scoped:
        if reason := _settle(found, everywhere[stem(_field(found))], configured, tenants):
            is_open = reason != ANOTHER_TENANTS and stem(_field(found)) not in configured.scopes
            report.drop(found, reason, is_open=is_open)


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


def _settle_twins(report: Report, tenants: Sequence[str]) -> None:
    """Of acme/users and globex/users, the second is not acme's. Nor is globex.db, or a database
    or a schema that is named so."""
    twins = defaultdict[object, dict[str, Found]](dict)
    for found in (*report.stores, *report.known):
        within, _, table = plain(found.block.get("table", "")).rpartition(".")
        parts = (*shown(found.address).split("/"), found.block.get("db_schema", within))
        shape = (table, *map(found.block.get, ("kind", "recipe", "collection", "layout")))
        for at, name in enumerate(parts):
            twins[shape, parts[:at], parts[at + 1 :]][name] = found
    for group in (each for each in twins.values() if len(each) > 1):
        ours = {name: form for name in group if (form := _form(name, tenants))}
        for name, found in group.items():
            others = (match[1] for form in ours.values() if (match := re.fullmatch(form, name)))
            if not ours and _ALIKE not in found.notes:
                found.notes.append(_ALIKE)
            elif name not in ours and found in report.stores and (other := next(others, None)):
                report.drop(found, f"it seems to be the tenant {other}'s", is_open=True)


def _form(name: str, tenants: Sequence[str]) -> str | None:
    """For a name such as acme_prod.db, a pattern that any other tenant's would match."""
    for tenant in tenants:
        if found := re.search(rf"(?<![^\W_]){re.escape(tenant)}(?![^\W_])", name, re.IGNORECASE):
            return f"{re.escape(name[: found.start()])}(.+){re.escape(name[found.end() :])}"
    return None
