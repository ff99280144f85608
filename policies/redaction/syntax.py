"""Locates the values of JSON that lies anywhere in a text, in one pass."""

import re
from collections.abc import Iterator

_STRING = r'"(?:[^"\\\x00-\x1f]|\\["\\/bfnrt]|\\u[0-9a-fA-F]{4})*+"'
_BARE = r"-?[0-9]++(?:\.[0-9]++)?(?:[eE][+-]?[0-9]++)?|true|false|null|NaN|-?Infinity"
_TOKEN = re.compile(
    rf"[\s,:]*+(?:([\[{{])|([\]}}])|({_STRING}(?=\s*+[,:\]}}])|(?:{_BARE})(?=\s*+[,\]}}])))"
)
_OPENING = re.compile(r"[\[{]")
_LONE_STRING = re.compile(rf"\s*+({_STRING})\s*+")


def json_values(text: str) -> Iterator[tuple[int, int]]:
    """The spans of keys, strings (with their quotes), numbers and literals, in order.

    A parser tried at every bracket would take quadratic time, and would pass over JSON that
    was cut short.
    """
    if lone := _LONE_STRING.fullmatch(text):
        yield lone.span(1)
        return
    position = 0
    while opening := _OPENING.search(text, position):
        position, depth = opening.end(), 1
        while depth and (token := _TOKEN.match(text, position)):
            position = token.end()
            if token[3]:
                yield token.span(3)
            else:
                depth += 1 if token[1] else -1
