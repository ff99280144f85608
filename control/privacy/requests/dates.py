"""Reads a date as people write one, and never guesses which number is the month."""

import re
from contextlib import suppress
from datetime import date, datetime, timedelta
from functools import lru_cache
from typing import Literal

from dateutil import parser

Order = Literal["dmy", "mdy", "ymd"]

# A time of day and its zone are dropped: the day of receipt is the one that is written.
_TIME = re.compile(
    r"(?:T|,? +(?:at )?)\d{1,2}:\d\d[\d:.,]* ?(?:[ap]m)? ?[a-z]{0,4} ?[+\d:-]*$", re.I
)
_NUMBERS = re.compile(r"(\d{1,4})([^\w]|[年月]) ?(\d{1,2})(?:[^\w]|月) ?(\d{1,4})[.日]?")
_NO_DATE = "is not a date. Write it as in 2026-03-31"


@lru_cache(maxsize=4096)
def read(text: str, order: Order | None) -> date:
    """Raises ValueError with the cause."""
    if len(text) > 60:
        raise ValueError(_NO_DATE)
    day = _TIME.sub("", " ".join(text.split()))
    if re.fullmatch(r"\d{5}(\.\d+)?", day):  # a spreadsheet's count of days
        return date(1899, 12, 30) + timedelta(int(day[:5]))
    if re.fullmatch(r"20\d{6}", day):
        day = f"{day[:4]}-{day[4:6]}-{day[6:]}"
    if numbers := _NUMBERS.fullmatch(day):
        return _from_numbers(*numbers.groups(), order=order)
    return _from_words(day)


def _from_numbers(first: str, mark: str, second: str, third: str, *, order: Order | None) -> date:
    readings = {"dmy": (third, second, first), "mdy": (third, first, second)}
    if len(first) == 4:
        readings, order = {"ymd": (first, second, third)}, None
    elif len(third) == 2 and (order == "ymd" or mark == "-"):
        readings["ymd"] = (first, second, third)
    possible = set()
    for name, (year, month, day) in readings.items():
        if order in (None, name) and len(year) in (2, 4):
            with suppress(ValueError):
                possible.add(date(int(year) + 2000 * (len(year) == 2), int(month), int(day)))
    if len(possible) > 1:
        both = " or ".join(map(str, sorted(possible)))
        raise ValueError(
            f"is ambiguous: its day and month could be swapped ({both}). "
            "Say which comes first with --date-order dmy or --date-order mdy"
        )
    if not possible:
        raise ValueError(f"is not a date in the order {order}" if order else _NO_DATE)
    return possible.pop()


def _from_words(text: str) -> date:
    if not re.search("jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec", text, re.I):
        raise ValueError(_NO_DATE)
    try:
        # The parser fills in what is missing, and that shows as a difference between these two.
        fillers = (datetime.fromisoformat(each) for each in ("2000-01-01", "2004-03-16"))
        [day] = {parser.parse(text, default=each, ignoretz=True).date() for each in fillers}
    except (ValueError, OverflowError):
        raise ValueError(_NO_DATE) from None
    return day
