"""Reads LangGraph's serialised values as plain data. Nothing is imported, built or unpickled."""

import json
import pickletools
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import ormsgpack

MAX_NESTED_OBJECTS = 16
# These extension types hold a module, a class and then what to build it from.
_OBJECTS = range(6)


@dataclass(frozen=True)
class Sealed:
    """Encrypted, damaged, or in a format that is not known here."""

    content: bytes

    def __str__(self) -> str:
        return f"({len(self.content):,} bytes that could not be read)"


def decode(kind: str | None, stored: str | bytes | None) -> Any:
    content = stored.encode(errors="surrogateescape") if isinstance(stored, str) else stored
    if not content:
        return None
    try:
        if kind == "msgpack":
            return _unpack(content, 0)
        if kind == "json":
            return json.loads(content)
        if kind in ("bytes", "bytearray"):
            return content.decode()
        if kind == "pickle":  # its opcodes are listed, and not run
            return [arg for _, arg, _ in pickletools.genops(content) if isinstance(arg, str)]
    except (ValueError, TypeError, RecursionError):
        pass
    return Sealed(content)


def leaves(value: Any) -> Iterator[Any]:
    """All that is nested in it, keys included."""
    waiting = [value]
    while waiting:
        each = waiting.pop()
        if isinstance(each, dict):
            waiting += reversed([part for pair in each.items() for part in pair])
        elif isinstance(each, list | tuple):
            waiting += reversed(each)
        else:
            yield each


def strings_in(value: Any) -> tuple[str, ...]:
    found = (
        each.decode(errors="surrogateescape") if isinstance(each, bytes) else each
        for each in leaves(value)
    )
    return tuple(dict.fromkeys(each for each in found if each and isinstance(each, str)))


def sentences(strings: Iterable[str]) -> list[str]:
    """Those that are text and have a space, the longest first."""
    spaced = (each for each in strings if " " in each)
    texts = (each for each in spaced if each.encode(errors="ignore").decode() == each)
    return sorted(texts, key=lambda each: (-len(each), each))


def _unpack(content: bytes, depth: int) -> Any:
    if depth > MAX_NESTED_OBJECTS:
        return Sealed(content)
    hook = partial(_extension, depth + 1)
    return ormsgpack.unpackb(content, ext_hook=hook, option=ormsgpack.OPT_NON_STR_KEYS)


def _extension(depth: int, code: int, content: bytes) -> Any:
    inner = _unpack(content, depth)
    return inner[2] if code in _OBJECTS and isinstance(inner, list) and len(inner) > 2 else inner
