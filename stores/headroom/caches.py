"""Headroom's kept originals and cached results. Only the request log can say whose one is."""

import re
import time
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import replace
from typing import Any

from stores.contract import Record
from stores.headroom.databases import Database

_MARKER = re.compile(r"hash=([0-9a-f]+)")
_NOBODY = ("anonymous", "default")


class Caches:
    def __init__(self, databases: Collection[Database], lines: Iterable[Record]) -> None:
        self._databases, self._users = databases, defaultdict[str, set[str]](set)
        for line in lines:
            if line.subject and line.subject not in _NOBODY:
                for hash_ in _MARKER.findall(line.strings[0]):
                    self._users[hash_].add(line.subject)

    def users_of(self, row: Mapping[str, Any]) -> set[str]:
        """More than one, if their tools gave the same output."""
        return self._users.get(row.get("hash", ""), set())

    def of(self, subjects: Collection[str], saved_ids: Collection[str]) -> list[Record]:
        """Saved ids count too: a hold may keep an entry after the log line that named its owner."""
        saved, whose = set(saved_ids), set(subjects)
        return [
            e for e in self._records() if e.id in saved or whose & self.users_of(e.fields or {})
        ]

    def unowned(self, but: Collection[Record] = ()) -> set[str]:
        """An id for each that has no owner, and is still served."""
        known, now = {each.id for each in but}, time.time()
        rows = ((e.id, e.fields or {}) for e in self._records() if e.id not in known)
        return {f"unowned:{id_}" for id_, r in rows if not self.users_of(r) and expiry(r) >= now}

    def _records(self) -> Iterator[Record]:
        """The same output, kept again for someone else, gets another id."""
        for each in (each for db in self._databases for each in db.records()):
            yield replace(each, id=f"{each.id}@{expiry(each.fields or {})}")


def expiry(row: Mapping[str, Any]) -> float:
    if "ttl" in row:
        return float(row["created_at"]) + float(row["ttl"])
    return float(row["expires"])
