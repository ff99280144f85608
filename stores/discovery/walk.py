"""Goes through the addresses in a folder or on a server."""

import os
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from urllib.parse import quote

from stores.contract import StoreError
from stores.discovery.found import Report

# Programs and their caches, whose sample data is nobody's.
_TOOLS = re.compile(r"\.(git|hg|svn|tox|\w+_cache)|node_modules|site-packages|__pycache__")
_NOT_UTF8 = re.compile("[\udc80-\udcff]")
_SERVER = re.compile(r"postgres(?:ql)?(?:\+\w+)?(://[^/?]*)/?(\?.*)?")


def address_of(path: Path, base: Path) -> str:
    """As the config would hold it."""
    return str(path.relative_to(base) if path.is_relative_to(base) else path)


def paths(
    root: Path, base: Path, is_taken: Callable[[Path], bool], report: Report
) -> Iterator[Path]:
    """A folder, its files and then its folders. What a store has taken by then is passed over,
    and no symbolic link is followed."""
    waiting = [root]
    while waiting:
        if (path := waiting.pop()) != root and is_taken(path):
            continue
        yield path
        if not path.is_dir():
            continue
        try:
            entries = sorted(os.scandir(path), key=lambda each: (each.is_dir(), each.name))
        except OSError as error:
            report.skip(address_of(path, base), "", f"it cannot be listed: {error.strerror}")
            continue
        for entry in reversed(entries):
            inner = Path(entry.path)
            if _NOT_UTF8.search(entry.name):
                reason = "its name is not UTF-8, which a config cannot hold"
                report.skip(_NOT_UTF8.sub("?", address_of(inner, base)), "", reason)
            elif entry.is_symlink():
                if not (Path(os.path.realpath(inner)).is_relative_to(root) or is_taken(inner)):
                    reason = "it is a link out of the folder; give its target with --from"
                    report.skip(address_of(inner, base), "", reason)
            elif entry.is_file() or (entry.is_dir() and not _is_a_tools(inner)):
                waiting.append(inner)


def _is_a_tools(folder: Path) -> bool:
    marks = ("pyvenv.cfg", "conda-meta", "memwarden.db")
    return bool(_TOOLS.fullmatch(folder.name)) or any(os.path.lexists(folder / e) for e in marks)


def urls(url: str) -> list[str]:
    """A PostgreSQL server that is named without a database stands for all of them."""
    if not (server := _SERVER.fullmatch(url)):
        return [url]
    import psycopg

    from stores.sql.postgresql.connection import connect, explain, values

    def naming(database: str) -> str:
        return f"postgresql{server[1]}/{quote(database, safe='')}{server[2] or ''}"

    query = "SELECT datname FROM pg_database WHERE datallowconn AND NOT datistemplate ORDER BY 1"
    try:
        with connect(naming("postgres")) as db:
            return [naming(each) for each in values(db, query)]
    except psycopg.Error as error:
        raise StoreError(explain(error)) from None
