"""Questions about all the rows of a table, which no sample can answer."""

import secrets
import sqlite3
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from hashlib import blake2b
from itertools import islice

from stores.rows import Row
from stores.scopes import Scopes


class Census:
    """Reads the rows one by one, in bounded memory. `within` is the tenant's field, if any."""

    def __init__(self, rows: Callable[[], Iterator[Row]], unique: str | None = None) -> None:
        """`unique` is a field in which the store itself allows no duplicates."""
        self._rows, self._unique = rows, unique

    def sample(self, size: int) -> Iterator[Row]:
        return islice(self._rows(), size)

    def identifies(self, field: str, within: str | None) -> bool:
        """Whether every row has a value there, and no two of one tenant have the same."""
        if field == self._unique:
            return True
        key = secrets.token_bytes(32)

        def digest(row: Row) -> tuple[bytes | None]:
            pair = row.text_of(within), row.text_of(field)
            hashed = blake2b(ascii(pair).encode(), key=key, digest_size=16)
            return (None if pair[1] is None else hashed.digest(),)

        # A database without a name moves to a temporary file as it outgrows its cache.
        with closing(sqlite3.connect("")) as seen:
            seen.execute("CREATE TABLE ids(digest PRIMARY KEY) WITHOUT ROWID")
            try:
                seen.executemany("INSERT INTO ids VALUES (?)", map(digest, self._rows()))
            except sqlite3.IntegrityError:
                return False
        return True

    def varying(self, scopes: Scopes, within: str | None) -> list[str]:
        return varying_in(self._rows(), scopes, within)


def varying_in(rows: Iterable[Row], scopes: Scopes, within: str | None = None) -> list[str]:
    """Those of these fields that have several values in one tenant."""
    first, varying = dict[tuple[str | None, str], str](), set[str]()
    shape, names = None, list[str]()
    for row in rows:
        if row.values.keys() != shape:
            shape, names = row.values.keys(), scopes.among(row.values)
        for name in names:
            value = row.text_of(name)
            if value and first.setdefault((row.text_of(within), name), value) != value:
                varying.add(name)
    return scopes.among(varying)
