"""Splits a file into entries. No I/O, and no error quotes the file."""

from collections.abc import Iterator
from typing import Literal

from control.memory.imports.entry import ImportEntry
from control.memory.imports.records import json_entries, json_lines_entries
from control.memory.imports.sections import markdown_entries

Format = Literal["json", "jsonl", "markdown"]

_READERS = {"json": json_entries, "jsonl": json_lines_entries, "markdown": markdown_entries}


def parse(content: str, format: Format) -> Iterator[ImportEntry]:  # noqa: A002
    """Raises ValueError, before it gives any entry, if the file cannot be read at all."""
    text = content.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")
    if not text.strip():
        raise ValueError("The file is empty.")
    return _READERS[format](text)
