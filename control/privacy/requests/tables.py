"""Finds the header of a CSV or XLSX file, and gives the rows below it as text."""

import csv
import re
from collections.abc import Callable, Iterator, Sequence
from datetime import date, datetime
from io import StringIO
from itertools import islice
from typing import Any

from control.privacy.requests import workbooks

MAX_BYTES = 50_000_000
MAX_UNPACKED_BYTES = 4 * MAX_BYTES
HEADER_WITHIN_ROWS, MAX_COLUMNS = 50, 200
MAX_ROWS, MAX_LINE_BYTES = 2**20, 1_000_000  # the rows are those of a worksheet

Rows = Iterator[tuple[int, list[str]]]  # each with its number, and the header first
IsHeader = Callable[[Sequence[str]], bool]


class SheetError(Exception):
    """The file as a whole cannot be read."""


def rows(
    content: bytes, is_header: IsHeader, encoding: str, sheet: str | None, most_unpacked: int
) -> Rows:
    """There are none if no header is found."""
    if content.startswith(b"\xd0\xcf\x11\xe0"):
        raise SheetError("is an .xls workbook, or has a password. Save it as plain .xlsx or CSV")
    if content.startswith(b"PK\x03\x04"):
        return _workbook(content, is_header, sheet, most_unpacked)
    if max(content.count(b"\n"), content.count(b"\r")) > MAX_ROWS:
        raise SheetError(f"has more than the limit of {MAX_ROWS:,} lines")
    if max(map(len, content.splitlines()), default=0) > MAX_LINE_BYTES:
        raise SheetError("has a line that is longer than the limit of 1 MB")
    return _separated(_decoded(content, encoding), is_header)


def _decoded(content: bytes, encoding: str) -> str:
    advice = "Save it as UTF-8, or name its encoding, as in --encoding cp1252 or --encoding utf-16"
    try:
        text = content.decode(encoding)
    except LookupError:
        raise SheetError(f"cannot be read, as --encoding {encoding} is no text encoding") from None
    except UnicodeError:
        raise SheetError(f"is not {encoding.upper()} text. {advice}") from None
    if "\0" in text:
        raise SheetError(f"is not {encoding.upper()} text: it holds NUL characters. {advice}")
    return text.removeprefix("\ufeff")


def _separated(text: str, is_header: IsHeader) -> Rows:
    lines = StringIO(text, newline="")
    for number, line in enumerate(islice(lines, HEADER_WITHIN_ROWS), 1):
        for mark in ",;\t|" if len(line) < csv.field_size_limit() else "":
            header = next(csv.reader([line], delimiter=mark, skipinitialspace=True))
            if is_header(header):
                yield number, header
                yield from _below(lines, mark, number)
                return


def _below(lines: Iterator[str], mark: str, header: int) -> Rows:
    # Strict, or a quotation mark that is never closed would swallow the requests after it.
    reader, number = csv.reader(lines, delimiter=mark, skipinitialspace=True, strict=True), header
    try:
        for number, cells in enumerate(reader, header + 1):
            if any(cells):
                yield number, cells
    except csv.Error as error:
        raise SheetError(f"has a stray quotation mark in row {number + 1} ({error})") from None


def _workbook(content: bytes, is_header: IsHeader, name: str | None, most_unpacked: int) -> Rows:
    try:
        book = workbooks.opened(content, most_unpacked)
        found = {}
        for sheet in book.worksheets:
            if sheet.title == name or (name is None and sheet.sheet_state == "visible"):
                cells = _cells(sheet)
                above = islice(cells, HEADER_WITHIN_ROWS)
                if header := next((row for row in above if is_header(row[1])), None):
                    found[sheet.title] = header, cells
        if len(found) > 1 or (name and name not in book.sheetnames):
            names = ", ".join(found or book.sheetnames)
            raise SheetError(f"has the sheets {names}. Name one of them with --sheet")
        for (number, row), cells in found.values():
            yield number, row + [""] * (MAX_COLUMNS - len(row))  # there may be marginal notes
            yield from cells
    except SheetError:
        raise
    except workbooks.TooLargeError as error:
        raise SheetError(f"{error}. Copy the requests to a new workbook, or split it") from None
    except Exception:  # the library has no error of its own
        raise SheetError(
            "is damaged, or is not an XLSX workbook. Save it as .xlsx or CSV"
        ) from None


def _cells(sheet: Any) -> Rows:
    from openpyxl.cell.read_only import EMPTY_CELL

    sheet.reset_dimensions()  # some programs understate them
    missing = None  # every row that the file leaves out is this one object
    for number, row in enumerate(islice(sheet.iter_rows(max_col=MAX_COLUMNS), MAX_ROWS), 1):
        if row is missing:
            continue
        if present := [at for at, cell in enumerate(row) if cell is not EMPTY_CELL]:
            yield number, list(map(_as_shown, row[: present[-1] + 1]))
        else:
            missing = row


def _as_shown(cell: Any) -> str:
    value = cell.value
    if value is None or isinstance(value, str):
        return value or ""
    if isinstance(value, date):
        return (value.date() if isinstance(value, datetime) else value).isoformat()
    if type(value) not in (int, float) or value != int(value):
        return str(value)
    if abs(value) >= 1e15:  # a spreadsheet keeps 15 digits
        return f"{value:.14E}"
    padded = re.fullmatch("0+", cell.number_format or "")
    return str(int(value)).zfill(len(padded[0]) if padded else 0)
