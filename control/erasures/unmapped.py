"""What a search for unmapped places leaves alone: the config's stores, and memwarden's own data."""

from sqlalchemy import Connection

from control.core.settings.config import Config
from control.erasures.cases.checking import own_places
from stores.coverage import Coverage
from stores.discovery.covered import ANY_SITE, Configured


def configured(config: Config, tenant: str, data: Connection | None) -> Configured:
    """`data` may be left out where all of memwarden's own lies in its data folder."""
    settings = config.settings
    own = own_places(config, data) if data else [Coverage(paths=(config.data_dir,))]
    if sites := [each.site for each in own if each.site]:
        from control.core.migrations.chains import table_names  # loads Alembic

        own += (Coverage(site, tuple(table_names("keys"))) for site in sites)
    known = Configured.of(settings.stores, settings.links.values(), tenant, config.base, own)
    if settings.index:
        known.retained.append((ANY_SITE, f"{settings.index.prefix}_{'[0-9a-f]' * 12}_*"))
    return known
