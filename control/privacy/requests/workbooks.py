"""Opens an XLSX file that anyone may have made. A few kilobytes can unpack to millions of cells, so
each part is measured before the library parses it."""

import re
import warnings
from io import BytesIO
from typing import IO, Any, Literal
from zipfile import ZipFile, ZipInfo

from control.base import zips

BYTES_FOR_AN_ELEMENT = 40
# The library keeps all that it has parsed until a row or a string ends. A row has 16,384 cells.
MAX_ELEMENTS_AT_ONCE = 200_000
_RELEASE = re.compile(rb"</(?:\w{1,20}:)?(?:row|si)>|<row [^<>]{0,400}/>")
_TIMES_OPENED = 2  # a worksheet, for its size and then for its rows


class TooLargeError(Exception):
    """Says which limit the file is past."""


def opened(content: bytes, most_bytes: int) -> Any:
    """`most_bytes` is for what it unpacks to, and sets how many XML elements it may have."""
    from openpyxl.reader.excel import ExcelReader

    warnings.filterwarnings("ignore", module="openpyxl")  # about what it could not save again
    with zips.opened(BytesIO(content)) as archive:
        if sum(each.file_size for each in archive.filelist) > most_bytes:
            raise TooLargeError(f"unpacks to more than the limit of {most_bytes // 10**6} MB")
    reader = ExcelReader(BytesIO(content), read_only=True, data_only=True, keep_links=False)
    reader.archive = _Measured(content, most_bytes // BYTES_FOR_AN_ELEMENT)
    reader.read()
    return reader.wb


class _Measured(ZipFile):
    def __init__(self, content: bytes, most_elements: int) -> None:
        super().__init__(BytesIO(content))
        self._most, self._elements = most_elements, dict[str, int]()
        self._spent = 0

    def open(
        self, name: str | ZipInfo, mode: Literal["r", "w"] = "r", *others: Any, **options: Any
    ) -> IO[bytes]:
        part = name if isinstance(name, str) else name.filename
        if part not in self._elements:
            self._elements[part] = self._count(part)
        self._spent += self._elements[part]  # many sheets may name one part
        if self._spent > self._most * _TIMES_OPENED:
            raise self._too_many()
        return super().open(name, mode, *others, **options)

    def _count(self, part: str) -> int:
        total, kept, left = 0, 0, self._most - sum(self._elements.values())
        with super().open(part) as member:
            while chunk := member.read(2**16):
                elements = chunk.count(b"<") - chunk.count(b"</")
                total, kept = total + elements, 0 if _RELEASE.search(chunk) else kept + elements
                if kept > MAX_ELEMENTS_AT_ONCE:
                    raise TooLargeError(
                        f"has more than the limit of {MAX_ELEMENTS_AT_ONCE:,} XML elements in one "
                        "row, or in its styles"
                    )
                if total > left:
                    raise self._too_many()
        return total

    def _too_many(self) -> TooLargeError:
        return TooLargeError(f"has more than the limit of {self._most:,} XML elements")
