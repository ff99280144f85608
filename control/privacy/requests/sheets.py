"""Reads a sheet of requests. It does no I/O, and leaves checking the requests to the API."""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from control.privacy.requests import dates, tables
from control.privacy.requests.tables import SheetError

REQUIRED = ("subject", "type", "regime", "received")
ALIAS = "alias:"
_KEYWORDS = {
    "type": {
        **dict.fromkeys(("erase", "erasure", "delete", "deletion"), "erase"),
        "access": "access",
        **dict.fromkeys(("restrict", "restriction"), "restrict"),
    },
    "regime": {
        **dict.fromkeys(("gdpr", "eu gdpr"), "gdpr"),
        **dict.fromkeys(("uk", "uk gdpr"), "uk"),
        **dict.fromkeys(("ccpa", "cpra"), "ccpa"),
    },
}
_INVISIBLE = "\ufeff\u200b\u200e\u200f\u2060"
_ROUNDED = re.compile(r"\d([.,]\d+)?E\+\d\d", re.IGNORECASE)
_SHEET_ERROR = re.compile(r"#(N/A|REF!|VALUE!|NAME\?|DIV/0!|NUM!|NULL!)")


@dataclass(frozen=True)
class Row:
    number: int
    request: dict[str, Any]
    errors: list[str]


def read(
    content: bytes,
    *,
    encoding: str = "utf-8",
    date_order: dates.Order | None = None,
    sheet: str | None = None,
    most_unpacked: int = tables.MAX_UNPACKED_BYTES,
) -> Iterator[Row]:
    """Raises `SheetError`, which may be after some rows."""
    rows = tables.rows(content, _is_header, encoding, sheet, most_unpacked)
    if (header := next(rows, None)) is None:
        raise SheetError(f"has no header row with the columns {', '.join(REQUIRED)}")
    names = _names(header[1])
    for number, cells in rows:
        cells = list(map(_trimmed, cells))
        if not any(cells) or (len(cells) >= len(REQUIRED) and all(map(_repeats, cells, names))):
            continue
        if any(cells[len(header[1]) :]):
            yield Row(number, {}, ["It has more cells than the header. Is a comma not in quotes?"])
        else:
            yield _row(number, dict(zip(names, cells, strict=False)), date_order)


def _repeats(cell: str, name: str) -> bool:
    """Of the header, as when sheets are pasted together."""
    return _column(cell) == name


def _is_header(cells: Sequence[str]) -> bool:
    return len(set(REQUIRED).intersection(map(_keyword, cells))) >= 3


def _names(header: list[str]) -> list[str]:
    names = list(map(_column, header))
    for name in (*REQUIRED, "reference", *(each for each in names if each.startswith(ALIAS))):
        if names.count(name) > 1:
            raise SheetError(f"has the column {name} more than once")
        if name in REQUIRED and name not in names:
            raise SheetError(f"has no column {name}")
    return names


def _row(number: int, cells: dict[str, str], date_order: dates.Order | None) -> Row:
    request: dict[str, Any] = {"channel": "sheet"}
    errors = [f"{name}: is empty" for name in REQUIRED if not cells.get(name)]
    for name, cell in cells.items():
        try:
            if not cell:
                continue
            if name in _KEYWORDS:
                request[name] = _choice(name, cell)
            elif name == "received":
                request[name] = dates.read(cell, date_order).isoformat()
            elif name == "subject":
                request[name] = _identifier(cell)
            elif name == "reference":
                request[name] = _identifier(" ".join(cell.split()))
            elif name.startswith(ALIAS):
                alias = {"type": name.removeprefix(ALIAS), "value": _identifier(cell)}
                request.setdefault("aliases", []).append({**alias, "origin": "sheet"})
        except ValueError as error:
            errors.append(f'{name}: "{cell[:40]}" {error}')
    return Row(number, request, errors)


def _choice(name: str, cell: str) -> str:
    known = _KEYWORDS[name]
    if choice := known.get(re.sub("[-_]", " ", _keyword(cell)).rstrip(".")):
        return choice
    raise ValueError(f"is not one of {', '.join(dict.fromkeys(known.values()))}")


def _identifier(cell: str) -> str:
    """A damaged one would match nothing, and the erasure would seem complete."""
    if _ROUNDED.fullmatch(cell):
        raise ValueError(
            "was rounded by a spreadsheet. Format the column as text and type it again"
        )
    if _SHEET_ERROR.fullmatch(cell):
        raise ValueError("is a formula's error")
    if re.search("[\0-\x1f\xa0\u200b\ufeff]", cell):
        raise ValueError("holds a line break, a no-break space or an invisible character")
    return cell[2:-1] if re.fullmatch('="[^"]+"', cell) else cell


def _column(cell: str) -> str:
    return re.sub(" ?: ?", ":", _keyword(cell))


def _trimmed(cell: str) -> str:
    return cell.strip().strip(_INVISIBLE).strip()


def _keyword(cell: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", _trimmed(cell)).casefold().split())
