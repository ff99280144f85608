"""The export as one page that needs nothing else. All that it quotes is escaped."""

from functools import cache
from typing import TYPE_CHECKING

from control.privacy.exports.schemas import Copy

if TYPE_CHECKING:
    from jinja2 import Template

_STATUSES = {
    "active": "In use",
    "quarantined": "Set aside for review",
    "hidden": "Kept, but not in use",
    "superseded": "An earlier version",
    "rolled_back": "Undone",
    "forgotten": "Marked for deletion",
    "ended": "Marked for deletion",
}
_SOURCES = {
    "user": "A conversation",
    "curated": "Our own records",
    "email": "An email",
    "web": "A web page",
    "tool": "Another system",
    "agent": "An AI assistant",
}


def render(copy: Copy) -> str:
    return _template().render(copy=copy, statuses=_STATUSES, sources=_SOURCES)


@cache
def _template() -> "Template":
    from jinja2 import Environment, PackageLoader, StrictUndefined

    loader = PackageLoader("control.privacy.exports", ".")
    pages = Environment(loader=loader, autoescape=True, undefined=StrictUndefined, trim_blocks=True)
    pages.filters["day"] = lambda time: f"{time.day} {time:%B %Y}"
    return pages.get_template("page.html")
