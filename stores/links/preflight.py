"""Says whether a link could find anyone. It changes nothing."""

from itertools import product

from stores.contract import Check, StoreError
from stores.links.link import Link


def checks(link: Link) -> list[Check]:
    settings = link.settings
    columns = product(settings.tenants, settings.from_.values(), settings.to.values())
    try:
        doubts = [doubt for each in columns if (doubt := link.doubt(*each))]
    except StoreError as error:
        return [Check("see", "failed", f"It cannot be followed: {error}.")]
    said = "; ".join(dict.fromkeys(each.text for each in doubts))
    if any(each.is_broken for each in doubts):
        return [Check("see", "failed", f"It would find nobody: {said}.")]
    if doubts:
        return [Check("see", "warning", f"It cannot show that someone has no id: {said}.")]
    leads = f"from {' or '.join(settings.from_)} to {' and '.join(settings.to)}"
    return [Check("see", "ok", f"Rows of table {settings.table} lead {leads}.")]
