"""Takes an entry's values apart, through JSON, JSON in JSON, compression and binary formats."""

import json
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any, Literal, NamedTuple
from uuid import UUID

from stores.pages import inflated
from stores.rows import as_text

# MessagePack, pickle, BSON and the like keep strings whole, between bytes that are not text.
_NOT_TEXT = re.compile(r"[\x00-\x1f\x7f\ufffd]+")
_SHORTEST_IN_BINARY = 4  # anything shorter turns up by chance


class Leaf(NamedTuple):
    field: str  # dotted, without the positions in lists
    text: str
    role: Literal["value", "item", "key", "binary"] = "value"


def leaves_of(values: Mapping[str, Any]) -> list[Leaf]:
    return list(dict.fromkeys(_walk(values)))


def _walk(values: Mapping[str, Any]) -> Iterator[Leaf]:
    waiting: list[tuple[str, Any, Any]] = [
        (re.sub(r"\[\d+]", "", name), value, "item") if "[" in name else (name, value, "value")
        for name, value in reversed([*values.items()])
    ]
    while waiting:
        field, value, role = waiting.pop()
        if isinstance(value, bytes):
            yield from _as_uuid(field, value)
            value = inflated(value)
            text = value.decode(errors="replace")
            if "\ufffd" in text or "\0" in text:
                runs = (each for each in _NOT_TEXT.split(text) if len(each) >= _SHORTEST_IN_BINARY)
                yield from (Leaf(field, each, "binary") for each in runs)
                continue
            value = text
        if isinstance(value, str) and value.lstrip()[:1] in ("{", "[", '"'):
            with suppress(ValueError, RecursionError):
                waiting.append((field, json.loads(value), role))
                continue
        if isinstance(value, Mapping):
            for key, inner in value.items():
                name = as_text(key) or ""
                waiting += [(f"{field}.{name}".lstrip("."), inner, "value"), (field, key, "key")]
        elif isinstance(value, list | tuple | set):
            waiting += ((field, inner, "item") for inner in value)
        elif found := (str(value) if isinstance(value, UUID) else as_text(value)):
            yield Leaf(field, found, role)


def _as_uuid(field: str, value: bytes) -> Iterator[Leaf]:
    if len(value) == 16 and not value.isascii():
        yield Leaf(field, str(UUID(bytes=value)))
