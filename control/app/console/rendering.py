"""The templates. Whatever they print is escaped, and its invisible characters are spelt out."""

import json
import re
from datetime import UTC, date, datetime
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup, escape

from control.app.console import marking, wording
from control.base import clock
from control.base.inert import in_page
from control.privacy.requests.ways_out import id_in


def _inert(value: object) -> object:
    if value is None:
        return ""
    return value if isinstance(value, Markup) else in_page(value)


def _day(value: str | None) -> str:
    return f"{date.fromisoformat(value[:10]):%d %b %Y}".lstrip("0") if value else ""


def _time(value: str | None) -> str:
    if not value:
        return ""
    time = datetime.fromisoformat(value).astimezone(UTC)
    return f"{_day(time.isoformat())}, {time:%H:%M} UTC"


def _days_left(value: str) -> int:
    return (date.fromisoformat(value) - clock.now().date()).days


def _is_past(value: str | None) -> bool:
    return value is not None and datetime.fromisoformat(value) <= clock.now()


def _counted(count: int, one: str, many: str | None = None) -> str:
    return f"{count:,} {one if count == 1 else many or one + 's'}"


def _labelled(cells: Markup, headings: list[str]) -> Markup:
    """Gives each cell its heading, for a phone, where a row is shown as a list."""
    labels = (escape("" if each[0] == "-" else each.lstrip("#")) for each in headings)
    return Markup(re.sub("<td", lambda _: f'<td data-label="{next(labels)}"', cells))


_templates = Environment(
    loader=PackageLoader("control.app.console"),
    autoescape=True,
    finalize=_inert,
    undefined=StrictUndefined,
    lstrip_blocks=True,
    auto_reload=False,
)
_templates.filters |= {
    "day": _day,
    "time": _time,
    "days_left": _days_left,
    "counted": _counted,
    "labelled": _labelled,
    "number": "{:,}".format,
    "words": wording.words,
    "tone": wording.tone,
    "in_console": wording.in_console,
    "id_in": id_in,
    "marked": marking.marked,
    "sides": marking.sides,
    "json": lambda value: json.dumps(value, ensure_ascii=False),
}
_templates.tests["past"] = _is_past
_templates.globals |= {"VERDICTS": wording.VERDICTS, "CHOICES": wording.CHOICES}


def render(template: str, **values: Any) -> str:
    return _templates.get_template(template).render(values)
