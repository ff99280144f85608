"""Shows a detector the text as a person or a parser reads it, and maps its findings back."""

import json
import re
import unicodedata
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from urllib.parse import unquote

import regex

from policies.findings import Finding
from policies.redaction.syntax import json_values

Find = Callable[[str], Iterable[Finding]]
Edit = tuple[int, int, str]

PLACEHOLDER = r"<[A-Z][A-Z_]*>"

# JSON inside a JSON string doubles its backslashes. Quotes stay escaped, to show where values end.
_ESCAPE = re.compile(r"(?<!\\)\\++([bfnrt/]|u[0-9a-fA-F]{4})")
_PERCENT = re.compile(r"%(?:0[9AaDd]|2[0BbCcFf]|3[AaDd]|40)")
_INVISIBLE = regex.compile(r"\p{Default_Ignorable_Code_Point}+")
_NOT_ASCII = re.compile(r"[^\x00-\x7f]")


@dataclass(frozen=True)
class EditedText:
    """`text[i]` stands for the source from `starts[i]` up to `ends[i]`."""

    text: str
    starts: Sequence[int]
    ends: Sequence[int]

    @classmethod
    def of(cls, source: str, edits: Iterable[Edit]) -> "EditedText":
        """Each edit puts one character, or none, in the place of a span."""
        pieces: list[str] = []
        starts: list[int] = []
        ends: list[int] = []
        position = 0
        for start, end, character in [*edits, (len(source), len(source), "")]:
            pieces += source[position:start], character
            starts += range(position, start + len(character))
            ends += range(position + 1, start + 1)
            ends += [end] * len(character)
            position = end
        return cls("".join(pieces), starts, ends)

    def in_source(self, start: int, end: int) -> tuple[int, int]:
        return self.starts[start], self.ends[end - 1]


def find_as_read(text: str, find: Find) -> list[Finding]:
    """Runs `find` on the text with look-alike digits, spaces and dashes made plain and JSON's
    escapes read. Other escapes and invisible characters are ambiguous, so they are read both ways.
    """
    if text.isascii() and "\\" not in text and "%" not in text:
        return _joined(find(text))
    plain = _NOT_ASCII.sub(lambda match: _plain(match[0]), text)
    escapes = [(*match.span(), _unescaped(match[1])) for match in _ESCAPE.finditer(text)]
    certain = [
        (*match.span(), _unescaped(match[1]))
        for span in (json_values(text) if escapes else ())
        for match in _ESCAPE.finditer(text, *span)
    ]
    possible = sorted(
        [(start, end, _INVISIBLE.sub("", character)) for start, end, character in escapes]
        + [(*match.span(), unquote(match[0])) for match in _PERCENT.finditer(text)]
        + [(*match.span(), "") for match in _INVISIBLE.finditer(text)]
    )
    found = []
    for edits in [certain] if possible == certain else [certain, possible]:
        reading = EditedText.of(plain, edits)
        for finding in find(reading.text):
            start, end = reading.in_source(finding.start, finding.end)
            found.append(Finding(start, end, finding.kind, finding.type))
    return _joined(found)


def _joined(findings: Iterable[Finding]) -> list[Finding]:
    """In order, with overlapping findings of one type made one."""
    joined: list[Finding] = []
    latest: dict[str, int] = {}
    for finding in sorted(findings):
        index = latest.get(finding.type)
        if index is None or joined[index].end <= finding.start:
            latest[finding.type] = len(joined)
            joined.append(finding)
        elif finding.end > joined[index].end:
            joined[index] = replace(joined[index], end=finding.end)
    return joined


def _unescaped(code: str) -> str:
    character: str = json.loads(f'"\\{code}"')
    if character < " ":
        return "\v"  # white space that, unlike a real line break, may lie within quotes
    return "'" if character in '"\\' else _plain(character)


@lru_cache(maxsize=4096)
def _plain(character: str) -> str:
    category = unicodedata.category(character)
    if category == "Nd":
        return str(int(character))
    if category == "Pd" or character == "\N{MINUS SIGN}":
        return "-"
    if unicodedata.decomposition(character).startswith("<wide>"):
        return unicodedata.normalize("NFKC", character)[0]
    return {"Zs": " ", "Cs": "\N{REPLACEMENT CHARACTER}"}.get(category, character)
