"""Ids for records that have none. A position would not do, since each rewrite moves the rest."""

import sqlite3
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from hashlib import sha256

DIGEST = "@digest"  # the field that holds such an id
_COUNT = """INSERT INTO seen VALUES (?, 0)
    ON CONFLICT (digest) DO UPDATE SET repeats = repeats + 1 RETURNING repeats"""


def digest_of(raw: bytes) -> str:
    return sha256(raw).hexdigest()[:32]


def digest_in(id_: str) -> str:
    return id_.partition("-")[0]


@contextmanager
def numbering() -> Iterator[Callable[[bytes], str]]:
    """Gives each record of a pass its id. Equal ones are told apart by how many came before."""

    def id_for(raw: bytes) -> str:
        [(repeats,)] = seen.execute(_COUNT, [digest := digest_of(raw)])
        return f"{digest}-{repeats}" if repeats else digest

    # A database without a name spills to a temporary file, so memory stays flat.
    with closing(sqlite3.connect("", check_same_thread=False)) as seen:
        seen.execute("CREATE TABLE seen(digest PRIMARY KEY, repeats) WITHOUT ROWID")
        yield id_for
