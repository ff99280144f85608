"""Turns the rows of any table into pages for the cross-check."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from stores.pages import (
    COMPRESSED,
    TOO_LARGE,
    Cells,
    Column,
    Entry,
    Page,
    Unread,
    inflated,
    is_cut_short,
    next_size,
)

Values = dict[str, Any]
# Gives the rows of a table that a mapping covers their owners.
Owners = Callable[[list[Values]], Iterable[Entry]]
FIRST_PAGE_ROWS = 64


@dataclass(frozen=True)
class Source:
    """A table. In its batches each cell is text or a blob, and empty where it is null."""

    name: str
    columns: Sequence[str]
    batches: Iterable[Sequence[Cells]]
    foreign_keys: Mapping[str, Column] = field(default_factory=dict)
    id_field: str | None = None
    is_read_only: bool = False


@dataclass(frozen=True)
class Mapped:
    """How a store covers one table."""

    name: str  # as the config spells it
    owners: Owners
    is_child: bool = False
    references: Mapping[str, Column] = field(default_factory=dict)  # those of the config


def table_pages(
    source: Source, mapped: Mapped | None, owner: Column | None, target: Column | None
) -> Iterator[Page | Unread]:
    """`owner` is the mapping's column of owners, and `target` is where its foreign key leads."""
    keys = _tied_to_the_owner(source, owner, target) if owner else source.foreign_keys
    for batch in source.batches:
        columns = dict(zip(source.columns, batch, strict=True))
        searched = {name: _inflated(cells) for name, cells in columns.items()}
        if any(is_cut_short(each.joined) for each in searched.values()):
            yield Unread("table", source.name, TOO_LARGE)
        yield Page(
            "table",
            mapped.name if mapped else source.name,
            searched,
            _reader(columns, mapped.owners if mapped else lambda rows: map(Entry, rows)),
            is_mapped=mapped is not None,
            is_child=bool(mapped and mapped.is_child),
            foreign_keys={**keys, **(mapped.references if mapped else {})},
            id_field=source.id_field,
            is_read_only=source.is_read_only,
        )


def size_of(columns: Iterable[Cells]) -> int:
    return sum(len(each.joined) for each in columns)


def fetched(fetch: Callable[[int], Sequence[Any]]) -> Iterator[Sequence[Cells]]:
    """Batches from a cursor. `fetch` gives its next rows, at most so many."""
    size = FIRST_PAGE_ROWS
    while rows := fetch(size):
        batch = list(map(Cells.of, zip(*rows, strict=True)))
        size = next_size(len(rows), size_of(batch))
        yield batch


def _tied_to_the_owner(source: Source, owner: Column, target: Column | None) -> dict[str, Column]:
    """A column that leads where the owner's column does holds owners too, as does that target."""
    keys = {name: owner if to == target else to for name, to in source.foreign_keys.items()}
    if target and target.table.lower() == source.name.lower():
        keys |= {name: owner for name in source.columns if name.lower() == target.field.lower()}
    return keys


def _reader(
    columns: Mapping[str, Cells], owners: Owners
) -> Callable[[Sequence[int]], Iterable[Entry]]:
    def entries(positions: Sequence[int]) -> Iterable[Entry]:
        rows = [{name: _value(cells[at]) for name, cells in columns.items()} for at in positions]
        return owners(rows) if rows else ()

    return entries


def _value(cell: bytes) -> str | bytes | None:
    try:
        return cell.decode() or None
    except UnicodeDecodeError:
        return cell


def _inflated(cells: Cells) -> Cells:
    if cells.joined.isascii() or not any(each.startswith(COMPRESSED) for each in cells):
        return cells
    return Cells.of(list(map(inflated, cells)))
