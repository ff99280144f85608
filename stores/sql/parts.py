"""The tables of a store that has several, each of which says itself whose its rows are."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from stores.rows import Fields
from stores.section import Section, Text
from stores.sql.references import Link, Reference, links_of


class TableFields(Section):
    id: Text
    subject: Text | None = None  # without one, the rows are the tenant's and no person's
    tenant: Text | None = None
    source: Text | None = None
    text: Text | None = None


class MoreTable(Section):
    table: Text
    fields: TableFields


class Part(NamedTuple):
    table: str
    fields: Fields
    links: list[Link]
    is_common: bool

    @property
    def tables(self) -> list[str]:
        return [self.table, *(link.child.table for link in self.links)]


def parts_of(
    table: str, fields: Fields, more: Sequence[MoreTable], references: Sequence[Reference]
) -> list[Part]:
    """Raises ValueError unless each table belongs to one part."""
    parts = [Part(table, fields, [], is_common=False)]
    for each in more:
        own = each.fields
        if bool(own.tenant) != bool(fields.tenant):
            raise ValueError("more_tables: every table must have a tenant field, or none")
        if own.subject and bool(own.source) != bool(fields.source):
            raise ValueError("more_tables: every table must have a source field, or none")
        mapping = Fields(**own.model_dump() | {"subject": own.subject or own.id})
        parts.append(Part(each.table, mapping, [], is_common=not own.subject))
    below = {part.table: list[Reference]() for part in parts}
    roots = {name: name for name in below}
    for reference in references:
        parent = max((name for name in roots if reference.to.startswith(f"{name}.")), default=table)
        below[roots.setdefault(reference.table, roots[parent])].append(reference)
    parts = [part._replace(links=links_of(part.table, below[part.table])) for part in parts]
    names = [name.lower() for part in parts for name in set(part.tables)]
    if more and len(set(names)) < len(names):
        raise ValueError("more_tables: a table may be named only once")
    return parts


def renamed(keys: dict[str, Any], name: Callable[[str], str]) -> dict[str, Any]:
    """A recipe's keys, with other names for its tables."""

    def in_entry(entry: dict[str, Any]) -> dict[str, Any]:
        parent, dot, column = entry.get("to", "").partition(".")
        to = {"to": name(parent) + dot + column} if dot else {}
        return entry | to | {"table": name(entry["table"])}

    def in_list(listed: Any) -> Any:
        if isinstance(listed, dict):
            return {name(table): columns for table, columns in listed.items()}
        return [name(each) if isinstance(each, str) else in_entry(each) for each in listed]

    lists = {
        key: in_list(keys.get(key, ())) for key in ("more_tables", "references", "bookkeeping")
    }
    fingerprint = {key: in_list(listed) for key, listed in keys["fingerprint"].items()}
    return in_entry(keys) | lists | {"fingerprint": fingerprint}
