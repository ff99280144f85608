"""A tenant's links, ready for a walk."""

from control.core.warden import Warden
from control.rules.attachments import service as attachments
from erase.links.lookups import Lookups, down


def lookups(warden: Warden, tenant: str, seconds: float | None = None) -> Lookups:
    """Never use them under a write lock. Raises `StoppedError` if a link has left the config, as
    the ids that it gave would be missed in silence."""
    config = warden.config
    with warden.read(tenant) as tx:
        for name in attachments.missing_links(tx, config.settings):
            raise down(name, attachments.MISSING_LINK.format(name))
    readers = {name: config.link(name, seconds) for name in config.settings.links_of(tenant)}
    return Lookups(tenant, readers, config.settings.max_linked_ids)
