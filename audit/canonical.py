"""RFC 8785 JSON. What an event usually holds, Python's own encoder spells the same, and sooner."""

import json
from typing import Any

import rfc8785

_LARGEST = 2**53 - 1
_ENCODER = json.JSONEncoder(ensure_ascii=False, sort_keys=True, separators=(",", ":"))


def dumps(value: Any) -> bytes:
    if _is_plain(value) and (text := _ENCODER.encode(value)).isascii():  # other keys sort otherwise
        return text.encode()
    return rfc8785.dumps(value)


def _is_plain(value: Any) -> bool:
    kind = type(value)
    if kind is dict:
        return all(type(key) is str for key in value) and _is_plain(list(value.values()))
    if kind is list:
        return all(type(each) is str or _is_plain(each) for each in value)
    return abs(value) <= _LARGEST if kind is int else value is None or kind in (str, bool)
