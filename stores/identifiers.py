"""An identifier's type and its spellings. No I/O.

Inside memwarden an identifier travels as a *name*: a subject as it is, and any other type as the
type, a NUL and the value. No request can hold a NUL, so user 7 and session 7 never share a key or
a fence.
"""

import re
import unicodedata
from collections.abc import Collection
from uuid import UUID

SUBJECT = "subject"
UUID_PATTERN = re.compile("-?".join(f"[0-9a-fA-F]{{{digits}}}" for digits in (8, 4, 4, 4, 12)))
EMAIL_PATTERN = re.compile(r"[^\s@<>,;:|/#]+@[^\s@<>,;:|/#.]+(?:\.[^\s@<>,;:|/#.]+)+")
_FLOAT = re.compile(r"(0|-?[1-9][0-9]*)\.0")
_MARK = "\0"


def name_of(type_: str, value: str) -> str:
    return value if type_ == SUBJECT else f"{type_}{_MARK}{value}"


def type_of(name: str) -> str:
    return name.partition(_MARK)[0] if _MARK in name else SUBJECT


def value_of(name: str) -> str:
    return name.partition(_MARK)[2] if _MARK in name else name


def are_random(ids: Collection[str]) -> bool:
    """Whether most are UUIDs, which say nothing of whose they are."""
    return 2 * sum(bool(UUID_PATTERN.search(each)) for each in ids) > len(ids)


def canonical(name: str) -> str:
    """The one spelling that all of an identifier's spellings have in common.

    Only what cannot be someone else's is folded: a UUID's case and hyphens, an email's case,
    Unicode composition, and the `.0` that a spreadsheet adds. `Alice` and `alice` stay apart.
    """
    value = unicodedata.normalize("NFC", value_of(name))
    if UUID_PATTERN.fullmatch(value):
        value = str(UUID(value))
    elif "@" in value and EMAIL_PATTERN.fullmatch(value):
        value = value.lower()
    elif number := _FLOAT.fullmatch(value):
        value = number[1]
    return name_of(type_of(name), value)
