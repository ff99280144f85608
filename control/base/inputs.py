"""The kinds of value that the service accepts, and their limits."""

import re
from datetime import UTC, date, datetime
from typing import Annotated

from pydantic import (
    AfterValidator,
    AwareDatetime,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    model_validator,
)

MAX_TEXT_BYTES = 64 * 1024
MAX_IDENTIFIER_BYTES = 1024
MAX_NAME_BYTES = 255
MAX_KEYS = 32  # more than any body has


class Input(BaseModel):
    """A request body. An unknown key is an error, so that a typo cannot widen a request."""

    model_config = ConfigDict(extra="forbid", strict=True)

    @model_validator(mode="before")
    @classmethod
    def _few_unknown_keys(cls, body: object) -> object:
        """Each would become an error of its own, at a cost that the sender chooses."""
        if isinstance(body, dict) and len(body) > MAX_KEYS:
            raise ValueError("has unknown keys")
        return body

    @model_validator(mode="before")
    @classmethod
    def _null_leaves_an_option_out(cls, body: object) -> object:
        if not isinstance(body, dict) or None not in body.values():
            return body
        options = {name for name, field in cls.model_fields.items() if not field.is_required()}
        return {
            key: value for key, value in body.items() if value is not None or key not in options
        }


def storable_size(text: str) -> int:
    """A string's size in UTF-8. Raises on what a database or a terminal cannot carry."""
    if "\0" in text:
        raise ValueError("must not hold a NUL character")
    try:
        return len(text.encode())
    except UnicodeEncodeError:
        raise ValueError("must not hold a lone surrogate") from None


def _in_utc(time: datetime) -> datetime:
    if not 1970 < time.year < 9999:
        raise ValueError("must be between the years 1970 and 9999")
    return time.astimezone(UTC)


def _string(max_bytes: int, *, in_urls: bool = False) -> BeforeValidator:
    def check(value: object) -> object:
        if not isinstance(value, str):
            return value
        if storable_size(value) > max_bytes:
            raise ValueError(f"must be at most {max_bytes:,} bytes of UTF-8")
        if not value.strip():
            raise ValueError("must not be blank")
        if in_urls and (value in {".", ".."} or re.search(r"[/\x00-\x1f\x7f]", value)):
            raise ValueError("must not be . or .., nor hold / or a control character")
        return value

    return BeforeValidator(check)


Text = Annotated[str, Field(min_length=1, max_length=MAX_TEXT_BYTES), _string(MAX_TEXT_BYTES)]
# May be personal, so it travels in bodies and is stored only sealed or as a keyed hash.
Identifier = Annotated[
    str, Field(min_length=1, max_length=MAX_IDENTIFIER_BYTES), _string(MAX_IDENTIFIER_BYTES)
]
# Chosen by operators, and stored and logged as it is.
Label = Annotated[str, Field(min_length=1, max_length=MAX_NAME_BYTES), _string(MAX_NAME_BYTES)]
# A label that rules select by. "Health " must not slip past a rule for "health".
Tag = Annotated[Label, AfterValidator(lambda label: label.strip().lower())]
# A label that is also a segment of URLs.
Name = Annotated[
    str, Field(min_length=1, max_length=MAX_NAME_BYTES), _string(MAX_NAME_BYTES, in_urls=True)
]
Time = Annotated[AwareDatetime, Field(strict=False), AfterValidator(_in_utc)]


def _spelt_plainly(value: object) -> object:
    if not (isinstance(value, str) and re.fullmatch(r"\d{4}-\d\d-\d\d", value)):
        raise ValueError("must be a date, as in 2026-03-31")
    return value


def _plausible(day: date) -> date:
    if not 2000 <= day.year < 2099:
        raise ValueError("must be between the years 2000 and 2098")
    return day


Day = Annotated[
    date, Field(strict=False), BeforeValidator(_spelt_plainly), AfterValidator(_plausible)
]
