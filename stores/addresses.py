"""Quick questions about a path or a URL, by which a kind recognises and inspects its stores."""

import json
import sqlite3
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import wraps
from itertools import islice
from pathlib import Path
from typing import Any, ParamSpec
from urllib.parse import unquote, urlsplit

from stores import deadline, looking
from stores.census import Census
from stores.contract import StoreError
from stores.guessing import OWNERS_SAMPLE_SIZE
from stores.rows import Row
from stores.sql import schema

_SECONDS = 3.0  # for each answer
_MOST_JSON_BYTES = 1 << 20
_SMALLEST_PAGE = 512
_VISIBLE_TABLES = """SELECT relname::text FROM pg_class
    WHERE relkind IN ('r', 'p') AND pg_table_is_visible(oid)"""

_P = ParamSpec("_P")


def quick(question: Callable[_P, object]) -> Callable[_P, bool]:
    """For `recognises`. Whatever goes wrong, or takes long, is a no."""

    @wraps(question)
    def answer(*arguments: _P.args, **options: _P.kwargs) -> bool:
        try:
            with looking.only(), deadline.of(_SECONDS):
                return bool(question(*arguments, **options))
        except Exception:
            return False

    return answer


@contextmanager
def inspecting() -> Iterator[None]:
    """For `propose`. A driver's message may quote personal data, so none is passed on."""
    try:
        with looking.only():
            yield
    except StoreError:
        raise
    except Exception as error:
        raise StoreError(f"the store could not be read ({type(error).__name__})") from error


def sampled(rows: Callable[[], Iterator[Row]], unique: str) -> Census:
    """Of the first rows alone, so that a look takes no longer in a larger store."""
    return Census(lambda: islice(rows(), OWNERS_SAMPLE_SIZE), unique)


def is_url(address: str) -> bool:
    return "://" in address


def split_login(url: str) -> tuple[str, str, str]:
    """The URL without its login, then the user and the password."""
    parts = urlsplit(url)
    bare = parts._replace(netloc=parts.netloc.rpartition("@")[2]).geturl().rstrip("/")
    return bare, unquote(parts.username or ""), unquote(parts.password or "")


def json_in(path: Path) -> dict[str, Any]:
    """The object that a small file holds. Empty for anything else."""
    try:
        is_small = path.is_file() and path.stat().st_size <= _MOST_JSON_BYTES
        found = json.loads(path.read_bytes()) if is_small else None
    except (OSError, ValueError, RecursionError):
        return {}
    return found if isinstance(found, dict) else {}


def sqlite_tables(path: Path) -> set[str]:
    """Empty for what is not a SQLite file. SQLite itself is asked, since closing the file by any
    other means would release this process's locks on it."""
    if not path.is_file() or not (size := path.stat().st_size) or size % _SMALLEST_PAGE:
        return set()
    try:
        with schema.connect(path.resolve()) as db:
            return {name for (name,) in db.execute("SELECT tbl_name FROM sqlite_master")}
    except sqlite3.Error:
        return set()


def database_url(address: str) -> str:
    """Of a SQLite file or a PostgreSQL database, as a block spells it."""
    from stores.sql.settings import url_of

    return url_of(address)


def tables_at(address: str, base: Path) -> set[str]:
    """Of a SQLite file, or on the search path of a PostgreSQL database."""
    if not is_url(address):
        return sqlite_tables(base / address)
    from stores.sql.settings import sqlite_path

    if (url := database_url(address)).startswith("sqlite"):
        return sqlite_tables(sqlite_path(url, base))
    from stores.sql.postgresql import connection

    with connection.connect(url) as db:
        return set(connection.values(db, _VISIBLE_TABLES))
