"""Declared references: the rows of another table that belong to a store's records."""

from collections.abc import Sequence
from dataclasses import dataclass

from stores.pages import Column
from stores.section import Section, Text


class Reference(Section):
    table: Text
    column: Text
    to: Text


@dataclass(frozen=True)
class Link:
    child: Column
    parent: Column


def links_of(root: str, references: Sequence[Reference]) -> list[Link]:
    """Raises ValueError unless the references lead down from the root, parents first."""
    links: list[Link] = []
    for each in references:
        known = {root, *(link.child.table for link in links)}
        # A dot may also lie inside a table's name, or lead into JSON.
        parent = max((name for name in known if each.to.startswith(f"{name}.")), default=None)
        if parent is None:
            raise ValueError(
                "references: `to` must be TABLE.COLUMN, with the table spelt as in the store's"
                " `table` or in an earlier reference"
            )
        if each.table in {root, parent, *(link.parent.table for link in links)}:
            raise ValueError(
                "references: they must lead down from the store's table, parents first,"
                " and never back to a table that is referred to"
            )
        to = Column(parent, each.to.removeprefix(f"{parent}."))
        links.append(Link(Column(each.table, each.column), to))
    return list(dict.fromkeys(links))
