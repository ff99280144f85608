"""The checks that every store gets, and then its connector's own."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import nullcontext, suppress
from fnmatch import fnmatchcase
from pathlib import Path

from stores.attached import Attached, connector_of
from stores.census import Census
from stores.contract import Check, Store, StoreError
from stores.coverage import Coverage
from stores.mapped import MappedSettings, MappedStore
from stores.rows import Row
from stores.scopes import Scopes
from stores.settings import StoreSettings
from stores.sql.group import SqlGroup
from stores.sql.preflight import merged
from stores.sql.store import SqlStore
from stores.whole_tenant import doubts_about

NOT_CHECKED = "Could not be checked: "
_TENANT = "\0tenant"  # which no field is called


class Stopped(Check):
    """The store failed during this check, so it has no answer."""


def preflight(
    settings: StoreSettings,
    base: Path,
    others: Collection[StoreSettings] | None = None,
    own: Sequence[Coverage] = (),
) -> list[Check]:
    """Given all the stores of the config as `others`, and where memwarden keeps its `own` data,
    it also names the tables that no store covers."""
    checks, step = list[Check](), "see"
    try:
        connector = connector_of(settings, base)
        store = Attached(connector, settings)
        with store.session():
            checks.append(_sight(store, settings.tenants[0]))
            step = "delete"
            checks += store.check()
            if isinstance(settings, MappedSettings) and checks[0].outcome != "failed":
                step = "id"
                checks += _mappings(connector, settings)
            if isinstance(connector, SqlStore | SqlGroup) and others is not None:
                step = "copies"
                checks = merged([*checks, _unmapped(connector, settings, base, others, own)])
    except StoreError as error:
        return [*checks, Stopped(step, "failed", f"{NOT_CHECKED}{error}.")]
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


def _mappings(store: Store, settings: MappedSettings) -> list[Check]:
    if not isinstance(store, SqlGroup):
        return _mapping(store, settings.scopes)
    harmless, tables = settings.same_users_across, store.owned_tables
    return merged([check for e in tables for check in _mapping(e, Scopes(e.fields, harmless))])


def _mapping(store: Store, scopes: Scopes) -> list[Check]:
    def scanned() -> Iterator[Row]:
        """A record's tenant may be that of its collection, and in no field."""
        for each in store.scan(vectors=False):
            yield Row({**(each.fields or {}), _TENANT: each.tenant})

    fields = scopes.fields
    counting, within = (
        (store.census(), fields.tenant)
        if isinstance(store, MappedStore)
        else (nullcontext(Census(scanned)), _TENANT)
    )
    with store._guard(), counting as census:
        is_unique, varying = census.identifies(fields.id, within), census.varying(scopes, within)
    id_ = Check("id", "ok", "Each record has an id of its own.")
    if not is_unique:
        detail = (
            f"Some records of a tenant have the same {fields.id}, or none. "
            "Set fields.id to what tells them apart, such as `stores inspect` proposes."
        )
        id_ = Check("id", "failed", detail)
    users = Check("users", "ok", "No unmapped field sets applications' users apart.")
    if varying:
        detail = f"{varying[0]} has several values, whose users the mapping takes for the same"
        users = Check("users", "failed", f"{detail}: {scopes.remedy(varying)}.")
    return [id_, users]


def _unmapped(
    store: SqlStore | SqlGroup,
    settings: StoreSettings,
    base: Path,
    others: Collection[StoreSettings],
    own: Sequence[Coverage],
) -> Check:
    site, retained = store.coverage().site, [*settings.retained]
    covered = [table for each in own if each.site == site for table in each.tables]
    for other in others:
        is_ours = not set(other.tenants).isdisjoint(settings.tenants)
        with suppress(StoreError):  # then it covers nothing
            if (theirs := other.connector(base).coverage()).site == site:
                covered += theirs.tables if is_ours or not other.tells_tenants_apart else ()
                retained += other.retained if is_ours else ()
    tables = store.tables_with_owners([*covered, *retained])
    if left := [each for each in tables if not any(fnmatchcase(each, p) for p in retained)]:
        detail = f"No store covers these tables, which seem to have owners: {', '.join(left)}."
        return Check("copies", "warning", f"{detail} Attach each, or list it in retained.")
    return Check("copies", "ok", "None found.")
