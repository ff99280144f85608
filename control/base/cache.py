"""What a process remembers of its tenants from one request to the next.

Each tenant has a counter in the database, which every transaction reads as it begins. A change
raises it unless it is declared to bar nothing. An entry is only given to a transaction that read
the very count under which the entry was made, so no replica acts on what a bar has outdated.
"""

import threading
import time
from collections import OrderedDict
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, NamedTuple, TypeVar

MAX_BYTES = 128 * 2**20
ENTRY_BYTES = 700  # an entry's own cost, with a small value and without its key

Value = TypeVar("Value")


class _Entry(NamedTuple):
    value: Any
    size: int
    until: datetime | None


@dataclass(eq=False)
class _Generation:
    """A tenant's entries under one count."""

    count: int
    ends: float
    entries: dict[Hashable, _Entry] = field(default_factory=dict)


class Caches:
    """Nothing is kept for longer than `seconds`, and the least recently used gives way."""

    def __init__(self, seconds: float, max_bytes: int = MAX_BYTES) -> None:
        self._seconds, self._max_bytes, self.size = seconds, max_bytes, 0
        self._lock = threading.Lock()
        self._tenants: dict[str, _Generation] = {}
        self._by_use = OrderedDict[tuple[_Generation, Hashable], None]()

    def at(self, tenant: str, count: int, now: datetime, *, writing: bool = False) -> "Cache":
        """For a transaction that has read this count."""
        with self._lock:
            self._outdate(tenant, count)
            if tenant not in self._tenants and self._seconds:
                self._tenants[tenant] = _Generation(count, time.monotonic() + self._seconds)
            generation = self._tenants.get(tenant)
        if generation and generation.count != count:  # it began before the newest bar
            generation = None
        return Cache(self, tenant, generation, now, writing=writing)

    def guess(self, tenant: str, key: Hashable) -> Any:
        """It may be outdated, so a transaction must confirm whatever rests on it."""
        generation = self._tenants.get(tenant)
        entry = generation.entries.get(key) if generation else None
        return entry.value if entry else None

    @property
    def tenants(self) -> list[str]:
        return list(self._tenants)

    def outdate(self, tenant: str, count: int | None) -> None:
        """Drop what was made before this count, or else everything of the tenant."""
        with self._lock:
            self._outdate(tenant, count)

    def close(self) -> None:
        """Keep nothing from now on."""
        self._seconds = 0
        for tenant in self.tenants:
            self.outdate(tenant, None)

    def _outdate(self, tenant: str, count: int | None) -> None:
        if (old := self._tenants.get(tenant)) is None:
            return
        if count is None or old.count < count or old.ends <= time.monotonic():
            del self._tenants[tenant]
            for key in list(old.entries):
                self._remove(old, key)

    def _get(self, generation: _Generation, key: Hashable) -> _Entry | None:
        with self._lock:
            if entry := generation.entries.get(key):
                self._by_use.move_to_end((generation, key))
            return entry

    def _put(self, tenant: str, generation: _Generation, key: Hashable, entry: _Entry) -> None:
        with self._lock:
            if self._tenants.get(tenant) is not generation or entry.size > self._max_bytes // 4:
                return
            if key in generation.entries:
                self._remove(generation, key)
            generation.entries[key], self._by_use[generation, key] = entry, None
            self.size += entry.size
            while self.size > self._max_bytes:
                self._remove(*next(iter(self._by_use)))

    def _remove(self, generation: _Generation, key: Hashable) -> None:
        del self._by_use[generation, key]
        self.size -= generation.entries.pop(key).size


class Cache:
    """One transaction's access. Values are shared between threads, so nobody may change one."""

    def __init__(
        self,
        caches: Caches,
        tenant: str,
        generation: _Generation | None,
        now: datetime,
        *,
        writing: bool,
    ) -> None:
        self._caches, self._tenant, self._generation, self._now = caches, tenant, generation, now
        # A writer may have read its own rows, which others must not hear of before they commit.
        self._uncommitted: dict[Hashable, _Entry] | None = {} if writing else None
        self.bars = False

    @property
    def is_on(self) -> bool:
        return self._generation is not None

    def get(self, key: Hashable) -> Any:
        """None if it is not there."""
        if self._generation is None:
            return None
        entry = self._uncommitted and self._uncommitted.get(key)
        entry = entry or self._caches._get(self._generation, key)
        return entry.value if entry and not (entry.until and entry.until <= self._now) else None

    def put(
        self, key: Hashable, value: object, size: int = 0, until: datetime | None = None
    ) -> None:
        """`size` is in bytes. `until` is when time alone may make the value wrong."""
        if self._generation is None:
            return
        entry = _Entry(value, ENTRY_BYTES + 2 * len(repr(key)) + size, until)
        if self._uncommitted is None:
            self._caches._put(self._tenant, self._generation, key, entry)
        else:
            self._uncommitted[key] = entry

    def fetch(self, key: Hashable, load: Callable[[], Value]) -> Value:
        """For a small value that only a bar can change. None is not kept."""
        found: Value = self.get(key)
        if found is None and (found := load()) is not None:
            self.put(key, found)
        return found

    def bar(self) -> None:
        """Have this transaction raise the counter. It uses no cache from here on."""
        self.bars, self._generation = True, None

    def distrust(self) -> None:
        """For an entry that proved wrong, though the counter stood."""
        self._generation = None
        self._caches.outdate(self._tenant, None)

    def committed(self) -> None:
        staged, self._uncommitted = self._uncommitted or {}, None
        if self._generation:
            for key, entry in staged.items():
                self._caches._put(self._tenant, self._generation, key, entry)


def unused() -> Cache:
    """For work that reads everything afresh."""
    return Cache(_NONE, "", None, datetime.min, writing=False)  # noqa: DTZ901


_NONE = Caches(0)
