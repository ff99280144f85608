"""Conditions that match values exactly, and that an index can serve.

A value that the column's type cannot hold is left out before the server would reject it.
"""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from stores.identifiers import UUID_PATTERN
from stores.rows import as_integers
from stores.sql.postgresql.connection import quote

_DECIMAL = re.compile(r"-?(0|[1-9][0-9]*)(\.[0-9]*[1-9])?")
_SMALL_INTEGERS = re.compile("(?:(?:0|[1-9][0-9]{0,17}),)*")
_UNSTORABLE = re.compile("[\0\ud800-\udfff]")
_STRING = r'"(?:[^"\\\x00-\x1f]|\\["\\bfnrt])*"'
_STRINGS = re.compile(rf"\[{_STRING}(?:,{_STRING})*]")
# Containment is tested value by value, which for a long list costs more than it saves.
_MOST_CONTAINED = 100


@dataclass(frozen=True)
class Field:
    column: str
    type: str
    keys: tuple[str, ...] = ()  # the way into JSON
    parts: tuple["Field", ...] = ()  # of an id that is several columns, the last being `column`

    @property
    def joined(self) -> str:
        """An expression for the value of such an id."""
        texts = ", ".join(f"{quote(each.column)}::text" for each in self.parts)
        return f"to_json(ARRAY[{texts}])::text"


class Condition:
    def __init__(self, earlier: Sequence[Any] = ()) -> None:
        self.parameters = list(earlier)  # of the whole statement so far
        self._clauses = ["true"]

    def __str__(self) -> str:
        return " AND ".join(self._clauses)

    def require(self, field: Field, texts: Sequence[str]) -> None:
        column = quote(field.column)
        if field.parts:
            self._in_parts(field, without_unstorable(texts))
        elif field.keys:
            self._in_json(field, without_unstorable(texts))
        elif field.type in ("int2", "int4", "int8"):
            self._any(f"{column} =", _integer_array(texts), "::int8[]")
        elif field.type == "numeric":
            self._any(f"{column} =", list(filter(_DECIMAL.fullmatch, texts)), "::numeric[]")
        elif field.type == "uuid":
            # The column keeps no spelling, so the application's may well be in capitals.
            uuids = ",".join(filter(UUID_PATTERN.fullmatch, texts))
            self._any(f"{column} =", f"{{{uuids}}}", "::uuid[]")
        elif field.type == "bytea":
            blobs = [text.encode(errors="surrogateescape") for text in texts]
            self._any(f"{column} =", blobs, "::bytea[]")
        elif field.type in ("json", "jsonb"):
            atoms = _atoms(without_unstorable(texts))
            self._any(f"{column}::jsonb =", list(map(json.dumps, atoms)), "::jsonb[]")
        else:
            storable = without_unstorable(texts)
            if field.type == "text":  # can use an index, but may take "U1" for "u1"
                self._any(f"{column} =", storable)
            self._any(f'{column}::text COLLATE "C" =', storable, "::text[]")

    def allow(self, field: Field, texts: Sequence[str]) -> None:
        """Keeps at least the rows that `require` would, and is quicker over a long list."""
        if field.type == "text" and not (field.keys or field.parts):
            self._any(f"{quote(field.column)} =", _text_array(texts))
        else:
            self.require(field, texts)

    def _in_parts(self, field: Field, texts: list[str]) -> None:
        self._any(f'{field.joined} COLLATE "C" =', texts, "::text[]")
        # That was exact. The rest lets an index serve. An id saved under another mapping, or one
        # with a null in it, makes that impossible.
        listed = [json.loads(each if _STRINGS.fullmatch(each) else "[]") for each in texts]
        if all(len(each) == len(field.parts) for each in listed):
            for at, part in enumerate(field.parts):
                if part.type in ("text", "uuid", "int2", "int4", "int8"):
                    self.require(part, sorted({each[at] for each in listed}))

    def _in_json(self, field: Field, texts: list[str]) -> None:
        document = quote(field.column) + ("" if field.type == "json" else "::jsonb")
        *outer, last = ("'" + key.replace("'", "''") + "'" for key in field.keys)
        inner = " -> ".join([document, *outer])
        atoms = _atoms(texts)
        self._any(f"({inner} -> {last})::jsonb =", list(map(json.dumps, atoms)), "::jsonb[]")
        # That was exact. The rest says it again in the ways in which a key is usually indexed.
        spellings = texts + [f"{number}.0" for number in as_integers(texts)]
        self._any(f"({inner} ->> {last}) =", spellings, "::text[]")
        self._any(f"({document} #>> ARRAY[{', '.join([*outer, last])}]) =", spellings, "::text[]")
        if field.type == "jsonb" and len(atoms) <= _MOST_CONTAINED:
            for key in reversed(field.keys):
                atoms = [{key: each} for each in atoms]
            self._any(f"{document} @>", list(map(json.dumps, atoms)), "::jsonb[]")

    def _any(self, comparison: str, values: list[Any] | str, cast: str = "") -> None:
        self.parameters.append(values)
        self._clauses.append(f"{comparison} ANY(${len(self.parameters)}{cast})")


def without_unstorable(texts: Sequence[str]) -> list[str]:
    return [text for text in texts if not _UNSTORABLE.search(text)]


def _integer_array(texts: Sequence[str]) -> str:
    """psycopg takes as long over a list of numbers as the server does over their rows."""
    listed = ",".join(texts)
    if listed.count(",") >= len(texts) or not _SMALL_INTEGERS.fullmatch(f"{listed},"):
        listed = ",".join(map(str, as_integers(texts)))
    return f"{{{listed}}}"


def _text_array(texts: Sequence[str]) -> list[str] | str:
    """Quicker than psycopg's own array, which is still used for whatever needs escaping."""
    together = "".join(texts)
    if not texts or '"' in together or "\\" in together or _UNSTORABLE.search(together):
        return without_unstorable(texts)
    return '{"' + '","'.join(texts) + '"}'


def _atoms(texts: list[str]) -> list[Any]:
    return [*texts, *as_integers(texts)]
