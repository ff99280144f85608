"""Whether a place is answered for already, by the config or by a store that was found before."""

from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from pathlib import Path

from stores.attached import attach
from stores.contract import StoreError
from stores.coverage import Coverage
from stores.discovery.found import Found
from stores.links.settings import LinkSettings
from stores.scopes import stem
from stores.settings import StoreSettings
from stores.sql.settings import sqlite_path

ANY_SITE = "*"
ANOTHER_TENANTS = "the config gives it to another tenant"


@dataclass
class Configured:
    """What the config has, as it bears on some tenants."""

    stores: dict[str, Coverage] = field(default_factory=dict)
    theirs: list[Coverage] = field(default_factory=list)  # wholly another tenant's
    # Those of other tenants in which ours could have records too, with the scopes that they take.
    shared: list[tuple[Coverage, set[str]]] = field(default_factory=list)
    scopes: dict[str, str] = field(default_factory=dict)  # the tenant's value, by kind of field
    retained: list[tuple[str, str]] = field(default_factory=list)  # each site with a place in it
    links: list[LinkSettings] = field(default_factory=list)
    own: list[Coverage] = field(default_factory=list)  # memwarden's own data

    @classmethod
    def of(
        cls,
        stores: Mapping[str, StoreSettings],
        links: Collection[LinkSettings],
        tenant: str,
        base: Path,
        own: Iterable[Coverage],
    ) -> "Configured":
        known = cls(links=[each for each in links if tenant in each.tenants], own=list(own))
        for name, settings in stores.items():
            with suppress(StoreError):  # then it covers nothing
                coverage = attach(settings, base).coverage()
                values = settings.stored_tenants
                if tenant in settings.tenants:
                    known.stores[name] = coverage
                    if values.field:
                        known.scopes[stem(values.field)] = values.stored(tenant)
                    known.retained += ((coverage.site, each) for each in settings.retained)
                elif settings.tells_tenants_apart:
                    known.shared.append((coverage, set(map(values.stored, settings.tenants))))
                else:
                    known.theirs.append(coverage)
        linked = [Coverage(site_of(e.url.get_secret_value(), base), (e.table,)) for e in links]
        known.own += linked
        return known

    def retains(self, found: Found) -> bool:
        coverage = found.coverage
        kept = [place for site, place in self.retained if site in (coverage.site, ANY_SITE)]
        return any(fnmatchcase(plain(t), plain(each)) for t in coverage.tables[:1] for each in kept)


def site_of(url: str, base: Path) -> str:
    if url.startswith("sqlite"):
        return str(sqlite_path(url, base))
    from stores.sql.postgresql import pages

    return pages.site_of(url)


def plain(table: str) -> str:
    return table.lower().replace('"', "").removeprefix("public.")


def covers(old: Coverage, found: Found) -> bool:
    new = found.coverage
    if not old.site or old.site != new.site:
        return bool(new.paths) and takes_in(old, new.paths[0])
    if old.tables and new.tables:
        return not set(map(plain, old.tables)).isdisjoint(map(plain, new.tables))
    if old.layout and new.layout and old.layout.template != new.layout.template:
        return all(old.layout.owner(each.id)[1] for each in found.sample if each.subject)
    return True


def takes_in(coverage: Coverage, path: Path) -> bool:
    """Whether a file or folder is a part of that store. A folder of people's files may hold
    other stores beside them."""
    for root in (each for each in coverage.paths if path.is_relative_to(each)):
        if coverage.fields or not coverage.layout:
            return True
        if coverage.layout.owner(f"{path.relative_to(root)}{'/' * path.is_dir()}")[1]:
            return True
    return False
