"""Times as people type them: `2030-01-31 14:00`, in UTC unless it has an offset, or `90m`."""

import re
from contextlib import suppress
from datetime import UTC, date, datetime, timedelta
from typing import Any

from typer import BadParameter, Option

from control.base import clock

_SPAN = re.compile(r"(\d{1,6}) ?([mhdw])", re.IGNORECASE)
_MINUTES = {"m": 1, "h": 60, "d": 24 * 60, "w": 7 * 24 * 60}


def minutes(typed: str) -> int:
    if not (span := _SPAN.fullmatch(typed.strip())):
        raise BadParameter("give a span such as 30m, 4h, 7d or 2w")
    return int(span[1]) * _MINUTES[span[2].lower()]


def past(meaning: str) -> Any:
    """An option whose span counts back from now."""
    return _option(f"{meaning} A time in UTC, or how long ago, as in 4h.", -1)


def future(meaning: str) -> Any:
    return _option(f"{meaning} A time in UTC, or how long from now, as in 4h.", 1)


def end(meaning: str) -> Any:
    """An option for the end of a period, where a date alone includes its whole day."""

    def parse(typed: str) -> str:
        with suppress(ValueError, OverflowError):
            typed = (date.fromisoformat(typed.strip()) + timedelta(days=1)).isoformat()
        return _time(typed, -1)

    return Option(parser=parse, metavar="TIME", help=f"{meaning} A date alone includes that day.")


def _option(help_text: str, direction: int) -> Any:
    return Option(parser=lambda typed: _time(typed, direction), metavar="TIME", help=help_text)


def _time(typed: str, direction: int) -> str:
    try:
        if _SPAN.fullmatch(typed.strip()):
            return (clock.now() + direction * timedelta(minutes=minutes(typed))).isoformat()
        time = datetime.fromisoformat(typed.strip().upper().removesuffix(" UTC"))
    except (ValueError, OverflowError):
        raise BadParameter("give a time such as 2030-01-31T14:00Z, or a span such as 4h") from None
    return time.replace(tzinfo=time.tzinfo or UTC).isoformat()
