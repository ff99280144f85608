"""What can serve as the id of a table's rows."""

from collections.abc import Sequence

ROWID, CTID = "rowid", "ctid"
# The columns of each unique index that covers all rows, the primary key first.
Keys = Sequence[Sequence[str]]


def parts_of(field: str) -> list[str]:
    """An id may list several columns, as a composite key does."""
    return [each.strip() for each in field.split(",")]


def sure_ids(keys: Keys, *, has_rowids: bool = False) -> list[str]:
    """Those that the schema keeps unique, the handiest first."""
    single = [key[0] for key in keys if len(key) == 1]
    return single + [ROWID] * has_rowids + [", ".join(key) for key in keys if len(key) > 1]


def likely_ids(keys: Keys, columns: Sequence[str], *, has_rowids: bool = False) -> list[str]:
    """For a proposal, which takes the first that the data shows to be unique."""
    sure = sure_ids(keys, has_rowids=has_rowids)
    named = [each for each in columns if each.lower() in ("id", "uuid", "pk")]
    named += [key[-1] for key in keys[:1] if key[-1].lower().endswith("_id")]
    return [*dict.fromkeys([*(each for each in sure if "," not in each), *named, *sure])]
