"""Which of the stores that share a database or a folder answers for which part of it."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path

from stores.layout import Layout
from stores.rows import Fields


@dataclass(frozen=True)
class Coverage:
    """What a store's mapping covers. Another store on the same site leaves that to it."""

    site: str = ""  # the database, bucket or keyspace; equal for the stores that share it
    tables: tuple[str, ...] = ()  # or collections. The one that `fields` maps comes first
    fields: Fields | None = None
    layout: Layout | None = None
    paths: tuple[Path, ...] = ()  # the files and folders that it keeps, resolved

    def overlaps(self, other: "Coverage") -> bool:
        """Whether a search of this store's site would meet what the other covers."""
        is_below = (theirs.is_relative_to(ours) for ours in self.paths for theirs in other.paths)
        return (bool(self.site) and self.site == other.site) or any(is_below)


def uncovered(layout: Layout, others: Iterable[Coverage]) -> Callable[[str], bool]:
    """A test of whether a key is this store's to search, as it is unless only another layout fits.

    Where both fit, as {subject}/ and users/{subject}/ do, the one that spells out more is right.
    """
    layouts = [each.layout for each in others if each.layout]

    def is_ours(key: str) -> bool:
        ours = len(layout.start) if layout.owner(key)[1] else -1
        return not any(each.owner(key)[1] and len(each.start) > ours for each in layouts)

    return is_ours
