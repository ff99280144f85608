"""Finds the header of a CSV or XLSX file, and gives the rows below it as text."""

import csv
import re
import warnings
from collections.abc import Callable, Iterator, Sequence
from datetime import date, datetime
from io import BytesIO, StringIO
from itertools import islice
from typing import Any

from control.base import zips

MAX_BYTES = 50_000_000
MAX_UNPACKED_BYTES = 10 * MAX_BYTES
HEADER_WITHIN_ROWS, MAX_COLUMNS = 50, 200
ROWS_OF_A_WORKSHEET = 2**20

Rows = Iterator[tuple[int, list[str]]]  # each with its number, and the header first
IsHeader = Callable[[Sequence[str]], bool]


class SheetError(Exception):
    """The file as a whole cannot be read."""


def rows(content: bytes, is_header: IsHeader, encoding: str, sheet: str | None) -> Rows:
    """There are none if no header is found."""
    if content.startswith(b"\xd0\xcf\x11\xe0"):
        raise SheetError("is an .xls workbook, or has a password. Save it as plain .xlsx or CSV")
    if content.startswith(b"PK\x03\x04"):
        return _workbook(content, is_header, sheet)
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
            yield number, cells
    except csv.Error as error:
        raise SheetError(f"has a stray quotation mark in row {number + 1} ({error})") from None


def _workbook(content: bytes, is_header: IsHeader, name: str | None) -> Rows:
    import openpyxl

    warnings.filterwarnings("ignore", module="openpyxl")  # about what it could not save again
    try:
        with zips.opened(BytesIO(content)) as archive:
            if sum(each.file_size for each in archive.filelist) > MAX_UNPACKED_BYTES:
                raise SheetError("unpacks to more than the limit of 500 MB")
        book = openpyxl.load_workbook(BytesIO(content), read_only=True, data_only=True)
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
    except Exception:  # the library has no error of its own
        raise SheetError(
            "is damaged, or is not an XLSX workbook. Save it as .xlsx or CSV"
        ) from None


def _cells(sheet: Any) -> Rows:
    sheet.reset_dimensions()  # some programs understate them
    for number, row in enumerate(islice(sheet.iter_rows(), ROWS_OF_A_WORKSHEET), 1):
        yield number, [_as_shown(cell) for cell in row[:MAX_COLUMNS]]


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
