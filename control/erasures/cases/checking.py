"""Sets the cross-check up for an installation, and runs it for a person who has no case."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from functools import partial
from pathlib import Path

from sqlalchemy import Connection, inspect, make_url, select

from control.base import clock
from control.core.jobs import store_lock
from control.core.settings.config import LEDGER, Config
from control.core.tenants import tenants
from control.core.warden import Warden
from control.erasures.cases import case, exclusions
from control.erasures.cases.schemas import Exclusions
from control.erasures.governed.ledger import LedgerStore
from control.rules.links import lookups
from erase import workflow
from erase.crosscheck.hits import Hit
from erase.crosscheck.passes import CrossCheck
from erase.findings import Findings
from erase.links.trail import Followed, Trail
from erase.verdict import Verdict
from erase.visit import Holds
from stores.attached import Attached
from stores.contract import Person
from stores.coverage import Coverage
from stores.sql.sqlite import files_of

_OF_LIBRARIES = ("procrastinate_", "alembic_")


def attached_stores(config: Config) -> dict[str, Attached]:
    return {name: config.store(name) for name in config.settings.stores}


def cross_check(
    warden: Warden, stores: Mapping[str, Attached], *, auditing: bool = False
) -> CrossCheck:
    with warden.data.read() as connection:
        known = set(connection.scalars(select(tenants.c.id)))
        own = own_places(warden.config, connection)
    links = {name: warden.config.link(name) for name in warden.config.settings.links}
    turn = partial(store_lock, warden)
    asked, governed = partial(lookups, warden), {LEDGER: LedgerStore(warden).some_subjects}
    return CrossCheck(
        stores, known, own, links, asked, auditing=auditing, governed=governed, turn=turn
    )


def own_places(config: Config, connection: Connection) -> list[Coverage]:
    """memwarden's data may lie under a store's folder, or in a store's database."""
    paths, sites = list[Path](), list[str]()
    for url in filter(None, [config.settings.database_url, config.settings.key_store_url]):
        if (parsed := make_url(url)).get_backend_name() == "sqlite":
            paths += files_of((config.base / str(parsed.database)).resolve())
        else:
            from stores.sql.postgresql.pages import site_of

            sites.append(site_of(parsed.set(drivername="postgresql").render_as_string(False)))
    paths += [config.data_dir, *(config.data_dir.iterdir())]
    tables = tuple[str, ...]()
    if sites:
        from control.core.migrations.chains import table_names  # loads Alembic

        listed = inspect(connection).get_table_names()
        tables = (*sorted(table_names("data")), *(t for t in listed if t.startswith(_OF_LIBRARIES)))
    return [Coverage(paths=tuple(paths)), *(Coverage(site, tables) for site in sites)]


@dataclass
class _Preview:
    """A dry run that is kept in memory alone."""

    person: Person
    excluded: exclusions.Excluded
    stores: list[str]
    waiting: list[str]
    inherited: Mapping[str, Findings]
    dry_run: bool = True
    whole_tenant: bool = False
    retry_after: timedelta | None = None
    results: dict[str, Findings] = field(default_factory=dict)

    def now(self) -> datetime:
        return clock.now()

    def holds(self) -> Holds:
        return Holds()  # it deletes nothing, and what is held is the subject's too

    def digest(self, content: bytes) -> str:
        return self.excluded.digest(content.hex())

    def load(self, store: str) -> Findings:
        return self.inherited.get(store) or Findings()

    def save(self, store: str, findings: Findings) -> None:
        raise AssertionError("a dry run saves nothing")

    def settle(self, store: str, verdict: Verdict, findings: Findings | None = None) -> None:
        findings = findings or Findings()
        self.results[store] = Findings(
            hits=findings.hits,
            spellings=findings.spellings,
            cross_checked=bool(verdict.cross_check),
        )

    def excludes_place(self, store: str, hit: Hit) -> bool:
        return self.excluded.has_place(store, hit)

    def revisit(self) -> None:
        raise AssertionError("all of its stores are visited together")


def preview(
    warden: Warden, tenant: str, names: Sequence[str], asked: Exclusions, trail: Trail
) -> dict[str, Findings]:
    """By attached store, the `hits` and further `spellings` that a dry run would give. Call it
    between erasures. A store that could not be read is not `cross_checked`."""
    stores = attached_stores(warden.config)
    ours = sorted(warden.config.settings.stores_of(tenant))
    with warden.read(tenant) as tx:
        excluded, inherited = exclusions.load(tx, names), case.inherited(tx, names)
    excluded.add(asked)
    person = Followed(tenant, tuple(names), excludes=excluded.has, trail=trail)
    seen = _Preview(person, excluded, ours, list(ours), inherited)
    workflow.run([seen], stores, cross_check(warden, stores), lambda *_: None, lambda: None)
    return seen.results
