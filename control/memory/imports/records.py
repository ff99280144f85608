"""Reads entries from JSON and JSON Lines."""

import json
import math
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

from control.base.json_size import require_few_values
from control.memory.imports.entry import ImportEntry

MAX_DEPTH = 32
MAX_DIGITS = 100
MAX_LINES = 100_000

_TOO_DEEP = f"is nested more than {MAX_DEPTH} deep"
_ALIASES = {"memory": "text", "content": "text"}
_WRAPPERS = ("items", "memories", "results")
_STRINGS = frozenset({"bank", "subject", "purpose", "text", "category", "key"})
_FIELDS = _STRINGS | {"source", "explicit", "parents"}
_LINE = re.compile(r"[^\n]*\n?")


@dataclass(slots=True)
class _Number:
    """As it was spelt: a subject 1.10 is not the subject 1.1."""

    spelling: str


# An object is kept as a tuple of its pairs, so that a repeated key spoils only its own entry.
_DECODER = json.JSONDecoder(
    object_pairs_hook=tuple, parse_int=_Number, parse_float=_Number, parse_constant=float
)


def json_entries(text: str) -> Iterator[ImportEntry]:
    require_few_values(text.encode(errors="replace"))
    try:
        items = _items(_decode(text.rstrip(), "line {0.lineno}, column {0.colno}"))
    except ValueError as error:
        raise ValueError(f"The file {error}.") from None
    return (_parsed(f"item {number}", item, _fields) for number, item in enumerate(items, 1))


def json_lines_entries(text: str) -> Iterator[ImportEntry]:
    if text.count("\n") > MAX_LINES:
        raise ValueError(f"The file has more than {MAX_LINES:,} lines. Split it.")
    require_few_values(*text.encode(errors="replace").split(b"\n"))
    if _is_one_document(text.strip()):
        raise ValueError("The file is one JSON document, not JSON Lines. Import it as JSON.")
    # Files that were joined end to end carry a byte-order mark at each seam.
    lines = (line[0].removeprefix("\ufeff").strip() for line in _LINE.finditer(text))
    return (_parsed(f"line {n}", line, _line_fields) for n, line in enumerate(lines, 1) if line)


def _is_one_document(text: str) -> bool:
    if not text.startswith("[") and "\n" not in text:
        return False
    try:
        _decode(text, "")
    except ValueError:
        return False
    return True


def _decode(text: str, place: str) -> object:
    try:
        return _DECODER.decode(text)
    except RecursionError:
        raise ValueError(_TOO_DEEP) from None
    except json.JSONDecodeError as error:
        raise ValueError(f"is not valid JSON at {place.format(error)}: {_cause(error)}") from None


def _cause(error: json.JSONDecodeError) -> str:
    before, after = error.doc[: error.pos].rstrip(), error.doc[error.pos :]
    if after.startswith(("//", "/*", "#", "```")):
        return "remove the comment or code fence"
    if before.endswith(",") and after.startswith(("]", "}")):
        return "remove the comma before the closing bracket"
    if error.msg == "Extra data" and error.lineno > 1:
        return "more follows the first value, as in JSON Lines"
    return error.msg.removesuffix(" at")


def _items(document: object) -> list[object]:
    if isinstance(document, list):
        return document
    if not isinstance(document, tuple):
        raise ValueError("must hold an array or an object")
    named = [(_field_name(name), value) for name, value in document]
    arrays = [value for name, value in named if name in _WRAPPERS]
    if not arrays:
        return [document]
    if len(arrays) > 1 or not isinstance(arrays[0], list):
        raise ValueError("must hold exactly one array named items, memories or results")
    # Counts and cursors are ignored, but a subject must not be: the entries would get another.
    if stray := sorted(_FIELDS.intersection(name for name, _ in named)):
        raise ValueError(f"has {stray[0]} beside its array; put it in each entry")
    return arrays[0]


def _parsed(where: str, item: Any, read: Callable[[Any], dict[str, Any]]) -> ImportEntry:
    try:
        return ImportEntry(where, fields=read(item))
    except ValueError as error:
        return ImportEntry(where, error=f"The entry {error}.")


def _line_fields(line: str) -> dict[str, Any]:
    return _fields(_decode(line, "column {0.colno}"))


def _fields(item: object) -> dict[str, Any]:
    if isinstance(item, str):
        return {"text": item}
    if not isinstance(item, tuple):
        raise ValueError("must be an object or a string")
    pairs = [(_field_name(name), value) for name, value in item]
    if sum(name == "text" for name, _ in pairs) > 1:
        raise ValueError("has its text twice; keep one of text, memory and content")
    fields: dict[str, Any] = _plain(tuple((n, _with_ids_spelt(n, v)) for n, v in pairs), 1)
    return fields


def _field_name(name: str) -> str:
    name = name.strip().lower()
    return _ALIASES.get(name, name)


def _with_ids_spelt(field: str, value: object) -> object:
    if field == "source" and isinstance(value, tuple):
        return tuple((_field_name(name), _spelt(inner)) for name, inner in value)
    return _spelt(value) if field in _STRINGS else value


def _spelt(value: object) -> object:
    return value.spelling if isinstance(value, _Number) else value


def _plain(value: object, depth: int) -> Any:
    if isinstance(value, list | tuple) and depth > MAX_DEPTH:
        raise ValueError(_TOO_DEEP)
    if isinstance(value, list):
        return [_plain(inner, depth + 1) for inner in value]
    if isinstance(value, tuple):
        members = {name: _plain(inner, depth + 1) for name, inner in value}
        if len(members) < len(value):
            raise ValueError("has the same key twice in one object")
        return members
    if isinstance(value, _Number):
        if len(value.spelling) > MAX_DIGITS or math.isinf(float(value.spelling)):
            raise ValueError("holds a number that is too large or too long")
        return json.loads(value.spelling)
    if isinstance(value, float):
        raise ValueError("holds NaN or Infinity, which JSON does not allow")
    return value
