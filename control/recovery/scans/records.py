"""What a scan and a search both need to know of a store's records. No I/O."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Literal

from control.base.inert import sendable
from control.core.keys.cipher import Key
from stores.contract import Record
from stores.identifiers import value_of
from stores.settings import StoreSettings

PIECE, OVERLAP = 100_000, 10_000  # characters
_QUOTED = re.compile(r'"(?:[^"\\\n]++|\\.)*+"?')


def whose(record: Record, tenant: str, store: StoreSettings) -> Literal["own", "other", "unknown"]:
    if is_blank(record.tenant):
        return "own" if set(store.tenants) == {tenant} else "unknown"
    return "own" if record.tenant == tenant else "other"


def has_sources(store: StoreSettings) -> bool:
    # `maps_source` alone is also false where a hold on a source could not be honoured.
    return store.maps_source or bool(getattr(getattr(store, "fields", None), "source", None))


def is_blank(value: str | None) -> bool:
    return not value or value.isspace()


def bare(subject: str | None) -> str | None:
    """An owner as it is shown: without its type."""
    return subject and sendable(value_of(subject))


def is_unreadable(record: Record) -> bool:
    """Binary, or too large. A row whose text is merely null has its other strings read."""
    return not record.strings if record.text is None else sendable(record.text) != record.text


def prose(record: Record) -> str:
    """Its text, then its other strings, which an application may put into a prompt as well.
    Those that are not text, such as packed vectors, are left out."""
    named = {record.id, bare(record.subject), record.tenant, record.source, record.text}
    others = (each for each in record.strings if each not in named and sendable(each) == each)
    return "\n\n".join(map(unescaped, filter(None, [record.text, *dict.fromkeys(others)])))


def unescaped(text: str) -> str:
    """With the strings of any JSON in it as a program reads them, since escapes hide words."""

    def decoded(quoted: re.Match[str]) -> str:
        with suppress(ValueError):
            return f'"{json.loads(quoted[0])}"' if "\\" in quoted[0] else quoted[0]
        return quoted[0]

    return sendable(_QUOTED.sub(decoded, text) if "\\" in text else text)


def pieces(text: str) -> Iterator[tuple[int, str]]:
    """Each with its offset. Detectors take many times the memory of what they are given."""
    return ((at, text[at : at + PIECE + OVERLAP]) for at in range(0, len(text), PIECE))


def digest(key: Key, use: str, record: Record) -> bytes:
    """Ids alone would not do: a store may hold one twice."""
    said = [record.id, record.subject, record.source, prose(record)]
    return key.digest(use, json.dumps(said).encode())[:16]
