"""Reads stored JSON as leniently as an application may have written it."""

import json
import re
from codecs import BOM_UTF8
from typing import Any

from stores.rows import flatten

At = tuple[str | None, ...]  # keys, with None for a place in a list
VALUE = "value"  # the field of a record that is not an object
NO_OBJECT = "no line of the file is a JSON object"
DECODER = json.JSONDecoder(strict=False)
_NEEDLESS = re.compile(rb"\\(?:u00[2-7]|/)")
_ESCAPE = re.compile(rb"\\(?:u00(?!22|5[cC])([2-7][0-9a-fA-F])|(/)|\\)")
_SURROGATE = re.compile(r"\\(?:\\|ud[89ab]..\\ud[c-f]..|(ud[89a-f][0-9a-f]{2}))", re.IGNORECASE)


def decoded(raw: bytes) -> str:
    """A byte that is not UTF-8 comes back as it was from `encoded`."""
    return raw.decode(errors="surrogateescape")


def encoded(text: str) -> bytes:
    return text.encode(errors="surrogateescape")


def mended(text: str) -> str:
    """For reading. A text that JavaScript has cut short may end in half an emoji, which has no
    UTF-8."""
    if "\\ud" not in text and "\\uD" not in text:
        return text
    return _SURROGATE.sub(lambda found: r"\ufffd" if found[1] else found[0], text)


def values_of(value: Any) -> dict[str, Any]:
    named = value if isinstance(value, dict) else {VALUE: value}
    return {name: inner for key, each in named.items() for name, inner in flatten(key, each)}


def bare(line: bytes) -> bytes:
    """Files that were joined have a BOM at the start of each."""
    return line.removeprefix(BOM_UTF8).rstrip(b"\r\n")


def object_in(line: bytes) -> dict[str, Any] | None:
    """The values of a line, unless it is malformed or no object."""
    try:
        value = DECODER.decode(mended(decoded(line)))
        return values_of(value) if isinstance(value, dict) else None
    except (ValueError, RecursionError):
        return None


def plainly(content: bytes) -> bytes:
    """For a search: without the escapes that JSON does not need, such as \\u0061 for a."""

    def plain(found: re.Match[bytes]) -> bytes:
        return bytes.fromhex(found[1].decode()) if found[1] else found[2] or found[0]

    return (
        _ESCAPE.sub(plain, content) if b"\\" in content and _NEEDLESS.search(content) else content
    )
