"""Puts placeholders into a text, so that any JSON in it still parses."""

import json
import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator

from policies.findings import Finding
from policies.redaction.reading import Edit, EditedText
from policies.redaction.syntax import json_values

_LEVELS_OF_JSON_IN_STRINGS = 3
_ESCAPE = re.compile(r"\\u[dD][89abAB]..\\u[dD][c-fC-F]..|\\u....|\\.")
_BETWEEN_VALUES = re.compile(r"[\s,:\[\]{}]*")


def redact(text: str, findings: Iterable[Finding]) -> str:
    """Findings that overlap become one placeholder, named after the first and longest."""
    edits: list[Edit] = [(f.start, f.end, f"<{f.type}>") for f in findings if f.start < f.end]
    if not edits:
        return text
    pieces, position = [], 0
    for start, end, placeholder in _fitted(text, edits, _LEVELS_OF_JSON_IN_STRINGS):
        pieces += [text[position:start], placeholder]
        position = end
    return "".join(pieces) + text[position:]


def _merged(edits: list[Edit]) -> list[Edit]:
    merged: list[Edit] = []
    for start, end, placeholder in sorted(edits, key=lambda edit: (edit[0], -edit[1])):
        if merged and start < merged[-1][1]:
            merged[-1] = (merged[-1][0], max(end, merged[-1][1]), merged[-1][2])
        else:
            merged.append((start, end, placeholder))
    return merged


def _fitted(text: str, edits: list[Edit], levels: int) -> list[Edit]:
    """Splits the edits at the borders of JSON values, and spares the syntax between them."""
    values = list(json_values(text)) if levels else []
    borders = [0, *(border for value in values for border in value), len(text)]
    by_stretch: dict[int, list[Edit]] = {}
    for start, end, placeholder in _merged(edits):
        for index in range(bisect_right(borders, start) - 1, bisect_left(borders, end)):
            piece = max(start, borders[index]), min(end, borders[index + 1]), placeholder
            by_stretch.setdefault(index, []).append(piece)

    fitted: list[Edit] = []
    for index, pieces in by_stretch.items():
        start, end = borders[index : index + 2]
        if index % 2 == 0:
            fitted += _around_syntax(text, pieces, start, end) if values else pieces
        elif text[start] == '"':
            fitted += _in_string(text, pieces, start + 1, end - 1, levels)
        else:
            fitted.append((start, end, json.dumps(pieces[0][2])))
    return fitted


def _around_syntax(text: str, edits: list[Edit], start: int, end: int) -> Iterator[Edit]:
    if start > 0:
        start += _syntax_length(text[start:end])
    if end < len(text):
        end -= _syntax_length(text[start:end][::-1])
    return _clipped(edits, start, end)


def _syntax_length(text: str) -> int:
    match = _BETWEEN_VALUES.match(text)
    return match.end() if match else 0


def _in_string(text: str, edits: list[Edit], start: int, end: int, levels: int) -> Iterator[Edit]:
    source = text[start:end]
    escapes = [(*match.span(), json.loads(f'"{match[0]}"')) for match in _ESCAPE.finditer(source)]
    content = EditedText.of(source, escapes)
    inner = [
        (bisect_right(content.ends, first - start), bisect_left(content.starts, last - start), new)
        for first, last, new in _clipped(edits, start, end)
    ]
    for first, last, placeholder in _fitted(content.text, inner, levels - 1):
        first, last = content.in_source(first, last)
        yield start + first, start + last, json.dumps(placeholder)[1:-1]


def _clipped(edits: list[Edit], start: int, end: int) -> Iterator[Edit]:
    for first, last, placeholder in edits:
        if max(first, start) < min(last, end):
            yield max(first, start), min(last, end), placeholder
