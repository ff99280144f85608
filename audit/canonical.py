"""RFC 8785 JSON. What an event usually holds, Python's own encoder spells the same, and sooner."""

import json
from typing import Any

import rfc8785

_LARGEST = 2**53 - 1
_TEXT, _ALWAYS_PLAIN = {str}, {str, bool, type(None)}
_ENCODER = json.JSONEncoder(ensure_ascii=False, sort_keys=True, separators=(",", ":"))


def dumps(value: Any) -> bytes:
    if _is_plain(value) and (text := _ENCODER.encode(value)).isascii():  # other keys sort otherwise
        return text.encode()
    return rfc8785.dumps(value)


def _is_plain(value: Any) -> bool:
    kind = type(value)
    if kind is dict:
        if not _TEXT.issuperset(map(type, value)):
            return False
        value = value.values()
    elif kind is not list:
        return kind in _ALWAYS_PLAIN or (kind is int and abs(value) <= _LARGEST)
    return all(map(_is_plain, [each for each in value if type(each) not in _ALWAYS_PLAIN]))
