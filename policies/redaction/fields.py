"""Values whose label stands apart from them: in a table, or in a pair of `name` and `value`."""

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise

from policies.findings import Finding
from policies.redaction.metadata import LABEL_CHARACTERS, Find, search_leaves

Field = tuple[str, int, int]  # a label, and where its value lies

_SENSITIVE = re.compile(
    r"pass|pw|secret|token|key|credential|pin|cv[vc]|security|ssn|social|tax|phone|mobile|tel"
    r"|cell|fax|card",
    re.IGNORECASE,
)
_LABEL = re.compile(r"[\w .#/()-]{1,80}")

_IS = r"""\\{0,7}["']? ?[:=][ \t]*+"""
_NAME_OR_VALUE = re.compile(
    rf"""(?:name|key){_IS}\\{{0,7}}["']?(?P<name>[\w./-]++)\\{{0,7}}["']?"""
    rf"|value{_IS}(?:[|>]-?\s++)?"
    r"""(?:"((?:[^"\\\n]|\\.)*+)"|\\"((?:[^"\\\n]|\\[^"])*+)\\"|'([^'\n]*+)'"""
    r"""|((?:(?!,[\s"]|[}\]]{1,9}(?:[,\s"]|$)| #)[^\r\n\v"\\])++))""",
    re.IGNORECASE,
)
# White space, and perhaps a field or two such as "type": "SecureString".
_IN_ONE_OBJECT = re.compile(
    rf"""[\s,]*+(?:[\\"']*+\w++{_IS}[\\"']*+[\w-]++[\\"']*+[\s,]++){{0,2}}[\\"']*+(?:Parameter)?"""
)
_HTML_ROW = re.compile(r"<t[dh]>([^<>]{1,80})</t[dh]>\s*+<td>([^<>\s]++)</td>")

_STRING = re.compile(r'"((?:[^"\\\n]|\\.)*+)"?')
_LINE = re.compile(r"[^\r\n\v]+")
_CELLS = {
    mark: re.compile(rf'(?:^|(?<=[{mark}])) *+(?:"((?:[^"]|"")*+)" *+|([^{mark}]*+))')
    for mark in "|\t,;"
}
_RULER = re.compile(r"[ |:-]+")
_PROSE = re.compile(r"[^\W\d] +[^\W\d]")


def find_in_fields(text: str, find: Find) -> list[Finding]:
    """Shows `find` each such value right after its label."""
    fields = [
        ((label[-LABEL_CHARACTERS:], text[start:end]), start)
        for label, start, end in _fields(text)
        if start < end and _is_sensitive(label)
    ]
    if not fields:
        return []
    found = search_leaves(dict.fromkeys(leaf for leaf, _ in fields), find)
    return [
        replace(finding, start=start + finding.start, end=start + finding.end)
        for leaf, start in fields
        for finding in found.get(leaf, ())
    ]


def _is_sensitive(label: str) -> bool:
    return bool(_LABEL.fullmatch(label) and _SENSITIVE.search(label))


def _fields(text: str) -> Iterator[Field]:
    if "alue" in text or "ALUE" in text:
        yield from _pairs(text)
    if "</td>" in text:
        yield from ((row[1].strip(" :"), *row.span(2)) for row in _HTML_ROW.finditer(text))
    if "\n" in text or "|" in text:
        yield from _tables(text, 0)
    if "\v" in text:  # the line break of a JSON string, as it is read
        for string in _STRING.finditer(text):
            yield from _tables(string[1], string.start(1))


def _pairs(text: str) -> Iterator[Field]:
    earlier = None
    for match in _NAME_OR_VALUE.finditer(text):
        if (
            earlier
            and bool(earlier["name"]) != bool(match["name"])
            and _IN_ONE_OBJECT.fullmatch(text, earlier.end(), match.start())
        ):
            name, value = (match, earlier) if match["name"] else (earlier, match)
            yield name["name"], *value.span(value.lastindex or 0)
            earlier = None
        else:
            earlier = match


def _tables(text: str, offset: int) -> Iterator[Field]:
    if _SENSITIVE.search(text):
        lines = [(line[0], offset + line.start()) for line in _LINE.finditer(text)]
        for mark in _CELLS:
            yield from _rows(lines, mark)


def _rows(lines: list[tuple[str, int]], mark: str) -> Iterator[Field]:
    """A cell is labelled by its column's header or, between bars, by the first cell of its row."""
    header: list[str] = []
    may_be_prose = False
    for (line, start), (following, _) in pairwise([*lines, ("", 0)]):
        if mark not in line:
            header = []
            continue
        if _RULER.fullmatch(line):
            continue
        cells = _cells(line, mark, start)
        filled = [cell for cell in cells if cell[0]]
        in_body = not _RULER.fullmatch(following)
        is_pair = mark == "|" and in_body and len(filled) > 1 and _is_sensitive(filled[0][0])
        if is_pair and not _PROSE.search(filled[1][0]):
            yield filled[0][0], *filled[1][1:]
        if in_body and filled and len(cells) == len(header):
            for label, (value, first, last) in zip(header, cells, strict=True):
                if not may_be_prose or (any(map(str.isdigit, value)) and not _PROSE.search(value)):
                    yield label, first, last
        else:
            names = [name for name, _, _ in cells]
            header = names if not is_pair and any(map(_is_sensitive, names)) else []
            may_be_prose = mark in ",;" and f"{mark} " in line


def _cells(line: str, mark: str, offset: int) -> list[Field]:
    cells = []
    for match in _CELLS[mark].finditer(line):
        cell, start = match[match.lastindex or 0], match.start(match.lastindex or 0)
        padding = " *`" if mark == "|" and cell.startswith(("**", "`")) else " "  # Markdown
        value = cell.strip(padding)
        start += offset + len(cell) - len(cell.lstrip(padding))
        cells.append((value, start, start + len(value)))
    return cells
