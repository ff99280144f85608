"""The tables that LangGraph makes, as far as they are known here."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

from stores.contract import StoreError

ITEMS, VECTORS, CHECKPOINTS = "store", "store_vectors", "checkpoints"
ITEM_KEY = "key"

Columns = Mapping[str, set[str]]  # by table


@dataclass(frozen=True)
class Shape:
    keys: str  # by which its rows are chosen
    read: str
    others: str  # which not every release has


@dataclass(frozen=True)
class Dialect:
    threads: Mapping[str, Shape]  # in the order of deletion, so what names the owner goes last
    newest: Mapping[str, int]  # by the table that counts migrations

    def tables(self, *, threads: bool, items: bool) -> tuple[str, ...]:
        """Parents first."""
        return (*list(self.threads)[::-1] * threads, *[ITEMS, VECTORS] * items)


_ITEMS = {
    VECTORS: Shape("prefix key", "field_name embedding", "created_at updated_at"),
    ITEMS: Shape("prefix key", "value", "created_at updated_at expires_at ttl_minutes"),
}
_CHECKPOINTS = Shape(
    "thread_id", "type checkpoint metadata", "checkpoint_ns checkpoint_id parent_checkpoint_id"
)
_OF_A_WRITE = "checkpoint_ns checkpoint_id task_id task_path idx"
SQLITE = Dialect(
    {"writes": Shape("thread_id", "channel type value", _OF_A_WRITE), CHECKPOINTS: _CHECKPOINTS},
    {"store_migrations": 4, "vector_migrations": 0},
)
POSTGRESQL = Dialect(
    {
        "checkpoint_writes": Shape("thread_id", "channel type blob", _OF_A_WRITE),
        "checkpoint_blobs": Shape("thread_id", "channel type blob", "checkpoint_ns version"),
        CHECKPOINTS: _CHECKPOINTS,
    },
    {"store_migrations": 3, "vector_migrations": 2, "checkpoint_migrations": 9},
)


class Schema:
    """Raises for a layout in which a delete could miss the subject's rows, or take others'."""

    def __init__(
        self, dialect: Dialect, columns: Columns, version_in: Callable[[str], int | None]
    ) -> None:
        shapes = {
            name: shape
            for name, shape in {**dialect.threads, **_ITEMS}.items()
            if columns.get(name, set()) >= set(shape.keys.split())
        }
        self.of_items = [name for name in _ITEMS if name in shapes]
        self.of_threads = [name for name in dialect.threads if name in shapes]
        if not shapes:
            raise StoreError("the database has none of LangGraph's tables")
        needed = [*(dialect.threads if self.of_threads else ()), *[ITEMS] * bool(self.of_items)]
        if missing := [name for name in needed if name not in shapes]:
            raise StoreError(f"LangGraph's table {missing[0]} is missing")
        for name, shape in shapes.items():
            required = set(f"{shape.keys} {shape.read}".split())
            if not required <= columns[name] <= required | set(shape.others.split()):
                raise StoreError(f"table {name} has columns of an unknown version of LangGraph")
        for name, newest in dialect.newest.items():
            if "v" in columns.get(name, ()) and (version_in(name) or 0) > newest:
                raise StoreError(f"{name} is past version {newest}, the newest that is known")

        # Parents first, as the `sql` connector takes them.
        self.keys = {t: dict.fromkeys(shapes[t].keys.split(), "key") for t in reversed(shapes)}
