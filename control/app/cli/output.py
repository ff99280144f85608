"""Prints for people and for programs. Stored text is shown inert."""

import csv
import json
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

from rich import box
from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from control.base.inert import in_spreadsheet
from control.base.inert import in_terminal as inert

_STYLES = {
    "purged": "green",
    "deleted": "yellow",
    "held": "cyan",
    "ok": "green",
    "passed": "green",
    "found": "bold red",
    "warning": "yellow",
    "failed": "bold red",
    "remaining": "bold red",
    "unchecked": "bold magenta",
    "missing": "bold magenta",
    "quarantined": "yellow",
}
# Columns of prose give way. Others hold ids and counts, which must stay in one piece.
_PROSE = {"detail", "text", "reason", "facts", "source", "parents", "reasons", "instructions"}
_PROSE_WIDTH = 24
_PIPE_WIDTH = 160


def console() -> Console:
    return Console(highlight=False, width=None if sys.stdout.isatty() else _PIPE_WIDTH)


def say(message: str, style: str = "") -> None:
    console().print(Text(inert(message), style), soft_wrap=True)


def note(message: str) -> None:
    print(inert(message), file=sys.stderr, flush=True)


def time(rfc3339: str) -> str:
    return f"{rfc3339[:19]}Z"


def print_json(document: object) -> None:
    print(json.dumps(document, indent=2))


def report(answer: object, message: str, *, as_json: bool) -> None:
    if as_json:
        print_json(answer)
    else:
        say(message)


def print_table(rows: Iterable[Mapping[str, Any]], columns: Sequence[str]) -> None:
    """Where the terminal is too narrow for the columns, each row becomes a list of its own."""
    screen, cells = console(), [[_cell(column, row[column]) for column in columns] for row in rows]
    headings = [column.replace("_", " ").capitalize() for column in columns]
    widths = [max(map(len, column)) for column in zip(headings, *cells, strict=True)]
    needed = sum(
        2 + (min(width, _PROSE_WIDTH) if column in _PROSE else width)
        for column, width in zip(columns, widths, strict=True)
    )
    if needed <= screen.width + 2:
        table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
        for column, heading in zip(columns, headings, strict=True):
            table.add_column(heading, overflow="fold", no_wrap=column not in _PROSE)
        for row in cells:
            table.add_row(*row)
    else:
        table = Table.grid(Column(style="bold"), Column(overflow="fold"), padding=(0, 2))
        for row in cells:
            for heading, cell in zip(headings, row, strict=True):
                table.add_row(heading, cell)
            table.add_row()
    screen.print(table if cells else "None.")


def print_csv(rows: Iterable[Mapping[str, Any]], columns: Sequence[str]) -> None:
    sheet = csv.writer(sys.stdout, quoting=csv.QUOTE_ALL)
    sheet.writerow(columns)
    for row in rows:
        sheet.writerow(in_spreadsheet(_cell(column, row[column]).plain) for column in columns)


def print_diff(diff: str) -> None:
    for line in diff.removesuffix("\n").split("\n"):
        is_header = line.startswith(("diff ", "--- ", "+++ "))
        say(
            line, "bold" if is_header else {"+": "green", "-": "red", "@": "cyan"}.get(line[:1], "")
        )


def _cell(column: str, value: Any) -> Text:
    if isinstance(value, dict):
        value = " ".join(f"{key}={inner}" for key, inner in value.items())
    elif isinstance(value, list):
        value = ", ".join(value)
    elif isinstance(value, bool):
        value = "yes" if value else "no"
    elif isinstance(value, float):
        value = f"{value:.2f}"
    elif value and (column == "time" or column.endswith("_at")):
        value = time(value)
    style = _STYLES.get(value, "") if column in {"state", "outcome"} else ""
    return Text("" if value is None else inert(value), style)


@contextmanager
def progress() -> Iterator[Callable[[str], None]]:
    """Say on standard error what is being done: a spinner on a terminal, else a line per step."""
    errors = Console(stderr=True)
    if errors.is_terminal:
        with errors.status("Starting") as status:
            yield lambda step: status.update(Text(inert(step)))
        return
    said: set[str] = set()

    def say_once(step: str) -> None:
        if step not in said:
            said.add(step)
            note(step)

    yield say_once
