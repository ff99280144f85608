"""Which of the stores that share a database or a folder answers for which part of it."""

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
    searched: frozenset[Path] = frozenset()  # files that it searches unless another store maps them

    def overlaps(self, other: "Coverage") -> bool:
        """Whether a search of this store's site would meet what the other covers."""
        is_below = (theirs.is_relative_to(ours) for ours in self.paths for theirs in other.paths)
        is_beside = not self.searched.isdisjoint(other.paths)
        return (bool(self.site) and self.site == other.site) or is_beside or any(is_below)
