"""The pack's CSV files. No cell acts as a formula."""

import csv
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from control.base.inert import in_spreadsheet

ENCODING = "utf-8-sig"  # without the mark, Excel takes it for a legacy encoding
_LONGEST_CELL = 30_000  # Excel's limit is 32,767


class Sheet:
    def __init__(self, file: IO[str]) -> None:
        self._file = file
        self._writer = csv.writer(file, quoting=csv.QUOTE_ALL)

    def add(self, row: Iterable[object]) -> None:
        self._writer.writerow(map(_cell, row))

    def content(self) -> Iterator[bytes]:
        self._file.seek(0)
        yield "".encode(ENCODING)
        while part := self._file.read(1 << 20):
            yield part.encode()


@contextmanager
def drafting(scratch: Path, columns: Iterable[str]) -> Iterator[Sheet]:
    with tempfile.TemporaryFile("w+", encoding="utf-8", newline="", dir=scratch) as file:
        sheet = Sheet(file)
        sheet.add(columns)
        yield sheet


def _cell(value: object) -> str:
    text = "" if value is None else in_spreadsheet(value)
    return text if len(text) <= _LONGEST_CELL else f"{text[:_LONGEST_CELL]} (cut short)"
