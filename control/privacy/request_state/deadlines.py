"""When a request is due. No I/O. Where the rules leave doubt, the date is the earlier one."""

from collections.abc import Container
from datetime import date, timedelta
from functools import cache
from typing import Literal

from dateutil.relativedelta import relativedelta

Regime = Literal["gdpr", "uk", "ccpa"]
_DAY = timedelta(1)
_SATURDAY = 5


def due(regime: Regime, start: date, *, extended: bool = False) -> date:
    if regime == "ccpa":  # 45 or 90 days, of which the day of receipt may be the first
        return start + timedelta(89 if extended else 44)
    day = start + relativedelta(months=3 if extended else 1)
    # Holidays differ between member states, so no EU date relies on one.
    while regime == "uk" and (day.weekday() >= _SATURDAY or day in _holidays("GB", "ENG")):
        day += _DAY
    return day


def acknowledge_by(regime: Regime, received: date) -> date | None:
    """California allows ten business days. A holiday counts as one unless it is both a federal
    and a state holiday."""
    if regime != "ccpa":
        return None
    day, left = received, 10
    while left:
        day += _DAY
        is_holiday = day in _holidays("US", None) and day in _holidays("US", "CA")
        left -= day.weekday() < _SATURDAY and not is_holiday
    return day


@cache
def _holidays(country: str, part: str | None) -> Container[date]:
    import holidays

    return holidays.country_holidays(country, subdiv=part)
