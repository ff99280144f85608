"""PostgreSQL's `uuid` keeps no spelling. An erasure finds her rows however the request spells her,
while their copies are under the key of the spelling that the column gives back."""

import re
from uuid import UUID

_UUID = re.compile(r"[0-9a-f]{8}(-?[0-9a-f]{4}){3}-?[0-9a-f]{12}", re.IGNORECASE | re.ASCII)


def as_stored(subject: str) -> str:
    return str(UUID(subject)) if _UUID.fullmatch(subject) else subject


def spellings(stored: str) -> set[str]:
    if not _UUID.fullmatch(stored) or stored != as_stored(stored):
        return {stored}
    return {each for name in (stored, stored.replace("-", "")) for each in (name, name.upper())}
